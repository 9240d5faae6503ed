"""A document's mix of topics, without sampling."""

import tensorflow as tf

from keras_llda.ops.beliefs import weighted_sum

# The built-in encoders' logits for words are half of ln β.
_SHARPNESS, _ROUNDS = 2.0, 20
_TINY = 1e-12


def as_shares(counts: tf.Tensor) -> tf.Tensor:
    """Scales each row to a sum of 1. An empty one becomes uniform."""
    return (counts + _TINY) / tf.reduce_sum(counts + _TINY, axis=-1, keepdims=True)


def mixture_weights(logits: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """EM for the π that maximises Σ_n w_dn ln Σ_k π_k β_k(word_dn), [D, K].

    A word says too little for the mean of words' beliefs to be a mix: that would be nearly flat.
    """
    alone = tf.nn.softmax(_SHARPNESS * logits)

    def improve(shares: tf.Tensor) -> tuple[tf.Tensor]:
        fits = tf.maximum(tf.linalg.matvec(alone, shares), _TINY)
        return (as_shares(shares * weighted_sum(alone, weights / fits)),)

    return tf.while_loop(
        lambda _: True,
        improve,
        (as_shares(weighted_sum(alone, weights)),),
        shape_invariants=(tf.TensorShape([None, alone.shape[-1]]),),
        maximum_iterations=_ROUNDS,
    )[0]
