"""Finds the function words of whichever languages the texts are in."""

import functools
import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from keras_llda.text.counting import TermCounts, Texts
from keras_llda.text.rules import VERSION, WordRules
from keras_llda.text.tokenizer import as_bytes, is_word, terms_of
from keras_llda.text.unspaced import is_unspaced, loose_pairs
from keras_llda.text.word_lists import LANGUAGES, word_list

# Common in any English, even in titles, and rare in other languages.
_ENGLISH_MARKERS, _LEAST_MARKER_SHARE = ("the", "and", "with", "that", "of"), 0.01
# Any other language needs texts with this many of its function words, and so many kinds in all.
_FEWEST_IN_A_TEXT, _FEWEST_KINDS = 2, 5
_LEAST_SHARE_OF_A_TEXT, _LEAST_SHARE_OF_TEXTS = 0.15, 0.005
_MOST_TEXTS = 50_000
_SHORT_WORD = re.compile(rb"\b[A-Za-z]{2,4}\b")
_MOST_TEXTS_FOR_CAPITALS, _MOST_BYTES_FOR_CAPITALS = 2000, 500


class _Sample(NamedTuple):
    counts: sparse.csr_array  # [texts, terms]
    listed: np.ndarray  # whether each list has each term, [terms, languages]
    spoken: np.ndarray  # each text's language, [texts, languages], all False if none is found
    has_english: bool


@functools.cache
def _lists(version: int) -> list[set[str]]:
    """Each language's function words, as the tokeniser spells them."""
    lists, rules = [], WordRules(version)
    entries = list(set().union(*(word_list(language, version) for language in LANGUAGES)))
    split = dict(zip(entries, terms_of(entries, rules), strict=True))
    for language in LANGUAGES:
        words = set()
        for entry in word_list(language, version):
            terms = split[entry]
            if len(set(terms)) == 1:
                words.add(terms[0])
            elif is_unspaced(entry):
                words.update(term for term in terms if len(term) > 1)
            elif terms and entry.isalpha():  # Korean, whose root comes first.
                words.add(terms[-1])
        lists.append({word for word in words if not word.isdigit()})
    return lists


def is_listed(word: str) -> bool:
    """Whether any language has that written word as a function word."""
    return word in _all_entries()


@functools.cache
def _all_entries() -> set[str]:
    return set().union(*(word_list(language, VERSION) for language in LANGUAGES))


def find_acronyms(texts: Texts) -> frozenset[str]:
    """Returns the short words that are mostly in capitals, where their texts are not: US, IT."""
    some = as_bytes(texts[:: 1 + len(texts) // _MOST_TEXTS_FOR_CAPITALS])
    prose = b" ".join(text[:_MOST_BYTES_FOR_CAPITALS] for text in some if not text.isupper())
    votes: Counter[str] = Counter()
    for word, count in Counter(_SHORT_WORD.findall(prose)).items():
        votes[word.decode().lower()] += count if word.isupper() else -count
    return frozenset(word for word, lead in votes.items() if lead > 1) - {"ok"}


def function_words(table: TermCounts) -> np.ndarray:
    """Marks the terms that are function words in most of the texts that have them.

    Each text has a language of its own, so "war" goes from German texts and stays in English ones.
    """
    counts, listed, spoken, has_english = _sample(table)
    terms = pd.Index(table.terms, dtype=object)
    is_english = terms.isin(_ENGLISH_MARKERS) & has_english
    if table.rules.version == 1:  # It took any English word of two letters for one.
        listed[:, 0] |= np.array([len(term) < 3 and term.isascii() for term in table.terms], bool)
    else:
        is_english |= terms == "the"  # Other languages have it in names and titles.
    candidates = np.flatnonzero(listed.any(axis=1))
    has_word = counts[:, candidates] > 0
    by_language = has_word.T @ spoken.astype(np.float32)
    marked = np.zeros(len(terms), bool)
    # A word that the sampled texts lack goes by the commonest language.
    by_language += 1e-3 * spoken.mean(axis=0)
    totals = np.maximum(has_word.sum(axis=0), 1e-3)
    marked[candidates] = (by_language * listed[candidates]).sum(axis=1) >= totals / 2
    marked = (marked | is_english) & ~terms.isin(table.acronyms)
    return marked | loose_pairs(table, marked)


def language_shares(table: TermCounts) -> dict[str, float]:
    """Returns the commonest language's code and share, and those of the clearly different ones."""
    counts, listed, spoken, _ = _sample(table)
    main = spoken.sum(axis=0).argmax()
    hits = (counts > 0) @ listed.astype(np.float32)
    # Kindred languages share many function words, and are often taken for each other.
    is_clear = spoken & (hits >= _FEWEST_IN_A_TEXT) & (hits > 3 * hits[:, [main]])
    is_clear[:, main] = spoken[:, main]
    shares = is_clear.mean(axis=0)
    return {LANGUAGES[n]: float(shares[n]) for n in np.argsort(-shares) if shares[n]}


def _sample(table: TermCounts) -> _Sample:
    terms, counts = pd.Index(table.terms, dtype=object), table.counts
    counts = counts[:: 1 + counts.shape[0] // _MOST_TEXTS]
    listed = np.zeros((len(terms), len(LANGUAGES)), bool)
    for language, words in enumerate(_lists(table.rules.version)):
        rows = terms.get_indexer(list(words))
        listed[rows[rows >= 0], language] = True
    # A lone Latin letter is as likely a symbol.
    telling = np.flatnonzero(listed.any(axis=1))
    telling = telling[[len(term) > 1 or not term.isascii() for term in table.terms[telling]]]
    lengths = counts @ is_word(table.terms)
    markers = counts.sum(axis=0)[terms.isin(_ENGLISH_MARKERS)].sum()
    has_english = markers > _LEAST_MARKER_SHARE * lengths.sum()
    spoken = _languages(counts[:, telling], listed[telling], lengths, has_english)
    return _Sample(counts, listed, spoken, has_english)


def _languages(
    counts: sparse.csr_array, listed: np.ndarray, lengths: np.ndarray, has_english: bool
) -> np.ndarray:
    """Returns each text's language as a row of [texts, languages], all False if none is found."""
    is_listed, has_word = listed.astype(np.float32), counts > 0
    hits = has_word @ is_listed
    is_clear = (hits >= _FEWEST_IN_A_TEXT) & (
        counts @ is_listed >= _LEAST_SHARE_OF_A_TEXT * lengths[:, None]
    )
    # Kindred languages share words, so a tie goes to the one that more of the texts could be in.
    scores = hits + hits.sum(axis=0) / (2 * hits.sum() + 1)
    clear = is_clear & (scores == scores.max(axis=1, keepdims=True))
    kinds = ((has_word.T @ clear.astype(np.float32) > 0) & listed).sum(axis=0)
    found = (kinds >= _FEWEST_KINDS) & (clear.mean(axis=0) >= _LEAST_SHARE_OF_TEXTS)
    found[0] |= has_english
    # A text too short to be clear needs more than one stray word to leave the commonest language.
    shares = (clear.sum(axis=0) + 1) / (clear.sum() + 1)
    best = np.where(found, hits + np.log(shares) / 2, -np.inf).argmax(axis=1)
    return np.eye(len(found), dtype=bool)[best] & found
