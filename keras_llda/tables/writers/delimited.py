"""Writes CSV and TSV that are safe to open in a spreadsheet.

The text `a;=1` needs quotes, or a spreadsheet that splits at `;` finds a formula. The writers of
Arrow and DuckDB would quote it only with its whole column, so Arrow's functions make the lines.
"""

import itertools
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from keras_llda.tables.spool import Spool
from keras_llda.tables.writers.formulas import escape_formulas
from keras_llda.tables.writers.json_lines import as_text

_TEXT = pa.large_string()


def write_delimited(spool: Spool, stream: IO[bytes], separator: str) -> None:
    header = pd.DataFrame([spool.names], dtype=object)
    for frame in itertools.chain([header], spool):
        if not frame.empty:
            columns = [_fields(cells, separator) for _, cells in frame.items()]
            stream.write(_lines(columns, separator))


def _lines(columns: list[pa.Array], separator: str) -> pa.Buffer:
    lines = _concat(*(pc.fill_null(cells, "") for cells in columns), between=separator)
    if len(columns) == 1:  # Readers skip an empty line.
        lines = pc.if_else(pc.equal(lines, ""), '""', lines)
    lines = pa.chunked_array(_concat(lines, "\n")).combine_chunks()
    whole = pa.LargeListArray.from_arrays([0, len(lines)], lines)
    return pc.binary_join(whole, pa.scalar("", _TEXT))[0].as_buffer()


def _fields(cells: pd.Series, separator: str) -> pa.Array:
    """The cells as they will stand in the file."""
    if cells.dtype.kind in "biuf" and not isinstance(cells.dtype, pd.SparseDtype):
        return _numbers(pa.array(cells))
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.astype(object)
    is_text = pd.api.types.infer_dtype(cells) == "string"
    texts = pa.array(cells if is_text else list(map(as_text, cells)), _TEXT, from_pandas=True)
    texts = escape_formulas(texts)
    # A spreadsheet may split at all the usual separators, and so find a formula inside a text.
    needs_quotes = pc.match_substring_regex(texts, f'["\r\n{separator}]|[,;\t] *[=+@-]')
    if pc.any(needs_quotes).as_py():
        quoted = _concat('"', pc.replace_substring(texts, '"', '""'), '"')
        texts = pc.if_else(needs_quotes, quoted, texts)
    return texts


def _numbers(values: pa.Array) -> pa.Array:
    texts = values.cast(_TEXT)  # For a float, the fewest digits that give it back.
    if pa.types.is_boolean(values.type):
        return pc.ascii_capitalize(texts)
    if pa.types.is_floating(values.type):
        is_whole = pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-"))
        if pc.any(is_whole).as_py():
            return pc.if_else(is_whole, _concat(texts, ".0"), texts)
    return texts


def _concat(*parts: pa.Array | str, between: str = "") -> pa.Array:
    texts = (pa.scalar(p, _TEXT) if isinstance(p, str) else p for p in (*parts, between))
    return pc.binary_join_element_wise(*texts)
