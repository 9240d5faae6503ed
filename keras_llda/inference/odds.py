"""The log odds of an answer, ln p / (1 − p), from the model's calibrated logits.

They never pass through p, which would round to 1.
"""

import numpy as np
from scipy.special import logsumexp, softmax

from keras_llda.data.corpus import Corpus
from keras_llda.inference.running import run
from keras_llda.layers.base import Tensors
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.evidence import Evidence

# Keeps the odds finite where all topics have been merged into one.
_IMPOSSIBLE = -1e6


def calibrated_logits(model: LogisticLDA, corpus: Corpus, kind: str) -> np.ndarray:
    """Returns one field of `Beliefs` for a prepared corpus, [documents or items, K]."""
    return run(model, corpus, _calibrated, kind)[kind]


def log_odds(model: LogisticLDA, logits: np.ndarray, topics: np.ndarray) -> np.ndarray:
    """Of one reported topic for each row of `logits`."""
    own, rivals = _sides(model, logits, topics)
    if model.has_label_sets:
        return own.max(axis=1)
    return logsumexp(own, axis=1) - logsumexp(rivals, axis=1)


def slopes(model: LogisticLDA, logits: np.ndarray, topics: np.ndarray) -> np.ndarray:
    """The gradient of `log_odds` in the logits: the answer, less its rivals, [rows, K]."""
    own, rivals = (softmax(side, axis=1) for side in _sides(model, logits, topics))
    return own if model.has_label_sets else own - rivals


def _sides(
    model: LogisticLDA, logits: np.ndarray, topics: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The logits of the topics that are reported as the answer, and those of the others."""
    is_own = np.array(model._name_numbers()) == topics[:, None]
    return np.where(is_own, logits, _IMPOSSIBLE), np.where(is_own, _IMPOSSIBLE, logits)


def _calibrated(model: LogisticLDA, beliefs: Beliefs, evidence: Evidence, kind: str) -> Tensors:
    return {kind: getattr(model.calibration(beliefs, evidence), kind)}
