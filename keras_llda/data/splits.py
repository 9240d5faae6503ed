"""Held-out sets, split by document so that no item's context leaks."""

import numpy as np


def stratified_folds(
    documents: np.ndarray, classes: np.ndarray, num_folds: int, seed: int
) -> list[np.ndarray]:
    """Deals `documents` into folds, each class evenly.

    The only document of a class is in no fold: held out, it would leave nothing to learn from.
    """
    _, classes, class_sizes = np.unique(classes, return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(np.flatnonzero(class_sizes[classes] > 1))
    dealt = documents[order[np.argsort(classes[order], kind="stable")]]
    return [np.sort(dealt[fold::num_folds]) for fold in range(min(num_folds, len(dealt)))]
