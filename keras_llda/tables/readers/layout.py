"""Finds the separator, the header and the quoting of CSV and TSV as people save them."""

import contextlib
import csv
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from keras_llda.common.errors import InputError, notify
from keras_llda.tables.names import loose
from keras_llda.tables.readers.text import count_lines, lines_of

SAMPLE_ROWS = 50
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
_QUOTED_TSV_CELL = re.compile(r'"(?<![^\t\r\n]")[^"]*+(?:""[^"]*+)*+(?:"(?![^\t\r\n])|\Z)')


class Layout(NamedTuple):
    dialect: dict[str, Any]  # Arguments of `csv.reader`.
    rows_above: int  # Of the header, not counting Excel's `sep=` line.
    has_hint: bool


def find_layout(
    blocks: Callable[[], Iterator[str]],
    path: Path,
    columns: Sequence[str],
    separator: str | None,
    default: str,
) -> Layout | None:
    """Returns None if there is no header. `columns` help to find it and the separator."""
    if separator in ("tab", r"\t"):
        separator = "\t"
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise InputError(
            f"--separator must be one character, such as ';', or 'tab'. Received: {separator!r}."
        )
    lines = lines_of(blocks())
    first = next(lines, "")
    if hint := _EXCEL_HINT.match(first):
        separator = separator or hint[1]
    else:
        lines = itertools.chain([first], lines)

    wanted = set(map(loose, columns))
    marks = separator or default + ",;\t|"
    copies = itertools.tee(lines, len(marks))
    samples = {mark: _sample(copy, mark) for mark, copy in zip(marks, copies, strict=True)}
    separator = max(samples, key=lambda mark: _separator_score(samples[mark], wanted))
    start = header_position(samples[separator], wanted)
    header = trimmed(samples[separator][start])
    if not header:
        # A file that is wrongly taken for empty would be skipped silently among other shards.
        body = itertools.islice(lines_of(blocks()), bool(hint), None)
        if any(line.strip().strip(marks + '" ') for line in body):
            raise InputError(
                f"{path} has no header in its first {SAMPLE_ROWS} rows. Remove the empty rows "
                'at its top, and close any " there.'
            )
        return None

    dialect: dict[str, Any] = {"delimiter": separator}
    if separator == "\t" and not _quotes_enclose_cells(blocks, bool(hint), len(header), path):
        dialect["quoting"] = csv.QUOTE_NONE
    if len(header) > 1 and all(name.startswith(" ") for name in header[1:]):
        dialect["skipinitialspace"] = True
    return Layout(dialect, start, bool(hint))


def _sample(lines: Iterable[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with contextlib.suppress(csv.Error):  # An endless cell, which the reader will report.
        rows.extend(itertools.islice(csv.reader(lines, delimiter=separator), SAMPLE_ROWS))
    return rows or [[]]


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def trimmed(row: list[str]) -> list[str]:
    """The row without the empty cells that trailing separators leave."""
    return row[: max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0)]


def _matches(row: list[str], wanted: set[str]) -> int:
    return len(wanted & set(map(loose, row)))


def _separator_score(rows: list[list[str]], wanted: set[str]) -> tuple[int, float]:
    """Ranks a separator: by the wanted names it reveals, then by how evenly it splits the rows."""
    header, *body = rows[header_position(rows, wanted) :]
    widths = [len(row) for row in (header, *body) if _filled(row)]
    evenness = widths.count(len(header)) / len(widths) if widths and len(header) > 1 else 0.0
    return _matches(header, wanted), evenness


def header_position(rows: list[list[str]], wanted: set[str]) -> int:
    """The first row that is not empty, unless a later one is clearly the header."""
    used = [i for i, row in enumerate(rows) if _filled(row)]
    if not used:
        return 0
    best = max(used, key=lambda i: _matches(rows[i], wanted))
    if matches := _matches(rows[best], wanted):
        # One match may be a cell of data that happens to spell a column's name.
        is_widest = all(_filled(row) < _filled(rows[best]) for row in rows[:best])
        is_set_off = best - 1 not in used and all(_filled(row) < 2 for row in rows[:best])
        if (matches > 1 or is_widest or is_set_off) and len(trimmed(rows[best])) > 1:
            return best
        if is_set_off:
            used = used[used.index(best) :]

    # Lone cells above an even table are a title. A space after the separator suggests prose.
    table = list(itertools.dropwhile(lambda i: len(trimmed(rows[i])) == 1, used))
    is_even = len(table) > 1 and len({len(rows[i]) for i in table}) == 1
    is_named = is_even and not any(cell.startswith(" ") for cell in rows[table[0]])
    if is_named and _matches(rows[table[0]], wanted) >= _matches(rows[used[0]], wanted):
        return table[0]
    return used[0]


def _quotes_enclose_cells(
    blocks: Callable[[], Iterator[str]], has_hint: bool, width: int, path: Path
) -> bool:
    """Whether a TSV quotes cells as spreadsheets do, or its `"` are part of the texts."""
    has_strays, spanning = _scan_quotes(blocks())
    if not spanning:
        return not has_strays

    # Either one text of several lines, or two rows that each have a stray quote.
    body = itertools.islice(lines_of(blocks()), has_hint, None)
    lines = itertools.dropwhile(lambda line: "\t" not in line, body)
    lines_are_rows = all(line.count("\t") >= width - 1 for line in lines if line.strip())
    enclose = not (lines_are_rows and (width > 1 or has_strays))
    if enclose == has_strays:  # The two signs disagree.
        notify(
            f'{path}, line {spanning}: the " was read as '
            f"{'opening a text of several lines' if enclose else 'part of the text'}. "
            "If that is wrong, save the table as CSV or JSON Lines."
        )
    return enclose


def _scan_quotes(blocks: Iterable[str]) -> tuple[bool, int]:
    """Whether any `"` is outside a quoted cell, and the line of the first cell of several lines."""
    has_strays, line = False, 1
    spanning = opened = 0  # Line numbers, or 0 for none.
    for block in blocks:
        # A cell that the last block left open is reopened, by a quote and a tab.
        text = f'"\t{block}' if opened else block
        carried, opened = opened, 0
        strays = text.count('"')
        for match in _QUOTED_TSV_CELL.finditer(text):
            cell, continues = match[0], bool(carried) and match.start() == 0
            quotes = cell.count('"')
            strays -= quotes
            if quotes % 2 or (not spanning and (continues or "\n" in cell or "\r" in cell)):
                start = carried if continues else line + count_lines(text[: match.start()])
                if quotes % 2:
                    opened = start
                else:
                    opened, spanning = 0, start
        has_strays = has_strays or strays > 0
        if has_strays and spanning:
            break
        line += count_lines(block)
    return has_strays or bool(opened), spanning
