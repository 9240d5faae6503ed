"""NumPy's arrays as Arrow's columns, and tables dealt into files."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

# Rows wait until they have this many bytes, so that no write is only a few rows long.
_BYTES_A_ROUND = 2**25


def as_table(arrays: Mapping[str, np.ndarray | None]) -> pa.Table:
    """Each array is a vector or a matrix, with an entry a row. Those that are None are left out."""

    def column(array: np.ndarray) -> pa.Array:
        if array.ndim == 1:
            return pa.array(array)
        return pa.FixedSizeListArray.from_arrays(array.ravel(), array.shape[1])

    return pa.table({name: column(array) for name, array in arrays.items() if array is not None})


def as_arrays(table: pa.Table) -> dict[str, np.ndarray]:
    def array(cells: pa.Array) -> np.ndarray:
        if not pa.types.is_fixed_size_list(cells.type):
            return cells.to_numpy(zero_copy_only=False)
        return array(cells.flatten()).reshape(len(cells), cells.type.list_size)

    return {name: array(table[name].combine_chunks()) for name in table.column_names}


def append(file: Path, table: pa.Table) -> None:
    """Adds rows to an Arrow stream, whose columns must stay the same, and be no categories."""
    with file.open("ab") as stream:
        if not stream.tell():
            stream.write(table.schema.serialize())
        for batch in table.to_batches():
            stream.write(batch.serialize())


def read_pieces(file: Path) -> Iterator[pa.Table]:
    """Yields what was appended, a piece at a time. A file that is absent has no rows."""
    if file.exists():
        with file.open("rb") as stream, pa.ipc.open_stream(stream) as reader:
            yield from (pa.Table.from_batches([batch]) for batch in reader)


def read_table(file: Path) -> pa.Table:
    return pa.concat_tables(read_pieces(file))


def deal(tables: Iterable[pa.Table], folder: Path) -> None:
    """Appends each row to the file N.arrow, where N is in its column `part`.

    Unlike the engine's sort, this takes little memory however large a row is.
    """
    for table in _in_rounds(tables):
        table = table.sort_by("part")
        parts, starts, sizes = np.unique(table["part"], return_index=True, return_counts=True)
        table = table.drop_columns("part")
        for part, start, size in zip(parts, starts, sizes, strict=True):
            append(folder / f"{part}.arrow", table.slice(start, size))


def _in_rounds(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    held: list[pa.Table] = []
    for table in tables:
        held.append(table)
        if sum(table.nbytes for table in held) > _BYTES_A_ROUND:
            yield pa.concat_tables(held)
            held = []
    if held:
        yield pa.concat_tables(held)
