"""Documents held in memory, as flat arrays."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from keras_llda.common.checks import check_seed
from keras_llda.common.errors import InputError
from keras_llda.common.settings import PARTS
from keras_llda.data import splits
from keras_llda.data.copies import Copies
from keras_llda.data.rows import (
    document_labels,
    document_sets,
    item_array,
    label_array,
    number_documents,
    order_array,
)
from keras_llda.tables.labels import UNKNOWN, label_sets, rarest
from keras_llda.text.counting import TermCounts
from keras_llda.text.own_words import skipping
from keras_llda.text.parts import part_spans
from keras_llda.text.repeats import Repeats
from keras_llda.text.rules import CURRENT_RULES, WordRules


class Embed(Protocol):
    """Gives a corpus its items' `vectors`. `place` says where a row is, for messages."""

    @property
    def dimensions(self) -> int: ...

    def __call__(self, corpus: "Corpus", place: Callable[[int], str] = ...) -> "Corpus": ...


class Split(NamedTuple):
    """Where a validation set comes from."""

    whole: "Corpus"
    held_out: np.ndarray  # the documents of `whole` that are not trained on, copies included


@dataclasses.dataclass(frozen=True, eq=False)
class Corpus:
    """Items, sorted by document, and the labels that are known. Make one with `from_rows`."""

    items: Any  # an array, or a sparse matrix of term weights, with a row an item
    weights: np.ndarray  # [items]
    offsets: np.ndarray  # document d holds items offsets[d]:offsets[d + 1]
    labels: np.ndarray  # [documents]
    item_labels: np.ndarray  # [items]
    rows: np.ndarray  # [items], the input row that each item came from

    # Where a document may have several labels, [documents, topics]. `labels` then has the rarest.
    label_sets: sparse.csr_array | None = None
    spans: np.ndarray | None = None  # [items, 2], where in its row's text a part starts and ends
    word_rules: WordRules = CURRENT_RULES  # for a new vocabulary

    # What a pretrained network adds.
    vectors: np.ndarray | None = None  # [items, dimensions]
    embed: Embed | None = None  # gives new items such vectors

    # What `noise.without_noise` adds, so that texts are tokenised and searched only once.
    terms: TermCounts | None = None  # a row an item
    repeats: Repeats | None = None
    unthinned: "Corpus | None" = None  # if surplus copies have lost their weight

    # What an encoder's `prepare` adds.
    prepared_for: int | None = None  # a hash of the vocabulary that its terms are numbered in
    unprepared: "Corpus | None" = None
    evidence: np.ndarray | None = None  # [items, 3], how much the encoder knows of each text

    split_from: Split | None = None

    @classmethod
    def from_rows(
        cls,
        items: ArrayLike,
        groups: ArrayLike | None = None,
        labels: ArrayLike | None = None,
        item_labels: ArrayLike | None = None,
        *,
        order: ArrayLike | None = None,
    ) -> Self:
        """Groups rows into documents, in order of first appearance.

        Args:
            items: One item a row: texts, vectors, or any array that the encoder takes. A missing
                text counts as an empty one.
            groups: Each row's document. A row without one, or with a blank, stands alone.
            labels: Each row's document's topic number, or −1. One row of a document is enough.
                For several labels a document, a matrix of 0 and 1, [rows, topics], which may be
                sparse. A document then has those of all its rows, and is unknown without any.
            item_labels: Each row's own topic number, or −1.
            order: Numbers that sort each document's rows. Ties, and by default all rows, keep
                their order.
        """
        items = item_array(items)
        if items.dtype.kind == "f" and not np.isfinite(items).all():
            row = np.argwhere(~np.isfinite(items))[0, 0]
            raise InputError(f"The items must be finite. Row {row + 1} has NaN or infinity.")
        documents = number_documents(groups, len(items))
        sets = document_sets(labels, documents)
        rows = np.lexsort([order_array(order, len(items)), documents])
        return cls(
            items=items[rows],
            weights=np.ones(len(rows), dtype=np.float32),
            offsets=np.concatenate([[0], np.cumsum(np.bincount(documents))]),
            labels=document_labels(labels, documents) if sets is None else rarest(sets),
            item_labels=label_array("item_labels", item_labels, len(rows))[rows],
            rows=rows,
            label_sets=sets,
        )

    def in_parts(self, kind: str = "passages") -> Self:
        """Returns the same documents, with the "sentences" or "passages" of their texts as items.

        `spans` says where each part is in the text of its row. An empty text is one empty part.
        """
        if kind not in PARTS or not self.has_texts or self.spans is not None:
            raise InputError(f"in_parts cuts whole, raw texts into {' or '.join(PARTS)}.")
        texts = np.array(
            [t.decode(errors="replace") if isinstance(t, bytes) else t for t in self.items], object
        )
        counts, spans = part_spans(texts, kind)
        sources = np.repeat(np.arange(len(texts)), counts)
        offsets = np.cumsum([0, *counts])[self.offsets]
        parts = [
            texts[source][start:end] for source, (start, end) in zip(sources, spans, strict=True)
        ]
        repeated = self._of_items(sources, offsets, np.arange(self.num_documents))
        return dataclasses.replace(
            repeated, items=np.array(parts, object), spans=spans, vectors=None
        )

    @property
    def num_documents(self) -> int:
        return len(self.labels)

    @property
    def sizes(self) -> np.ndarray:
        """The number of items in each document."""
        return np.diff(self.offsets)

    @property
    def item_documents(self) -> np.ndarray:
        """The document of each item."""
        return np.repeat(np.arange(self.num_documents), self.sizes)

    @property
    def membership(self) -> sparse.csr_array:
        """The items' weights as a [documents, items] matrix: a product sums over each document."""
        shape = (self.num_documents, len(self.weights))
        return sparse.csr_array((self.weights, np.arange(shape[1]), self.offsets), shape=shape)

    @property
    def masses(self) -> np.ndarray:
        """N_d, the total weight of each document's items. It is 0 where there is no evidence."""
        return self.membership.sum(axis=1)

    @property
    def supervised(self) -> np.ndarray:
        """Whether each document has a label, or an item with one."""
        supervised = self.labels != UNKNOWN
        supervised[self.item_documents[self.item_labels != UNKNOWN]] = True
        return supervised

    @property
    def raw(self) -> "Corpus":
        """The same documents as they were read."""
        return self.unprepared or self

    @property
    def has_texts(self) -> bool:
        """Whether the items are raw texts. Paths of images come with vectors, and without terms."""
        if self.terms is not None or self.vectors is not None:
            return self.terms is not None
        is_cells = self.items.dtype == object and self.items.ndim == 1
        return is_cells and all(isinstance(item, str) for item in self.items)

    @functools.cached_property
    def copies(self) -> Copies:
        """The families of copies among the raw items and documents."""
        if source := self.unprepared or self.unthinned:
            return source.copies
        return Copies(self, self.repeats.family_numbers(self.items) if self.repeats else None)

    def label_counts(self, num_topics: int) -> np.ndarray:
        """Counts each topic's labelled documents, or else its labelled items, but no empty ones."""
        filled = np.flatnonzero(self.masses > 0)
        known = self.labels[filled] if self.label_sets is None else self.label_sets[filled].indices
        documents = np.bincount(known[known != UNKNOWN], minlength=num_topics)
        return np.where(documents > 0, documents, self._item_label_counts(num_topics))

    def _item_label_counts(self, num_topics: int) -> np.ndarray:
        labels = self.item_labels[self.weights > 0]
        return np.bincount(labels[labels != UNKNOWN], minlength=num_topics)

    def _label_rates(self, num_topics: int) -> np.ndarray:
        """The share of the labelled documents that have each label."""
        return self._targets(num_topics).sum(axis=0) / max((self.labels != UNKNOWN).sum(), 1)

    def _targets(self, num_topics: int) -> sparse.csr_array:
        """Marks each document's label or labels, [documents, topics]."""
        documents, labels = np.arange(self.num_documents), self.labels
        if self.label_sets is not None:
            documents, labels = self.label_sets.nonzero()
        return label_sets(documents, labels, (self.num_documents, num_topics))

    def split(self, seed: int = 0, *, by_labels: bool | None = None) -> tuple[Self, Self]:
        """Returns a training set and a validation set of whole documents.

        The validation set is a fifth of the labelled documents, each class evenly, and at most
        2,000. Without labels it is a fifth of those with several items. No copy of one of its
        documents stays in the training set.

        Args:
            by_labels: By default, whether there are any. Pass False if some topics have none.
        """
        by_labels = bool(self.supervised.any()) if by_labels is None else by_labels
        choose = splits.label_folds if by_labels else splits.completion_folds
        folds = choose(self, check_seed(seed), self.copies.documents)
        if not folds:
            raise InputError(
                "Nothing can be held out. A validation set needs several labelled documents of "
                "each class or, without labels, documents of two items or more. If the items are "
                "words, split the corpus that WordEncoder.prepare returns."
            )
        validation = self._validation_set(folds[0], self.copies)
        trained = np.setdiff1d(np.arange(self.num_documents), validation._split.held_out)
        return self.subset(trained), validation

    def _validation_set(self, documents: np.ndarray, copies: Copies | None) -> Self:
        """Returns those documents, without the items that training sees a copy of."""
        held_out, weights = documents, self.weights
        if copies:
            held_out = splits.with_copies(documents, copies.documents)
            if len(copies.items) == len(weights) > self.num_documents:
                weights = weights * ~copies.seen_without(held_out)
        scored = dataclasses.replace(self, weights=weights).subset(documents)
        return dataclasses.replace(scored, split_from=Split(self, held_out))

    @property
    def _split(self) -> Split:
        return self.split_from or Split(self, np.zeros(0, int))

    def subset(self, documents: np.ndarray) -> Self:
        """Returns the documents with the given indices, in that order."""
        sizes = self.sizes[documents]
        offsets = np.concatenate([[0], np.cumsum(sizes)])
        kept = np.arange(offsets[-1]) + np.repeat(self.offsets[documents] - offsets[:-1], sizes)
        subset = self._of_items(kept, offsets, documents)
        if self.unprepared is None or not self.unprepared.has_texts:
            return subset
        # Calibration cuts excerpts from the raw texts.
        texts = dataclasses.replace(self.unprepared, vectors=None).subset(documents)
        return dataclasses.replace(subset, unprepared=texts)

    def _skipping(self, stop_words: Sequence[str] | None) -> Self:
        """Returns raw texts whose terms are to be counted without those words."""
        if stop_words is None:
            return self
        rules = skipping(self.word_rules, stop_words)
        return dataclasses.replace(self, word_rules=rules, terms=None, repeats=None)

    def _singles(self, items: np.ndarray) -> Self:
        """Returns those items, each as a document."""
        return self._of_items(items, np.arange(len(items) + 1), self.item_documents[items])

    def _of_items(self, kept: np.ndarray, offsets: np.ndarray, sources: np.ndarray) -> Self:
        """Returns other documents, of the items `kept` and with the labels of `sources`."""
        by_item = ("items", "weights", "item_labels", "rows", "spans", "vectors", "evidence")
        arrays = {name: getattr(self, name) for name in by_item}
        parts = {name: values[kept] for name, values in arrays.items() if values is not None}
        return type(self)(
            offsets=offsets,
            labels=self.labels[sources],
            label_sets=None if self.label_sets is None else self.label_sets[sources],
            word_rules=self.word_rules,
            embed=self.embed,
            prepared_for=self.prepared_for,
            **parts,
        )
