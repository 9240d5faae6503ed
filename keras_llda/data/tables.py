"""Reads and writes local tables that fit in memory."""

from collections.abc import Sequence

import pandas as pd

from keras_llda.data.names import find_column
from keras_llda.data.shards import Shards
from keras_llda.data.sources import Source
from keras_llda.data.writing import check_writable, write_table

__all__ = ["check_writable", "find_column", "read_table", "write_table"]


def read_table(
    path: Source,
    columns: Sequence[str] = (),
    *,
    encoding: str | None = None,
    separator: str | None = None,
    sheet: str | int | None = None,
) -> pd.DataFrame:
    """Reads all columns of a local file, in the format that its extension names.

    Cells of CSV and TSV stay text as typed; JSON Lines and Parquet keep their types.

    Args:
        path: The file, which may be compressed, as in `posts.csv.gz`. Or several: see `Shards`.
        columns: Names that the caller will need. They help to find the separator and the header
            row. A missing one is no error here: `find_column` reports it.
        encoding: Of a text format. The default is UTF-8, with or without a byte-order mark.
        separator: Of CSV or TSV. The default is to choose among comma, semicolon, tab and `|`.
        sheet: Of a workbook: its name, or its number from 1.

    Raises:
        InputError: If the file cannot be read, or has no rows.
    """
    return Shards(path, hints=columns, encoding=encoding, separator=separator, sheet=sheet).frame()
