"""Reads the cells of one sheet, and finds those that do not hold what was typed.

calamine passes over a formula without a result, knows no number formats, rounds long integers and
takes a day before 1900 for a time. So in .xlsx these are looked up in the XML.
"""

import datetime
import io
import re
import zipfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import python_calamine as calamine
from openpyxl.utils import coordinate_to_tuple

from keras_llda.common.errors import InputError, notify

Row = dict[int, object]  # The cells that are not empty, by their column from 1.

_ZERO_PADDED = re.compile(r"(00+)(;.*)?")
_DOUBTFUL = re.compile(rb"[<:](?:f[ />]|v>-|v>\d{16})")  # a formula, a minus or a long number
_ODS_MERGE = re.compile(rb'number-rows-spanned="(?!1")')


class Suspect(NamedTuple):
    """Stands in for a cell that cannot be taken as it is."""

    kind: str  # "error", "formula", "early" or "digits"
    value: object = None


class Sheet:
    def __init__(
        self,
        book: calamine.CalamineWorkbook,
        name: str,
        archive: zipfile.ZipFile | None,
        path: Path,
    ) -> None:
        self._book, self._name, self._archive = book, name, archive
        self._is_ods = archive is not None and "content.xml" in archive.namelist()
        self.where = f"{path}, sheet {name!r}"
        self.merged: list[tuple[tuple[int, int], tuple[int, int]]] = []  # Corners, from 0.

    def rows(self) -> dict[int, Row]:
        """The rows that are not empty, by their number from 1."""
        rows = dict(self.stored_rows())
        if self._archive and "xl/workbook.xml" in self._archive.namelist():
            _correct(rows, self._archive, self._name)
        if self._archive and self._is_ods and _ODS_MERGE.search(self._archive.read("content.xml")):
            notify(
                f"{self.where}: the workbook has merged rows, and only the first of them gets the "
                "value. To give it to all, save the workbook as .xlsx."
            )
        # Downwards only: a text that spans two columns is no label in the second.
        for (top, left), (bottom, _) in self.merged:
            for number in filter(rows.get, range(top + 2, bottom + 2)):
                rows[number][left + 1] = rows.get(top + 1, {}).get(left + 1)
        return dict(sorted(rows.items()))

    def stored_rows(self) -> Iterator[tuple[int, Row]]:
        try:
            sheet = self._book.get_sheet_by_name(self._name, load_merged_cells=not self._is_ods)
        except calamine.CalamineError as error:
            if "Cell limit" not in str(error):
                raise
            raise InputError(
                f"{self.where} spans over 100 million cells. Clear any stray cells far from the "
                "table, or save it as CSV."
            ) from error
        self.merged = [] if self._is_ods else sheet.merged_cell_ranges
        first = (sheet.start or (0, 0))[1] + 1
        rows: Iterator[list] = sheet.iter_rows(preserve_errors=True)
        for number, cells in enumerate(rows, start=1):
            if cells.count("") < len(cells) and any(map(is_filled, cells)):
                yield number, {i: _value(cell) for i, cell in enumerate(cells, first) if cell != ""}


def is_filled(value: object) -> bool:
    return bool(value.strip()) if isinstance(value, str) else value is not None


def texts_of(rows: Collection[Row]) -> list[list[str]]:
    """The rows as CSV would have them, without the columns that are empty in all."""
    columns = sorted(set().union(*rows))
    return [[text_of(row.get(column)) for column in columns] for row in rows]


def text_of(cell: object) -> str:
    value = cell.value if isinstance(cell, Suspect) else cell
    return "" if value is None else str(value)


def _value(cell: object) -> object:
    if isinstance(cell, float) and cell.is_integer():
        return int(cell) if abs(cell) < 10**15 else Suspect("digits", cell)
    return Suspect("error", cell.value) if isinstance(cell, calamine.CellError) else cell


def _correct(rows: dict[int, Row], archive: zipfile.ZipFile, name: str) -> None:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    is_stale = any(e.get("fullCalcOnLoad") in ("1", "true") for e in book.iterfind("{*}calcPr"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.attrib["Target"] for link in links}
    (entry,) = (sheet for sheet in book.iterfind(".//{*}sheet") if sheet.get("name") == name)
    (target,) = (targets[value] for key, value in entry.items() if key.endswith("}id"))
    xml = archive.read("xl/" + target.removeprefix("/").removeprefix("xl/"))
    widths = _padded_widths(archive)
    if not widths and not _DOUBTFUL.search(xml):
        return  # Most sheets need no second reading, which is the slower.
    for number, column, cell in _cells(xml):
        stored, value = cell.findtext("{*}v") or "", rows.get(number, {}).get(column)
        # Programs that cannot compute a formula leave no result, or a 0.
        is_missing = not stored and cell.get("t") not in ("str", "inlineStr")
        if (is_missing or (stored == "0" and is_stale)) and cell.find("{*}f") is not None:
            rows.setdefault(number, {})[column] = Suspect("formula")
        elif stored.startswith("-") and isinstance(value, datetime.time):
            rows[number][column] = Suspect("early")
        elif isinstance(value, Suspect) and re.fullmatch(r"-?\d{15,}[1-9]0*", stored):
            rows[number][column] = int(stored)  # Unlike Excel, some programs store every digit.
        elif type(value) is int and value >= 0 and (width := widths.get(cell.get("s", "0"))):
            rows[number][column] = str(value).zfill(width)


def _padded_widths(archive: zipfile.ZipFile) -> dict[str, int]:
    """The number of zeros in each style whose format is like `000`."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    formats = styles.iterfind("{*}numFmts/*")
    zeros = {f.get("numFmtId"): _ZERO_PADDED.fullmatch(f.get("formatCode", "")) for f in formats}
    matches = (zeros.get(style.get("numFmtId")) for style in styles.iterfind("{*}cellXfs/*"))
    return {str(i): len(match[1]) for i, match in enumerate(matches) if match}


def _cells(xml: bytes) -> Iterator[tuple[int, int, ElementTree.Element]]:
    number = 0
    for _, row in ElementTree.iterparse(io.BytesIO(xml)):
        if row.tag.endswith("}row"):
            number, column = int(float(row.get("r", number + 1))), 0
            for cell in row:
                name = cell.get("r")
                number, column = coordinate_to_tuple(name) if name else (number, column + 1)
                yield number, column, cell
            row.clear()
