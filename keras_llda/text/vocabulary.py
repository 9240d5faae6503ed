"""Chooses the terms that a text encoder knows."""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.text.counting import TermCounts, look_up, move_columns
from keras_llda.text.languages import function_words
from keras_llda.text.tokenizer import is_word, stems_of, terms_of
from keras_llda.text.unspaced import is_fragment, is_unspaced

MOST_TERMS = 200_000
MOST_TERMS_WITHOUT_LABELS = 20_000
# Training holds about ten tables of [terms, topics], so with many topics there are fewer terms.
MOST_WEIGHTS = 40_000_000
_LONGEST_WORD = 50


class Vocabulary(NamedTuple):
    terms: np.ndarray
    idf: np.ndarray  # inverse document frequency


def most_terms(num_topics: int) -> int:
    return MOST_WEIGHTS // num_topics


def document_frequencies(counts: sparse.csr_array) -> np.ndarray:
    return np.bincount(counts.indices, minlength=counts.shape[1])


def is_content(table: TermCounts, among: np.ndarray) -> np.ndarray:
    """Which terms can describe a topic: no numbers, stray letters, function words or noise.

    Only the terms in the mask `among` are judged, as that is slow. The others are False.
    """
    empty = _with_stems(table, table.noise.union(table.terms[function_words(table)]))

    def has_content(term: str) -> bool:
        if term[0].isdigit() or len(term) > _LONGEST_WORD:
            return False
        return term not in empty and not is_fragment(term)

    content = among.copy()
    content[among] = [all(map(has_content, term.split())) for term in table.terms[among]]
    return content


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
    rare or too common to mark a topic would only add noise. `required` words stay if they occur.
    """
    num_documents = table.counts.shape[0]
    frequencies = document_frequencies(table.counts)
    most = MOST_TERMS
    if words is not None:
        kept = pd.Index(table.terms).isin(normalize_words(words, "vocabulary"))
        most = len(kept)
    elif labelled:
        kept = is_word(table.terms) | (frequencies > 1)
        if table.noise:
            noise = _with_stems(table, table.noise)
            kept[kept] = [noise.isdisjoint(term.split()) for term in table.terms[kept]]
            kept = kept if kept.any() else frequencies > 0
    else:
        fewest = 2 if num_documents < 1000 else 3
        kept = is_content(table, (frequencies >= fewest) & (frequencies <= 0.7 * num_documents))
        most = MOST_TERMS_WITHOUT_LABELS
        if not kept.any():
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
    return Vocabulary(table.terms[chosen], idf.astype(np.float32))


def normalize_words(words: Sequence[str], source: str) -> list[str]:
    """Spells the user's words as the tokeniser does, and names any that it would split."""
    split = terms_of(words)
    # One word of Chinese or Korean has several terms too, but nothing between them.
    unusable = [
        word
        for word, parts in zip(words, split, strict=True)
        if len(parts) > 1 and not all(char.isalnum() or is_unspaced(char) for char in word.strip())
    ]
    if unusable:
        warnings.warn(
            f"{len(unusable)} entries of the {source} are more than one word, and are used as "
            f"their parts: {', '.join(map(repr, unusable[:5]))}.",
            TopicWarning,
            stacklevel=2,
        )
    return [part for parts in split for part in parts]


def select_terms(table: TermCounts, terms: np.ndarray) -> sparse.csr_array:
    """Returns the table's counts with a column for each of `terms`, in their order."""
    if table.terms is terms:
        return table.counts.sorted_indices()
    columns, _ = look_up(table.terms, terms)
    return move_columns(table.counts, columns, len(terms))
