"""Describes a network's topics by the words and the rows that they take in a corpus."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from keras_llda.analysis.topics import TopicTable
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.documents import Documents
from keras_llda.inference.predictions import Predictions, predict
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops.proportions import as_shares
from keras_llda.tables.columns import Columns
from keras_llda.text.counting import TermCounts
from keras_llda.text.repeats import Thinner
from keras_llda.text.rules import VERSION
from keras_llda.text.spelling import spellings
from keras_llda.text.tokenizer import is_word, terms_of
from keras_llda.text.unspaced import is_fragment
from keras_llda.text.vocabulary import document_frequencies, is_content
from keras_llda.text.word_lists import word_list

_MOST_WORDS = 20_000
_EXAMPLES, _EXAMPLE_LENGTH = 3, 200
# Beliefs are held for this many rows × topics at a time.
_MOST_CELLS = 2**23


class _Rows(NamedTuple):
    """What the rows of a table say of the topics."""

    topics: np.ndarray
    typicality: np.ndarray
    word_counts: np.ndarray  # [words, K]
    sizes: np.ndarray  # [K], where a row is a document


def summarize(
    network: LogisticLDA,
    documents: Documents,
    columns: Columns,
    is_private: Callable[[np.ndarray], np.ndarray],
) -> tuple[TopicTable, np.ndarray]:
    """Also returns the share of rows that each topic wins. `is_private` marks terms."""
    corpus, names, encoder = documents.sample, list(network.topic_names), network.encoder
    network, words, spelt = _unmerged(network), None, dict[str, str]()
    if corpus.raw.terms is not None:
        words = _describing_words(corpus.raw.terms, encoder.terms, is_private)
        words, spelt = _as_written(words, corpus.raw, is_private)
    represented, whole = documents.represented(), corpus.raw.unthinned or corpus.raw
    is_thinned = corpus.raw.masses != whole.masses
    rows = _read_rows(network, corpus, columns, words, represented * ~is_thinned)
    sizes = rows.sizes
    if columns.has_groups:
        sizes = _count_documents(network, corpus, represented * ~is_thinned)
    if is_thinned.any():  # The copies that training left out count too.
        copies = encoder.prepare(whole.subset(np.flatnonzero(is_thinned)))
        sizes = sizes + _count_documents(network, copies, represented[is_thinned])
    shown = words.terms.tolist() if words else []
    own_counts = encoder._word_counts(shown)
    table = TopicTable(
        names=names,
        first_names=names,
        label_counts=documents.label_counts(len(names)).tolist(),
        sizes=sizes.tolist(),
        examples=_examples(corpus.raw, columns, rows, len(names)),
        words=shown,
        word_counts=rows.word_counts if own_counts is None else own_counts,
        spellings=spelt,
    )
    wins = np.bincount(rows.topics[rows.topics != UNKNOWN], minlength=len(names))
    return table, wins / max(wins.sum(), 1)


def find_examples(network: LogisticLDA, corpus: Corpus, columns: Columns) -> list[list[str]]:
    """Returns the rows that are most typical of each topic, before any merging."""
    rows = _read_rows(_unmerged(network), corpus, columns, None, np.ones(corpus.num_documents))
    return _examples(corpus.raw, columns, rows, network.num_topics)


def _unmerged(network: LogisticLDA) -> LogisticLDA:
    unmerged = network._variant(topic_names=None)
    if unmerged.follows_evidence:  # A short text's words belong to its topic all the same.
        unmerged.calibration.exponent.assign(0)
    return unmerged


def _describing_words(
    table: TermCounts, known: np.ndarray | None, is_private: Callable[[np.ndarray], np.ndarray]
) -> TermCounts:
    """Returns which of the known content words each row has, less the private ones."""
    known = table.terms if known is None else known
    shown = set(known[~is_private(known)])
    kept = is_word(table.terms) & np.array([term in shown for term in table.terms], bool)
    content = is_content(table, kept)
    columns = np.flatnonzero(content if content.any() else kept)
    frequencies = document_frequencies(table.counts)[columns]
    columns = columns[np.argsort(-frequencies, kind="stable")[:_MOST_WORDS]]
    return TermCounts(table.terms[columns], (table.counts[:, columns] > 0).astype(np.float32))


def _read_rows(
    network: LogisticLDA,
    corpus: Corpus,
    columns: Columns,
    words: TermCounts | None,
    represented: np.ndarray,
) -> _Rows:
    raw, counted = corpus.raw, np.ones(len(corpus.raw.rows), np.float32)
    if raw.repeats:  # Labelled copies are trained on, but a topic is not described by them.
        counted[Thinner(raw.repeats).surplus(raw.items, raw.supervised[raw.item_documents])] = 0
    word_counts = np.zeros((len(words.terms) if words else 0, network.num_topics), np.float32)
    topics, typicality = np.zeros(len(raw.rows), dtype=int), np.zeros(len(raw.rows))
    sizes = np.zeros(network.num_topics)
    for documents, chunk in _chunks(corpus, network.num_topics):
        rows = slice(raw.offsets[documents[0]], raw.offsets[documents[-1] + 1])
        # A row of the table is an item if it is in a group, and else a document.
        found = predict(
            network,
            chunk,
            level="items" if columns.has_groups else "documents",
            distribution=True,
            in_row_order=False,
        )
        assert found.probabilities is not None
        if words:
            word_counts += words.counts[rows].T @ (counted[rows, None] * found.probabilities)
        if not columns.has_groups:
            sizes += _sizes(network, found, represented[documents])
        # A typical row needs no context to show its topic.
        alone = found.alone or found
        topics[rows] = found.topics
        typicality[rows] = (alone.topics == found.topics) * alone.confidences
    return _Rows(topics, counted * typicality, word_counts, sizes)


def _chunks(corpus: Corpus, num_topics: int) -> Iterator[tuple[np.ndarray, Corpus]]:
    numbers = corpus.raw.offsets[:-1] * num_topics // _MOST_CELLS
    bare = dataclasses.replace(corpus, unprepared=None)
    for documents in np.split(np.arange(len(numbers)), np.flatnonzero(np.diff(numbers)) + 1):
        yield documents, bare if len(documents) == len(numbers) else bare.subset(documents)


def _count_documents(network: LogisticLDA, corpus: Corpus, represented: np.ndarray) -> np.ndarray:
    sizes = np.zeros(network.num_topics)
    for documents, chunk in _chunks(corpus, network.num_topics):
        found = predict(
            network, chunk, distribution=network.mixes_topics, proportions=bool(network.split)
        )
        sizes += _sizes(network, found, represented[documents])
    return sizes


def _sizes(network: LogisticLDA, found: Predictions, represented: np.ndarray) -> np.ndarray:
    """How many documents each topic has, where each one stands for `represented` others."""
    weights = represented * (found.topics != UNKNOWN)
    if found.label_sets is not None:
        return weights @ as_shares(found.label_sets.astype(np.float32)).numpy()
    if found.proportions is not None:
        return weights @ found.proportions
    if network.mixes_topics:
        return weights @ np.asarray(found.probabilities)
    return np.bincount(found.topics.clip(0), weights, network.num_topics)


def _as_written(
    words: TermCounts, raw: Corpus, is_private: Callable[[np.ndarray], np.ndarray]
) -> tuple[TermCounts, dict[str, str]]:
    """Returns the terms that stand for a written word, and the spellings of those that differ."""
    assert raw.terms is not None
    found = spellings(words.terms, raw.items, raw.terms.rules)
    # A term may be part of a longer word, and that a private one.
    parts = terms_of(found.values())
    terms = np.array(sorted(set().union(*parts)), dtype=object)
    # The letters at its ends are terms only where it stands alone.
    private = {term for term in terms[is_private(terms)] if not is_fragment(term)}
    for (term, form), own in zip(found.items(), parts, strict=True):
        found[term] = form if form in term or private.isdisjoint(own) else ""
    # These would look like function words.
    found |= {word: word.upper() for word in raw.terms.acronyms & word_list("en", VERSION)}
    columns = np.flatnonzero([found.get(term) != "" for term in words.terms])
    shown = TermCounts(words.terms[columns], words.counts[:, columns])
    return shown, {term: found[term] for term in shown.terms if term in found}


def _examples(raw: Corpus, columns: Columns, rows: _Rows, num_topics: int) -> list[list[str]]:
    order, examples = np.argsort(-rows.typicality, kind="stable"), []
    for topic in range(num_topics):
        best = order[rows.topics[order] == topic][: 10 * _EXAMPLES]
        if columns.text is None:
            cells = zip(raw.items[best], raw.rows[best], strict=True)
            texts = [cell if isinstance(cell, str) else f"row {row + 1}" for cell, row in cells]
        else:
            texts = [excerpt(text) for text in raw.items[best]]
        examples.append(list(dict.fromkeys(texts))[:_EXAMPLES])
    return examples


def excerpt(text: str, length: int = _EXAMPLE_LENGTH) -> str:
    """The start of a text, on one line."""
    line = " ".join(text[: 10 * length].encode(errors="replace").decode().split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"
