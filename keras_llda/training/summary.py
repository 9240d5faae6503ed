"""Describes a network's topics by the words and the rows that they take in a corpus."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.labels import Name
from keras_llda.encoders.counting import TermCounts
from keras_llda.encoders.pretrained import head_of
from keras_llda.encoders.repeats import Thinner
from keras_llda.encoders.spelling import spellings
from keras_llda.encoders.tokenizer import is_word, terms_of
from keras_llda.encoders.vocabulary import document_frequencies, is_content
from keras_llda.evaluation.topics import RANKINGS, TopicTable
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.training.answers import Answerer
from keras_llda.training.fitting import sibling
from keras_llda.training.material import Material

_MOST_WORDS = 20_000
_SPELT = 100  # of each topic
_EXAMPLES, _EXAMPLE_LENGTH = 3, 200
# Beliefs are held for this many rows × topics at a time.
_MOST_CELLS = 2**23


class Summarizer:
    """Runs the network over the corpus, a few documents at a time.

    Args:
        corpus: `material`, prepared for the network's encoder.
        mixes: Whether a document counts for each topic by its proportion, or for one.
    """

    def __init__(
        self, network: LogisticLDA, material: Material, corpus: Corpus, mixes: bool = False
    ) -> None:
        self.network, self.material, self.corpus, self.mixes = network, material, corpus, mixes
        unmerged = sibling(network, topic_names=None)
        if unmerged.follows_evidence:  # A short text's words belong to its topic all the same.
            unmerged.calibration.exponent.assign(0)
        self._answer = Answerer(unmerged)
        # A row of the table is an item if it is in a group, and else a document.
        self._level = "document" if material.columns.group_by is None else "item"
        # Labelled copies are trained on, but a topic is not described by them.
        raw, self._counted = material.raw, np.ones(len(material.raw.rows), np.float32)
        if material.repeats:
            labelled = raw.supervised[raw.item_documents]
            self._counted[Thinner(material.repeats).surplus(raw.items, labelled)] = 0
        self._words = None if material.terms is None else self._describing_words(material.terms)

    def _describing_words(self, table: TermCounts) -> TermCounts:
        """Returns which of the known content words each row has, less the private ones."""
        terms = head_of(self.network.encoder).terms
        known = set(terms[~self.material.private_terms(terms)])
        kept = is_word(table.terms) & np.array([term in known for term in table.terms])
        content = is_content(table, kept)
        columns = np.flatnonzero(content if content.any() else kept)
        frequencies = document_frequencies(table.counts)[columns]
        columns = columns[np.argsort(-frequencies, kind="stable")[:_MOST_WORDS]]
        return TermCounts(table.terms[columns], (table.counts[:, columns] > 0).astype(np.float32))

    def __call__(self, names: Sequence[Name]) -> tuple[TopicTable, np.ndarray]:
        """Also returns the share of rows that each topic wins."""
        raw, words, count = self.material.raw, self._words, len(names)
        word_counts = np.zeros((len(words.terms) if words else 0, count), dtype=np.float32)
        winners, typicality = np.zeros(len(raw.rows), dtype=int), np.zeros(len(raw.rows))
        for documents in self._chunks():
            rows = slice(raw.offsets[documents[0]], raw.offsets[documents[-1] + 1])
            full = (self._level,)
            levels = (*full, "item_alone") if self._level == "item" else full
            answers = self._answer(self.corpus.subset(documents), levels, full)
            by_row = answers[self._level]
            if words:
                word_counts += words.counts[rows].T @ (
                    self._counted[rows, None] * np.asarray(by_row.probabilities)
                )
            # A typical row needs no context to show its topic.
            alone = answers.get("item_alone", by_row)
            winners[rows] = by_row.topics
            typicality[rows] = (alone.topics == by_row.topics) * alone.confidences
        table = TopicTable(
            names=list(names),
            first_names=list(names),
            label_counts=self.material.label_counts(self.corpus, count).tolist(),
            sizes=self._sizes().tolist(),
            examples=self._examples(winners, self._counted * typicality, count),
            words=words.terms.tolist() if words else [],
            word_counts=word_counts,
        )
        wins = np.bincount(winners[winners >= 0], minlength=count)
        return self._spelt(table), wins / max(wins.sum(), 1)

    def _chunks(self) -> list[np.ndarray]:
        chunks = self.material.raw.offsets[:-1] * self.network.num_topics // _MOST_CELLS
        return np.split(np.arange(len(chunks)), np.flatnonzero(np.diff(chunks)) + 1)

    def _sizes(self) -> np.ndarray:
        """Counts every document, also the copies that training left out."""
        material, corpus, count = self.material, self.corpus, self.network.num_topics
        if material.unthinned:
            corpus = material.unthinned.prepared(head_of(self.network.encoder))
        represented = np.ones(corpus.num_documents)
        if material.census:
            represented = material.census.represented(material.raw)
        sizes, levels = np.zeros(count), ("document",)
        for documents in self._chunks():
            found = self._answer(corpus.subset(documents), levels, levels * self.mixes)["document"]
            weights = represented[documents] * (found.topics != UNKNOWN)
            if self.mixes:
                sizes += weights @ found.probabilities
            else:
                sizes += np.bincount(found.topics.clip(0), weights, count)
        return sizes

    def _spelt(self, table: TopicTable) -> TopicTable:
        if not table.words:
            return table
        shown = {w for ranking in RANKINGS for top in table.top_words(_SPELT, ranking) for w in top}
        found = spellings(sorted(shown), self.material.raw.items)
        # A term grows into a longer word, which may be a private one.
        parts = terms_of(found.values())
        terms = np.array(sorted(set().union(*parts)), dtype=object)
        private = set(terms[self.material.private_terms(terms)])
        kept = {
            word: form if private.isdisjoint(own) else word
            for (word, form), own in zip(found.items(), parts, strict=True)
        }
        return dataclasses.replace(table, spellings=kept)

    def _examples(self, winners: np.ndarray, typicality: np.ndarray, count: int) -> list[list[str]]:
        raw, order = self.material.raw, np.argsort(-typicality, kind="stable")
        examples = []
        for topic in range(count):
            rows = order[winners[order] == topic][: 10 * _EXAMPLES]
            if self.material.terms is None:
                cells = zip(raw.items[rows], raw.rows[rows], strict=True)
                texts = [cell if isinstance(cell, str) else f"row {row + 1}" for cell, row in cells]
            else:
                texts = [excerpt(text) for text in raw.items[rows]]
            examples.append(list(dict.fromkeys(texts))[:_EXAMPLES])
        return examples


def excerpt(text: str, length: int = _EXAMPLE_LENGTH) -> str:
    """The start of a text, on one line."""
    line = " ".join(text[: 10 * length].encode(errors="replace").decode().split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"
