"""The labels that look wrong, from the beliefs of a network that has not learnt them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from keras_llda.analysis.label_noise import LabelNoise
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.inference.predictions import Level
from keras_llda.tables.labels import Name, label_sets

# Below ½, as a look costs less than a wrong label that stays.
_LEAST_DOUBT = 0.4
# A judge that agrees with less of the labels must be surer, by as much as it falls short.
_FAIR_AGREEMENT, _SURE = 0.7, 0.9
_LEAST_RESOLUTION = 0.1


class Doubts(NamedTuple):
    """Two tables, with the most doubtful label first.

    Each has a row for each row of the table that is concerned, whose number from 0 is its index.
    `document` is the number of its document's first row, `doubt` the chance that the label is
    wrong, and `suggestion` the likely one, or a list of them.
    """

    documents: pd.DataFrame
    items: pd.DataFrame
    is_complete: bool = True  # or else only a sample of the labels was checked

    @property
    def rows(self) -> pd.DataFrame:
        """The doubted documents' rows, and then the other rows whose own label is doubted."""
        others = self.items.loc[~self.items.index.isin(self.documents.index), ["document"]]
        rows = pd.concat([self.documents, others])
        return rows.assign(item_suggestion=self.items["suggestion"].reindex(rows.index))


class Beliefs(NamedTuple):
    """The labelled documents or items that a network can judge, and what it makes of them."""

    units: np.ndarray  # their numbers in the corpus
    probabilities: np.ndarray  # [units, classes]
    given: np.ndarray  # marks their labels, in the same shape
    classes: np.ndarray  # the number of each column's class
    has_sets: bool

    @classmethod
    def of(cls, corpus: Corpus, level: Level, found: np.ndarray, classes: np.ndarray) -> Self:
        """`found` has the probabilities of `classes` for every unit, or NaN where it has none."""
        sets = corpus.label_sets if level == "documents" else None
        width = 1 + max(classes.max(), corpus.labels.max(), corpus.item_labels.max())
        if level == "items":
            marks = label_sets(np.arange(len(found)), corpus.item_labels, (len(found), width))
        else:
            marks = corpus._targets(width if sets is None else max(width, sets.shape[1]))
        known = marks[:, classes]
        # A class that the network lacks is never predicted, so it is no suspect.
        can_judge = (known.sum(axis=1) > 0) & (known.sum(axis=1) == marks.sum(axis=1))
        units = np.flatnonzero(can_judge & np.isfinite(found).all(axis=1))
        return cls(units, found[units], known[units].toarray() > 0, classes, sets is not None)

    def among(self, units: np.ndarray) -> Self:
        kept = np.isin(self.units, units)
        return self._replace(
            units=self.units[kept], probabilities=self.probabilities[kept], given=self.given[kept]
        )

    @property
    def agreement(self) -> float:
        """The micro F1 against the labels. With one label each, that is the accuracy."""
        found = self.probabilities == self.probabilities.max(axis=1, keepdims=True)
        if self.has_sets:
            found |= self.probabilities >= 0.5
        return 2 * np.sum(found & self.given) / max(found.sum() + self.given.sum(), 1)

    def tell_more_than(self, shares: np.ndarray) -> bool:
        """Beliefs that only repeat the classes' shares would doubt every label of a rare one."""
        resolution = np.square(self.probabilities - shares).sum(axis=1).mean()
        return bool(resolution > _LEAST_RESOLUTION * shares @ (1 - shares))

    def choices(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns what `LabelNoise` takes. Each label of a set is a choice between no and yes."""
        if not self.has_sets:
            return self.probabilities, self.given.argmax(axis=1)
        yes = self.probabilities.ravel()
        return np.column_stack([1 - yes, yes]), self.given.ravel().astype(int)

    @property
    def least_doubt(self) -> float:
        return min(_LEAST_DOUBT + max(_FAIR_AGREEMENT - self.agreement, 0), _SURE)

    def doubted(self, noise: LabelNoise, least: float, names: Sequence[Name]) -> pd.DataFrame:
        """Returns the `doubt` and the `suggestion` of each unit whose label looks wrong."""
        beliefs, labels = self.choices()
        true = noise.posterior(beliefs, labels)
        true[np.arange(len(labels)), labels] = 0
        doubts = true.sum(axis=1) * (beliefs.argmax(axis=1) != labels)
        own = np.array([names[number] for number in self.classes], object)
        if self.has_sets:
            doubts = doubts.reshape(self.given.shape)
            sets = self.given ^ (doubts > least)
            # An empty cell would mean that the labels are unknown.
            sets[np.arange(len(sets)), self.probabilities.argmax(axis=1)] |= ~sets.any(axis=1)
            doubts = doubts.max(axis=1) * (sets != self.given).any(axis=1)
            suggestions = np.fromiter((own[row].tolist() for row in sets), object, len(sets))
        else:
            suggestions = own[true.argmax(axis=1)]
        found = {"doubt": doubts, "suggestion": pd.Series(suggestions, self.units, object)}
        return pd.DataFrame(found, self.units)[doubts > least]


def by_row(found: pd.DataFrame, corpus: Corpus, level: Level, index: pd.Index) -> pd.DataFrame:
    """Repeats what is known of some documents or items for their rows, and adds `document`.

    Args:
        found: Its index holds their numbers in the corpus.
        index: The number in the table of each of the corpus's rows.
    """
    raw, units = corpus.raw, found.index.to_numpy(int)
    numbers = index.to_numpy()[raw.rows]
    firsts = np.minimum.reduceat(numbers, raw.offsets[:-1])[raw.item_documents]
    owners = raw.item_documents if level == "documents" else np.arange(len(numbers))
    places = pd.Index(units).get_indexer(owners)
    items = np.flatnonzero(places != UNKNOWN)
    items = items[np.lexsort([numbers[items], places[items]])]
    rows = found.iloc[places[items]].set_axis(numbers[items]).assign(document=firsts[items])
    return rows[~rows.index.duplicated()]  # The parts of a text share its row.
