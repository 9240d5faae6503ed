"""Reads the cells of one worksheet, and finds those that do not hold what was typed."""

import datetime
import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils import column_index_from_string, get_column_letter, range_boundaries
from openpyxl.worksheet._read_only import ReadOnlyWorksheet
from openpyxl.xml.constants import SHEET_MAIN_NS

from keras_llda.common.errors import InputError
from keras_llda.tables import excel

MOST_CELLS = 50_000_000

_ROW, _MERGE, _FORMULA, _VALUE, _TEXT = (
    f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("row", "mergeCell", "f", "v", "is")
)
_ZERO_PADDED = re.compile(r"(00+)(;.*)?")

Place = tuple[int, int]  # The row and the column, from 1.


class Suspect(NamedTuple):
    """Stands in for the value of a cell that cannot be taken as it is."""

    kind: str  # "error", "formula" or "digits"
    value: object


class Sheet:
    """A worksheet that openpyxl has opened to stream.

    Args:
        where: What messages call it.
        is_stale: Whether the workbook asks to have its formulas computed when it is opened.
    """

    def __init__(self, worksheet: ReadOnlyWorksheet, where: str, is_stale: bool) -> None:
        self._worksheet, self.where, self._is_stale = worksheet, where, is_stale
        self.merged: dict[Place, int] = {}  # The last row of the merged cells that start there.
        self._uncomputed: set[Place] = set()
        self._height = self._width = 0
        self._scan()

    def rows(self) -> Iterator[tuple[int, list[object]]]:
        """Yields the rows that are not empty, with their numbers. A gap is None."""
        if not self._height:
            return
        above: dict[int, tuple[int, object]] = {}  # By column, a merged cell's last row and value.
        cells = self._worksheet.iter_rows(max_row=self._height, max_col=self._width)
        for number, row in enumerate(cells, start=1):
            values = [
                Suspect("formula", None) if (number, column) in self._uncomputed else _value(cell)
                for column, cell in enumerate(row, start=1)
            ]
            if not any(map(is_filled, values)):
                continue
            # Downwards only: a text that spans two columns is no label in the second.
            for i in range(self._width if self.merged else 0):
                if (number, i + 1) in self.merged:
                    above[i] = self.merged[number, i + 1], values[i]
                elif i in above and number <= above[i][0]:
                    values[i] = above[i][1]
            yield number, values

    def _scan(self) -> None:
        """A streaming openpyxl hides merges and missing results, and trusts the declared size."""
        number = 0
        with self._worksheet._get_source() as source:
            for _, element in ElementTree.iterparse(source):
                if element.tag == _ROW:
                    above, number = number, int(float(element.get("r", number + 1)))
                    if number <= above:  # openpyxl would pass over it.
                        raise ValueError(f"row {number} follows row {above}")
                    self._scan_row(element, number)
                    element.clear()
                elif element.tag == _MERGE:
                    left, top, _, bottom = range_boundaries(element.attrib["ref"])
                    if top != bottom:
                        self.merged[top, left] = bottom

    def _scan_row(self, row: ElementTree.Element, number: int) -> None:
        column = 0
        for cell in row:
            name = cell.get("r")
            column = column_index_from_string(name.rstrip("0123456789")) if name else column + 1
            value, is_formula = cell.findtext(_VALUE), cell.find(_FORMULA) is not None
            if is_formula or value or cell.find(_TEXT) is not None:
                self._height, self._width = max(self._height, number), max(self._width, column)
            # Programs that cannot compute a formula leave no result, or a 0.
            is_missing = not value and cell.get("t") not in ("str", "inlineStr")
            if is_formula and (is_missing or (value == "0" and self._is_stale)):
                self._uncomputed.add((number, column))
        if self._height > excel.MOST_ROWS or self._height * self._width > MOST_CELLS:
            raise InputError(
                f"{self.where} reaches to {cell_name((self._height, self._width))}, and the limit "
                f"is {MOST_CELLS:,} cells in {excel.MOST_ROWS:,} rows. Clear any stray cells far "
                "from the table, or save it as CSV."
            )


def cell_name(place: Place) -> str:
    return f"{get_column_letter(place[1])}{place[0]}"


def is_filled(value: object) -> bool:
    return bool(value.strip()) if isinstance(value, str) else value is not None


def _value(cell: ReadOnlyCell) -> object:
    value = cell.value
    if isinstance(value, str):
        return Suspect("error", value) if cell.data_type == "e" else excel.unescaped(value)
    if isinstance(value, datetime.datetime):
        is_day = value.time() == datetime.time() and "h" not in cell.number_format.lower()
        return value.date() if is_day else value
    if type(value) not in (int, float) or value % 1 != 0:
        return value
    whole = int(value)
    if abs(whole) >= 10**excel.DIGITS:
        # Some programs store every digit. Otherwise it is a float, or it ends in zeros.
        if isinstance(value, float) or not str(abs(whole))[excel.DIGITS :].strip("0"):
            return Suspect("digits", value)
    elif whole >= 0 and (zeros := _ZERO_PADDED.fullmatch(cell.number_format)):
        return str(whole).zfill(len(zeros[1]))
    return whole
