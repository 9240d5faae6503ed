"""Takes the rows that are no data out of a table that has a header row."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from keras_llda.common.errors import InputError, notify
from keras_llda.tables import strays
from keras_llda.tables.chunking import Reader
from keras_llda.tables.names import listed, loose
from keras_llda.tables.options import Options
from keras_llda.tables.strays import Row, Stray

_FIRST_COLUMNS = 10
_SAMPLE_ROWS = 50
_MOST_STRAYS = 3  # at the top, and at the end
_MARGIN = ' "\ufeff'  # A later file's byte-order mark keeps its first name from being unquoted.


class StrayFilter:
    """Wraps a reader. Rows are judged by the first columns and the wanted ones, on every pass."""

    def __init__(self, reader: Reader, path: Path, options: Options) -> None:
        self._reader, self._path, self._options = reader, path, options
        self.names = reader.names
        self._wanted = set(map(loose, options.wanted))
        names = reader.names(options.wanted) or []
        self._judged = {*names[:_FIRST_COLUMNS], *(n for n in names if loose(n) in self._wanted)}
        self._noted: set[str] = set()

    def frames(self, only: list[str] | None) -> Iterator[pd.DataFrame]:
        chunks = _numbered(self._reader.frames(None if only is None else [*only, *self._judged]))
        held: list[pd.DataFrame] = []
        while _count(held) < _SAMPLE_ROWS and (chunk := next(chunks, None)) is not None:
            held.append(chunk)
        if not held:
            return
        names = [name.strip() for name in held[0].columns if name in self._judged]
        sample = [row for chunk in held for row in self._rows(chunk[:_SAMPLE_ROWS])][:_SAMPLE_ROWS]
        headers = self._headers(names, sample) if self._options.has_header else []
        chunks, held = itertools.chain(held, chunks), []
        for chunk in chunks:
            held.append(self._without_headers(chunk, headers))
            while _count(held[1:]) >= _MOST_STRAYS:  # The last rows wait, as they may be totals.
                yield from _renumbered(held.pop(0))
        first_total = self._first_total(held, sample, headers)
        for chunk in held:
            yield from _renumbered(chunk[chunk.index < first_total])

    def _headers(self, names: Row, sample: list[Row]) -> list[Row]:
        """The header, and the further ones below it."""
        used = [i for i, name in enumerate(names) if loose(name) in self._wanted]
        headers = [names]
        for i, row in enumerate(sample[:_MOST_STRAYS]):
            below = [other for other in sample[i + 1 :] if not _repeats(other, names)]
            below = [other for other in below if other not in sample[: i + 1]]
            if not (stray := strays.extra_header(names, [row, *below], used)):
                break
            self._skip(stray, i + 1, row)
            headers.append(row)
        return headers

    def _without_headers(self, chunk: pd.DataFrame, headers: list[Row]) -> pd.DataFrame:
        """Files that were joined end to end repeat their headers."""
        is_data = np.asarray(chunk.index >= len(headers))
        for header in headers:
            place = next((i for i, name in enumerate(header) if name), 0)
            cells = chunk.iloc[:, np.flatnonzero(chunk.columns.isin(self._judged))[place]]
            is_like = cells.astype("str").str.strip(_MARGIN).isin([header[place]])
            for i in np.flatnonzero(is_data & is_like.to_numpy()):
                (row,) = self._rows(chunk[i : i + 1])
                if _repeats(row, header):
                    self._skip(Stray("the header again", True), chunk.index[i], row)
                    is_data[i] = False
        return chunk if is_data.all() else chunk[is_data]

    def _first_total(
        self, held: list[pd.DataFrame], sample: list[Row], headers: list[Row]
    ) -> float:
        ends = [chunk[-_MOST_STRAYS:] for chunk in held]
        last = [pair for end in ends for pair in zip(end.index, self._rows(end), strict=True)]
        first = np.inf
        for number, row in reversed(last[-_MOST_STRAYS:]):
            above = [other for other in sample[: number - 1] if other not in headers]
            if not (stray := strays.totals(row, above)):
                break
            self._skip(stray, number, row)
            first = number
        return first

    def _skip(self, stray: Stray, number: int, row: Row) -> None:
        """Says that the row is skipped, or stops if only the user can tell."""
        where = f"row {number:,}{' below the header' if self._options.has_header else ''}"
        cells = listed([cell for cell in row if cell], 4, 40)
        if not stray.is_certain and self._options.stray_rows != "skip":
            raise InputError(
                f"{self._path}: {where} may be {stray.what}, and no data: {cells}. Pass "
                "--stray-rows skip to leave it out, or --stray-rows keep to read it. In Python, "
                "load the file with pandas, and pass the rows that are data."
            )
        key = stray.what if stray.what == "the header again" else where
        if key not in self._noted:
            self._noted.add(key)
            others = ", and any later row like it" if key == stray.what else ""
            notify(
                f"{self._path}: skipped {where}{others}, as {stray.what}: {cells}. "
                "--stray-rows keep reads every row."
            )

    def _rows(self, chunk: pd.DataFrame) -> list[Row]:
        rows = chunk.loc[:, chunk.columns.isin(self._judged)].astype(object).to_numpy()
        return [["" if pd.isna(cell) else str(cell).strip() for cell in row] for row in rows]


def _repeats(row: Row, header: Row) -> bool:
    """Whether two or more cells are the header's, and no other is filled."""
    pairs = [(cell.strip(_MARGIN), name) for cell, name in zip(row, header, strict=True) if cell]
    return len(pairs) > 1 and all(cell == name.strip(_MARGIN) for cell, name in pairs)


def _count(chunks: list[pd.DataFrame]) -> int:
    return sum(map(len, chunks))


def _numbered(chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    start = 1
    for chunk in chunks:
        yield chunk.set_axis(pd.RangeIndex(start, start + len(chunk)))
        start += len(chunk)


def _renumbered(chunk: pd.DataFrame) -> list[pd.DataFrame]:
    return [chunk.reset_index(drop=True)] if len(chunk) else []
