"""Reads the column that puts a document's rows in order: numbers or dates."""

import contextlib

import numpy as np
import pandas as pd

from keras_llda.common.errors import InputError
from keras_llda.tables.dates import read_dates

_ADVICE = "order_by (--order-by) takes numbers such as 2.5, or dates such as 2024-03-31 14:05."


def read_order(cells: pd.Series) -> np.ndarray:
    """Returns a whole number for each row, which sorts as its cell does."""
    cells = cells.reset_index(drop=True)
    if cells.dtype.kind not in "iufmM":
        cells = cells.astype(object).map(_stripped)
    _refuse(cells.isna(), cells, "is empty", "Fill it in, or remove the row.")
    return pd.factorize(_sortable(cells), sort=True)[0]


def _stripped(cell: object) -> object:
    return cell.strip() or None if isinstance(cell, str) else cell


def _sortable(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind in "iufmM":
        return cells
    texts = cells.astype(str)
    numbers = pd.to_numeric(texts, errors="coerce")
    if numbers.notna().all():
        return numbers
    if numbers.notna().mean() > 0.5:
        _refuse(numbers.isna(), cells, "is not a number, as most rows are", _ADVICE)
    # Unlike a report's dates, these must follow their time zones.
    if texts.str.match(r"\d{4}-\d\d-\d\d").all():
        with contextlib.suppress(ValueError):
            return pd.to_datetime(texts, format="ISO8601", utc=True)
    return pd.Series(read_dates(cells, _ADVICE).moments)


def _refuse(is_wrong: pd.Series, cells: pd.Series, what: str, advice: str) -> None:
    if is_wrong.any():
        row = int(is_wrong.argmax())
        raise InputError(
            f"Row {row + 1} of column {cells.name!r} {what}, so it has no place in the order. "
            f"{advice}"
        )
