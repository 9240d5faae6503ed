"""What the report counts over all parts of a table."""

from typing import Literal, NamedTuple

import numpy as np

from keras_llda.analysis.evaluation import Evaluation
from keras_llda.analysis.part import Part
from keras_llda.analysis.scores import Tally
from keras_llda.analysis.topics import TopicTable
from keras_llda.data.corpus import UNKNOWN
from keras_llda.inference.tables import TableReader
from keras_llda.text.rules import CURRENT_RULES
from keras_llda.text.tokenizer import is_word

# What a document's items are: its words, the rows of a group, or just its own row.
Kind = Literal["words", "groups", "rows"]
# A word is "telling" if its probability alone is this share of the way from 1/K to 1.
_TELLING = 0.125
# Without labels all words have low probabilities, so at least this share counts as telling.
_FEWEST_TELLING = 0.25
_CHANGES_LISTED = 8


class ContextEffect(NamedTuple):
    counted: int  # the items; of terms, only the telling, whole words
    changed: int
    commonest: list[tuple[int, int, int]]  # the topic alone, the topic in context, and how often
    became_right: int | None = None  # None unless items have labels that name topics
    became_wrong: int | None = None


class Results(Evaluation):
    """Adds the topics' sizes and the effect of context to the sums of `evaluate`."""

    def __init__(self, reader: TableReader, topics: TopicTable) -> None:
        super().__init__(reader, topics)
        self.topic_table, self.has_images = topics, self.columns.image is not None
        self.kind: Kind = "words" if self.columns.items_are_words else "rows"
        if self.columns.has_groups:
            self.kind = "groups"
        self._is_word = is_word(self.network.encoder.terms) if self.kind == "words" else None
        self.word_rules = CURRENT_RULES
        self.topic_documents, self.topic_items = np.zeros((2, self.num_topics), np.int64)
        # Items by their probability alone, as only all parts show which words are telling.
        self._by_percent, self._whole_by_percent = np.zeros((2, 101), np.int64)
        self._changes = Tally(3)  # of that percentage, the topic alone and the topic in context
        self._became_right = self._became_wrong = 0

    def add(self, part: Part) -> None:
        super().add(part)
        if part.corpus.raw.terms is not None:
            self.word_rules = part.corpus.raw.terms.rules
        self.topic_documents += self._count(part.documents.topics)
        self.topic_items += self._count(part.items.topics)
        percents = np.rint(100 * part.alone.confidences).astype(np.uint8)
        self._by_percent += np.bincount(percents, minlength=101)
        self._whole_by_percent += np.bincount(percents[self._is_whole(part)], minlength=101)
        changed = self.changed(part)
        before, after = part.alone.topics[changed], part.items.topics[changed]
        self._changes.add(percents[changed] * (self.kind == "words"), before, after)
        self._became_right += int((after == part.corpus.item_labels[changed]).sum())
        self._became_wrong += int((before == part.corpus.item_labels[changed]).sum())

    def _count(self, topics: np.ndarray) -> np.ndarray:
        return np.bincount(topics[topics != UNKNOWN], minlength=self.num_topics)

    def _is_whole(self, part: Part) -> np.ndarray:
        """Marks all items but the terms that are stems or pairs."""
        if self._is_word is None:
            return np.ones(len(part.corpus.rows), dtype=bool)
        return self._is_word[part.corpus.items]

    def changed(self, part: Part) -> np.ndarray:
        """Which items have a topic of their own, and another one in context."""
        alone = part.alone.topics
        return self._is_whole(part) & (alone != UNKNOWN) & (alone != part.items.topics)

    @property
    def telling_percent(self) -> int:
        """Below this probability alone, a word's topic is hardly more than chance."""
        chance = 100 / self.num_topics
        rank = (1 - _FEWEST_TELLING) * (self.num_items - 1)
        quantile = np.searchsorted(np.cumsum(self._by_percent), rank, side="right")
        percent = round(chance + _TELLING * (100 - chance))
        return min(percent, int(quantile)) if self.num_items else percent

    def context_effect(self) -> ContextEffect:
        least = self.telling_percent if self.kind == "words" else 0
        percents, before, after = self._changes.columns
        counts = self._changes.counts * (percents >= least)
        counted = int(self._whole_by_percent[least:].sum())
        commonest = commonest_pairs(before, after, counts, _CHANGES_LISTED)
        effect = ContextEffect(counted, int(counts.sum()), commonest)
        if not self.labels_are_topics or "item" not in self.levels:
            return effect
        return effect._replace(became_right=self._became_right, became_wrong=self._became_wrong)


def commonest_pairs(
    first: np.ndarray, second: np.ndarray, counts: np.ndarray, most: int
) -> list[tuple[int, int, int]]:
    """Returns pairs of values with the sums of their counts, the largest first."""
    pairs = Tally(2)
    pairs.add(first, second, counts=counts)
    best = largest(pairs.counts, most)
    return list(zip(*pairs.columns[:, best].tolist(), pairs.counts[best].tolist(), strict=True))


def largest(sizes: np.ndarray, most: int) -> np.ndarray:
    """Returns the positions of the largest that are not 0. Of equal ones, the first comes first."""
    return np.argsort(-sizes, kind="stable")[: min(most, np.count_nonzero(sizes))]
