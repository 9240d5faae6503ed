"""Writes tables whole or not at all, and safe to open in a spreadsheet."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO

import pandas as pd

from keras_llda.common.errors import InputError
from keras_llda.common.files import check_file, replacing_file
from keras_llda.common.folders import writing
from keras_llda.tables import chunking, formats
from keras_llda.tables.spool import Spool
from keras_llda.tables.writers import excel
from keras_llda.tables.writers.delimited import write_delimited
from keras_llda.tables.writers.json_lines import write_json_lines
from keras_llda.tables.writers.parquet import write_parquet

_WRITERS: dict[str, Callable[[Spool, IO[bytes]], None]] = {
    ".csv": functools.partial(write_delimited, separator=","),
    ".tsv": functools.partial(write_delimited, separator="\t"),
    ".jsonl": write_json_lines,
    ".ndjson": write_json_lines,
    ".parquet": write_parquet,
}
_EXTENSIONS = (*_WRITERS, ".xlsx")
SPREADSHEETS = (".csv", ".tsv", ".xlsx")  # whose cells hold no lists


def check_writable(path: str | os.PathLike) -> Path:
    """Returns the real path, if `write_tables` can write there. Call it before long work."""
    return check_file(path, "topics.csv", _check_name)


def write_tables(
    frames: Iterable[pd.DataFrame],
    path: str | os.PathLike,
    *,
    title: str = "Table",
    sheets: Mapping[str, Iterable[pd.DataFrame]] | None = None,
) -> int:
    """Writes the frames as one table, holding one at a time, and returns the number of rows.

    The extension names the format. No index is written, and a failure leaves an existing file as
    it was. The frames' columns and types may differ: the file has every column, in order of
    appearance. For that, an uncompressed copy is first put beside the output.

    Args:
        title: Of the table's sheet, in a workbook.
        sheets: A workbook's further sheets by their titles, each as frames too. They are read
            after `frames`, and other formats leave them out.
    """
    target, extension = check_writable(path), formats.extension_of(Path(path))
    is_workbook = extension == ".xlsx"
    tables = {title: frames, **(sheets if sheets and is_workbook else {})}
    with contextlib.ExitStack() as stack:
        spools = {
            name: stack.enter_context(_spooled(table, path, target.parent))
            for name, table in tables.items()
        }
        with replacing_file(path, target) as draft, formats.open_bytes(draft, "wb") as stream:
            if is_workbook:
                excel.write_excel(spools, stream)
            else:
                _WRITERS[extension](spools[title], stream)
    return spools[title].rows


@contextlib.contextmanager
def _spooled(
    frames: Iterable[pd.DataFrame], path: str | os.PathLike, folder: Path
) -> Iterator[Spool]:
    with contextlib.closing(Spool(folder)) as spool:
        for frame in frames:
            with writing(path):
                for piece in chunking.cut(frame, chunking.CHUNK_ROWS):
                    spool.append(piece)
            _check_shape(spool, formats.extension_of(Path(path)))
        yield spool


def _check_name(path: Path) -> None:
    if (extension := formats.extension_of(path)) not in _EXTENSIONS:
        raise InputError(
            f"The extension of {path} names no known table format that can be written. "
            f"Use {', '.join(_EXTENSIONS)}, optionally followed by a compression such as .gz."
        )
    if extension == ".xlsx" and formats.compression_of(path):
        raise InputError(f"Cannot write {path}: a workbook is compressed already. End it in .xlsx.")


def _check_shape(spool: Spool, extension: str) -> None:
    """Refuses what the format cannot hold, before the rest is computed."""
    if extension == ".xlsx":
        excel.check_size(spool)
    elif extension not in (".csv", ".tsv") and (names := pd.Index(spool.names)).has_duplicates:
        name = names[names.duplicated()][0]
        raise InputError(f"{extension} cannot hold two columns named {name!r}. Write CSV instead.")
