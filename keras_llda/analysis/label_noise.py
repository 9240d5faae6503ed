"""How likely each label is to be wrong, given beliefs that were formed without it."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from keras_llda.tables.labels import label_sets

_ROUNDS = 20
# The share of wrong labels that is expected, and how many labels that guess counts as.
_USUAL_RATE, _RATE_WEIGHT = 0.08, 30
_LEAST_RATE = 0.02
# A class's own mistakes are shrunk towards those of all classes, as if by so many labels.
_CLASS_WEIGHT = 300
# If all beliefs are alike, any scale fits. Their doubt is then put down to the labels.
_USUAL_SCALE, _SCALE_PRECISION = 3.0, 1.0
_MOST_CELLS = 2**21
_TINY = 1e-12


class LabelNoise(NamedTuple):
    """p(label y | x) = Σ_k softmax(scale · ln belief(x))_k · confusions[k, y].

    Beliefs that were calibrated on noisy labels are too flat for the true class k, and `scale`
    undoes that. The confusions are those of Dawid and Skene (1979), and EM finds both.
    """

    scale: float
    confusions: np.ndarray  # [true classes, labels]

    @classmethod
    def fit(cls, beliefs: np.ndarray, labels: np.ndarray) -> Self:
        stride = 1 + beliefs.size // _MOST_CELLS
        beliefs, labels = beliefs[::stride], labels[::stride]
        count, classes = beliefs.shape
        logits = np.log(beliefs + _TINY)
        given = label_sets(np.arange(count), labels, beliefs.shape)
        is_wrong = 1 - np.eye(classes)
        # Until the table shows otherwise, a wrong label is any other, as often as that occurs.
        usual = is_wrong * (given.sum(axis=0) + 1)
        usual /= usual.sum(axis=1, keepdims=True)

        noise = cls(_USUAL_SCALE, _with_diagonal(_USUAL_RATE * usual))
        for _ in range(_ROUNDS):
            true = noise.posterior(beliefs, labels)
            pairs = (given.T @ true).T
            mistakes = pairs * is_wrong
            rate = (mistakes.sum() + _RATE_WEIGHT * _USUAL_RATE) / (count + _RATE_WEIGHT)
            mistakes += _CLASS_WEIGHT * max(rate, _LEAST_RATE) * usual
            mistakes /= pairs.sum(axis=1, keepdims=True) + _CLASS_WEIGHT
            noise = cls(_better_scale(noise.scale, logits, true), _with_diagonal(mistakes))
        return noise

    def posterior(self, beliefs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """p(true class | x, label), [rows, classes]."""
        joint = softmax(self.scale * np.log(beliefs + _TINY), axis=1) * self.confusions.T[labels]
        return joint / joint.sum(axis=1, keepdims=True)


def _with_diagonal(mistakes: np.ndarray) -> np.ndarray:
    return mistakes + np.diag(1 - mistakes.sum(axis=1))


def _better_scale(scale: float, logits: np.ndarray, true: np.ndarray) -> float:
    """One step of Newton's method, under a normal prior."""
    beliefs = softmax(scale * logits, axis=1)
    means = (beliefs * logits).sum(axis=1, keepdims=True)
    slope = (true * logits).sum() - means.sum() - _SCALE_PRECISION * (scale - _USUAL_SCALE)
    curvature = (beliefs * np.square(logits - means)).sum() + _SCALE_PRECISION
    return float(np.clip(scale + slope / curvature, scale / 2, scale * 2))
