"""Held-out sets, split by document so that no item's context leaks.

`families` has a number for each document, which its copies share. A fold names one document of
each of its families, and `with_copies` gives all that must be held out with those.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from keras_llda.data.corpus import Corpus

# Folds are used until they hold _ENOUGH documents between them. One holds at most _MOST.
_ENOUGH, _MOST = 800, 2000
_FOLDS = 5
_ENOUGH_FOR_NOVELTY = 300


def label_folds(
    corpus: "Corpus", seed: int, families: np.ndarray | None = None, enough: int | None = None
) -> list[np.ndarray]:
    """Returns folds of labelled documents, or none if they would mislead."""
    documents = originals(np.flatnonzero(corpus.supervised & (corpus.masses > 0)), families)
    num_folds = _count_folds(documents)
    folds = stratified_folds(documents, corpus.labels[documents], num_folds, seed)
    held_out = sum(map(len, folds))
    # A few documents that leave out many classes would favour a model that ignores those.
    if held_out < min(0.8 * len(documents), _ENOUGH / 8):
        return []
    return folds[: math.ceil((enough or _ENOUGH) * num_folds / max(held_out, 1))]


def completion_folds(
    corpus: "Corpus", seed: int, families: np.ndarray | None = None
) -> list[np.ndarray]:
    """Returns one fold of documents that can be halved. Topics differ from fold to fold."""
    sizes = np.bincount(corpus.item_documents[corpus.weights > 0])
    return random_fold(originals(np.flatnonzero(sizes > 1), families), seed)


def with_unlabelled(
    folds: list[np.ndarray], corpus: "Corpus", seed: int, families: np.ndarray | None = None
) -> list[np.ndarray]:
    """Adds some to the first fold, or as the only one, if too few can set the scale of novelty."""
    held_out = np.concatenate([np.zeros(0, int), *folds])
    if len(held_out) >= _ENOUGH_FOR_NOVELTY or not corpus.supervised[held_out].all():
        return folds
    # A labelled document must not leave with its unlabelled copy.
    labelled = np.flatnonzero(corpus.supervised)
    spared = labelled if families is None else with_copies(labelled, families)
    documents = originals(np.setdiff1d(np.flatnonzero(corpus.masses > 0), spared), families)
    count = min(len(documents) // _FOLDS, _ENOUGH_FOR_NOVELTY)
    added = np.random.default_rng(seed).permutation(documents)[:count]
    return [np.union1d(folds[0] if folds else added, added), *folds[1:]] if count else folds


def random_fold(documents: np.ndarray, seed: int) -> list[np.ndarray]:
    """Returns one fold, or none if there is only one document."""
    return stratified_folds(documents, 0 * documents, _count_folds(documents), seed)[:1]


def originals(documents: np.ndarray, families: np.ndarray | None) -> np.ndarray:
    """Returns the first of `documents` in each family."""
    if families is None:
        return documents
    return documents[np.sort(np.unique(families[documents], return_index=True)[1])]


def with_copies(documents: np.ndarray, families: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.isin(families, families[documents]))


def _count_folds(documents: np.ndarray) -> int:
    return max(_FOLDS, math.ceil(len(documents) / _MOST))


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
