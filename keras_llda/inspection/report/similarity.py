"""Which topics are alike, and a map that puts them together."""

import numpy as np
from sklearn.manifold import TSNE

from keras_llda.data.corpus import UNKNOWN
from keras_llda.inspection.report.results import Results

SAMPLED_ITEMS = 20_000
_FEWEST_FOR_TSNE = 8
_SPREADING_STEPS = 250
# The room that a topic needs on the map is this much wider than high, for its name.
_ASPECT = 1.4


def topic_similarity(results: Results) -> np.ndarray:
    """The correlation of each two topics' √probability, over a sample of items read alone.

    It needs no words, so it serves vectors too. The root gives weight to an item's second choice.
    """
    items = np.flatnonzero(results.alone.topics != UNKNOWN)
    items = np.random.default_rng(0).permutation(items)[:SAMPLED_ITEMS]
    if len(items) < 2:
        return np.eye(results.num_topics)
    singles = results.corpus._singles(items)
    roots = np.sqrt(results.probabilities(singles, "item_alone"))
    covariance = np.cov(roots, rowvar=False, aweights=singles.weights)
    spreads = np.sqrt(np.diag(covariance)) + 1e-12
    similarity = np.clip(covariance / np.outer(spreads, spreads), -1, 1)
    np.fill_diagonal(similarity, 1)
    return similarity


def map_positions(similarity: np.ndarray) -> np.ndarray:
    """Returns a point in the unit square for each topic."""
    count = len(similarity)
    if count == 2:
        return np.array([[0.25, 0.5], [0.75, 0.5]])
    # Topics that coincide could not be pushed apart.
    jitter = np.random.default_rng(0).normal(scale=1e-3, size=(count, 2))
    # The principal components of the rows.
    left, lengths, _ = np.linalg.svd(similarity - similarity.mean(axis=0))
    points = left[:, :2] * lengths[:2] + jitter
    if count >= _FEWEST_FOR_TSNE:
        points = TSNE(
            perplexity=min(count / 4, 15),
            metric="precomputed",
            method="exact",
            init=1e-4 * points / points.std(),
            learning_rate=10.0,
            early_exaggeration=2.0,
            max_iter=500,
        ).fit_transform(np.sqrt(1 - similarity))
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    return _spread(points + jitter)


def _spread(points: np.ndarray) -> np.ndarray:
    """Nudges points apart until their names have room."""
    room = min(0.76 / np.sqrt(len(points)), 0.17) * np.array([_ASPECT, 1])
    for _ in range(_SPREADING_STEPS):
        offsets = (points[:, None] - points) / room
        distances = np.linalg.norm(offsets, ord=4, axis=-1, keepdims=True)
        pushes = offsets / np.maximum(distances, 1e-9) * np.maximum(1 - distances, 0)
        points = np.clip(points + 0.3 * room * pushes.sum(axis=1), 0, 1)
    return points
