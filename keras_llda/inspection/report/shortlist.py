"""Keeps, from one part to the next, the documents and items that the page may list."""

import itertools
from collections.abc import Iterable

import numpy as np
import pandas as pd

from keras_llda.analysis.part import Part
from keras_llda.data.corpus import UNKNOWN
from keras_llda.inspection.examples import CANDIDATES, top_examples
from keras_llda.inspection.report.excerpts import Excerpt, as_table, excerpts, lone_items
from keras_llda.inspection.report.flagged import Flagged
from keras_llda.inspection.report.results import Results
from keras_llda.inspection.report.variety import varied

_MOST_DOCUMENTS, _MOST_PAIRS = 5000, 1500
# Examples: at most so many of each topic, and so many in all.
_TYPICAL = (6, 1200)
# The surest texts of a large table are all alike, so chance may lower a candidate by this much.
_CHANCE = 0.2
# Thumbnails are large, so fewer documents are chosen, and each can show more of its images.
_TOP_IMAGES, _TYPICAL_OF_IMAGES = (9, 600), (4, 90)
# The sample ends at more items than a page has room for. A large group shows only some of its own.
_SAMPLED_ITEMS, _SAMPLED_IMAGES, _SHOWN_ITEMS = 200_000, 20_000, 100


class Shortlist:
    """The methods that choose return positions in `documents` or `items`, the best first.

    Each would choose the same from the whole table, so whatever none chooses can go.
    """

    documents: np.ndarray  # Both have named fields, and are in the table's order.
    items: np.ndarray

    def __init__(self, results: Results, flagged: Flagged) -> None:
        self.results, self.flagged = results, flagged
        self.excerpts: dict[int, Excerpt] = {}  # by the document's number
        self._rng, self._item_rng = np.random.default_rng(0), np.random.default_rng(1)
        self._has_texts = results.columns.text is not None

    def add(self, part: Part) -> None:
        """Call it after `results.add`."""
        results, first = self.results, self.results.num_documents - part.corpus.num_documents
        documents = self._candidates(part, first)
        items = lone_items(results, part, first, self._item_rng)
        self.documents = np.concatenate([self.documents, documents]) if first else documents
        self.items = np.concatenate([self.items, items]) if first else items

        flagged = _at_rows(self.documents, self.flagged.documents)
        random = self._sample(), self._one_of_each_pair()
        self.documents = _only(self.documents, *self._typical_documents(), flagged, *random)
        candidates = self._typical_items(CANDIDATES * self._items_per_topic())
        self.items = _only(self.items, *candidates, _at_rows(self.items, self.flagged.wrong_items))

        numbers = self.documents["number"]
        self.excerpts = {n: self.excerpts[n] for n in numbers[numbers < first].tolist()}
        if len(new := numbers[numbers >= first]):
            self.excerpts |= excerpts(results, part, new - first, first)

    def _candidates(self, part: Part, first: int) -> np.ndarray:
        corpus, found = part.corpus, part.documents
        # Many documents are all but certain. Of those, the one whose items agree most is typical.
        agrees = part.alone.topics == found.topics[corpus.item_documents]
        support = corpus.membership @ (agrees * part.alone.confidences)
        rows = part.frame.index.to_numpy()[corpus.raw.rows]
        return as_table(
            number=first + np.arange(corpus.num_documents),
            row=np.minimum.reduceat(rows, corpus.raw.offsets[:-1]),
            size=corpus.sizes,
            label=part.labels,
            topic=found.topics,
            confidence=found.confidences,
            typicality=found.confidences * support / (corpus.masses + 2),
            key=self._rng.random(corpus.num_documents),
        )

    def others(self, chosen: list[int]) -> list[int]:
        """Returns the numbers of random documents, to list beside those chosen."""
        # In turns, as the page may run out of room at any point.
        turns = itertools.chain(*itertools.zip_longest(self._sample(), self._one_of_each_pair()))
        numbers = pd.unique(self.documents["number"][[at for at in turns if at is not None]])
        return numbers[~np.isin(numbers, chosen)][: _MOST_DOCUMENTS - len(chosen)].tolist()

    def shuffled(self) -> list[int]:
        """Returns the numbers of all documents kept, with a fair sample of the table first."""
        return self.documents["number"][np.argsort(self.documents["key"])].tolist()

    def _one_of_each_pair(self) -> np.ndarray:
        """For each label and topic that meet, so that a cell of the confusions has an example."""
        pairs = pd.DataFrame(self.documents[["label", "topic", "key"]]).sort_values("key")
        return pairs.drop_duplicates(["label", "topic"]).index.to_numpy()[:_MOST_PAIRS]

    def _sample(self) -> np.ndarray:
        """The documents with the lowest random keys."""
        lowest = np.argsort(self.documents["key"])[:_MOST_DOCUMENTS]
        if self.results.kind != "groups":
            return lowest
        sizes = np.minimum(self.documents["size"][lowest], _SHOWN_ITEMS)
        most = _SAMPLED_IMAGES if self.results.has_images else _SAMPLED_ITEMS
        return lowest[np.cumsum(sizes) - sizes < most]

    def example_documents(self) -> list[list[int]]:
        if not self._has_texts:
            return self._typical_documents()
        documents, count = self.documents, self._per_topic(*_TYPICAL)
        ranked = top_examples(
            documents["topic"], documents["typicality"], self.results.num_topics, len(documents)
        )
        texts = [self.excerpts[number].opening for number in documents["number"].tolist()]
        return [varied(own, texts, count) for own in ranked]

    def example_items(self) -> list[list[int]]:
        count, cells = self._items_per_topic(), self.items["cell"]
        if not self._has_texts:
            return self._typical_items(count, cells if self.results.has_images else None)
        return [varied(own, cells, count) for own in self._typical_items(CANDIDATES * count)]

    def _typical_documents(self) -> list[list[int]]:
        quota, documents = _TYPICAL, self.documents
        if self.results.has_images:
            quota = _TYPICAL_OF_IMAGES if self.results.kind == "groups" else _TOP_IMAGES
        count = self._per_topic(*quota)
        return top_examples(
            documents["topic"], documents["typicality"], self.results.num_topics, count
        )

    def _typical_items(self, count: int, cells: np.ndarray | None = None) -> list[list[int]]:
        """A typical item needs no context to show its topic."""
        results, items = self.results, self.items
        if results.kind != "groups" and not results.has_images:
            return []
        topics = np.where(items["changed"], UNKNOWN, items["alone"])
        scores = items["confidence_alone"] * (1 - self._has_texts * _CHANCE * items["key"])
        return top_examples(topics, scores, results.num_topics, count, cells)

    def _items_per_topic(self) -> int:
        return self._per_topic(*(_TOP_IMAGES if self.results.has_images else _TYPICAL))

    def numbers_at(self, rows: Iterable[int]) -> list[int]:
        """Returns the numbers of the documents with these first rows."""
        return self.documents["number"][_at_rows(self.documents, rows)].tolist()

    def suspect_items(self) -> np.ndarray:
        return self.items[_at_rows(self.items, self.flagged.wrong_items)]

    def _per_topic(self, each: int, in_all: int) -> int:
        return int(np.clip(in_all // self.results.num_topics, 1, each))


def _at_rows(table: np.ndarray, rows: Iterable[int]) -> np.ndarray:
    """Returns the position of the first entry with each of `rows`, if it has any."""
    known, firsts = np.unique(table["row"], return_index=True)
    places = pd.Index(known).get_indexer(list(rows))
    return firsts[places[places >= 0]]


def _only(table: np.ndarray, *positions: list[int] | np.ndarray) -> np.ndarray:
    return table[np.unique(np.fromiter(itertools.chain(*positions), int))]
