"""The mean-field updates: Eqs. 14, 16 and 18."""

from typing import NamedTuple

import tensorflow as tf

from keras_llda.ops.special import digamma

# Keeps the normaliser in `topic_counts`, and its square in the gradient, within float32.
_SMALLEST_CONTEXT = 1e-12
# exp() of it is exactly 0, yet it stays finite in sums.
_IMPOSSIBLE_LOGIT = -1e6


class Beliefs(NamedTuple):
    """What a model believes, as logits: the softmax of each field is a probability."""

    document: tf.Tensor  # p̂_d, [D, K]
    item: tf.Tensor  # p̂_dn, [D, N, K]
    item_alone: tf.Tensor  # softmax(f), [D, N, K]


def document_concentration(
    concentration: tf.Tensor | float,
    counts: tf.Tensor,
    label: tf.Tensor,
    label_weight: tf.Tensor | float,
) -> tf.Tensor:
    """Eq. 14: α̂_d = α + Σ_n p̂_dn + λ p̂_d, from `counts` and `label`, both [D, K]."""
    return concentration + counts + label_weight * label


def item_logits(logits: tf.Tensor, posterior: tf.Tensor) -> tf.Tensor:
    """Eq. 16: p̂_dn = softmax(f(x_dn) + ψ(α̂_d)), before the softmax. `posterior` is α̂."""
    return logits + digamma(posterior)[:, None, :]


def label_logits(posterior: tf.Tensor, label_weight: tf.Tensor | float) -> tf.Tensor:
    """Eq. 18: p̂_d = softmax(λ ψ(α̂_d)), before the softmax."""
    return label_weight * digamma(posterior)


def clamp(logits: tf.Tensor, labels: tf.Tensor | None) -> tf.Tensor:
    """Returns logits whose softmax is one-hot wherever the label is known."""
    if labels is None:
        return logits
    certain = tf.one_hot(labels, tf.shape(logits)[-1], 0.0, _IMPOSSIBLE_LOGIT)
    return tf.where(labels[..., None] >= 0, certain, logits)


def weighted_sum(beliefs: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Eq. 20: Σ_n w_dn p̂_dn, from [D, N, K] and [D, N] to [D, K]."""
    return tf.linalg.matvec(beliefs, weights, transpose_a=True)


def one_topic_logits(logits: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Σ_n w_dn f(x_dn) / ‖w_d‖, the logits of p̂_d where all items have the document's topic."""
    return weighted_sum(logits, tf.math.l2_normalize(weights, axis=1))


def topic_counts(alone: tf.Tensor, weights: tf.Tensor, posterior: tf.Tensor) -> tf.Tensor:
    """Eqs. 16 and 20 in one, from `alone` = softmax(f).

    As p̂_dn ∝ softmax(f) · exp ψ(α̂_d), two matrix products replace an exponential per item.
    """
    context = _context(posterior)
    return context * weighted_sum(alone, weights / tf.linalg.matvec(alone, context))


def item_counts(alone: tf.Tensor, weights: tf.Tensor, posterior: tf.Tensor) -> tf.Tensor:
    """The terms w_dn p̂_dn that `topic_counts` adds up, [D, N, K]."""
    context = _context(posterior)
    return alone * context[:, None] * (weights / tf.linalg.matvec(alone, context))[..., None]


def _context(posterior: tf.Tensor) -> tf.Tensor:
    return tf.maximum(tf.nn.softmax(digamma(posterior)), _SMALLEST_CONTEXT)


def add_label(
    counts: tf.Tensor,
    posterior: tf.Tensor,
    concentration: tf.Tensor | float,
    label_weight: tf.Tensor | float,
    labels: tf.Tensor | None = None,
) -> tf.Tensor:
    """Eq. 18 on the current α̂, then Eq. 14: returns the next α̂."""
    label = tf.nn.softmax(clamp(label_logits(posterior, label_weight), labels))
    return document_concentration(concentration, counts, label, label_weight)


def mean_field(
    logits: tf.Tensor,
    weights: tf.Tensor,
    concentration: tf.Tensor | float,
    label_weight: tf.Tensor | float,
    iterations: int,
    labels: tf.Tensor | None = None,
) -> tf.Tensor:
    """Returns α̂, [D, K], after `iterations` rounds of Eqs. 16, 18 and 14.

    It starts from p̂_dn = softmax(f), so the result depends on nothing but the document.
    """
    alone = tf.nn.softmax(logits)
    counts = weighted_sum(alone, weights)
    posterior = add_label(counts, concentration + counts, concentration, label_weight, labels)
    for _ in range(iterations):
        counts = topic_counts(alone, weights, posterior)
        posterior = add_label(counts, posterior, concentration, label_weight, labels)
    return posterior
