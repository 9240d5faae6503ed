"""Recognises rows that are not data: a Markdown code fence, units and totals."""

import re
from collections.abc import Sequence

from keras_llda.common.errors import InputError, notify
from keras_llda.tables.names import loose

_FENCE = re.compile(r"\s*(```|~~~)[`~]*\s*[\w-]*\s*")
_NUMBER = re.compile(r"\W*+\d[\d\W]*")
_TOTAL = re.compile(r"(grand |sub)?totals?|sum|summe|gesamt|totale|totaal|итого|合计|合計")


def refuse_fence(where: str, line: str) -> None:
    if _FENCE.fullmatch(line):
        raise InputError(
            f"{where}: {line.strip()!r} is a Markdown code fence. Remove it, and the one below "
            "the table."
        )


def note_units(where: str, header: list[str], rows: Sequence[list[str]], wanted: set[str]) -> None:
    """Warns if the first row has words above numbers, and is empty in the columns `wanted`."""
    if len(rows) < 2:
        return
    filled = [cells for cells in zip(header, *rows, strict=True) if cells[1].strip()]
    if any(not _NUMBER.fullmatch(unit) and _NUMBER.fullmatch(below) for _, unit, below in filled):
        used = wanted & set(map(loose, header))
        if used and not any(loose(name) in used for name, _, _ in filled):
            _note_kept_row(where, "units")


def note_totals(where: str, last_row: list[str]) -> None:
    first, *others = [cell for cell in last_row if cell.strip()] or [""]
    is_named = _TOTAL.fullmatch(loose(first).rstrip(":"))
    if is_named and len(last_row) > 1 and all(map(_NUMBER.fullmatch, others)):
        _note_kept_row(where, "totals")


def _note_kept_row(where: str, what: str) -> None:
    """A row of units or of totals is kept, since it might be data after all."""
    notify(
        f"{where}: this looks like a row of {what}. It is read as data: remove it if it is none."
    )
