"""A model's predictions for a table. No other part of the report calls the model."""

from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from keras_llda.analysis.evaluation import coherences, compare_label_sets, read_labelled
from keras_llda.analysis.topics import TopicTable
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.inference.predictions import Predictions, predict
from keras_llda.inference.running import run
from keras_llda.inference.tables import TableReader
from keras_llda.layers.base import Tensors
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.evidence import Evidence
from keras_llda.text.tokenizer import is_word

# What a document's items are: its words, the rows of a group, or just its own row.
Kind = Literal["words", "groups", "rows"]
# A word is "telling" if its probability alone is this share of the way from 1/K to 1.
_TELLING = 0.125
# Without labels all words have low probabilities, so at least this share counts as telling.
_FEWEST_TELLING = 0.25
_CHANGES_LISTED = 8


class ContextEffect(NamedTuple):
    changed: int
    commonest: list[tuple[int, int, int]]  # the topic alone, the topic in context, and how often
    became_right: int | None = None  # None unless items have labels that name topics
    became_wrong: int | None = None


class Results:
    """Keeps each item's top topic only, as all distributions might not fit in memory."""

    def __init__(self, reader: TableReader, topics: TopicTable, frame: pd.DataFrame) -> None:
        network, columns = reader.network, reader.columns
        self._network, self.frame, self.columns = network, frame, columns
        self.has_images = columns.image is not None
        self.kind: Kind = "words" if columns.items_are_words else "rows"
        if columns.has_groups:
            self.kind = "groups"
        self.topic_table = topics
        self.num_topics = len(self.topic_table.merged_names)

        self.corpus, self.classes, self.labels_are_topics = read_labelled(reader, topics, frame)
        self.raw = self.corpus.raw
        self.item_documents = self.corpus.item_documents
        self.documents = predict(network, self.corpus)
        self.items = predict(network, self.corpus, level="items", in_row_order=False)
        assert self.items.alone is not None
        self.alone = self.items.alone

    def probabilities(self, corpus: Corpus, kind: str) -> np.ndarray:
        """Every topic's probability under one of the `Beliefs`, for some prepared documents."""
        return run(self._network, corpus, _probabilities, kind)[kind]

    def in_full(self, documents: np.ndarray) -> Predictions:
        """Every topic's probability and proportion, for some of the documents."""
        corpus = self.corpus.subset(documents)
        return predict(self._network, corpus, distribution=True, proportions=True)

    @cached_property
    def label_sets(self) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """As `compare_label_sets`, where labels that name topics may be several a document."""
        has_sets = self._network.has_label_sets or self.corpus.label_sets is not None
        if not (has_sets and self.labels_are_topics and (self.corpus.labels != UNKNOWN).any()):
            return None
        found = predict(self._network, self.corpus, distribution=True)
        return compare_label_sets(self.corpus, found, len(self.classes))

    def words(self, items: np.ndarray) -> np.ndarray:
        """Spells the items at these positions, where the items are words."""
        assert self.raw.terms is not None
        return self.raw.terms.terms[self.corpus.items[items]]

    def word_coherences(self) -> np.ndarray:
        """The NPMI of each topic's top words, in this table's texts."""
        return coherences(self.topic_table, self.raw)

    @cached_property
    def telling_percent(self) -> int:
        """Below this probability alone, a word's topic is hardly more than chance."""
        chance = 100 / self.num_topics
        percent = round(chance + _TELLING * (100 - chance))
        if len(self.alone.confidences):
            quantile = np.quantile(self.alone.confidences, 1 - _FEWEST_TELLING)
            percent = min(percent, round(100 * quantile))
        return percent

    @cached_property
    def counted(self) -> np.ndarray:
        """Marks the items that totals count. Of terms, those are the telling, whole words."""
        if self.kind != "words":
            return np.ones(len(self.corpus.rows), dtype=bool)
        telling = np.rint(100 * self.alone.confidences) >= self.telling_percent
        return telling & is_word(self._network.encoder.terms)[self.corpus.items]

    @cached_property
    def changed(self) -> np.ndarray:
        """Which items have a topic of their own, and another one in context."""
        alone = self.alone.topics
        return self.counted & (alone != UNKNOWN) & (alone != self.items.topics)

    @property
    def row_topics(self) -> np.ndarray:
        """The topic of each row of the table, in the table's order."""
        if self.columns.group_by is None:
            return self.documents.topics
        return self.items.topics[np.argsort(self.corpus.rows)]

    def context_effect(self) -> ContextEffect:
        before, after = self.alone.topics[self.changed], self.items.topics[self.changed]
        commonest = commonest_pairs(before, after, _CHANGES_LISTED)
        if not self.labels_are_topics or (self.corpus.item_labels == UNKNOWN).all():
            return ContextEffect(len(before), commonest)
        labels = self.corpus.item_labels[self.changed]
        right, wrong = (after == labels).sum(), (before == labels).sum()
        return ContextEffect(len(before), commonest, right, wrong)

    def count(self, topics: np.ndarray) -> np.ndarray:
        return np.bincount(topics[topics != UNKNOWN], minlength=self.num_topics)


def _probabilities(model: LogisticLDA, beliefs: Beliefs, evidence: Evidence, kind: str) -> Tensors:
    return {kind: model._probabilities(getattr(model.calibration(beliefs, evidence), kind))}


def commonest_pairs(first: np.ndarray, second: np.ndarray, most: int) -> list[tuple[int, int, int]]:
    """Returns pairs of values with their counts, the largest first."""
    counts = pd.DataFrame({"first": first, "second": second}).groupby(["first", "second"]).size()
    return [(int(a), int(b), int(count)) for (a, b), count in counts.nlargest(most).items()]
