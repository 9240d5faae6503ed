"""Maximum likelihood from complete data, in which proportions and topics were observed."""

from typing import Any

import numpy as np
import tensorflow as tf

from keras_llda.common.checks import check_number
from keras_llda.common.errors import InputError
from keras_llda.ops import dirichlet


def estimate_topics(counts: Any, *, smoothing: float = 0.0) -> np.ndarray:
    """Returns β, [topics, words]: each row of `counts` plus η, over its sum.

    Args:
        counts: How often each word had each topic, [topics, words].
        smoothing: η. With it, the result is the posterior mean. A topic never seen is uniform.
    """
    counts = _table("counts", counts) + check_number("smoothing", smoothing, zero=True)
    counts[~counts.any(axis=1)] = 1
    return counts / counts.sum(axis=1, keepdims=True)


def estimate_concentration(proportions: Any) -> np.ndarray:
    """Returns α, [topics], from documents' `proportions`, [documents, topics]."""
    proportions = _table("proportions", proportions)
    if not (proportions.all() and np.allclose(proportions.sum(axis=1), 1, atol=1e-4)):
        raise InputError("Each row of proportions must sum to 1, with every entry above 0.")
    if np.allclose(proportions, proportions[0], rtol=1e-6, atol=0):
        raise InputError("The proportions are all the same, so no finite α is the likeliest.")
    mean_log = tf.constant(np.log(proportions / proportions.sum(1, keepdims=True)).mean(axis=0))
    return dirichlet.fit_concentration(mean_log, tf.ones_like(mean_log)).numpy()


def _table(name: str, values: Any) -> np.ndarray:
    table = np.array(values, float)
    if table.ndim != 2 or not table.size or not (np.isfinite(table) & (table >= 0)).all():
        raise InputError(
            f"{name} must be a table of finite numbers, 0 or more. Received: {values!r:.80}"
        )
    return table
