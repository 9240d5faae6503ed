"""Writes an Excel workbook that is ready to read and filter, in which every text stays a text."""

import datetime
import functools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any

import numpy as np
import pandas as pd

from keras_llda.common.errors import InputError
from keras_llda.tables.formats import FURTHER_SHEET
from keras_llda.tables.spool import Spool
from keras_llda.tables.writers.column_layout import ColumnLayout
from keras_llda.tables.writers.json_lines import as_text, plain

MOST_ROWS, MOST_COLUMNS = 1_048_576, 16_384
_LONGEST_TEXT = 32_767  # In UTF-16 units, so an emoji counts twice.
_DIGITS = 15  # Of a number. Excel turns any further ones into zeros.
_FIRST_DAY = (1900, 3)  # Excel has no days before 1900, and counts a 29 February in that year.
_LONG_NUMBER = 10**11  # From here on, Excel would show 1E+11.
# XML would read "\r" as "\n". An underscore is escaped where it would start an escape.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_FORMULA_STARTS = "=+-@#"
_ADVICE = "Write .csv or .parquet instead."


def check_size(spool: Spool) -> None:
    if spool.rows >= MOST_ROWS or len(spool.names) > MOST_COLUMNS:
        raise InputError(
            f"There are too many {'rows' if spool.rows >= MOST_ROWS else 'columns'} for Excel, "
            f"whose sheets hold {MOST_COLUMNS:,} columns and {MOST_ROWS - 1:,} rows of data. "
            + _ADVICE
        )


def write_excel(sheets: Mapping[str, Spool], stream: IO[bytes]) -> None:
    """The first sheet is the table. The others are marked, so that our reader passes them over."""
    import openpyxl  # It is slow to import.
    from openpyxl.packaging.custom import StringProperty

    # This pass also refuses a text that is too long, before the slow part.
    layouts = {title: _lay_out(spool) for title, spool in sheets.items()}
    book = openpyxl.Workbook(write_only=True)
    for title, spool in sheets.items():
        _write_sheet(book.create_sheet(title), spool, layouts[title])
    for title in list(sheets)[1:]:
        book.custom_doc_props.append(StringProperty(FURTHER_SHEET + title, title))
    book.save(stream)


def _lay_out(spool: Spool) -> list[ColumnLayout]:
    rows = _rows(spool)
    layouts = [ColumnLayout(name) for name in next(rows)]
    for row in rows:
        for layout, value in zip(layouts, row, strict=True):
            layout.add(value)
    return layouts


def _write_sheet(sheet: Any, spool: Spool, layouts: list[ColumnLayout]) -> None:
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    sheet.freeze_panes = "A2"
    for number, layout in enumerate(layouts, start=1):
        sheet.column_dimensions[get_column_letter(number)].width = layout.width
    if layouts:
        sheet.auto_filter.ref = f"A1:{get_column_letter(len(layouts))}{spool.rows + 1}"
    new_cell, rows = functools.partial(WriteOnlyCell, sheet), _rows(spool)
    header = [_text_cell(new_cell, name) for name in next(rows)]
    for cell in header:
        cell.font = Font("Calibri", 11, bold=True)
    sheet.append(header)
    formats = [layout.number_format for layout in layouts]
    for row in rows:
        sheet.append([_cell(new_cell, *pair) for pair in zip(row, formats, strict=True)])


def _rows(spool: Spool) -> Iterator[tuple]:
    yield tuple(_text(name, "A column's name") for name in spool.names)
    above = 0
    for frame in spool:
        yield from zip(*(_values(cells, above) for _, cells in frame.items()), strict=True)
        above += len(frame)


def _values(cells: pd.Series, above: int) -> list[object]:
    if cells.dtype == np.float32:  # Its shortest digits: 0.9, and not 0.899999976.
        cells = pd.Series(cells.to_numpy().astype(str).astype(float), name=cells.name)
    elif cells.dtype.kind in "iu" and (cells.abs() >= 10**_DIGITS).any():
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
    is_short = isinstance(value, int) and abs(value) < 10**_DIGITS
    return value if is_short or isinstance(value, float) else as_text(value)


def _text(text: str, where: str) -> str | None:
    # Escaped before it is measured, as openpyxl would cut it silently.
    text = _UNSAFE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
    if (length := len(text.encode("utf-16-le")) // 2) > _LONGEST_TEXT:
        raise InputError(
            f"{where} takes {length:,} characters, and a cell in Excel holds "
            f"{_LONGEST_TEXT:,}. {_ADVICE}"
        )
    return text or None


def _cell(new_cell: Callable, value: object, number_format: str | None) -> object:
    """A plain value is the quickest to write, so only some get a cell."""
    if isinstance(value, str) and value[0] in _FORMULA_STARTS:
        return _text_cell(new_cell, value)
    if isinstance(value, int) and abs(value) >= _LONG_NUMBER:
        cell = new_cell(value)
        cell.number_format = "0"
        return cell
    if isinstance(value, float) and (number_format or float(f"{value:.16g}") != value):
        cell = new_cell(repr(value))  # openpyxl would drop the 17th digit.
        cell.data_type = "n"
        if number_format:
            cell.number_format = number_format
        return cell
    return value


def _text_cell(new_cell: Callable, text: str | None) -> Any:
    cell = new_cell(text)
    if text and text[0] in _FORMULA_STARTS:
        # openpyxl takes it for a formula or an error, and so would Excel once the cell is edited.
        cell.data_type, cell.quotePrefix = "s", True
    return cell
