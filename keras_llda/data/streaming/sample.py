"""The documents that stand for shards in memory."""

import dataclasses

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.small_images import small_images
from keras_llda.data.streaming.census import Census

# A larger document is thinned to about this many rows, unless the sample has room for more.
_ENOUGH_ROWS = 100
_FEWEST_OF_A_CLASS = 5
# Where order counts, it is thinned in runs of rows, so that most keep their neighbours.
_RUN = 32


def draw_sample(census: Census, size: int, seed: int) -> tuple[Corpus, np.ndarray]:
    """Returns documents that cost about `size`, with every class among them, and their numbers.

    If all documents fit, it returns them all.
    """
    strides = np.ones_like(census.sizes) if census.fits else _strides(census, size, seed)
    run, ordered_ranks = _RUN if census.columns.is_ordered else 1, census.ranks()
    parts, documents, ranks = [], [], []
    for block in census.read("Sampling"):
        stride = strides[block.documents]
        rows = block.start + np.arange(len(stride))
        rank = block.ranks if ordered_ranks is None else ordered_ranks[rows]
        kept = (stride > 0) & (rank // run % np.maximum(stride, 1) == 0)
        kept |= np.isin(rows, census.first_items[:, 0])
        if kept.any():
            part = census.blocks.corpus(block, np.flatnonzero(kept))
            items = small_images(part) if census.columns.image is not None else part.items
            item_labels = census.item_labels(block)[kept].astype(np.int32)
            parts.append(dataclasses.replace(part, items=items, item_labels=item_labels))
            documents.append(block.documents[kept])
            ranks.append(rank[kept])
    by_item = ("items", "weights", "item_labels", "rows", "spans", "vectors")
    joined = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in by_item
        if getattr(parts[0], name) is not None
    }
    local, numbers = pd.factorize(np.concatenate(documents))
    offsets = np.concatenate([[0], np.cumsum(np.bincount(local))])
    by_row = dataclasses.replace(parts[0], **joined)  # type: ignore[arg-type]
    by_row = dataclasses.replace(by_row, labels=census.labels, label_sets=census.label_sets)
    return by_row._of_items(np.lexsort([np.concatenate(ranks), local]), offsets, numbers), numbers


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
    return (strides * chosen).astype(np.int64)
