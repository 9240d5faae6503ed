"""Reads CSV and TSV with every cell as typed, and checks the rows.

Arrow parses each block that is well formed, and `csv` any other: Arrow joins rows at a stray quote,
and can neither fill a short row nor name a line. DuckDB 2.0 is not used: even in its strict mode it
can drop the rows after an unclosed quote without an error, and it reads `"a" "b"` as `a b`.
"""

import contextlib
import csv
import functools
import itertools
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from keras_llda.common.errors import InputError, notify
from keras_llda.tables.chunking import regrouped
from keras_llda.tables.options import Options
from keras_llda.tables.readers.layout import find_layout, quotes_enclose_cells, trimmed
from keras_llda.tables.readers.text import TextFile, count_lines, lines_of, open_text


class DelimitedReader:
    def __init__(self, path: Path, options: Options) -> None:
        self._path, self._encoding = path, options.encoding
        self._layout = find_layout(path, options)
        self._kept = dict(enumerate(self._layout.header))
        self._short_rows = self._first_short_line = 0
        self._was_read = False
        # A column with neither a name nor a cell is a spreadsheet's margin.
        unnamed = [i for i, name in self._kept.items() if not name.strip()]
        margins, tables = unnamed, self._tables(unnamed)
        while margins and (table := next(tables, None)) is not None:
            margins = [i for i in margins if not pc.max(pc.binary_length(table[str(i)])).as_py()]
        for place in margins:
            del self._kept[place]

    def names(self, wanted: Collection[str]) -> list[str] | None:
        return list(self._kept.values()) or None

    def frames(self, only: list[str] | None) -> Iterator[pd.DataFrame]:
        asked = set(self._kept.values() if only is None else only)
        kept = {i: name for i, name in self._kept.items() if name in asked}
        self._short_rows = 0
        for table in regrouped(self._tables(list(kept))):
            yield table.select(range(len(kept))).to_pandas().set_axis(list(kept.values()), axis=1)
        if self._short_rows and not self._was_read:
            notify(
                f"{self._path}, from line {self._first_short_line}: {self._short_rows} row(s) have "
                "fewer fields than the header; the missing cells are left empty."
            )
        self._was_read = True

    @functools.cached_property
    def _has_quoting(self) -> bool:
        width = len(self._layout.header)
        is_tsv = self._layout.separator == "\t"
        return not is_tsv or quotes_enclose_cells(self._path, self._encoding, width)

    def _tables(self, places: list[int]) -> Iterator[pa.Table]:
        """Yields the columns at `places`, and then a few that show which rows are not empty."""
        if not self._layout.header:
            return
        places = list(dict.fromkeys([*places, *range(len(self._layout.header))[:3]]))
        schema = pa.schema((str(i), pa.large_string()) for i in places)
        with open_text(self._path, self._encoding) as file:
            top = self._rows(file.lines(), file.line)
            list(itertools.islice(top, self._layout.top_rows))
            for block in file.blocks():
                table = self._parse_plain(block, schema)
                if table is None:
                    rows = list(self._parse_checked(block, file))
                    table = pa.table([[row[i] for row in rows] for i in places], schema=schema)
                yield table

    def _parse_plain(self, block: str, schema: pa.Schema) -> pa.Table | None:
        """None unless every quoted cell is closed, and every row is full and not empty."""
        mark = self._layout.separator
        if self._layout.is_spaced or not mark.isascii():
            return None
        data = f"\n{block}\n".encode()  # At the very start, Arrow would drop a U+FEFF.
        quote = '"' in block and self._has_quoting and '"'
        ends = rf"\x{ord(mark):02x}\r\n"
        closed = rf'^(?:(?:"(?:[^"]|"")*"|[^"{ends}][^{ends}]*)?[{ends}])*$'
        if quote and not pc.match_substring_regex(pa.scalar(data), closed).as_py():
            return None
        names = list(map(str, range(len(self._layout.header))))
        with contextlib.suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=names, block_size=len(data), use_threads=False
                ),
                pyarrow.csv.ParseOptions(delimiter=mark, quote_char=quote, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    column_types=schema, include_columns=schema.names, check_utf8=False
                ),
            )
            blank = (
                pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells)) for cells in table.columns
            )
            if not pc.any(functools.reduce(pc.and_, blank)).as_py():
                return table
        return None

    def _parse_checked(self, block: str, file: TextFile) -> Iterator[list[str]]:
        """Yields the rows that start in the block. The last may run on into the file."""
        lines, width = lines_of(block), len(self._layout.header)
        first = file.line - count_lines(block)
        for start, end, row in self._rows(itertools.chain(lines, file.lines()), first):
            if len(row) > width and len(trimmed(row)) > width:
                raise InputError(
                    f"{self._path}, line {start}: {len(trimmed(row))} fields, but the table has "
                    f"{width} column(s). Put texts that contain {self._layout.separator!r} in "
                    "double quotes, name every column, remove any title above the header, or give "
                    "the right --separator."
                )
            if any(map(str.strip, row)) or len(row) == width == 1:
                if len(row) < width:
                    self._short_rows += 1
                    self._first_short_line = self._first_short_line or start
                yield row + [""] * (width - len(row))
            if end >= first + len(lines):
                return

    def _rows(self, lines: Iterable[str], first: int) -> Iterator[tuple[int, int, list[str]]]:
        """Yields each row after the number of its first line, and that of the next row's."""
        reader = csv.reader(
            lines,
            strict=True,
            delimiter=self._layout.separator,
            skipinitialspace=self._layout.is_spaced,
            quoting=csv.QUOTE_MINIMAL if self._has_quoting else csv.QUOTE_NONE,
        )
        start = first
        try:
            for row in reader:
                yield start, first + reader.line_num, row
                start = first + reader.line_num
        except csv.Error as error:
            limit = csv.field_size_limit()
            within = f" within {limit:,} characters" if "limit" in str(error) else ""
            raise InputError(
                f'{self._path}, line {start}: a cell opens with " and does not end with one'
                f'{within}. Put the whole text in double quotes, and write each " inside it as "".'
            ) from error
