"""Which topics are alike, and a map that puts them together."""

import numpy as np
from sklearn.manifold import TSNE

from keras_llda.analysis.part import Part
from keras_llda.data.corpus import UNKNOWN
from keras_llda.inference.running import run
from keras_llda.layers.base import Tensors
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.evidence import Evidence

SAMPLED_ITEMS = 20_000
_FEWEST_FOR_TSNE = 8
_SPREADING_STEPS = 250
# The room that a topic needs on the map is this much wider than high, for its name.
_ASPECT = 1.4


class ItemSample:
    """A random sample of items read alone: those with the lowest random keys so far."""

    def __init__(self, num_topics: int) -> None:
        self._rng = np.random.default_rng(0)
        self._keys, self._weights = np.zeros((2, 0))
        self._probabilities = np.zeros((0, num_topics), np.float32)

    def add(self, part: Part) -> None:
        items = np.flatnonzero(part.alone.topics != UNKNOWN)
        keys = np.concatenate([self._keys, self._rng.random(len(items))])
        kept = np.sort(np.argsort(keys)[:SAMPLED_ITEMS])
        old, new = np.split(kept, [np.searchsorted(kept, len(self._keys))])
        if len(new):
            singles = part.corpus._singles(items[new - len(self._keys)])
            found = run(part.network, singles, _probabilities_alone)["item_alone"]
            self._keys = keys[kept]
            self._weights = np.concatenate([self._weights[old], singles.weights])
            self._probabilities = np.concatenate([self._probabilities[old], found])

    def similarity(self) -> np.ndarray:
        """The correlation of each two topics' √probability.

        It needs no words, so it serves vectors too. The root gives weight to a second choice.
        """
        if len(self._keys) < 2:
            return np.eye(self._probabilities.shape[1])
        covariance = np.cov(np.sqrt(self._probabilities), rowvar=False, aweights=self._weights)
        spreads = np.sqrt(np.diag(covariance)) + 1e-12
        similarity = np.clip(covariance / np.outer(spreads, spreads), -1, 1)
        np.fill_diagonal(similarity, 1)
        return similarity


def _probabilities_alone(model: LogisticLDA, beliefs: Beliefs, evidence: Evidence) -> Tensors:
    return {"item_alone": model._probabilities(model.calibration(beliefs, evidence).item_alone)}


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
