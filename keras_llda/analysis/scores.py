"""How well predicted topics agree with labels, and how well their words belong together.

Each score comes from sums, to which a table can be added a part at a time.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse, stats
from sklearn import metrics

CALIBRATION_BINS, _PLOTTED_BINS = 15, 10


class Tally:
    """Counts the distinct rows of some columns of whole numbers."""

    def __init__(self, width: int) -> None:
        self.columns = np.zeros((width, 0), np.int64)  # the distinct rows, sorted
        self.counts = np.zeros(0, np.int64)

    def add(self, *columns: np.ndarray, counts: np.ndarray | None = None) -> None:
        counts = np.ones(len(columns[0]), np.int64) if counts is None else counts
        keys = np.concatenate([self.columns, columns], axis=1)
        sums = pd.Series(np.concatenate([self.counts, counts])).groupby(list(keys)).sum()
        self.columns = sums.index.to_frame().to_numpy(np.int64).T
        self.counts = sums.to_numpy()


class Calibration:
    """Answers, in bins of equal width by their confidence."""

    def __init__(self, bins: int = CALIBRATION_BINS) -> None:
        self.sizes = np.zeros(bins, np.int64)
        self.right, self.confidences = np.zeros((2, bins))  # sums

    def add(self, right: np.ndarray, confidences: np.ndarray) -> None:
        count = len(self.sizes)
        bins = np.minimum((confidences * count).astype(int), count - 1)
        self.sizes += np.bincount(bins, minlength=count)
        self.right += np.bincount(bins, right, count)
        self.confidences += np.bincount(bins, confidences, count)

    def error(self) -> float:
        """The mean gap between confidence and accuracy (Guo et al., 2017)."""
        return float(np.abs(self.right - self.confidences).sum() / max(self.sizes.sum(), 1))


class Agreement:
    """Labels beside predicted topics. A topic of −1, no answer, is wrong."""

    def __init__(self) -> None:
        self.pairs = Tally(2)  # of a label and a topic
        self.calibration = Calibration()
        self.curve = Calibration(_PLOTTED_BINS)  # of real answers only

    def add(self, labels: np.ndarray, topics: np.ndarray, confidences: np.ndarray) -> None:
        """Skips those whose label is −1."""
        known, right = labels >= 0, labels == topics
        answered = known & (topics >= 0)
        self.pairs.add(labels[known], topics[known])
        self.calibration.add(right[known], confidences[known])
        self.curve.add(right[answered], confidences[answered])

    def classification_scores(self) -> dict[str, float]:
        """For topics that are numbered as the labels are."""
        (labels, topics), counts = self.pairs.columns, self.pairs.counts
        right, answered = labels == topics, topics >= 0
        width = self.pairs.columns.max() + 1
        hits = np.bincount(labels, counts * right, width)
        true = np.bincount(labels, counts, width)
        found = np.bincount(topics[answered], counts[answered], width)
        return {
            "accuracy": float(hits.sum() / true.sum()),
            "macro_f1": _macro_f1(hits, true, found),
            "calibration_error": self.calibration.error(),
        }

    def clustering_scores(self) -> dict[str, float]:
        labels, topics = self.pairs.columns
        return clustering_scores(labels, topics, self.pairs.counts)


class SetAgreement:
    """Documents' sets of labels beside the predicted sets."""

    def __init__(self) -> None:
        self._marks = Tally(3)  # of a class, whether it is true, and whether it is found
        self._calibration = Calibration()
        self._documents = self._wholly_right = 0

    def add(
        self, labels: sparse.csr_array, found: sparse.csr_array, probabilities: sparse.csr_array
    ) -> None:
        """All are [documents, classes]. The first two hold 0 and 1."""
        marks = sparse.coo_array(labels + 2 * found)
        documents, classes = marks.coords
        is_true, is_found = marks.data != 2, marks.data != 1
        self._marks.add(classes, is_true, is_found)
        self._documents += labels.shape[0]
        self._wholly_right += labels.shape[0] - len(np.unique(documents[is_true != is_found]))
        # Nearly all pairs of a document and a label are plainly absent, and would hide any error.
        likely = probabilities.multiply(probabilities >= 1 / CALIBRATION_BINS)
        right = likely.multiply(labels)
        for is_right, pairs in ((1, right), (0, likely - right)):
            self._calibration.add(np.full(pairs.nnz, is_right), pairs.data)

    def by_class(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns how often each class is rightly found, is true, and is found."""
        (classes, is_true, is_found), counts = self._marks.columns, self._marks.counts
        hits = np.bincount(classes, counts * is_true * is_found)
        return hits, np.bincount(classes, counts * is_true), np.bincount(classes, counts * is_found)

    def scores(self) -> dict[str, float]:
        hits, true, found = self.by_class()
        return {
            "micro_f1": float(2 * hits.sum() / (true + found).sum()),
            "macro_f1": _macro_f1(hits, true, found),
            "accuracy": self._wholly_right / self._documents,
            "calibration_error": self._calibration.error(),
        }


def _macro_f1(hits: np.ndarray, true: np.ndarray, found: np.ndarray) -> float:
    """Leaves out a class that neither side has."""
    totals = true + found
    return float(np.mean(2 * hits[totals > 0] / totals[totals > 0]))


def clustering_scores(
    labels: np.ndarray, topics: np.ndarray, counts: np.ndarray | None = None
) -> dict[str, float]:
    """`counts` says how often each pair of a label and a topic occurs. By default, once."""
    counts = np.ones(len(labels), np.int64) if counts is None else counts
    rows, columns = (np.unique(side, return_inverse=True)[1] for side in (labels, topics))
    table = sparse.csr_array((counts, (rows, columns)))
    information = metrics.mutual_info_score(None, None, contingency=table)
    entropy = (stats.entropy(table.sum(axis=0)) + stats.entropy(table.sum(axis=1))) / 2
    return {
        "nmi": float(min(information / entropy, 1)) if entropy else 1.0,
        "purity": float(table.max(axis=0).sum() / counts.sum()),
    }


class Cooccurrences:
    """How many documents hold each pair of each topic's top words."""

    def __init__(self, top_words: Sequence[Sequence[str]]) -> None:
        self.top_words = top_words
        self._pairs = [np.zeros((len(words), len(words))) for words in top_words]
        self._documents = 0

    def add(self, terms: Sequence[str], counts: sparse.csr_array) -> None:
        """`counts` is [documents, terms]."""
        columns = {term: column for column, term in enumerate(terms)}
        present = sparse.csc_array(counts > 0, dtype=float)
        for words, pairs in zip(self.top_words, self._pairs, strict=True):
            places = [place for place, word in enumerate(words) if word in columns]
            found = present[:, [columns[words[place]] for place in places]]
            pairs[np.ix_(places, places)] += (found.T @ found).toarray()
        self._documents += counts.shape[0]

    def coherences(self) -> np.ndarray:
        """Each topic's mean NPMI over the pairs of its words.

        A pair that shares no document scores −1, and so does a topic with no pair.
        """
        scores = np.full(len(self._pairs), -1.0)
        for topic, pairs in enumerate(self._pairs):
            joint = pairs / self._documents
            first, second = np.nonzero(np.triu(joint, 1))
            if len(first):
                surprise = -np.log(joint[first, second])
                pmi = -surprise - np.log(joint[first, first] * joint[second, second])
                npmi = np.divide(pmi, surprise, out=np.ones_like(pmi), where=surprise > 0)
                scores[topic] += (npmi + 1).sum() / (len(pairs) * (len(pairs) - 1) / 2)
        return scores


def coherences(
    top_words: Sequence[Sequence[str]], terms: Sequence[str], counts: sparse.csr_array
) -> np.ndarray:
    """As `Cooccurrences`, for documents that are all at hand."""
    pairs = Cooccurrences(top_words)
    pairs.add(terms, counts)
    return pairs.coherences()


def diversity(top_words: Sequence[Sequence[str]]) -> float:
    """The share of distinct words among all topics' top words."""
    words = [word for topic in top_words for word in topic]
    return len(set(words)) / max(len(words), 1)
