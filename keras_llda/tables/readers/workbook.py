"""Opens an Excel workbook, and chooses the sheet that holds the table."""

import contextlib
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

import openpyxl
from openpyxl.worksheet._read_only import ReadOnlyWorksheet

from keras_llda.common.errors import InputError, notify
from keras_llda.tables.formats import reading, unpacked
from keras_llda.tables.names import listed, loose
from keras_llda.tables.readers.layout import SAMPLE_ROWS, header_position
from keras_llda.tables.readers.sheet import Sheet, is_filled

MOST_BYTES = 2 * 10**9  # Unpacked.
# Real sheets unpack to about ten times their size. Small ones may have any ratio.
_MOST_RATIO, _SMALL_BYTES = 200, 50 * 10**6
_TOP_ROWS = 1000
_OLD_OR_LOCKED = b"\xd0\xcf\x11\xe0"
# openpyxl has no exception of its own for a part that is missing or malformed.
_DAMAGE = (LookupError, ValueError, TypeError, AttributeError, SyntaxError, OverflowError)


@contextlib.contextmanager
def open_sheet(path: Path, choice: str | int | None, needed: Sequence[str]) -> Iterator[Sheet]:
    """Yields the sheet `choice`, or else the one with the columns `needed`."""
    with (
        reading(path, *_DAMAGE),
        unpacked(path) as file,
        file.open("rb") as stream,
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", module="openpyxl")  # About styles that it would not save.
        is_stale = _check_archive(stream, path)
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
        if not book.worksheets:
            raise InputError(
                f"{path} has no sheet that can be read. Save it as an ordinary Excel workbook, "
                "not as Strict Open XML."
            )
        if choice is None:
            chosen = _by_columns(book.worksheets, needed, path)
        else:
            chosen = _by_name(book.worksheets, choice, path)
        yield Sheet(chosen, f"{path}, sheet {chosen.title!r}", is_stale)


def _check_archive(stream: IO[bytes], path: Path) -> bool:
    """Refuses a decompression bomb. Returns whether the formulas are yet to be computed."""
    if stream.read(len(_OLD_OR_LOCKED)) == _OLD_OR_LOCKED:
        raise InputError(
            f"{path} has a password, or is in the old .xls format. Save it as .xlsx without one."
        )
    with zipfile.ZipFile(stream) as archive:
        # zipfile never unpacks more than an entry declares.
        size = sum(entry.file_size for entry in archive.infolist())
        limit = min(MOST_BYTES, max(_SMALL_BYTES, _MOST_RATIO * path.stat().st_size))
        if size > limit:
            raise InputError(
                f"{path} would unpack to {size:,} bytes, and the limit for a workbook of its size "
                f"is {limit:,}. Save the table as CSV."
            )
        parts = (archive.read(name) for name in archive.namelist() if name == "xl/workbook.xml")
        return any(re.search(rb'fullCalcOnLoad="(1|true)"', part) for part in parts)


def _shown(sheets: list) -> list:
    return [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets


def _by_name(sheets: list, choice: str | int, path: Path) -> ReadOnlyWorksheet:
    """A name comes before a number, since sheets are often named after years."""
    named = {loose(sheet.title): sheet for sheet in sheets} if isinstance(choice, str) else {}
    numbered = {str(number): sheet for number, sheet in enumerate(_shown(sheets), start=1)}
    exact = {sheet.title: sheet for sheet in sheets}
    if (sheet := exact.get(choice, (numbered | named).get(loose(choice)))) is None:
        raise InputError(
            f"{path} has no sheet {choice!r}. Give --sheet a number from 1 to {len(numbered)}, or "
            f"one of: {_titles(sheets)}."
        )
    return sheet


def _by_columns(sheets: list, needed: Sequence[str], path: Path) -> ReadOnlyWorksheet:
    wanted, shown = set(map(loose, needed)), _shown(sheets)
    headers = {sheet: header for sheet in shown if (header := _header(sheet, wanted))}
    if len(headers) < 2:
        return next(iter(headers), shown[0])
    most = max(len(wanted & header) for header in headers.values())
    best = [sheet for sheet, header in headers.items() if len(wanted & header) == most]
    if len(best) > 1:
        which = "with" if most == len(wanted) else "and none has"
        columns = f" {which} the column(s) {listed(list(needed))}" if wanted else ""
        raise InputError(
            f"{path} has {len(best)} sheets{columns}: {_titles(best)}. Choose one with --sheet."
        )
    others = _titles([sheet for sheet in headers if sheet is not best[0]])
    notify(f"{path}: read the sheet {best[0].title!r}, and not {others}. --sheet chooses another.")
    return best[0]


def _header(sheet: ReadOnlyWorksheet, wanted: set[str]) -> set[str]:
    sheet.reset_dimensions()  # The declared size is often wrong.
    with contextlib.closing(sheet.iter_rows(values_only=True)) as cells:
        rows = (row for row in itertools.islice(cells, _TOP_ROWS) if any(map(is_filled, row)))
        top = [
            ["" if cell is None else str(cell) for cell in row]
            for row in itertools.islice(rows, SAMPLE_ROWS)
        ]
    return set(map(loose, top[header_position(top, wanted)])) if top else set()


def _titles(sheets: list) -> str:
    return listed([sheet.title for sheet in sheets], 50)
