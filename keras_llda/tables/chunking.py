"""What every reader offers, and how large its chunks are."""

import math
from collections.abc import Collection, Iterable, Iterator
from typing import Protocol, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

CHUNK_ROWS = 65_536
CHUNK_BYTES = 16 * 2**20

T = TypeVar("T")


class Reader(Protocol):
    def names(self, wanted: Collection[str]) -> list[str] | None:
        """The column names, or None for an empty file. It may stop once it has seen `wanted`."""

    def frames(self, only: list[str] | None) -> Iterator[pd.DataFrame]:
        """The rows in chunks. The rows and their order do not depend on `only`.

        `only` holds the exact names of the columns that are needed. Others may come too.
        """


def piece_bytes() -> int:
    """How much to read at once: a small part of a chunk, so that chunks come out nearly full."""
    return max(1, CHUNK_BYTES // 16)


def cut(frame: pd.DataFrame, rows: int) -> Iterator[pd.DataFrame]:
    """Pieces of at most `rows` rows, each indexed from 0. An empty frame is one piece."""
    for start in range(0, len(frame) or 1, rows):
        # Copied, since a slice of an Arrow column is pickled with all the rest of the column.
        yield frame.take(np.arange(start, min(start + rows, len(frame)))).reset_index(drop=True)


def batched(sized: Iterable[tuple[T, int]]) -> Iterator[list[T]]:
    """Gathers rows, each with its size in bytes, into chunks."""
    held: list[T] = []
    total = 0
    for row, size in sized:
        if held and (len(held) == CHUNK_ROWS or total + size > CHUNK_BYTES):
            yield held
            held, total = [], 0
        held.append(row)
        total += size
    if held:
        yield held


def regrouped(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Cuts and joins tables of any size into chunks. Only a single row may exceed the limits."""
    held: list[pa.Table] = []
    rows = size = 0
    for table in tables:
        while len(table):
            piece = table.slice(0, CHUNK_ROWS - rows)
            while (added := piece.nbytes) > CHUNK_BYTES and len(piece) > 1:
                piece = piece.slice(0, math.ceil(len(piece) / 2))
            fits = not held or size + added <= CHUNK_BYTES
            if fits:
                held.append(piece)
                table = table.slice(len(piece))
                rows += len(piece)
                size += added
            if not fits or rows == CHUNK_ROWS:
                yield pa.concat_tables(held)
                held, rows, size = [], 0, 0
    if held:
        yield pa.concat_tables(held)
