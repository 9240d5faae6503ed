"""Reads CSV and TSV with every cell as typed, and checks the rows."""

import csv
import functools
import io
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from keras_llda.common.errors import InputError, notify
from keras_llda.tables.chunking import regrouped
from keras_llda.tables.formats import SEPARATORS, format_of
from keras_llda.tables.names import loose
from keras_llda.tables.readers.layout import Layout, find_layout, trimmed
from keras_llda.tables.readers.strays import note_totals, note_units, refuse_fence
from keras_llda.tables.readers.text import count_lines, read_blocks

# Without a limit, one unclosed quote would pull the rest of the file into memory.
LONGEST_CELL = 100_000_000


class DelimitedReader:
    """A CSV or TSV file. `columns` help to find its separator and its header row."""

    def __init__(
        self, path: Path, columns: Sequence[str], encoding: str | None, separator: str | None
    ) -> None:
        csv.field_size_limit(LONGEST_CELL)
        self._path, self._wanted = path, set(map(loose, columns))
        self._blocks = functools.partial(read_blocks, path, encoding)
        default = SEPARATORS[format_of(path)]
        self._layout = find_layout(self._blocks, path, columns, separator, default)
        self._kept: dict[int, str] = {}
        self._was_read = False
        if self._layout is None:
            return

        parser = _Parser(self._blocks(), self._layout, path)
        parser.titles.report(path, "skipped {} row(s) above the header as a title")
        # A column with neither a name nor a cell is a spreadsheet's margin.
        unused = {i for i, name in enumerate(parser.header) if not name.strip()}
        tables = parser.tables()
        while unused and (table := next(tables, None)) is not None:
            unused = {i for i in unused if not pc.max(pc.binary_length(table[i])).as_py()}
        self._kept = {i: name for i, name in enumerate(parser.header) if i not in unused}

    def names(self, wanted: Collection[str]) -> list[str] | None:
        return list(self._kept.values()) or None

    def frames(self, only: list[str] | None) -> Iterator[pd.DataFrame]:
        if self._layout is None:
            return
        kept = {i: name for i, name in self._kept.items() if only is None or name in only}
        parser = _Parser(self._blocks(), self._layout, self._path)
        top: list[list[str]] = []
        last: list[list[str]] = []
        for table in regrouped(parser.tables()):
            top += _rows_of(table.slice(0, 2 - len(top)))
            last = _rows_of(table.slice(len(table) - 1))
            yield table.select(list(kept)).to_pandas().set_axis(list(kept.values()), axis=1)
        if not self._was_read:
            self._was_read = True
            parser.short.report(
                self._path,
                "{} row(s) have fewer fields than the header; the missing cells are left empty",
            )
            note_units(f"{self._path}, below the header", parser.header, top, self._wanted)
            for row in last:
                note_totals(f"{self._path}, last row", row)


def _rows_of(table: pa.Table) -> list[list[str]]:
    return [list(row.values()) for row in table.to_pylist()]


class _Tally:
    """Counts the rows of one kind, for a notice that names the first."""

    count = first_line = 0

    def add(self, line: int) -> None:
        self.count += 1
        self.first_line = self.first_line or line

    def report(self, path: Path, notice: str) -> None:
        if self.count:
            notify(f"{path}, from line {self.first_line}: {notice.format(self.count)}.")


class _Parser:
    """One pass over a file: reads down to the header at once, and the rest in `tables`.

    Arrow is several times quicker than `csv`, but joins rows at a stray quote, and cannot name
    a line. So it gets only the blocks that are plainly well formed.
    """

    def __init__(self, blocks: Iterator[str], layout: Layout, path: Path) -> None:
        self._blocks, self._dialect, self._path = blocks, layout.dialect, path
        self._rest = io.StringIO()
        self._line = 1  # Where the next row starts.
        self.titles, self.short = _Tally(), _Tally()
        self.header: list[str] = []
        if layout.has_hint:
            next(self._lines())
            self._line += 1
        for position, (line, row) in enumerate(self._rows()):
            refuse_fence(f"{path}, line {line}", "".join(row))
            if position == layout.rows_above:
                self.header, self._header_line = trimmed(row), line
                break
            if trimmed(row):
                self.titles.add(line)
        self._schema = pa.schema((str(i), pa.large_string()) for i in range(len(self.header)))

    def tables(self) -> Iterator[pa.Table]:
        while block := self._rest.read() or next(filter(None, self._blocks), ""):
            table = self._parse_plain(block)
            if table is None:
                table = self._parse_checked(block)
            else:
                self._line += count_lines(block)
            yield table

    def _lines(self) -> Iterator[str]:
        while True:
            yield from iter(self._rest.readline, "")
            if (block := next(self._blocks, None)) is None:
                return
            self._rest = io.StringIO(block, newline="")

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yields each row with the line that it starts on."""
        reader = csv.reader(self._lines(), strict=True, **self._dialect)
        start = self._line
        try:
            for row in reader:
                line = self._line
                self._line = start + reader.line_num
                yield line, row
        except csv.Error as error:
            within = f" within {LONGEST_CELL:,} characters" if "limit" in str(error) else ""
            raise InputError(
                f'{self._path}, line {self._line}: a cell opens with " and does not end with '
                f'one{within}. Put the whole text in double quotes, and write each " inside it '
                'as "".'
            ) from error

    def _parse_checked(self, block: str) -> pa.Table:
        """The rows that start in the block. The last may run on into later blocks."""
        self._rest = io.StringIO(block, newline="")
        end = self._line + count_lines(block) + (block[-1] not in "\r\n")
        width, rows = len(self.header), []
        for line, row in self._rows():
            if any(map(str.strip, row)) or len(row) == width == 1:
                rows.append(row if len(row) == width else self._fitted(row, line))
            if self._line >= end:
                break
        columns = list(zip(*rows, strict=True)) or [()] * width
        return pa.table(columns, schema=self._schema)

    def _fitted(self, row: list[str], line: int) -> list[str]:
        width = len(self.header)
        if len(row) < width:
            self.short.add(line)
        elif len(trimmed(row)) > width:
            raise InputError(
                f"{self._path}, line {line}: {len(trimmed(row))} fields, but the header on line "
                f"{self._header_line} names {width}. Put texts that contain "
                f"{self._dialect['delimiter']!r} in double quotes, name every column, remove any "
                "title above the header, or give the right --separator."
            )
        return row[:width] + [""] * (width - len(row))

    def _parse_plain(self, block: str) -> pa.Table | None:
        """None unless every quoted cell is closed, and every row is as wide as the header."""
        mark = self._dialect["delimiter"]
        quotes = "quoting" not in self._dialect
        if "skipinitialspace" in self._dialect or not mark.isascii() or not self.header:
            return None
        data = f"\n{block}\n".encode()  # At the very start, Arrow would drop a U+FEFF.
        if quotes and '"' in block:
            ends = rf"\x{ord(mark):02x}\r\n"
            cells = rf'^(?:(?:"(?:[^"]|"")*"|[^"{ends}][^{ends}]*)?[{ends}])*$'
            if not pc.match_substring_regex(pa.scalar(data, pa.large_binary()), cells).as_py():
                return None
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(
                    column_names=self._schema.names, block_size=len(data), use_threads=False
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=mark, quote_char=quotes and '"', newlines_in_values=True
                ),
                pyarrow.csv.ConvertOptions(column_types=self._schema, check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        if table.num_columns == 1:
            return table
        blank = (pc.or_(pc.equal(cells, ""), pc.utf8_is_space(cells)) for cells in table.columns)
        is_blank = functools.reduce(pc.and_, blank)
        return table.filter(pc.invert(is_blank)) if pc.any(is_blank).as_py() else table
