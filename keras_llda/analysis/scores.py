"""How well predicted topics agree with labels, and how well their words belong together."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from sklearn import metrics

_CALIBRATION_BINS = 15


def classification_scores(
    labels: np.ndarray, topics: np.ndarray, confidences: np.ndarray
) -> dict[str, float]:
    """For topics that are numbered as the labels are. A topic of −1, no answer, is wrong."""
    right = labels == topics
    classes = np.setdiff1d(np.union1d(labels, topics), [-1])
    return {
        "accuracy": float(right.mean()),
        "macro_f1": float(metrics.f1_score(labels, topics, labels=classes, average="macro")),
        "calibration_error": calibration_error(right, confidences),
    }


def label_set_scores(
    labels: np.ndarray, found: np.ndarray, probabilities: np.ndarray
) -> dict[str, float]:
    """All are [documents, classes]. Macro F1 leaves out a class that neither side has."""
    classes = np.flatnonzero((labels | found).any(axis=0))
    hits, totals = 2 * (labels & found).sum(axis=0), labels.sum(axis=0) + found.sum(axis=0)
    # Nearly all pairs of a document and a label are plainly absent, and would hide any error.
    is_open = probabilities >= 1 / _CALIBRATION_BINS
    return {
        "micro_f1": float(hits.sum() / totals.sum()),
        "macro_f1": float(np.mean(hits[classes] / totals[classes])),
        "accuracy": float((labels == found).all(axis=1).mean()),
        "calibration_error": calibration_error(labels[is_open], probabilities[is_open]),
    }


def calibration_error(right: np.ndarray, confidences: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, in bins of equal width (Guo et al., 2017)."""
    bins = np.minimum((confidences * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, weights=right - confidences)).sum() / max(len(right), 1))


def clustering_scores(labels: np.ndarray, topics: np.ndarray) -> dict[str, float]:
    table = metrics.cluster.contingency_matrix(labels, topics, sparse=True)
    return {
        "nmi": float(metrics.normalized_mutual_info_score(labels, topics)),
        "purity": float(table.max(axis=0).sum() / len(labels)),
    }


def coherences(
    top_words: Sequence[Sequence[str]], terms: Sequence[str], counts: sparse.csr_array
) -> np.ndarray:
    """Each topic's mean NPMI over the pairs of its words, from `counts`, [documents, terms].

    A pair that shares no document scores −1, and so does a topic with no pair.
    """
    columns = {term: column for column, term in enumerate(terms)}
    present = sparse.csc_array(counts > 0, dtype=float)
    scores = np.full(len(top_words), -1.0)
    for topic, words in enumerate(top_words):
        found = present[:, [columns[word] for word in words if word in columns]]
        joint = (found.T @ found).toarray() / counts.shape[0]
        first, second = np.nonzero(np.triu(joint, 1))
        if len(first):
            surprise = -np.log(joint[first, second])
            pmi = -surprise - np.log(joint[first, first] * joint[second, second])
            npmi = np.divide(pmi, surprise, out=np.ones_like(pmi), where=surprise > 0)
            scores[topic] += (npmi + 1).sum() / (len(words) * (len(words) - 1) / 2)
    return scores


def diversity(top_words: Sequence[Sequence[str]]) -> float:
    """The share of distinct words among all topics' top words."""
    words = [word for topic in top_words for word in topic]
    return len(set(words)) / max(len(words), 1)
