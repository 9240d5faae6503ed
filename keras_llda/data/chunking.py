"""What every reader offers, and how large its chunks are."""

import math
from collections.abc import Collection, Iterable, Iterator
from typing import Protocol, TypeVar

import pandas as pd
import pyarrow as pa

CHUNK_ROWS = 65_536
CHUNK_BYTES = 16 * 2**20

Row = TypeVar("Row")


class Reader(Protocol):
    def names(self, wanted: Collection[str]) -> list[str] | None:
        """The column names, or None for an empty file. It may stop once it has seen `wanted`."""

    def frames(self, only: list[str] | None) -> Iterator[pd.DataFrame]:
        """The rows in chunks, whose lengths do not depend on `only`, a list of exact names."""


def piece_bytes() -> int:
    """How much to read at once: a small part of a chunk, so that chunks come out nearly full."""
    return max(1, CHUNK_BYTES // 16)


def batched(sized: Iterable[tuple[Row, int]]) -> Iterator[list[Row]]:
    """Gathers rows, each with its size in bytes, into chunks."""
    held: list[Row] = []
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
                table, rows, size = table.slice(len(piece)), rows + len(piece), size + added
            if not fits or rows == CHUNK_ROWS:
                yield pa.concat_tables(held)
                held, rows, size = [], 0, 0
    if held:
        yield pa.concat_tables(held)
