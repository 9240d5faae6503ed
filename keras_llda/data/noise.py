"""Counts a corpus's terms, and keeps addresses, boilerplate and copies from shaping the topics."""

import dataclasses
import warnings
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.data.corpus import Corpus
from keras_llda.data.privacy import MANY_DOCUMENTS
from keras_llda.tables.names import listed
from keras_llda.text.counting import TermCounts, count_terms
from keras_llda.text.languages import find_acronyms, language_shares
from keras_llda.text.own_words import keeping
from keras_llda.text.repeats import Repeats, find_repeats, median_length
from keras_llda.text.vocabulary import document_frequencies

_WORDS_NAMED = 8
_LEAST_LANGUAGE_SHARE = 0.05
# Texts under this many characters gain from pairs of words and from stems; longer ones do not.
_SHORT_TEXT = 300
_FEWEST_DOCUMENTS, _LARGE_DOCUMENT = 50, 50


def without_noise(
    corpus: Corpus, vocabulary: Sequence[str] | None = None, phrases: bool | None = None
) -> Corpus:
    """Returns raw texts with their `terms`, and without any weight on surplus copies.

    The words of addresses and boilerplate are marked as noise. A label is evidence, so the copies
    in labelled documents keep their weight.

    Args:
        vocabulary: The user's words, none of which is noise.
        phrases: Whether to count pairs of words and stems. By default, for short texts.
    """
    if corpus.items.dtype != object or corpus.items.ndim != 1:
        raise InputError(f"The items must be texts. Received: {corpus.items.dtype} values")
    if corpus.repeats is not None:  # This has been done.
        return corpus
    rules = keeping(corpus.word_rules, vocabulary)
    repeats = find_repeats(corpus.items, rules)
    if phrases is None:
        phrases = vocabulary is None and median_length(corpus.items, repeats) < _SHORT_TEXT
    if rules.ngrams is None:
        rules = dataclasses.replace(rules, ngrams=phrases and _wants_ngrams(corpus))
    table = count_terms(corpus.items, phrases, rules=rules)
    if vocabulary is None:
        noise = frozenset(repeats.boilerplate + repeats.formulas)
        if not _keeps_noise(corpus):
            _note_boilerplate(repeats)
            table = _without_ngrams_of(noise, table, corpus, phrases)
        table = table._replace(noise=noise)
    if rules.version > 1:
        table = table._replace(acronyms=find_acronyms(corpus.items))
    if not corpus.supervised.any() and corpus.vectors is None:
        _note_languages(table)
    corpus = dataclasses.replace(corpus, terms=table, repeats=repeats)
    is_surplus = repeats.surplus(corpus.items, ~corpus.supervised[corpus.item_documents])
    if not is_surplus.any():
        return corpus
    _notice(
        f"{is_surplus.sum():,} of {len(corpus.rows):,} texts are copies or near copies of others, "
        f"such as row {corpus.rows[is_surplus.argmax()] + 1}. Training counts only a few of each "
        "kind. The topics' shares and predictions cover all of them."
    )
    kept = (~is_surplus).astype(corpus.weights.dtype)
    table = table._replace(counts=sparse.diags_array(kept, format="csr") @ table.counts)
    return dataclasses.replace(corpus, weights=corpus.weights * kept, terms=table, unthinned=corpus)


def surplus_of(part: Corpus, among: np.ndarray, sample: Corpus, counted: np.ndarray) -> np.ndarray:
    """Marks a part's copies, within a mask, unless they are those that count in the sample."""
    families = None if sample.repeats is None else sample.repeats.family_numbers(part.items)
    if families is None:
        return np.zeros(len(among), bool)

    def places(corpus: Corpus) -> np.ndarray:
        return corpus.rows if corpus.spans is None else corpus.rows * 2**24 + corpus.spans[:, 0]

    return among & (families >= 0) & ~np.isin(places(part), places(sample)[counted])


def pool_terms(corpus: Corpus) -> TermCounts:
    """Returns the counts by which to judge how widespread a term is.

    That is by document, as one author's habits say little. But if documents are few or large,
    every term is in most of them, and their single texts tell more. So do the parts of a text.
    """
    table = corpus.terms
    assert table is not None
    if _keeps_noise(corpus):
        table = table._replace(noise=frozenset())
    if pools_texts(corpus):
        return table
    return table._replace(counts=corpus.membership @ table.counts)


def pools_texts(corpus: Corpus) -> bool:
    """Whether `pool_terms` has a row for each text, and not for each document."""
    are_large = corpus.spans is not None or corpus.sizes.mean() > _LARGE_DOCUMENT
    return bool(are_large or corpus.num_documents < _FEWEST_DOCUMENTS)


def _without_ngrams_of(
    noise: frozenset[str], table: TermCounts, corpus: Corpus, phrases: bool
) -> TermCounts:
    """Makes stop words of the common noise, as other words would keep its n-grams known."""
    if not table.rules.ngrams or corpus.word_rules.ngrams:  # A trained encoder's rules are fixed.
        return table
    common = table.terms[document_frequencies(table.counts) >= MANY_DOCUMENTS]
    words = frozenset(filter(str.isalpha, noise.intersection(common))) - table.rules.seed_words
    if not words:
        return table
    rules = dataclasses.replace(table.rules, stop_words=table.rules.stop_words | words)
    return count_terms(corpus.items, phrases, rules=rules)


def _note_boilerplate(repeats: Repeats) -> None:
    if repeats.boilerplate:
        _notice(
            f"Many texts share a passage, such as a signature. {len(repeats.boilerplate)} "
            "word(s) occur mostly there, and are ignored: "
            f"{listed(repeats.boilerplate[:_WORDS_NAMED])}. To keep them, give a vocabulary."
        )


def _note_languages(table: TermCounts) -> None:
    shares = language_shares(table)
    large = {code: share for code, share in shares.items() if share >= _LEAST_LANGUAGE_SHARE}
    if len(large) > 1:
        named = ", ".join(f"{code} {share:.0%}" for code, share in large.items())
        _notice(
            f"The texts are in several languages ({named}). Those share few words, so the topics "
            "will mostly follow the language. Train a model for each language, or name a "
            "multilingual sentence encoder as encoder (--encoder)."
        )


def _wants_ngrams(corpus: Corpus) -> bool:
    """A short text needs them if it has no others for its context.

    With several labels they gain next to nothing, and would hide which word carries a label.
    """
    return bool(np.median(corpus.sizes) == 1) and corpus.label_sets is None


def _keeps_noise(corpus: Corpus) -> bool:
    """Where most documents have labels, those tell whether an address or a signature matters."""
    return bool(corpus.supervised.mean() > 0.5)


def _notice(message: str) -> None:
    warnings.warn(message, TopicWarning, stacklevel=3)
