"""Reads and writes local tables: CSV, TSV, JSON Lines and Parquet."""

import io
import json
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from keras_llda.data.delimited import read_delimited
from keras_llda.data.formats import SEPARATORS, format_of, open_bytes
from keras_llda.data.writing import check_writable, write_table
from keras_llda.errors import InputError

__all__ = ["check_writable", "find_column", "read_table", "write_table"]

# zipfile raises RuntimeError for a password or an unknown compression.
_UNPACKING_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_table(
    path: str | os.PathLike,
    columns: Sequence[str] = (),
    *,
    encoding: str | None = None,
    separator: str | None = None,
) -> pd.DataFrame:
    """Reads all columns of a local file, in the format that its extension names.

    Cells of CSV and TSV stay text as typed; JSON Lines and Parquet keep their types.

    Args:
        path: The file, which may be compressed, as in `posts.csv.gz`.
        columns: Names that the caller will need. They help to find the separator and the header
            row. A missing one is no error here: `find_column` reports it.
        encoding: Of a text format. The default is UTF-8, with or without a byte-order mark.
        separator: Of CSV or TSV. The default is to choose among comma, semicolon, tab and `|`.

    Raises:
        InputError: If the file cannot be read, or has no rows.
    """
    if re.match(r"\w{2,}://", str(path)):
        raise InputError(f"{path} is a URL. Only local files are read: download it first.")
    path = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib's raises on "~name.csv")
    kind, data = _read_bytes(path)
    if kind == "Parquet":
        frame = _read_parquet(data, path)
    elif kind == "JSON Lines":
        frame = _read_json_lines(_decode(data, encoding, path), path)
    else:
        text = _decode(data, encoding, path)
        frame = read_delimited(text, path, columns, separator, default=SEPARATORS[kind])
    if frame.empty:
        header = " The first line is taken for the column names." if kind in SEPARATORS else ""
        raise InputError(f"{path} has no rows.{header} Give a file with at least one row of data.")
    return frame


def find_column(frame: pd.DataFrame, name: str) -> str:
    """The frame's own name for `name`: the same, or else the same but for case and outer spaces."""
    present = list(frame.columns)
    key = str(name).strip().casefold()
    matches = [column for column in present if isinstance(column, str) and column == name] or [
        column for column in present if str(column).strip().casefold() == key
    ]
    if len(matches) > 1:
        raise InputError(
            f"{len(matches)} columns match {name!r}: {_listed(matches)}. "
            "Give the exact name, and rename columns that share one."
        )
    if not matches:
        raise InputError(f"There is no column {name!r}. The columns are: {_listed(present)}.")
    return matches[0]


def _listed(names: list, limit: int = 50) -> str:
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return (", ".join(f"{name!r:.80}" for name in names[:limit]) or "none") + rest


def _read_bytes(path: Path) -> tuple[str, bytes]:
    try:
        if path.is_dir():
            raise InputError(f"{path} is a directory. Name a table file, such as posts.csv.")
        if not path.exists():
            raise InputError(f"There is no file {path}. Check its name and its folder.")
        kind = format_of(path)
        with open_bytes(path, "rb") as stream:
            data = stream.read()
    except PermissionError as error:
        raise InputError(f"No permission to read {path}. Check who may open it.") from error
    except _UNPACKING_ERRORS as error:
        raise _damaged(path, error) from error
    if not data or data.isspace():
        raise InputError(f"{path} is empty. Give a file with at least one row of data.")
    return kind, data


def _damaged(path: Path, error: Exception) -> InputError:
    return InputError(
        f"{path} is damaged, or is not what its extension says ({str(error).strip()}). "
        "Export or copy it again."
    )


def _decode(data: bytes, encoding: str | None, path: Path) -> str:
    advice = (
        "Give its encoding with --encoding (often cp1252 or utf-16 from Windows), or save it as "
        "UTF-8. A workbook or a compressed file needs more than a new extension."
    )
    try:
        text = data.decode(encoding or "utf-8-sig")
    except LookupError as error:
        raise InputError(
            f"Unknown --encoding {encoding!r}. Use a name such as utf-8, cp1252 or utf-16."
        ) from error
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{path}, line {line}: this is not {encoding or 'UTF-8'} text. {advice}"
        ) from error
    if "\0" in text:  # pandas would cut a cell short there.
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(
            f"{path}, line {line}: a NUL character, so the file is damaged or is not "
            f"{encoding or 'UTF-8'} text. {advice}"
        )
    return text.removeprefix("\ufeff")


def _read_json_lines(text: str, path: Path) -> pd.DataFrame:
    # The JSON readers of pandas and Arrow round long integers and turn strings into dates.
    records = []
    for number, line in enumerate(io.StringIO(text, newline=None), start=1):
        if line.isspace():
            continue
        try:
            record = json.loads(line)
            if not isinstance(record, dict):
                raise ValueError("not an object")
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}, line {number}: invalid JSON Lines ({getattr(error, 'msg', error)}). "
                'Write one whole object on each line, such as {"text": "..."}.'
            ) from error
        records.append(record)
    try:
        cells = pd.DataFrame(records, dtype=object)
        return pd.DataFrame({name: _narrowed(column) for name, column in cells.items()})
    except UnicodeError as error:
        raise InputError(
            f"{path} holds half of a character, {error.args[1][error.args[2]]!a}, as when a text "
            "is cut inside an emoji. Remove it."
        ) from error


def _narrowed(column: pd.Series) -> pd.Series:
    """The column in the one type that holds all its values exactly, if there is one."""
    values = column.dropna()
    types = set(map(type, values))
    if types == {str}:
        return column.astype("str")
    if types == {bool}:
        return column.astype("boolean")
    if types == {int} and all(-(2**63) <= value < 2**63 for value in values):
        return column.astype("Int64")
    if types == {float} or (types == {int, float} and values.abs().max() <= 2**53):
        return column.astype("float64")
    return column.where(column.notna(), None)


def _read_parquet(data: bytes, path: Path) -> pd.DataFrame:
    nullable = {
        pa.bool_(): pd.BooleanDtype(),
        pa.uint64(): pd.UInt64Dtype(),
        **dict.fromkeys((pa.int8(), pa.int16(), pa.int32(), pa.int64()), pd.Int64Dtype()),
        **dict.fromkeys((pa.uint8(), pa.uint16(), pa.uint32()), pd.Int64Dtype()),
    }
    try:
        table = pq.ParquetFile(pa.BufferReader(data)).read()
        frame = table.to_pandas(types_mapper=nullable.get, integer_object_nulls=True)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise _damaged(path, error) from error
    # An index that pandas saved under a name is one of the user's columns.
    named = [name for name in frame.index.names if name is not None and name not in frame]
    return (frame.reset_index(named) if named else frame).reset_index(drop=True)
