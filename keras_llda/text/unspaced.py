"""Tells which pairs of characters mean something, in scripts that are written without spaces."""

import numpy as np
import pandas as pd
import regex

from keras_llda.text.counting import TermCounts

_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# A character, with the vowels and marks that the tokeniser keeps beside it.
CHARACTER = regex.compile(
    rf"[\u0e40-\u0e44\u0ec0-\u0ec4]?[{_SCRIPTS}][\p{{M}}\u0e30\u0e32\u0e45\u0eb0\u0eb2]*"
)
_SYLLABLE = regex.compile(r"[\p{Han}\p{Hangul}]")
_HIRAGANA = regex.compile(r"\p{Hiragana}")
# Two characters form a word if they meet this many times more often than by chance.
_LEAST_LIFT = 8


def is_unspaced(term: str) -> bool:
    return not term.isascii() and CHARACTER.match(term) is not None


def is_fragment(term: str) -> bool:
    """A lone letter, unless Chinese or Korean. Or hiragana, which Japanese has for its grammar."""
    if term.isascii():
        return len(term) < 2
    if _SYLLABLE.match(term):
        return False
    is_letter = len(term) == 1 and term.isalpha()
    return bool(is_letter or _HIRAGANA.match(term) or CHARACTER.fullmatch(term))


def loose_pairs(table: TermCounts, is_function_word: np.ndarray) -> np.ndarray:
    """Marks a function word beside any neighbour (的机), but not a word that has one (目的)."""
    loose = np.zeros(len(table.terms), bool)
    words = set(filter(is_unspaced, table.terms[is_function_word]))
    if not words:
        return loose
    pairs = {
        column: characters
        for column, term in enumerate(table.terms)
        if " " not in term and len(characters := CHARACTER.findall(term)) == 2
    }
    if not pairs:
        return loose
    columns, halves = list(pairs), pd.DataFrame(pairs.values())
    counts = pd.Series(table.counts.sum(axis=0)[columns], dtype=float)
    left, right = (counts.groupby(halves[side]).transform("sum") for side in (0, 1))
    is_chance = counts * counts.sum() < _LEAST_LIFT * left * right
    loose[columns] = is_chance & halves.isin(words).any(axis=1)
    return loose
