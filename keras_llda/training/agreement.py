"""Calibration without labels: a belief is as sure as its agreement with a related one warrants."""

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import NearestNeighbors

from keras_llda.data.corpus import Corpus
from keras_llda.data.splits import originals
from keras_llda.inference.running import document_logits, encode_singly
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.text.counting import count_terms

SCALES = np.geomspace(0.25, 32, 22)
# The share of pairs that are taken to be unrelated, so that none can cost much.
_UNRELATED = 0.01
_FEWEST_PAIRS, _MOST_PAIRS, _MOST_CELLS = 20, 2000, 2**19
_MOST_SEARCHED, _MOST_NEIGHBOURS = 20_000, 1000
# Neighbours are this share of an average topic. The very nearest would agree with any partition.
_NEAR = 0.5
_ITEM_SCALES = np.geomspace(1 / 32, 32, 31)


def best_agreement(pairs: np.ndarray, scales: np.ndarray) -> tuple[float, np.ndarray]:
    """Returns the scale at which pairs of logits, [pairs, 2, K], predict each other best.

    Also returns each pair's context gain at that scale.
    """

    def gains(scale: float) -> np.ndarray:
        beliefs = softmax(scale * pairs, axis=-1)
        usage = beliefs.mean(axis=(0, 1)) + 1e-12
        ratios = (beliefs[:, 0] * beliefs[:, 1] / usage).sum(axis=1)
        return np.log(_UNRELATED + (1 - _UNRELATED) * ratios)

    best = max(scales, key=lambda scale: gains(scale).mean())
    return best, gains(best)


def calibrate_alone(network: LogisticLDA, corpus: Corpus, seed: int) -> None:
    """An item's partner is another of its document or, without groups, one of its neighbours.

    Where the items are words, the partners are whole texts.
    """
    rng, of_words = np.random.default_rng(seed), network._has_words
    usable = corpus.masses if of_words else corpus.weights
    items = originals(np.flatnonzero(usable > 0), corpus.copies.items)
    if len(items) < _FEWEST_PAIRS:
        return
    most = min(_MOST_PAIRS, _MOST_CELLS // network.num_topics)
    pairs = items[:0] if of_words else _within_documents(corpus, items, rng)[:most]
    if len(pairs) < _FEWEST_PAIRS:
        items = rng.permutation(items)[:_MOST_SEARCHED]
        points = network.encoder.features(corpus).documents if of_words else _points(corpus)
        pairs = _neighbours(points, items, network.num_topics, most, rng)
    if of_words:
        logits = document_logits(network, corpus.subset(pairs.ravel()))
    else:
        logits = encode_singly(network, corpus._singles(pairs.ravel())).logits
    scale, _ = best_agreement(logits.reshape(len(pairs), 2, -1).astype(float), _ITEM_SCALES)
    is_set = [network.one_topic, False, not of_words]
    network.calibration.scales.assign(np.where(is_set, scale, network.calibration.scales.numpy()))


def _points(corpus: Corpus) -> np.ndarray | sparse.csr_array:
    """Describes the items so that near means alike, without asking the model."""
    raw = corpus.raw
    if raw.vectors is not None:
        return raw.vectors
    if sparse.issparse(corpus.items):
        return corpus.items
    if corpus.items.dtype != object:
        return corpus.items.reshape(len(corpus.items), -1)
    return TfidfTransformer().fit_transform((raw.terms or count_terms(raw.items)).counts)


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
