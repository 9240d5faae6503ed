"""How far a text's words warrant a belief.

A text's evidence is three sums of idf, with that of the rarest term as the unit: over its distinct
known terms (the amount), over its known words, and over its unknown words.
"""

from typing import NamedTuple, Self

import tensorflow as tf

from keras_llda.ops.beliefs import weighted_sum

COLUMNS = 3
# Above 0, so that the topics keep their order.
LEAST_TRUST = 0.01


class Evidence(NamedTuple):
    """What a batch's beliefs rest on. The sums are 0 for items that are not texts."""

    item: tf.Tensor  # [D, N, 3]
    document: tf.Tensor  # [D, 3]
    size: tf.Tensor  # the number of items with weight, [D]
    summed_logits: tf.Tensor  # of those items, [D, K]
    weights: tf.Tensor  # [D, N]

    @classmethod
    def of(cls, logits: tf.Tensor, weights: tf.Tensor, by_item: tf.Tensor | None) -> Self:
        """For whole documents."""
        present = tf.cast(weights > 0, tf.float32)
        if by_item is None:
            by_item = present[..., None] * tf.zeros(COLUMNS)
        by_document = tf.reduce_sum(by_item, axis=1)
        size = tf.reduce_sum(present, axis=1)
        return cls(by_item, by_document, size, weighted_sum(logits, present), weights)


def strength(evidence: tf.Tensor, enough: tf.Tensor, exponent: tf.Tensor) -> tf.Tensor:
    """t = min(1, amount / enough) ^ exponent, [..., 1].

    A text's weights have unit length, so one word would otherwise say as much as a page.
    """
    amount = evidence[..., :1]
    return tf.where(amount > 0, tf.minimum(amount / enough, 1.0) ** exponent, 1.0)


def trust(evidence: tf.Tensor, least_share: tf.Tensor) -> tf.Tensor:
    """q = min(1, known share / least_share), [..., 1]."""
    known, unknown = evidence[..., 1:2], evidence[..., 2:]
    least = least_share * (known + unknown)
    return tf.where(known < least, tf.maximum(known / least, LEAST_TRUST), 1.0)


def doubted(logits: tf.Tensor, trust: tf.Tensor) -> tf.Tensor:
    """Returns the logits of q · softmax(logits) + (1 − q) / K."""
    mixed = trust * tf.nn.softmax(logits) + (1 - trust) / logits.shape[-1]
    return tf.where(trust < 1, tf.math.log(mixed + 1e-30), logits)
