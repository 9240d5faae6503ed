"""Weighs a document's words or items by leaving each out, and asking the model again.

    weight = the answer's log odds with it − the answer's log odds without it

This needs nothing of the encoder. Words that say the same would hide each other, so once the
weightiest is found it stays out, and the others that speak for the answer are weighed again.

To try every word would take the square of a text's length. So each word of a long text is first
read alone, and only those that lean most for and against the answer are left out.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from keras_llda.data.corpus import Corpus
from keras_llda.encoders.pretrained.encoder import head_of
from keras_llda.inference.odds import calibrated_logits, log_odds, slopes
from keras_llda.inference.tables import TableReader
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.text.counting import prose_of
from keras_llda.text.occurrences import Span, word_spans
from keras_llda.text.rules import CURRENT_RULES, WordRules
from keras_llda.text.tokenizer import as_bytes

MOST_TRIED = 24  # of one document's words or items
_ROUNDS, _MOST_RETRIED = 3, 6
_COST_A_BATCH = 2**21  # characters, and logits


class Pieces(Protocol):
    """What can be left out of some documents. The methods return calibrated logits."""

    owners: np.ndarray  # each piece's document, in rising order
    counts: np.ndarray  # how often the document has it
    costs: np.ndarray  # of each document

    def whole(self) -> np.ndarray: ...

    def alone(self, pieces: np.ndarray) -> np.ndarray: ...

    def without(self, pieces: np.ndarray) -> np.ndarray:
        """For each row of `pieces`, which are of one document, that document without them."""


def weigh(model: LogisticLDA, pieces: Pieces, topics: np.ndarray) -> np.ndarray:
    """Returns each piece's weight for its document's topic, or 0 if it is of little account."""
    whole, owners, weights = pieces.whole(), pieces.owners, np.zeros(len(pieces.owners))
    before, gone = log_odds(model, whole, topics), np.zeros((len(topics), 0), int)

    def try_each(tried: np.ndarray) -> None:
        for some in in_batches(tried, pieces.costs[owners[tried]]):
            own = owners[some]
            logits = pieces.without(np.column_stack([some, gone[own]]))
            weights[some] = before[own] - log_odds(model, logits, topics[own])

    rest = _worth_trying(pieces, slopes(model, whole, topics))
    try_each(rest)
    for _ in range(_ROUNDS - 1):
        rest = rest[weights[rest] > 0]
        ranks = pd.Series(-weights[rest]).groupby(owners[rest]).rank(method="first").to_numpy()
        weights[rest[ranks > _MOST_RETRIED]] = 0
        best, rest = rest[ranks == 1], rest[(ranks > 1) & (ranks <= _MOST_RETRIED)]
        gone = np.pad(gone, [(0, 0), (0, 1)])  # A document without a best is not tried again.
        gone[owners[best], -1] = best
        before[owners[best]] -= weights[best]
        try_each(rest)
        weights[rest] = np.maximum(weights[rest], 0)
    return weights


def _worth_trying(pieces: Pieces, slopes: np.ndarray) -> np.ndarray:
    """All the pieces of a small document. Of a large one, those that lean most each way."""
    owners, leanings = pieces.owners, np.zeros(len(pieces.owners))
    of_large = np.flatnonzero(np.bincount(owners)[owners] > MOST_TRIED)
    for some in in_batches(of_large, np.full(len(of_large), slopes.shape[1])):
        leanings[some] = np.einsum("nk,nk->n", pieces.alone(some), slopes[owners[some]])
    # The topics' prior is in every piece's logits, and says nothing of the piece.
    leanings -= pd.Series(leanings).groupby(owners).transform("median").to_numpy()
    by_document = pd.Series(leanings * (1 + np.log(pieces.counts))).groupby(owners)
    ranks = by_document.rank(method="first")
    from_an_end = np.minimum(ranks, by_document.transform("size") + 1 - ranks)
    return np.flatnonzero(from_an_end <= MOST_TRIED // 2)


def in_batches(values: np.ndarray, costs: np.ndarray) -> list[np.ndarray]:
    numbers = (np.cumsum(costs) - costs) // _COST_A_BATCH
    return np.split(values, np.flatnonzero(np.diff(numbers)) + 1) if len(values) else []


def costs_of(model: LogisticLDA, raw: Corpus) -> np.ndarray:
    """About the memory that each document takes as it is read."""
    by_item = np.full(len(raw.weights), model.num_topics)
    if raw.vectors is not None:
        by_item += raw.vectors.shape[1]
    if raw.items.ndim > 1:
        by_item += raw.items[:1].size
    elif raw.items.dtype == object:
        by_item += np.array([len(item) * isinstance(item, str) for item in raw.items], int)
    return np.bincount(raw.item_documents, by_item, raw.num_documents)


class _Word(NamedTuple):
    document: int
    written: str  # at its first place
    places: dict[int, list[Span]]  # by item


class Words:
    """Documents' distinct words, whatever their case.

    A word is cut from the text at all its places. Its stem, pairs and n-grams go with it, and so
    does its share in a sentence's vector.

    Args:
        kind: The belief to explain: "document", or "item_alone" for documents of one item.
    """

    def __init__(self, reader: TableReader, raw: Corpus, kind: str) -> None:
        self._reader, self._kind = dataclasses.replace(reader, verbose=False), kind
        self._offsets, self._rules = raw.offsets, _word_rules(reader)
        # A tag that has lost a word would be read as text.
        self._texts = [text.decode() for text in prose_of(as_bytes(raw.items), self._rules)]
        self._words = [word for number in range(raw.num_documents) for word in self._find(number)]
        self.written = np.array([word.written for word in self._words], object)
        self.owners = np.array([word.document for word in self._words], int)
        self.counts = np.array([sum(map(len, word.places.values())) for word in self._words])
        self.costs = costs_of(reader.network, raw)

    def whole(self) -> np.ndarray:
        return self._logits(self._texts, np.diff(self._offsets))

    def alone(self, pieces: np.ndarray) -> np.ndarray:
        numbers, distinct = pd.factorize(self.written[pieces])
        return self._logits(list(distinct), np.ones(len(distinct), int))[numbers]

    def without(self, pieces: np.ndarray) -> np.ndarray:
        owners, texts = self.owners[pieces[:, 0]], []
        for owner, row in zip(owners, pieces, strict=True):
            for item in self._items_of(owner):
                spans = [span for piece in row for span in self._words[piece].places.get(item, ())]
                texts.append(cut_out(self._texts[item], sorted(spans)))
        return self._logits(texts, np.diff(self._offsets)[owners])

    def _items_of(self, document: int) -> range:
        return range(*self._offsets[document : document + 2])

    def _find(self, document: int) -> Iterator[_Word]:
        words: dict[str, _Word] = {}
        for item in self._items_of(document):
            text = self._texts[item]
            for start, end in word_spans(text, self._rules.whole_words):
                if (key := text[start:end].casefold()) not in words:
                    words[key] = _Word(document, text[start:end], defaultdict(list))
                words[key].places[item].append((start, end))
        return iter(words.values())

    def _logits(self, texts: list[str], sizes: np.ndarray) -> np.ndarray:
        raw = Corpus.from_rows(np.array(texts, object), np.repeat(np.arange(len(sizes)), sizes))
        return calibrated_logits(self._reader.network, self._reader.prepare(raw), self._kind)


def _word_rules(reader: TableReader) -> WordRules:
    return getattr(head_of(reader.network.encoder), "word_rules", CURRENT_RULES)


def cut_out(text: str, spans: list[Span]) -> str:
    """Leaves a space in the place of each span, so that no new word forms."""
    ends = [0, *(end for span in spans for end in span), len(text)]
    return " ".join(text[start:end] for start, end in zip(ends[::2], ends[1::2], strict=True))


class Items:
    """The items of prepared documents. One is left out by giving it no weight."""

    def __init__(self, model: LogisticLDA, corpus: Corpus, costs: np.ndarray) -> None:
        self._model, self._corpus = model, corpus
        self.owners, self.counts = corpus.item_documents, np.ones(len(corpus.weights))
        self.costs = costs

    def whole(self) -> np.ndarray:
        return self._logits(self._corpus)

    def alone(self, pieces: np.ndarray) -> np.ndarray:
        return self._logits(self._corpus._singles(pieces))

    def without(self, pieces: np.ndarray) -> np.ndarray:
        owners = self.owners[pieces[:, 0]]
        copies = self._corpus.subset(owners)
        left_out = pieces + (copies.offsets[:-1] - self._corpus.offsets[owners])[:, None]
        copies.weights[left_out] = 0
        if copies.evidence is not None:
            copies.evidence[left_out] = 0
        return self._logits(copies)

    def _logits(self, corpus: Corpus) -> np.ndarray:
        return calibrated_logits(self._model, corpus, "document")
