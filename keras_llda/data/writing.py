"""Writes tables whole or not at all, and safe to open in a spreadsheet."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from keras_llda.data import chunking
from keras_llda.data.formats import (
    FORMATS,
    SEPARATORS,
    compression_of,
    extension_of,
    format_of,
    open_bytes,
)
from keras_llda.data.writers.delimited import write_delimited
from keras_llda.data.writers.json_lines import write_json_lines
from keras_llda.data.writers.parquet import write_parquet
from keras_llda.data.writers.spool import Spool
from keras_llda.errors import InputError
from keras_llda.files import check_file, replacing_file

_READ_ONLY = (".xlsm", ".tfrecord", ".tfrecords")


class _SourceError(Exception):
    """Carries an error of the caller's past `replacing_file`, which would blame the output."""


def check_writable(path: str | os.PathLike) -> Path:
    """Returns the real path, if `write_table` can write there. Call it before long work."""
    return check_file(path, "topics.csv", _output_format)


def write_table(frame: pd.DataFrame, path: str | os.PathLike) -> None:
    """Writes `frame`, without its index, in the format that the extension names.

    A failure leaves an existing file as it was.
    """
    write_tables([frame], path)


def write_tables(frames: Iterable[pd.DataFrame], path: str | os.PathLike) -> int:
    """Writes the frames as one table, holding one at a time, and returns the number of rows.

    Their columns and types may differ: the file has every column, in order of appearance. For
    that, all but JSON Lines first put an uncompressed copy of the rows beside the output.
    """
    target, kind = check_writable(path), format_of(Path(path))
    rows = 0

    def pieces() -> Iterator[pd.DataFrame]:
        nonlocal rows
        try:
            for frame in frames:
                frame, step = _named(frame, kind), chunking.CHUNK_ROWS
                rows += len(frame)
                yield from (frame.iloc[i : i + step] for i in range(0, len(frame) or 1, step))
        except (OSError, UnicodeError) as error:
            raise _SourceError(error) from error

    try:
        with (
            replacing_file(path, target) as draft,
            tempfile.TemporaryFile(dir=draft.parent) as spool,
            open_bytes(draft, "wb") as stream,
        ):
            if kind == "Parquet":
                write_parquet(pieces(), stream, Spool(spool))
            elif kind == "JSON Lines":
                write_json_lines(pieces(), stream)
            elif kind == "Excel":
                from keras_llda.data.writers.excel import write_excel  # openpyxl is slow to import.

                write_excel(pieces(), stream, spool)
            else:
                write_delimited(pieces(), stream, Spool(spool), SEPARATORS[kind])
    except _SourceError as carrier:
        (failure,) = carrier.args
    else:
        return rows
    raise failure


def _output_format(path: Path) -> str:
    writable = [extension for extension in FORMATS if extension not in _READ_ONLY]
    kind = format_of(path, writable)
    if (extension := extension_of(path)) in _READ_ONLY:
        name = kind if kind == "TFRecord" else extension
        raise InputError(f"Cannot write {path}: {name} is read only. Use {', '.join(writable)}.")
    if kind == "Excel" and compression_of(path):
        raise InputError(f"Cannot write {path}: a workbook is compressed already. End it in .xlsx.")
    return kind


def _named(frame: pd.DataFrame, kind: str) -> pd.DataFrame:
    frame = frame.set_axis([str(name) for name in frame.columns], axis="columns")
    if kind not in (*SEPARATORS, "Excel") and frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"{kind} cannot hold two columns named {name!r}. Rename one or write CSV.")
    return frame
