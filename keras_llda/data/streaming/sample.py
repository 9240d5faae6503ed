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


def draw_sample(census: Census, size: int, seed: int) -> tuple[Corpus, np.ndarray]:
    """Returns documents that cost about `size`, with every class among them, and their numbers.

    If all documents fit, it returns them all.
    """
    strides = np.ones_like(census.sizes) if census.fits else _strides(census, size, seed)
    parts, documents = [], []
    for block in census.read("Sampling"):
        stride = strides[block.documents]
        kept = (stride > 0) & (block.ranks % np.maximum(stride, 1) == 0)
        kept |= np.isin(block.start + np.arange(len(kept)), census.first_items[:, 0])
        if kept.any():
            part = census.blocks.corpus(block, np.flatnonzero(kept))
            items = small_images(part) if census.columns.image is not None else part.items
            item_labels = census.item_labels(block)[kept].astype(np.int32)
            parts.append(dataclasses.replace(part, items=items, item_labels=item_labels))
            documents.append(block.documents[kept])
    by_item = ("items", "weights", "item_labels", "rows", "vectors")
    joined = {
        name: np.concatenate([getattr(part, name) for part in parts])
        for name in by_item
        if getattr(parts[0], name) is not None
    }
    local, numbers = pd.factorize(np.concatenate(documents))
    offsets = np.concatenate([[0], np.cumsum(np.bincount(local))])
    by_row = dataclasses.replace(parts[0], **joined)  # type: ignore[arg-type]
    order = np.argsort(local, kind="stable")
    return by_row._of_items(order, offsets, census.labels[numbers]), numbers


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
    labelled = order[census.labels[order] != UNKNOWN]
    labelled = labelled[np.argsort(census.labels[labelled], kind="stable")]
    classes = census.labels[labelled]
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
