"""How the model's answers compare with a table's labels."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from keras_llda.data.corpus import UNKNOWN
from keras_llda.evaluation import scores
from keras_llda.inspection.report.survey import Survey, commonest_pairs
from keras_llda.training.answers import Answers

_CONFUSIONS = 10
_CALIBRATION_BINS = 10
SMALLEST_BIN = 5
# A discovered topic speaks for a label when this share of its labelled members have that label.
_LEAST_PURITY = 0.6


class Level(NamedTuple):
    """The labelled documents, or the labelled items, with the answers for them."""

    title: str
    positions: np.ndarray  # in the corpus
    labels: np.ndarray
    topics: np.ndarray
    confidences: np.ndarray

    @property
    def right(self) -> np.ndarray:
        return self.labels == self.topics

    def table(self, survey: Survey) -> sparse.csr_array:
        """Counts, [classes, topics]. Those without an answer are left out."""
        answered = self.topics != UNKNOWN
        cells = (self.labels[answered], self.topics[answered])
        shape = (len(survey.classes), survey.num_topics)
        return sparse.csr_array((np.ones(answered.sum(), dtype=np.int64), cells), shape=shape)

    def calibration(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the mean probability, the accuracy and the size of each bin that is not tiny."""
        answered = self.topics != UNKNOWN
        confidences = self.confidences[answered]
        bins = np.minimum((confidences * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
        _, bins, sizes = np.unique(bins, return_inverse=True, return_counts=True)
        accuracies = np.bincount(bins, self.right[answered]) / sizes
        kept = sizes >= SMALLEST_BIN
        return (np.bincount(bins, confidences) / sizes)[kept], accuracies[kept], sizes[kept]


class Comparison(NamedTuple):
    levels: dict[str, Level]  # those of "document", "item" and "item_alone" that have labels
    scores: dict[str, dict[str, float]]  # by level, as `evaluate` names them
    confusions: list[tuple[int, int, int]]  # label, topic and count, at the main level
    suspects: dict[str, np.ndarray]  # documents and items whose label looks wrong, surest first
    unseen: list[int]  # the classes that the model has no topic for

    @property
    def main(self) -> Level:
        return next(iter(self.levels.values()))


def compare_with_labels(survey: Survey) -> Comparison | None:
    corpus = survey.corpus
    candidates = {
        "document": _level("Documents", corpus.labels, survey.documents),
        "item": _level("Items in context", corpus.item_labels, survey.items),
        "item_alone": _level("Items alone", corpus.item_labels, survey.alone),
    }
    levels = {name: level for name, level in candidates.items() if len(level.labels)}
    if not levels:
        return None
    main = next(iter(levels.values()))
    pairs = main.topics != UNKNOWN
    unseen = []
    if survey.labels_are_topics:
        pairs &= ~main.right
        unseen = list(range(survey.num_topics, len(survey.classes)))
    return Comparison(
        levels=levels,
        scores={name: _scores(survey, level) for name, level in levels.items()},
        confusions=commonest_pairs(main.labels[pairs], main.topics[pairs], _CONFUSIONS),
        suspects={name: _suspects(survey, levels[name]) for name in levels if name != "item_alone"},
        unseen=unseen,
    )


def _level(title: str, labels: np.ndarray, answers: Answers) -> Level:
    known = np.flatnonzero(labels != UNKNOWN)
    return Level(title, known, labels[known], answers.topics[known], answers.confidences[known])


def _scores(survey: Survey, level: Level) -> dict[str, float]:
    found = scores.clustering_scores(level.labels, level.topics)
    if survey.labels_are_topics:
        found |= scores.classification_scores(level.labels, level.topics, level.confidences)
    return found


def _suspects(survey: Survey, level: Level) -> np.ndarray:
    answered = level.topics != UNKNOWN
    if survey.labels_are_topics:
        # The model cannot doubt a label that it never learnt.
        doubted = answered & ~level.right & (level.labels < survey.num_topics)
        doubts = level.confidences
    else:
        table = level.table(survey)
        purities = table.max(axis=0).toarray().ravel() / np.maximum(table.sum(axis=0), 1)
        usual, purity = table.argmax(axis=0).ravel()[level.topics], purities[level.topics]
        doubted = answered & (level.labels != usual) & (purity >= _LEAST_PURITY)
        doubts = level.confidences * purity
    return level.positions[doubted][np.argsort(-doubts[doubted], kind="stable")]
