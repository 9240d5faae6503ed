"""Reads a sheet of a workbook as a table."""

import datetime
import itertools
from collections.abc import Collection, Iterator
from pathlib import Path

import pandas as pd
from openpyxl.utils import get_column_letter

from keras_llda.common.errors import InputError, notify
from keras_llda.tables import chunking
from keras_llda.tables.names import loose
from keras_llda.tables.options import Options
from keras_llda.tables.readers.cells import typed
from keras_llda.tables.readers.layout import SAMPLE_ROWS, header_position
from keras_llda.tables.readers.sheet import Row, Sheet, Suspect, is_filled, text_of, texts_of
from keras_llda.tables.readers.workbook import open_sheet

_PROBLEMS = {
    "error": "an error such as #N/A, and are read as empty.",
    "formula": "a formula with no saved result. Open the workbook in a spreadsheet and save it; "
    "or, if these are texts that start with =, export the table as CSV.",
    "early": "a date before 1900, which Excel cannot show. Enter such dates as texts.",
    "digits": "a number of over 15 digits, which Excel rounds. If these are ids, format the "
    "column as Text, and enter or import them again.",
}


class ExcelReader:
    """calamine reads a sheet whole, so it is read once and kept."""

    def __init__(self, path: Path, options: Options) -> None:
        self._wanted = set(map(loose, options.wanted))
        with open_sheet(path, options) as sheet:
            rows = sheet.rows()
        self._where = sheet.where
        header = self._take_header(rows, sheet) if rows and options.has_header else {}
        # A column with neither a name nor a cell is a margin.
        used = {i for row in (header, *rows.values()) for i, cell in row.items() if is_filled(cell)}
        self._names: list[str] = []
        self._columns: list[list] = []
        for column in sorted(used):
            name = text_of(header.get(column)) if options.has_header else str(column)
            self._names.append(name if name.strip() else f"column {get_column_letter(column)}")
            self._columns.append(self._values(rows, column, self._names[-1]))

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

    def _take_header(self, rows: dict[int, Row], sheet: Sheet) -> Row:
        """Removes the header, and any title above it, from the rows."""
        numbers = list(itertools.islice(rows, SAMPLE_ROWS))
        # An empty row sets a title off, so one of each run is kept.
        sample = sorted({*numbers, *(number - 1 for number in numbers[1:])})
        first = sample[header_position(texts_of([rows.get(n, {}) for n in sample]), self._wanted)]
        # A name that is merged downwards makes a header of several rows, whose last has them all.
        ends = [bottom + 1 for (top, _), (bottom, _) in sheet.merged if top + 1 == first]
        *title, header = (rows.pop(number) for number in numbers if number <= max([first, *ends]))
        if title:
            where = f"{self._where}, from row {numbers[0]}"
            notify(f"{where}: skipped {len(title)} row(s) above the header as a title.")
        return header

    def _values(self, rows: dict[int, Row], column: int, name: str) -> list:
        """The column's values. A suspect cell is an error if the model would read a wrong value."""
        is_wanted = loose(name) in self._wanted
        values: list = []
        suspects: dict[str, list[int]] = {}
        for number, row in rows.items():
            if isinstance(cell := row.get(column), Suspect):
                suspects.setdefault(cell.kind, []).append(number)
                cell = None if is_wanted else cell.value
            values.append(cell)
        for kind, found in suspects.items():
            message = (
                f"{self._where}, from cell {get_column_letter(column)}{found[0]}: {len(found):,} "
                f"cell(s) of {name!r} hold {_PROBLEMS[kind]}"
            )
            if is_wanted and kind != "error":
                raise InputError(message)
            if is_wanted or kind != "error":
                notify(message)
        if datetime.datetime in set(map(type, values)):  # calamine takes midnight for a day.
            midnight, day = datetime.time(), datetime.date
            return [datetime.datetime.combine(v, midnight) if type(v) is day else v for v in values]
        return values
