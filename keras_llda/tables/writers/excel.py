"""Writes an Excel workbook of one sheet, in which every text stays a text."""

import datetime
from collections.abc import Iterable
from typing import IO

import numpy as np
import openpyxl
import pandas as pd
from openpyxl.cell import WriteOnlyCell
from openpyxl.worksheet._write_only import WriteOnlyWorksheet

from keras_llda.common.errors import InputError
from keras_llda.tables import excel
from keras_llda.tables.names import with_occurrence
from keras_llda.tables.spool import Spool
from keras_llda.tables.writers.json_lines import as_text, plain

_ADVICE = "Write .csv or .parquet instead."
_FIRST_DAY = (1900, 3)  # Excel has no days before 1900, and counts a 29 February in that year.
_LONG_NUMBER = 10**11  # From here on, Excel would show 1E+11.


def write_excel(frames: Iterable[pd.DataFrame], stream: IO[bytes], spool: Spool) -> None:
    """The rows wait in `spool` until all are known to fit, and the header covers them all."""
    places: dict[tuple[str, int], int] = {}
    above = 0
    for frame in frames:
        own = [places.setdefault(key, len(places)) for key in with_occurrence(frame.columns)]
        if above + len(frame) >= excel.MOST_ROWS or len(places) > excel.MOST_COLUMNS:
            too_many = "columns" if len(places) > excel.MOST_COLUMNS else "rows"
            raise InputError(
                f"There are too many {too_many} for Excel, whose sheets hold "
                f"{excel.MOST_COLUMNS:,} columns and {excel.MOST_ROWS - 1:,} rows of data. "
                + _ADVICE
            )
        columns = (_values(cells, above) for _, cells in frame.items())
        spool.append((dict(zip(own, columns, strict=True)), len(frame)))
        above += len(frame)
    header = [_text(name, "A column's name") for name, _ in places]

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Topics")
    sheet.freeze_panes = "A2"
    sheet.append([_cell(sheet, name) for name in header])
    for stored, length in spool:
        gaps = [None] * length
        for row in zip(*(stored.get(place, gaps) for place in places.values()), strict=True):
            sheet.append([_cell(sheet, value) for value in row])
    book.save(stream)


def _values(cells: pd.Series, above: int) -> list[object]:
    if cells.dtype == np.float32:  # Its shortest digits: 0.9, and not 0.899999976.
        cells = pd.Series(cells.to_numpy().astype(str).astype(float), name=cells.name)
    elif cells.dtype.kind in "iu" and (cells.abs() >= 10**excel.DIGITS).any():
        cells = cells.astype("string")  # All of them, so that the ids sort and match alike.
    column = f"of column {cells.name!r}"
    values = enumerate(map(_value, cells.tolist()), start=above + 1)
    return [_text(v, f"Row {row} {column}") if isinstance(v, str) else v for row, v in values]


def _value(cell: object) -> object:
    """The cell as a number or a date if Excel can hold it as one, and else as text."""
    if isinstance(cell, datetime.date) and cell is not pd.NaT:
        finer = getattr(cell, "microsecond", 0) % 1000 or getattr(cell, "nanosecond", 0)
        if (cell.year, cell.month) >= _FIRST_DAY and not (finer or getattr(cell, "tzinfo", None)):
            return cell
    value = plain(cell)
    is_short = isinstance(value, int) and abs(value) < 10**excel.DIGITS
    return value if is_short or isinstance(value, float) else as_text(value)


def _text(text: str, where: str) -> str | None:
    text = excel.escaped(text)  # Before it is measured, as openpyxl would cut it silently.
    if (length := len(text.encode("utf-16-le")) // 2) > excel.LONGEST_TEXT:
        raise InputError(
            f"{where} takes {length:,} characters, and a cell in Excel holds "
            f"{excel.LONGEST_TEXT:,}. {_ADVICE}"
        )
    return text or None


def _cell(sheet: WriteOnlyWorksheet, value: object) -> object:
    if isinstance(value, str) and value[0] in "=+-@#":
        cell = WriteOnlyCell(sheet, value)
        # openpyxl takes it for a formula or an error, and so would Excel once the cell is edited.
        cell.data_type, cell.quotePrefix = "s", True
        return cell
    if isinstance(value, int) and abs(value) >= _LONG_NUMBER:
        cell = WriteOnlyCell(sheet, value)
        cell.number_format = "0"
        return cell
    if isinstance(value, float) and float(f"{value:.16g}") != value:
        cell = WriteOnlyCell(sheet, repr(value))  # openpyxl would drop the 17th digit.
        cell.data_type = "n"
        return cell
    return value
