"""Chooses the terms that a text encoder knows."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from keras_llda.common.errors import InputError
from keras_llda.text.counting import TermCounts, look_up, move_columns
from keras_llda.text.languages import function_words
from keras_llda.text.own_words import normalize_words
from keras_llda.text.rules import is_ngram
from keras_llda.text.tokenizer import is_word, ngrams_of, stems_of
from keras_llda.text.unspaced import is_fragment

MOST_TERMS = 200_000
MOST_TERMS_WITHOUT_LABELS = 20_000
# Training holds about ten tables of [terms, topics], so with many topics there are fewer terms.
MOST_WEIGHTS = 40_000_000
_LONGEST_WORD = 50
# A name that begins with a digit, such as 5G or 401k, and is no ordinal, decade or time.
_CODE = re.compile(r"\d{1,3}(?!(?:st|nd|rd|th|s|am|pm)$)[a-z]+")
# A word has several n-grams, which would outweigh it.
_NGRAM_WEIGHT = 0.7


class Vocabulary(NamedTuple):
    terms: np.ndarray
    idf: np.ndarray  # inverse document frequency


def most_terms(num_topics: int) -> int:
    return MOST_WEIGHTS // num_topics


def document_frequencies(counts: sparse.csr_array) -> np.ndarray:
    return np.bincount(counts.indices, minlength=counts.shape[1])


def spread(table: TermCounts) -> tuple[int, np.ndarray]:
    """Returns the number of documents and each term's frequency, in all that the rows stand for."""
    frequencies = document_frequencies(table.counts)
    if table.overall is None:
        return table.counts.shape[0], frequencies
    overall = table.overall.frequencies
    return table.overall.num_documents, np.where(overall > 0, overall, frequencies)


def is_content(table: TermCounts, among: np.ndarray) -> np.ndarray:
    """Which terms can describe a topic: no numbers, stray letters, function words or noise.

    Only the terms in the mask `among` are judged, as that is slow. The others are False.
    """
    empty = _with_stems(table, table.noise.union(table.terms[function_words(table)]))

    def has_content(term: str) -> bool:
        if term in table.rules.whole_words:
            return True
        is_number = term[0].isdigit() and not (table.rules.version > 1 and _CODE.fullmatch(term))
        return not (is_number or len(term) > _LONGEST_WORD or term in empty or is_fragment(term))

    content = among.copy()
    content[among] = [all(map(has_content, term.split())) for term in table.terms[among]]
    return content


def _is_clean(table: TermCounts, among: np.ndarray) -> np.ndarray:
    """Which terms in the mask `among` are no noise. An n-gram needs such a word that has it."""
    if not (table.noise or table.rules.ngrams):
        return among
    noise, are_ngrams = _with_stems(table, table.noise), is_ngram(table.terms)
    clean = among & ~are_ngrams
    clean[clean] = [noise.isdisjoint(term.split()) for term in table.terms[clean]]
    return clean | (among & are_ngrams_of(table.terms, clean))


def are_ngrams_of(terms: np.ndarray, sources: np.ndarray) -> np.ndarray:
    """Marks the n-grams that some word in the mask `sources` has."""
    marked = is_ngram(terms)
    if marked.any():
        found = ngrams_of(terms[sources & is_word(terms)])
        marked[marked] = [term in found for term in terms[marked]]
    return marked


def _with_stems(table: TermCounts, words: frozenset[str]) -> frozenset[str]:
    """Adds the stems, and the Korean roots, that come mostly from those words."""
    totals = pd.Series(table.counts.sum(axis=0), pd.Index(table.terms, dtype=object))
    pairs = pd.DataFrame(
        [(w, part) for w in words for part in stems_of(w)], columns=["word", "stem"]
    )
    own = totals.reindex(pairs["word"], fill_value=0).groupby(pairs["stem"].to_numpy()).sum()
    return words.union(own.index[own > totals.reindex(own.index) / 2])


def choose_vocabulary(
    table: TermCounts,
    labelled: bool,
    words: Sequence[str] | None = None,
    required: Sequence[str] = (),
) -> Vocabulary:
    """Chooses terms from `table`, whose rows are documents, or takes the user's `words`.

    Labels tell which terms matter, so nearly all are kept. Without labels, the terms that are too
    rare or too common to mark a topic would only add noise. But documents so short that the table
    has n-grams need their function words too. `required` words stay if they occur.
    """
    num_documents, frequencies = spread(table)
    most = MOST_TERMS
    if words is not None:
        kept = pd.Index(table.terms).isin(normalize_words(words, "vocabulary", table.rules))
        most = len(kept)
    elif labelled:
        kept = _is_clean(table, is_word(table.terms) | (frequencies > 1))
    else:
        fewest = 2 if num_documents < 1000 else 3
        is_telling = (frequencies >= fewest) & (frequencies <= 0.7 * num_documents)
        kept = (_is_clean if table.rules.ngrams else is_content)(table, is_telling)
        most = MOST_TERMS_WITHOUT_LABELS
    if words is None and not kept.any():
        kept = frequencies > 0
    if not kept.any():
        raise InputError(
            "The texts hold no words." if words is None else "No word of the vocabulary occurs."
        )
    is_required = pd.Index(table.terms).isin(required)
    chosen = np.flatnonzero(kept | is_required)
    # Ties fall alphabetically, so that the order of the rows does not matter.
    chosen = chosen[np.argsort(table.terms[chosen])]
    chosen = chosen[np.lexsort([-frequencies[chosen], ~is_required[chosen]])][:most]
    idf = 1 + np.log((1 + num_documents) / (1 + frequencies[chosen]))
    idf[is_ngram(table.terms[chosen])] *= _NGRAM_WEIGHT
    return Vocabulary(table.terms[chosen], idf.astype(np.float32))


def select_terms(table: TermCounts, terms: np.ndarray) -> sparse.csr_array:
    """Returns the table's counts with a column for each of `terms`, in their order."""
    if table.terms is terms:
        return table.counts.sorted_indices()
    columns, _ = look_up(table.terms, terms)
    return move_columns(table.counts, columns, len(terms))
