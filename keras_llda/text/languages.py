"""Finds the function words of whichever languages the texts are in."""

import functools

import numpy as np
import pandas as pd
import stopwordsiso
from scipy import sparse
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from keras_llda.text.counting import TermCounts
from keras_llda.text.tokenizer import is_word, terms_of
from keras_llda.text.unspaced import is_unspaced, loose_pairs

# What contractions leave behind once the apostrophe has split them.
_CONTRACTIONS = "aren couldn didn doesn don hasn haven isn shouldn wasn weren won wouldn did does"
# Common words that the library's lists lack.
_FURTHER = {
    "hi": "अगर क्या क्यों जाता जाती जाते जाना चाहिए चाहिये हेतु सका सकती हूँ हूं मैं हम तुम मुझे",
    "ko": "수 있습니다 없습니다 합니다 입니다 됩니다 아닙니다 했습니다 있는 없는 없다 하는 매우",
}
# Common in any English, even in titles, and rare in other languages.
_ENGLISH_MARKERS, _LEAST_MARKER_SHARE = ("the", "and", "with", "that", "of"), 0.01
# Any other language needs texts with this many of its function words, and so many kinds in all.
_FEWEST_IN_A_TEXT, _FEWEST_KINDS = 2, 5
_LEAST_SHARE_OF_A_TEXT, _LEAST_SHARE_OF_TEXTS = 0.15, 0.005
_MOST_TEXTS = 50_000


@functools.cache
def _lists() -> list[set[str]]:
    """Each language's function words, as the tokeniser spells them. English comes first."""
    # The library's English list is too long: it has "computer" and "research".
    lists = [set(ENGLISH_STOP_WORDS) | set(_CONTRACTIONS.split())]
    codes = sorted(stopwordsiso.langs() - {"en"})
    entries = [*stopwordsiso.stopwords(codes), *" ".join(_FURTHER.values()).split()]
    split = dict(zip(entries, terms_of(entries), strict=True))
    for code in codes:
        words = set()
        for entry in stopwordsiso.stopwords(code).union(_FURTHER.get(code, "").split()):
            terms = split[entry]
            if len(set(terms)) == 1:
                words.add(terms[0])
            elif is_unspaced(entry):
                words.update(term for term in terms if len(term) > 1)
            elif terms and entry.isalpha():  # Korean, whose root comes first.
                words.add(terms[-1])
        lists.append({word for word in words if not word.isdigit()})
    return lists


def function_words(table: TermCounts) -> np.ndarray:
    """Marks the terms that are function words in most of the texts that have them.

    Each text has a language of its own, so "war" goes from German texts and stays in English ones.
    """
    terms, counts = pd.Index(table.terms, dtype=object), table.counts
    counts = counts[:: 1 + counts.shape[0] // _MOST_TEXTS]
    listed = np.zeros((len(terms), len(_lists())), bool)
    for language, words in enumerate(_lists()):
        rows = terms.get_indexer(list(words))
        listed[rows[rows >= 0], language] = True
    lengths = counts @ is_word(table.terms)
    # A lone Latin letter is as likely a symbol.
    telling = np.flatnonzero(listed.any(axis=1))
    telling = telling[[len(term) > 1 or not term.isascii() for term in table.terms[telling]]]
    is_marker = terms.isin(_ENGLISH_MARKERS)
    has_english = counts.sum(axis=0)[is_marker].sum() > _LEAST_MARKER_SHARE * lengths.sum()
    spoken = _languages(counts[:, telling], listed[telling], lengths, has_english)

    # Words of one or two letters say little in English, listed or not.
    listed[:, 0] |= np.array([len(term) < 3 and term.isascii() for term in table.terms], bool)
    candidates = np.flatnonzero(listed.any(axis=1))
    has_word = counts[:, candidates] > 0
    by_language = has_word.T @ spoken.astype(np.float32)
    marked = np.zeros(len(terms), bool)
    # A word that the sampled texts lack goes by the commonest language.
    by_language += 1e-3 * spoken.mean(axis=0)
    totals = np.maximum(has_word.sum(axis=0), 1e-3)
    marked[candidates] = (by_language * listed[candidates]).sum(axis=1) >= totals / 2
    marked |= is_marker & has_english
    return marked | loose_pairs(table, marked)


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
