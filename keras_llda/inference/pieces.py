"""The words or items of some documents, and the model's beliefs without some of them."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from keras_llda.data.corpus import Corpus
from keras_llda.encoders.pretrained.encoder import head_of
from keras_llda.inference.odds import calibrated_logits
from keras_llda.inference.tables import TableReader
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.text.counting import prose_of
from keras_llda.text.occurrences import Span, word_spans
from keras_llda.text.rules import CURRENT_RULES, WordRules
from keras_llda.text.tokenizer import as_bytes

NO_PIECE = -1
_COST_A_BATCH = 2**21  # characters, and logits


class Pieces(Protocol):
    """What can be left out of some documents. The methods return calibrated logits."""

    owners: np.ndarray  # each piece's document, in rising order
    counts: np.ndarray  # how often the document has it
    costs: np.ndarray  # of each document

    def whole(self) -> np.ndarray: ...

    def alone(self, pieces: np.ndarray) -> np.ndarray: ...

    def without(self, pieces: np.ndarray) -> np.ndarray:
        """For each row of `pieces`, their document without them. `NO_PIECE` may end a row."""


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
            words = [self._words[piece] for piece in row if piece != NO_PIECE]
            for item in self._items_of(owner):
                spans = [span for word in words for span in word.places.get(item, ())]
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
        left_out = left_out[pieces != NO_PIECE]
        copies.weights[left_out] = 0
        if copies.evidence is not None:
            copies.evidence[left_out] = 0
        return self._logits(copies)

    def _logits(self, corpus: Corpus) -> np.ndarray:
        return calibrated_logits(self._model, corpus, "document")
