"""The cross-entropy of Eq. 27 and the regulariser of Eqs. 23 to 26."""

import tensorflow as tf

# Bounds r̂ for a topic that has fallen out of use.
_SMALLEST_USAGE = 1e-6


def cross_entropy(targets: tf.Tensor, log_probabilities: tf.Tensor) -> tf.Tensor:
    """Eq. 27: −Σ_k t_k g_k, with the targets held fixed.

    The libraries' fused softmax cross-entropies assume that targets sum to 1, and return the wrong
    gradient for r̂, which does not.
    """
    return -tf.reduce_sum(tf.stop_gradient(targets) * log_probabilities, axis=-1)


def label_loss(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """−ln softmax(logits)[label], and 0 where the label is unknown."""
    return cross_entropy(tf.one_hot(labels, tf.shape(logits)[-1]), tf.nn.log_softmax(logits))


def responsibilities(alone: tf.Tensor, usage: tf.Tensor, prior: tf.Tensor) -> tf.Tensor:
    """Eq. 24, scaled to sum to about 1 over topics: r̂ = prior · softmax(f) / u.

    u is the mean of softmax(f) over the corpus. For a uniform prior this is softmax(f) / (K u),
    the scale that Appendix E's values of γ belong to.
    """
    return prior * alone / tf.maximum(usage, _SMALLEST_USAGE)


def usage_divergence(usage: tf.Tensor, prior: tf.Tensor) -> tf.Tensor:
    """KL(prior ‖ u): what the regulariser of Eq. 23 lowers, less a constant."""
    return tf.reduce_sum(tf.math.xlogy(prior, prior / tf.maximum(usage, _SMALLEST_USAGE)))
