"""Writes tables whole or not at all, and safe to open in a spreadsheet."""

import base64
import json
import math
import os
import re
import warnings
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from keras_llda.data.formats import SEPARATORS, format_of, open_bytes
from keras_llda.errors import InputError, TopicWarning
from keras_llda.files import check_file, replacing_file

_FORMULA = re.compile(r"[\t\r]|[\s\0\ufeff]*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r" *[+-](\d+([.,]\d*)?|\.\d+)([eE][+-]?\d+)? *")


def check_writable(path: str | os.PathLike) -> Path:
    """Returns the real path, if `write_table` can write there. Call it before long work."""
    return check_file(path, "topics.csv", format_of)


def write_table(frame: pd.DataFrame, path: str | os.PathLike) -> None:
    """Writes `frame`, without its index, in the format that the extension names.

    A failure leaves an existing file as it was.
    """
    target, kind = check_writable(path), format_of(Path(path))
    frame = frame.set_axis([str(name) for name in frame.columns], axis="columns")
    if kind not in SEPARATORS and frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"{kind} cannot hold two columns named {name!r}. Rename one or write CSV.")
    with replacing_file(path, target) as draft, open_bytes(draft, "wb") as stream:
        if kind == "Parquet":
            _write_parquet(frame, stream)
        elif kind == "JSON Lines":
            _write_json_lines(frame, stream)
        else:
            _write_delimited(frame, stream, SEPARATORS[kind])


def _write_delimited(frame: pd.DataFrame, stream: IO[bytes], separator: str) -> None:
    names = [_defused(name) for name in frame.columns]
    columns, has_return = {}, "\r" in "".join(names)
    for position, (_, cells) in enumerate(frame.items()):
        if cells.dtype.kind in "biuf":
            columns[position] = cells.array
        else:
            columns[position] = [_spreadsheet_cell(cell) for cell in cells]
            has_return = has_return or any("\r" in cell for cell in columns[position])
    # Before Python 3.13, a carriage return is quoted only if it is part of the line ending.
    ending = "\r\n" if has_return else "\n"
    text = pd.DataFrame(columns).to_csv(
        sep=separator, header=names, index=False, lineterminator=ending
    )
    stream.write(text.encode())


def _write_json_lines(frame: pd.DataFrame, stream: IO[bytes]) -> None:
    # DataFrame.to_json would round floats to 15 digits at best.
    names = list(frame.columns)
    for row in frame.itertuples(index=False, name=None):
        record = dict(zip(names, map(_plain, row), strict=True))
        stream.write(json.dumps(record, ensure_ascii=False).encode() + b"\n")


def _write_parquet(frame: pd.DataFrame, stream: IO[bytes]) -> None:
    for name in frame.columns:
        try:
            pq.ParquetWriter(pa.MockOutputStream(), pa.table({name: frame[name]}).schema).close()
        except (pa.ArrowException, OverflowError, TypeError):
            message = f"Column {name!r} fits no single Parquet type, so it is written as text."
            warnings.warn(message, TopicWarning, stacklevel=3)
            frame[name] = [_text(cell) for cell in frame[name]]
    pq.write_table(pa.Table.from_pandas(frame, preserve_index=False), stream)


def _plain(cell: Any) -> Any:
    """The cell in types that JSON has."""
    if isinstance(cell, str | int):
        return cell
    if isinstance(cell, float | np.floating):
        return float(cell) if math.isfinite(cell) else None if math.isnan(cell) else str(cell)
    if isinstance(cell, np.ndarray) and cell.dtype.kind in "biuf" and np.isfinite(cell).all():
        return cell.tolist()
    if isinstance(cell, np.integer | np.bool_) and not isinstance(cell, np.timedelta64):
        return cell.item()
    if isinstance(cell, bytes | bytearray):
        return base64.b64encode(cell).decode()
    if isinstance(cell, dict):
        return {str(key): _plain(value) for key, value in cell.items()}
    if pd.api.types.is_list_like(cell):
        return [_plain(value) for value in cell]
    if pd.isna(cell):
        return None
    return cell.isoformat() if hasattr(cell, "isoformat") else str(cell)


def _text(cell: Any) -> str | None:
    cell = _plain(cell)
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False)
    return None if cell is None else str(cell)


def _spreadsheet_cell(cell: Any) -> str:
    return _defused(_text(cell) or "")


def _defused(text: str) -> str:
    """Spreadsheets show a cell that starts with an apostrophe as text."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
