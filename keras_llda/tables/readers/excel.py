"""Reads a sheet of an Excel workbook as a table.

It uses openpyxl. calamine is quicker, but cannot tell an error or a formula without a result from
an empty cell, knows no number formats, and allocates the rectangle around a stray far cell.
"""

import datetime
from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd
from openpyxl.utils import get_column_letter

from keras_llda.common.errors import InputError, notify
from keras_llda.tables import chunking, excel
from keras_llda.tables.names import loose
from keras_llda.tables.options import Options
from keras_llda.tables.readers.cells import typed
from keras_llda.tables.readers.layout import SAMPLE_ROWS, header_position
from keras_llda.tables.readers.sheet import Place, Suspect, cell_name, is_filled
from keras_llda.tables.readers.strays import note_totals, note_units
from keras_llda.tables.readers.workbook import open_sheet

_PROBLEMS = {
    "error": "an error such as #N/A, and are read as empty.",
    "formula": "a formula with no saved result. Open the workbook in a spreadsheet and save it; "
    "or, if these are texts that start with =, export the table as CSV.",
    "digits": f"a number of over {excel.DIGITS} digits, which Excel rounds. If these are ids, "
    "format the column as Text, and enter or import them again.",
}


class ExcelReader:
    """Parsing is slow and a sheet is bounded, so it is read once and kept."""

    def __init__(self, path: Path, options: Options) -> None:
        self._wanted = set(map(loose, options.wanted))
        self._names: list[str] = []
        with open_sheet(path, options.sheet, options.needed or options.wanted) as cells:
            rows = dict(cells.rows())
        self._where = cells.where
        numbers = list(rows)
        # A column with neither a name nor a cell is a margin.
        table = dict(enumerate(zip(*rows.values(), strict=True), start=1))
        table = {place: column for place, column in table.items() if any(map(is_filled, column))}
        self._columns: list[list] = []
        if not table:
            return

        start = self._header_position(numbers, table, cells.merged)
        for place, column in table.items():
            if any(map(is_filled, column[start:])):
                header = _text(column[start])
                name = header if header.strip() else f"column {get_column_letter(place)}"
                self._names.append(name)
                places = ((number, place) for number in numbers[start + 1 :])
                self._columns.append(self._values(name, column[start + 1 :], places))
        if body := numbers[start + 1 :]:
            top = [self._texts(i) for i in range(len(body[:2]))]
            note_units(f"{self._where}, row {body[0]}", self._names, top, self._wanted)
            note_totals(f"{self._where}, row {body[-1]}", self._texts(-1))

    def names(self, wanted: Collection[str]) -> list[str] | None:
        return self._names or None

    def frames(self, only: list[str] | None) -> Iterator[pd.DataFrame]:
        kept = [i for i, name in enumerate(self._names) if only is None or name in only]
        rows = zip(*self._columns, strict=True)
        sized = ((row, sum(len(c) if isinstance(c, str) else 8 for c in row)) for row in rows)
        for chunk in chunking.batched(sized):
            columns = {i: typed([row[i] for row in chunk]) for i in kept}
            frame = pd.DataFrame(columns, index=pd.RangeIndex(len(chunk)))
            yield frame.set_axis([self._names[i] for i in kept], axis="columns")

    def _texts(self, row: int) -> list[str]:
        return [_text(column[row]) for column in self._columns]

    def _header_position(
        self, numbers: list[int], table: dict[int, tuple], merged: dict[Place, int]
    ) -> int:
        """Which of the rows that are not empty is the header."""
        sample: list[list[str]] = []
        positions: list[int] = []
        for i, number in enumerate(numbers[:SAMPLE_ROWS]):
            if i > 0 and numbers[i - 1] < number - 1:  # An empty row sets a title off.
                sample.append([])
                positions.append(i)
            sample.append([_text(column[i]) for column in table.values()])
            positions.append(i)
        start = positions[header_position(sample, self._wanted)]
        # A name that is merged downwards makes a header of several rows, whose last has them all.
        last_rows = [last for (first, _), last in merged.items() if first == numbers[start]]
        end = max(last_rows, default=0)
        start += sum(number <= end for number in numbers[start + 1 : start + SAMPLE_ROWS])
        if start:
            where = f"{self._where}, from row {numbers[0]}"
            notify(f"{where}: skipped {start} row(s) above the header as a title.")
        return start

    def _values(self, name: str, cells: tuple, places: Iterator[Place]) -> list:
        """The column's values. A suspect cell is an error if the model would read a wrong value."""
        is_wanted = loose(name) in self._wanted
        values = list(cells)
        suspects: dict[str, list[Place]] = {}
        for i, (cell, place) in enumerate(zip(cells, places, strict=True)):
            if isinstance(cell, Suspect):
                values[i] = None if is_wanted else cell.value
                if is_wanted or cell.kind != "error":
                    suspects.setdefault(cell.kind, []).append(place)
        for kind, found in suspects.items():
            message = (
                f"{self._where}, from cell {cell_name(found[0])}: {len(found):,} cell(s) of "
                f"{name!r} hold {_PROBLEMS[kind]}"
            )
            if is_wanted and kind != "error":
                raise InputError(message)
            notify(message)
        types = set(map(type, values))
        if {datetime.date, datetime.datetime} <= types:  # Arrow would cut the times off.
            midnight = datetime.time()
            return [
                datetime.datetime.combine(v, midnight) if type(v) is datetime.date else v
                for v in values
            ]
        return values


def _text(cell: object) -> str:
    value = cell.value if isinstance(cell, Suspect) else cell
    return "" if value is None else str(value)
