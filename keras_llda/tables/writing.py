"""Writes tables whole or not at all, and safe to open in a spreadsheet."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from keras_llda.common.errors import InputError
from keras_llda.common.files import check_file, replacing_file
from keras_llda.tables import chunking, formats
from keras_llda.tables.formats import FORMATS, SEPARATORS, format_of
from keras_llda.tables.spool import Spool
from keras_llda.tables.writers.delimited import write_delimited
from keras_llda.tables.writers.json_lines import write_json_lines
from keras_llda.tables.writers.parquet import write_parquet

_READ_ONLY = (".xlsm", ".tfrecord", ".tfrecords")


class _SourceError(Exception):
    """Wraps an error from the caller's frames, which `replacing_file` would blame on the output."""


def check_writable(path: str | os.PathLike) -> Path:
    """Returns the real path, if `write_tables` can write there. Call it before long work."""
    return check_file(path, "topics.csv", _output_format)


def write_tables(frames: Iterable[pd.DataFrame], path: str | os.PathLike) -> int:
    """Writes the frames as one table, holding one at a time, and returns the number of rows.

    The extension names the format. No index is written, and a failure leaves an existing file as
    it was. The frames' columns and types may differ: the file has every column, in order of
    appearance. For that, all but JSON Lines first put an uncompressed copy beside the output.
    """
    target = check_writable(path)
    kind = format_of(Path(path))
    rows = 0

    def pieces() -> Iterator[pd.DataFrame]:
        nonlocal rows
        try:
            for frame in frames:
                rows += len(frame)
                yield from chunking.cut(_with_text_names(frame, kind), chunking.CHUNK_ROWS)
        except (OSError, UnicodeError) as error:
            raise _SourceError(error) from error

    try:
        with (
            replacing_file(path, target) as draft,
            contextlib.closing(Spool[object](draft.parent)) as spool,
            formats.open_bytes(draft, "wb") as stream,
        ):
            if kind == "Parquet":
                write_parquet(pieces(), stream, spool)
            elif kind == "JSON Lines":
                write_json_lines(pieces(), stream)
            elif kind == "Excel":
                # Imported late, as openpyxl is slow to import.
                from keras_llda.tables.writers.excel import write_excel

                write_excel(pieces(), stream, spool)
            else:
                write_delimited(pieces(), stream, spool, SEPARATORS[kind])
    except _SourceError as carrier:
        (failure,) = carrier.args
    else:
        return rows
    raise failure


def _output_format(path: Path) -> str:
    writable = [extension for extension in FORMATS if extension not in _READ_ONLY]
    kind = format_of(path, writable)
    if (extension := formats.extension_of(path)) in _READ_ONLY:
        name = kind if kind == "TFRecord" else extension
        raise InputError(f"Cannot write {path}: {name} is read only. Use {', '.join(writable)}.")
    if kind == "Excel" and formats.compression_of(path):
        raise InputError(f"Cannot write {path}: a workbook is compressed already. End it in .xlsx.")
    return kind


def _with_text_names(frame: pd.DataFrame, kind: str) -> pd.DataFrame:
    frame = frame.set_axis([str(name) for name in frame.columns], axis="columns")
    if kind not in (*SEPARATORS, "Excel") and frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"{kind} cannot hold two columns named {name!r}. Rename one or write CSV.")
    return frame
