"""The supplement's equations in float64 NumPy, for one document at a time.

Nothing here imports the package, or shares its shortcuts.
"""

import numpy as np
from scipy.special import digamma, log_softmax, softmax


def item_beliefs(logits, posterior):
    """Eq. 16."""
    return softmax(np.asarray(logits, float) + digamma(np.asarray(posterior, float)), axis=-1)


def label_belief(posterior, label_weight, label=-1):
    """Eq. 18, or one-hot where the label is known."""
    if label >= 0:
        return np.eye(len(posterior))[label]
    return softmax(label_weight * digamma(np.asarray(posterior, float)))


def mean_field(logits, weights, concentration, label_weight, iterations, label=-1):
    """Eqs. 14, 16 and 18 in turn, from p̂_dn = softmax(f). Returns α̂."""
    items = softmax(np.asarray(logits, float), axis=-1)
    posterior = concentration + weights @ items
    for _ in range(iterations + 1):
        document = label_belief(posterior, label_weight, label)
        posterior = concentration + weights @ items + label_weight * document
        items = item_beliefs(logits, posterior)
    return posterior


def update_counts(counts, belief, size):
    """Eq. 22."""
    return counts + belief - counts / size


def regularizer(logits, balance):
    """Eq. 23 before the bound: γ Σ_k ln Σ_n exp g_nk."""
    return balance * np.log(softmax(logits, axis=-1).sum(axis=0)).sum()


def cross_entropy(targets, logits):
    return -(targets * log_softmax(logits, axis=-1)).sum(axis=-1)


def gradient(function, point, step=1e-5):
    """Central differences."""
    point = np.asarray(point, float)
    steps = step * np.eye(point.size).reshape(-1, *point.shape)
    slopes = [(function(point + move) - function(point - move)) / (2 * step) for move in steps]
    return np.reshape(slopes, point.shape)


def algorithm_1(
    x, label, kernel, counts, totals, *, size, corpus_size, alpha, lam, gamma, learning_rate
):
    """One training step for f = x · kernel. Returns θ, p̄_d and r̄."""
    logits = x @ kernel
    belief = item_beliefs(logits, alpha + counts + lam * np.eye(len(counts))[label])
    alone = softmax(logits)
    targets = belief + gamma * alone / totals
    kernel = kernel - learning_rate * gradient(lambda k: cross_entropy(targets, x @ k), kernel)
    return kernel, update_counts(counts, belief, size), totals + alone - totals / corpus_size


def algorithm_2(logits, counts, size, alpha, lam, num_iterations):
    """One item of a stream. Returns p̄_d, p̂_d and p̂_dn."""
    document = np.full(len(counts), 1 / len(counts))
    for _ in range(num_iterations):
        posterior = alpha + counts + lam * document
        document = label_belief(posterior, lam)
    belief = item_beliefs(logits, posterior)
    return update_counts(counts, belief, size), document, belief
