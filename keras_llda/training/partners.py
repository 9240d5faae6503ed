"""Without labels, makes an item alone as sure as its agreement with a related item warrants."""

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from keras_llda.data.corpus import Corpus
from keras_llda.data.splits import originals
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.training.held_out import best_agreement
from keras_llda.training.material import Material
from keras_llda.training.predictions import Predictor

_FEWEST_PAIRS, _MOST_PAIRS, _MOST_CELLS = 20, 2000, 2**19
_MOST_SEARCHED, _MOST_NEIGHBOURS = 20_000, 1000
# Neighbours are this share of an average topic. The very nearest would agree with any partition.
_NEAR = 0.5
_SCALES = np.geomspace(1 / 32, 32, 31)


def calibrate_alone(network: LogisticLDA, corpus: Corpus, material: Material, seed: int) -> None:
    """An item's partner is another of its document or, without groups, one of its neighbours."""
    rng = np.random.default_rng(seed)
    families = material.copies.items if material.copies else None
    items = originals(np.flatnonzero(corpus.weights > 0), families)
    if len(items) < _FEWEST_PAIRS:
        return
    most = min(_MOST_PAIRS, _MOST_CELLS // network.num_topics)
    pairs = _within_documents(corpus, items, rng)[:most]
    if len(pairs) < _FEWEST_PAIRS:
        features = corpus.items if material.raw.vectors is None else material.raw.vectors
        items = rng.permutation(items)[:_MOST_SEARCHED]
        pairs = _neighbours(features, items, network.num_topics, most, rng)
    logits = Predictor(network, lambda *_: {}).items(corpus._singles(pairs.ravel())).logits
    scales = network.calibration.scales.numpy()
    scales[-1], _ = best_agreement(logits.reshape(len(pairs), 2, -1).astype(float), _SCALES)
    network.calibration.scales.assign(scales)


def _within_documents(corpus: Corpus, items: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    documents = corpus.item_documents
    items = items[np.lexsort([rng.random(len(items)), documents[items]])]
    pairs = np.column_stack([items[:-1], items[1:]])
    return rng.permutation(pairs[documents[pairs[:, 0]] == documents[pairs[:, 1]]])


def _neighbours(
    features: np.ndarray | sparse.csr_array,
    items: np.ndarray,
    num_topics: int,
    most: int,
    rng: np.random.Generator,
) -> np.ndarray:
    points = features[items]
    if not sparse.issparse(points):
        points = points - points.mean(axis=0)
    count = int(np.clip(_NEAR * len(items) / num_topics, 1, _MOST_NEIGHBOURS))
    search = NearestNeighbors(n_neighbors=1 + count, algorithm="brute").fit(points)
    nearest = search.kneighbors(points[:most], return_distance=False)
    rows = np.arange(len(nearest))
    return items[np.column_stack([rows, nearest[rows, 1 + rng.integers(count, size=len(rows))]])]
