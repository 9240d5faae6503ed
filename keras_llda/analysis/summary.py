"""Describes a network's topics by the words and the rows that they take in a corpus."""

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from keras_llda.analysis.titles import distinct_titles
from keras_llda.analysis.topics import TopicTable
from keras_llda.analysis.wording import Wording
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.documents import Documents
from keras_llda.data.noise import surplus_of
from keras_llda.data.padding import Part
from keras_llda.data.privacy import MANY_DOCUMENTS
from keras_llda.inference.predictions import Predictions, predict, predict_both
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops.proportions import as_shares
from keras_llda.tables.columns import Columns
from keras_llda.text.counting import TermCounts, count_terms, move_columns
from keras_llda.text.excerpt import excerpt
from keras_llda.text.phrases import count_phrases, find_phrases
from keras_llda.text.rules import VERSION, WordRules
from keras_llda.text.spelling import spellings
from keras_llda.text.tokenizer import is_word, terms_of
from keras_llda.text.unspaced import is_fragment
from keras_llda.text.vocabulary import is_content, select_terms, spread
from keras_llda.text.word_lists import word_list

_MOST_WORDS = 20_000
_EXAMPLES = 3
# Beliefs are held for this many rows × topics at a time.
_MOST_CELLS = 2**23


class _Tally(NamedTuple):
    """What some documents say of the topics."""

    word_counts: np.ndarray  # [words, K]
    sizes: np.ndarray  # [K], in documents
    wins: np.ndarray  # [K], in rows
    examples: list[list[tuple]]  # each topic's: minus the typicality, the place, and the text


def summarize(
    network: LogisticLDA,
    documents: Documents,
    columns: Columns,
    is_private: Callable[[np.ndarray], np.ndarray],
    with_phrases: bool = True,
) -> tuple[TopicTable, np.ndarray]:
    """Also returns the share of rows that each topic wins. `is_private` marks terms."""
    raw, names, encoder = documents.sample.raw, list(network.topic_names), network.encoder
    words, spelt = np.zeros(0, object), dict[str, str]()
    if raw.terms is not None:
        words = _describing_words(raw.terms, encoder.terms, is_private)
        words, spelt = _as_written(words, raw, is_private)
    own_counts = encoder._word_counts(words.tolist())
    if len(words) and with_phrases:
        phrases = _phrases(raw, words, spelt)
        words = np.array([*words, *phrases], object)
        spelt |= {phrase: form for phrase, form in phrases.items() if form != phrase}
    # Labelled copies are trained on, but a topic is not described by them.
    counted = np.ones(len(raw.rows), bool)
    if raw.repeats:
        counted = ~raw.repeats.surplus(raw.items, raw.supervised[raw.item_documents])
    unmerged = _unmerged(network)

    def count(part: Part) -> _Tally:
        own = part.corpus.raw
        is_surplus = surplus_of(own, own.supervised[own.item_documents], raw, counted)
        return _tally(unmerged, columns, words, part, is_surplus)

    tally = _Tally(*documents.reduce(count, _add, "Describing topics", whole=True) or ())
    counts = tally.word_counts
    table = TopicTable(
        names=names,
        first_names=names,
        label_counts=documents.label_counts(len(names)).tolist(),
        sizes=tally.sizes.tolist(),
        examples=_texts_of(tally),
        words=words.tolist(),
        word_counts=counts if own_counts is None else _with_phrases(own_counts, counts, words),
        spellings=spelt,
    )
    return table, tally.wins / max(tally.wins.sum(), 1)


def find_examples(
    network: LogisticLDA, corpora: Iterable[Corpus], columns: Columns
) -> list[list[str]]:
    """Returns the rows that are most typical of each topic, before any merging."""
    count = functools.partial(_tally, _unmerged(network), columns, np.zeros(0, object))
    parts = (Part(c, c.raw.rows[c.raw.offsets[:-1]], c.masses) for c in corpora)
    return _texts_of(functools.reduce(_add, map(count, parts)))


def name_clusters(clusters: Sequence[np.ndarray], texts: np.ndarray, rules: WordRules) -> list[str]:
    """Names sets of texts as topics are named. No word is private, so no model may store these."""
    table = count_terms(texts, rules=dataclasses.replace(rules, ngrams=False))
    raw = dataclasses.replace(Corpus.from_rows(texts), terms=table, word_rules=rules)
    is_private = functools.partial(np.zeros_like, dtype=bool)
    words, spelt = _as_written(_describing_words(table, None, is_private), raw, is_private)
    phrases = _phrases(raw, words, spelt) if len(words) else {}
    has_words = _which_words(raw, np.array([*words, *phrases], object))
    groups = [*clusters, np.setdiff1d(np.arange(len(texts)), np.concatenate(clusters))]
    counts = np.array([has_words[own].sum(axis=0) for own in groups])
    wording = Wording([*words, *phrases], spelt | phrases)
    # The other texts are a class of their own, so that they take no cluster's name.
    is_numbered, ids = [True] * len(clusters) + [False], range(1, len(groups) + 1)
    return distinct_titles(ids, is_numbered, [None] * len(groups), wording, counts)[:-1]


def _unmerged(network: LogisticLDA) -> LogisticLDA:
    unmerged = network._variant(topic_names=None)
    if unmerged.follows_evidence:  # A short text's words belong to its topic all the same.
        unmerged.calibration.exponent.assign(0)
    return unmerged


def _describing_words(
    table: TermCounts, known: np.ndarray | None, is_private: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Returns the commonest of the known content words, less the private ones."""
    known = table.terms if known is None else known
    shown = set(known[~is_private(known)])
    kept = is_word(table.terms) & np.array([term in shown for term in table.terms], bool)
    content = is_content(table, kept)
    columns = np.flatnonzero(content if content.any() else kept)
    frequencies = spread(table)[1][columns]
    return table.terms[columns[np.argsort(-frequencies, kind="stable")[:_MOST_WORDS]]]


def _phrases(raw: Corpus, words: np.ndarray, spelt: dict[str, str]) -> dict[str, str]:
    """Returns the phrases of `words`, and how each is written."""
    assert raw.terms is not None
    # Copies are one source, unless they are so many that their text is a stock phrase.
    families = (raw.unthinned or raw).copies.documents
    is_stock = np.bincount(families)[families] >= MANY_DOCUMENTS
    sources = np.where(is_stock, np.arange(len(families)), families)[raw.item_documents]
    is_counted = raw.weights > 0
    found = find_phrases(raw.items[is_counted], sources[is_counted], raw.terms, words)
    # Capitals and ß are restored, but within a phrase a word keeps its particles.
    forms = {word: form for word, form in spelt.items() if form.casefold() == word}
    return {p: " ".join(forms.get(w, w) for w in form.split()) for p, form in found.items()}


def _with_phrases(own_counts: np.ndarray, counts: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Extends a model's own counts of its words. A phrase keeps the share it has of its words."""
    known = len(own_counts)
    ratios = dict(zip(words[:known], own_counts / (counts[:known] + 1e-9), strict=True))
    scales = [np.min([ratios[w] for w in p.split() if w in ratios], axis=0) for p in words[known:]]
    return np.vstack(
        [own_counts, counts[known:] * np.reshape(scales, counts[known:].shape)], dtype=np.float32
    )


def _tally(
    network: LogisticLDA,
    columns: Columns,
    words: np.ndarray,
    part: Part,
    is_surplus: np.ndarray | bool = False,
) -> _Tally:
    corpus, raw, num_topics = part.corpus, part.corpus.raw, network.num_topics
    whole, counted = raw.unthinned or raw, np.ones(len(raw.rows), np.float32) - is_surplus
    has_words = _which_words(raw, words)
    # A piece of a large document counts for its share of it.
    shares = (corpus.masses + 1e-30) / (part.masses + 1e-30)
    is_thinned = raw.masses != whole.masses

    word_counts, sizes = np.zeros((len(words), num_topics), np.float32), np.zeros(num_topics)
    topics, typicality = np.zeros(len(raw.rows), dtype=int), np.zeros(len(raw.rows))
    for documents, chunk in _chunks(corpus, num_topics):
        rows = slice(raw.offsets[documents[0]], raw.offsets[documents[-1] + 1])
        by_document, by_row = _predict(network, chunk, columns)
        assert by_row.probabilities is not None
        word_counts += has_words[rows].T @ (counted[rows, None] * by_row.probabilities)
        sizes += _sizes(network, by_document, (shares * ~is_thinned)[documents])
        # A typical row needs no context to show its topic.
        alone = by_row.alone or by_row
        topics[rows] = by_row.topics
        typicality[rows] = (alone.topics == by_row.topics) * alone.confidences
    if len(thinned := np.flatnonzero(is_thinned)):  # The copies that training left out count too.
        copies = network.encoder.prepare(whole.subset(thinned))
        for documents, chunk in _chunks(copies, num_topics):
            by_document, _ = _predict(network, chunk, columns)
            sizes += _sizes(network, by_document, shares[thinned[documents]])
    wins = np.bincount(topics[topics != UNKNOWN], minlength=num_topics)
    examples = _examples(part, columns, topics, counted * typicality, num_topics)
    return _Tally(word_counts, sizes, wins, examples)


def _add(first: _Tally, second: _Tally) -> _Tally:
    first, second = _Tally(*first), _Tally(*second)  # Those of other workers come as lists.
    examples = zip(first.examples, second.examples, strict=True)
    return _Tally(
        first.word_counts + second.word_counts,
        first.sizes + second.sizes,
        first.wins + second.wins,
        [_most_typical([*some, *others]) for some, others in examples],
    )


def _which_words(raw: Corpus, words: np.ndarray) -> sparse.csr_array:
    """Marks the words and phrases of each row that training counts, [rows, words]."""
    if not len(words):
        return sparse.csr_array((len(raw.rows), 0), dtype=np.float32)
    rows = np.flatnonzero(is_word(words))
    table = raw.terms or count_terms(raw.items, known=words[rows], rules=raw.word_rules)
    counts = move_columns(select_terms(table, words[rows]), rows, len(words))
    found = counts.sign()
    if len(rows := np.flatnonzero(~is_word(words))):
        phrases = count_phrases(raw.items, words[rows], table.rules).tocoo()
        # In a long text, common words meet by chance. So a text counts for the share of the
        # places of the phrase's rarer end that are in the phrase.
        known = {word: column for column, word in enumerate(words)}
        own = ([known[word] for word in phrase.split() if word in known] for phrase in words[rows])
        ends = np.array([(columns[0], columns[-1]) for columns in own])[phrases.col]
        if phrases.nnz:
            places = np.minimum(*(counts[phrases.row, end] for end in ends.T))
            phrases.data = phrases.data / np.maximum(places, phrases.data) * (places > 0)
        found += move_columns(phrases.tocsr(), rows, len(words))
    return sparse.diags_array(raw.weights > 0, format="csr", dtype=np.float32) @ found


def _chunks(corpus: Corpus, num_topics: int) -> Iterator[tuple[np.ndarray, Corpus]]:
    numbers = corpus.raw.offsets[:-1] * num_topics // _MOST_CELLS
    bare = dataclasses.replace(corpus, unprepared=None)
    for documents in np.split(np.arange(len(numbers)), np.flatnonzero(np.diff(numbers)) + 1):
        yield documents, bare if len(documents) == len(numbers) else bare.subset(documents)


def _predict(
    network: LogisticLDA, corpus: Corpus, columns: Columns
) -> tuple[Predictions, Predictions]:
    """For the documents and the table's rows. A row is an item if it is in a group."""
    if columns.has_groups:
        return predict_both(network, corpus, distribution=True, proportions=bool(network.split))
    found = predict(network, corpus, distribution=True)
    return found, found


def _sizes(network: LogisticLDA, found: Predictions, shares: np.ndarray) -> np.ndarray:
    """How many documents each topic has, where each one counts for its entry of `shares`."""
    weights = shares * (found.topics != UNKNOWN)
    if found.label_sets is not None:
        return weights @ as_shares(found.label_sets.astype(np.float32)).numpy()
    if found.proportions is not None:
        return weights @ found.proportions
    if network.mixes_topics:
        return weights @ np.asarray(found.probabilities)
    return np.bincount(found.topics.clip(0), weights, network.num_topics)


def _as_written(
    words: np.ndarray, raw: Corpus, is_private: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, dict[str, str]]:
    """Returns the terms that stand for a written word, and the spellings of those that differ."""
    assert raw.terms is not None
    found = spellings(words, raw.items, raw.terms.rules)
    # A term may be part of a longer word, and that a private one.
    parts = terms_of(found.values())
    terms = np.array(sorted(set().union(*parts)), dtype=object)
    # The letters at its ends are terms only where it stands alone.
    private = {term for term in terms[is_private(terms)] if not is_fragment(term)}
    for (term, form), own in zip(found.items(), parts, strict=True):
        found[term] = form if form in term or private.isdisjoint(own) else ""
    # These would look like function words.
    found |= {word: word.upper() for word in raw.terms.acronyms & word_list("en", VERSION)}
    shown = words[np.array([found.get(term) != "" for term in words], bool)]
    return shown, {term: found[term] for term in shown if term in found}


def _examples(
    part: Part, columns: Columns, topics: np.ndarray, typicality: np.ndarray, num_topics: int
) -> list[list[tuple]]:
    raw, order = part.corpus.raw, np.argsort(-typicality, kind="stable")
    documents, ranked = part.ids[raw.item_documents], topics[order]

    def example(row: int) -> tuple:
        cell = raw.items[row]
        text = cell if isinstance(cell, str) else f"row {raw.rows[row] + 1}"
        return -typicality[row], documents[row], row, excerpt(text) if columns.text else text

    best = (order[ranked == topic][: 10 * _EXAMPLES] for topic in range(num_topics))
    return [_most_typical(map(example, rows)) for rows in best]


def _most_typical(examples: Iterable[Sequence]) -> list[tuple]:
    distinct: dict[str, tuple] = {}
    for example in sorted(map(tuple, examples)):
        distinct.setdefault(example[-1], example)
    return list(distinct.values())[:_EXAMPLES]


def _texts_of(tally: _Tally) -> list[list[str]]:
    return [[text for *_, text in own] for own in tally.examples]
