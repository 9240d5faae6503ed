"""Draws whole documents from a table's parts: so many with labels, and so many without."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_llda.data.corpus import UNKNOWN
from keras_llda.data.rows import number_documents
from keras_llda.data.streaming.grouping import ROW_BYTES
from keras_llda.inference.tables import TableReader
from keras_llda.tables.ids import CHECKED
from keras_llda.tables.readers.cells import joined

# The labelled documents may fill so many of the reader's parts, and the others one.
_LABELLED_PARTS = 2


class Drawn(NamedTuple):
    frame: pd.DataFrame  # Its index holds each row's number in the table. It may be empty.
    has_every_label: bool
    has_every_row: bool


def draw_documents(
    reader: TableReader, frames: Iterable[pd.DataFrame], seed: int, unlabelled: int = 0
) -> Drawn:
    """Reads no item with the network.

    Args:
        unlabelled: The fewest to take of those without a label, however large. With 0, none.
    """
    rng, size = np.random.default_rng(seed), reader.part_size
    kept, keys, rows, labelled = pd.DataFrame(), pd.DataFrame(), 0, 0
    for frame in frames:
        added = _keys(reader, frame, rng)
        rows, labelled = rows + len(frame), labelled + added["is_labelled"].sum()
        if len(kept):
            frame = joined([kept, frame]).set_axis(kept.index.append(frame.index))
            frame.attrs = kept.attrs
            added = pd.concat([keys, added])
        is_kept = _among_lowest(added[added["is_labelled"]], _LABELLED_PARTS * size, 1)
        if unlabelled:
            is_kept = is_kept.append(_among_lowest(added[~added["is_labelled"]], size, unlabelled))
        kept, keys = (table[table.index.isin(is_kept)] for table in (frame, added))
    if len(kept) < rows:  # Messages then take a row's number from the index.
        kept.attrs = {CHECKED: True}
    return Drawn(kept, keys["is_labelled"].sum() == labelled, len(kept) == rows)


def _keys(reader: TableReader, frame: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Each row's `cost`, its document's random `key`, and whether that `is_labelled`."""
    columns, documents = reader.columns, np.arange(len(frame))
    if columns.group_by is not None:
        codes = columns.groups(frame)[0]
        documents = number_documents(np.where(codes < 0, np.nan, codes), len(frame))
    is_labelled = np.zeros(len(frame), bool)
    for cells in filter(None, columns.labels(frame)):
        counts = 1 if cells.offsets is None else np.diff(cells.offsets)
        is_labelled[np.repeat(documents, counts)[cells.codes != UNKNOWN]] = True
    lengths = np.full(len(frame), 4 * reader.dimensions)
    if columns.vector is None:
        lengths = np.fromiter(map(len, columns.items(frame)[0]), np.int64)
    found = {
        "key": rng.random(len(frame))[documents],
        "cost": np.maximum(lengths / ROW_BYTES, 1),
        "is_labelled": is_labelled[documents],
    }
    return pd.DataFrame(found, frame.index)


def _among_lowest(keys: pd.DataFrame, size: int, fewest: int) -> pd.Index:
    """The rows of the documents with the lowest keys, as many as fit into `size`."""
    costs = keys.groupby("key")["cost"].sum().cumsum()
    lowest = costs.index[: max(int((costs <= size).sum()), fewest)]
    return keys.index[keys["key"].isin(lowest)]
