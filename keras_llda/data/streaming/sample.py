"""Chooses the rows that stand for a table in memory, and the part that each row goes to."""

import numpy as np
import pyarrow as pa
from scipy.optimize import brentq

from keras_llda.data.streaming.census import Census
from keras_llda.tables.labels import UNKNOWN

# A larger document is thinned to about this many rows, unless the sample has room for more.
_ENOUGH_ROWS = 100
_FEWEST_OF_A_CLASS = 5
# Where order counts, it is thinned in runs of rows, so that most keep their neighbours.
_RUN = 32
# A document that would fill more than this share of a part is spread over several.
_LARGEST_PIECE = 1 / 8


class Sampler:
    """Takes documents that cost about `size`, with every class among them, or all if they fit."""

    def __init__(self, census: Census, size: int, seed: int) -> None:
        fits = census.costs.sum() <= size
        self._strides = np.ones_like(census.sizes) if fits else _strides(census, size, seed)
        self._run = _RUN if census.columns.is_ordered else 1
        self._first_items = census.first_items[:, 0]
        self.takes_all = bool((self._strides == 1).all())

    def marks(self, table: pa.Table) -> np.ndarray:
        strides = self._strides[table["document"].to_numpy()]
        is_due = table["rank"].to_numpy() // self._run % np.maximum(strides, 1) == 0
        return (strides > 0) & is_due | np.isin(table["row"], self._first_items)


class Shuffler:
    """Makes each part a random set of documents, so that training need hold only one."""

    def __init__(self, census: Census, part_size: float, seed: int) -> None:
        pieces = np.ceil(census.bulks / (_LARGEST_PIECE * part_size))
        self._pieces = np.minimum(pieces, census.sizes).astype(np.int32)
        self._first_pieces = np.cumsum(self._pieces) - self._pieces
        costs = np.repeat(census.bulks / self._pieces, self._pieces)
        order = np.random.default_rng(seed).permutation(len(costs))
        places = (np.cumsum(costs[order]) - costs[order]) // part_size
        self._parts = np.empty(len(costs), np.int32)
        self._parts[order] = np.cumsum(np.diff(places, prepend=0) > 0)
        self.num_parts = int(self._parts.max()) + 1

    def parts(self, table: pa.Table) -> np.ndarray:
        documents, ranks = table["document"].to_numpy(), table["rank"].to_numpy()
        return self._parts[self._first_pieces[documents] + ranks % self._pieces[documents]]


def _strides(census: Census, size: int, seed: int) -> np.ndarray:
    """The sample takes every n-th row of a document, or none where n is 0."""
    most = brentq(
        lambda cost: np.minimum(census.costs, cost).sum() - size, 0, census.costs.max() + size
    )
    strides = np.minimum(np.ceil(census.costs / max(most, _ENOUGH_ROWS)), census.sizes)
    costs = census.costs / strides

    order = np.random.default_rng(seed).permutation(len(costs))
    order = order[np.argsort(~census.filled[order], kind="stable")]
    chosen = np.zeros(len(costs), bool)
    chosen[census.first_items[:, 1]] = True
    places = np.flatnonzero(census.labels[order] != UNKNOWN)
    classes = census.labels[order][places]
    if census.label_sets is not None:
        places, classes = census.label_sets[order].nonzero()
    labelled, classes = order[places][np.argsort(classes, kind="stable")], np.sort(classes)
    ranks = np.arange(len(labelled)) - np.searchsorted(classes, classes)
    chosen[labelled[ranks < _FEWEST_OF_A_CLASS]] = True

    # Whichever kind is the rarer gets up to half of the room: labels may be one in a million.
    kinds = [order[census.supervised[order] == kind] for kind in (True, False)]
    room = float(size)
    for share, documents in zip((0.5, 1), sorted(kinds, key=lambda d: costs[d].sum()), strict=True):
        taken = documents[np.cumsum(costs[documents]) - costs[documents] < share * room]
        chosen[taken] = True
        room = max(room - costs[taken].sum(), 1)
    return (strides * chosen).astype(np.int32)
