"""Finds the passages that many texts repeat, and tells copies from texts with boilerplate.

A passage is made of shingles, which are runs of four words. Addresses and numbers are left out, so
a retweet or a notification repeats its original. A text with hardly a word of its own is a copy.
In any other text a passage is boilerplate.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from keras_llda.text.counting import Texts, chunks, count_terms, prose_of, split_words
from keras_llda.text.rules import CURRENT_RULES, WordRules
from keras_llda.text.tokenizer import as_bytes
from keras_llda.text.unspaced import is_unspaced

# In RE2's syntax: URLs, e-mail addresses and mentions.
_ADDRESS = (
    r"(?:\b(?:https?|ftp)://|\bwww\.|\b[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}/)[!-~]*"
    r"|(?:\b(?:rt|via) )?[\w.+-]*@\w[\w.-]*"
)
# From its sign to the end of the text, if that is near, or else to the end of its sentence.
_COPYRIGHT = (
    r"(?:(?:copyright )?©|(?:\(c\)|copyright) ?(?:19|20)\d\d)(?:[^\n]{0,200}$|[^.\n]{0,40})"
    r"|all rights reserved"
)
# A text that only says that there is none.
_FIELD = "(?:abstract|text|title|description|summary|content|comments?|subject)"
_PLACEHOLDER = (
    rf"^\W*(?:no {_FIELD}(?: \w+)?|{_FIELD} (?:is )?(?:not |un)\w+)\W*$|^\s*\[[a-z ]+\]\W*$"
)
# For each version of the word rules. The first left HTML's entities in the texts.
_ADDRESSES = {1: rf"(?i){_ADDRESS}|&#?\w+;", 2: f"(?i){_ADDRESS}"}
_FORMULAS = {1: _ADDRESSES[1], 2: f"{_ADDRESSES[2]}|{_COPYRIGHT}|{_PLACEHOLDER}"}
_MOST_SURVEYED, _MOST_CHARACTERS = 30_000, 2**22
# A passage counts once it is in this many of the texts, and in this share of them.
_FEWEST_TEXTS, _LEAST_SHARE = 20, 0.002
# Lengths, in words. A short passage may be a turn of phrase, unless many texts start or end so.
_SHINGLE, _LONG_PASSAGE, _SHORT_PASSAGE_SHARE = 4, 8, 0.05
_UNSPACED_TERM, _FORETOLD = 0.25, 0.6
# With fewer other texts than this, the repeats are all that there is to learn from.
_FEWEST_ORIGINALS = 50
_BASE = 0x9E3779B97F4A7C15
_NO_FAMILY = np.uint64(2**64 - 1)


class Repeats(NamedTuple):
    shingles: np.ndarray  # the hashes of those that many texts have
    families: np.ndarray  # the copies of one text form a family, named after one of its shingles
    boilerplate: list[str]  # the words that occur mostly in it, the commonest first
    formulas: list[str]  # those mostly in addresses, copyright lines and placeholders
    rules: WordRules

    def families_of(self, texts: Texts) -> np.ndarray:
        """Returns each text's family, or `_NO_FAMILY`."""
        parts = [_Words(part, self.rules).cover(self.shingles).families for part in chunks(texts)]
        found = np.concatenate(parts)
        return np.where(np.isin(found, self.families), found, _NO_FAMILY)

    def family_numbers(self, texts: Texts) -> np.ndarray | None:
        """As `families_of`, from 0, with −1 for no family. None if there are no families."""
        if not len(self.families):
            return None
        return pd.Index(self.families).get_indexer(self.families_of(texts))

    def surplus(self, texts: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Marks the copies to leave out, within a mask.

        The 1st, 2nd, 4th, 8th … of each family stay, so that n copies count as 1 + log₂ n.
        """
        surplus = np.zeros(len(texts), bool)
        if len(self.families) and among.any():
            families = pd.Series(self.families_of(texts[among]))
            earlier = families.groupby(families).cumcount().to_numpy()
            surplus[among] = (families != _NO_FAMILY) & (earlier & (earlier + 1) > 0)
        return surplus


def _survey(texts: Texts) -> Texts:
    """Returns a sample of the texts, with the longest cut short."""
    order = np.random.default_rng(0).permutation(len(texts))[:_MOST_SURVEYED]
    sample = [texts[row][: _MOST_CHARACTERS // 100] for row in order]
    return sample[: np.searchsorted(np.cumsum([*map(len, sample)]), _MOST_CHARACTERS) + 1]


def find_repeats(texts: Texts, rules: WordRules = CURRENT_RULES) -> Repeats:
    """Surveys a sample of the texts."""
    sample = _survey(texts)
    words = _Words(sample, rules)
    least = max(_FEWEST_TEXTS, _LEAST_SHARE * len(sample))
    shingles = words.common_shingles(least)
    cover = words.cover(shingles)
    is_copy = cover.families != _NO_FAMILY
    if np.count_nonzero(~is_copy[np.unique(words.rows)]) < _FEWEST_ORIGINALS:
        shingles = shingles[:0]
        cover = words.cover(shingles)
    families, sizes = np.unique(cover.families[cover.families != _NO_FAMILY], return_counts=True)

    is_original = ~is_copy[words.rows]
    repeated = words.frequencies(is_original & cover.is_boilerplate)
    boilerplate = repeated[repeated > words.frequencies(is_original) / 2]
    boilerplate = boilerplate.sort_index().sort_values(ascending=False, kind="stable")
    formulas = _formula_words(sample, rules)
    return Repeats(shingles, families[sizes >= least], boilerplate.index.tolist(), formulas, rules)


def median_length(texts: Texts, repeats: Repeats | None) -> float:
    """In characters, less the share of each text's words that is boilerplate."""
    own_shares: float | np.ndarray = 1.0
    if repeats and repeats.boilerplate and repeats.rules.version > 1:
        texts = _survey(texts)
        words = _Words(texts, repeats.rules)
        cover = words.cover(repeats.shingles)
        repeated = np.bincount(words.rows, cover.is_boilerplate, len(texts))
        repeated[cover.families != _NO_FAMILY] = 0  # A copy's passage is its own.
        own_shares = 1 - repeated / np.maximum(np.diff(words.bounds), 1)
    lengths = own_shares * np.array([len(text) for text in texts])
    return float(np.median(lengths[lengths > 0])) if lengths.any() else 0.0


def _formula_words(texts: Texts, rules: WordRules) -> list[str]:
    table = count_terms(texts, rules=rules)
    terms, numbers, rows = split_words(_without(_FORMULAS, texts, rules), rules)
    is_number = np.array(pc.match_substring_regex(terms, r"\p{N}"))[numbers]
    if len(np.unique(rows[~is_number])) < np.count_nonzero(np.diff(table.counts.indptr)) / 2:
        return []  # Most texts are nothing else.
    outside = pd.Series(np.bincount(numbers, minlength=len(terms)), terms.to_pylist())
    is_mostly_inside = outside.reindex(table.terms, fill_value=0) < table.counts.sum(axis=0) / 2
    return table.terms[is_mostly_inside].tolist()


def _without(patterns: dict[int, str], texts: Texts, rules: WordRules) -> list[bytes]:
    prose = pa.array(prose_of(as_bytes(texts), rules), pa.binary())
    return pc.replace_substring_regex(prose, patterns[rules.version], " ").to_pylist()


class _Cover(NamedTuple):
    families: np.ndarray  # of each text
    is_boilerplate: np.ndarray  # of each word


class _Words:
    """The words of some texts in order, less addresses and numbers. A shingle starts at each."""

    def __init__(self, texts: Texts, rules: WordRules) -> None:
        terms, numbers, rows = split_words(_without(_ADDRESSES, texts, rules), rules)
        self.num_texts, self.terms = len(texts), terms.to_numpy(zero_copy_only=False)
        has_digit = pc.match_substring_regex(terms, r"\p{N}").to_numpy(zero_copy_only=False)
        kept = ~has_digit[numbers]
        self.numbers, self.rows = numbers[kept], rows[kept]
        sizes = np.array([_UNSPACED_TERM if is_unspaced(term) else 1 for term in self.terms])
        self.places = np.concatenate([[0], np.cumsum(sizes[self.numbers])])

        # A text that is shorter than a shingle is one itself.
        positions = np.arange(len(self.rows))
        self.bounds = np.searchsorted(self.rows, np.arange(self.num_texts + 1))
        ends, text_ends = np.searchsorted(self.places, self.places[:-1] + _SHINGLE), self.bounds[1:]
        fits = (ends <= text_ends[self.rows]) | (positions == self.bounds[self.rows])
        self.starts, self.ends = positions[fits], np.minimum(ends, text_ends[self.rows])[fits]

        # A polynomial hash modulo 2⁶⁴, so that any run's follows from two partial sums.
        powers, self._inverses = (
            np.cumprod(np.full(len(positions), base, np.uint64))
            for base in (_BASE, pow(_BASE, -1, 2**64))
        )
        sums = np.cumsum(pd.util.hash_array(self.terms, categorize=False)[self.numbers] * powers)
        self._sums = np.concatenate([np.zeros(1, np.uint64), sums])
        self.shingles = self._hashes(self.starts, self.ends)

    def _hashes(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        return (self._sums[ends] - self._sums[starts]) * self._inverses[starts]

    def common_shingles(self, least: float) -> np.ndarray:
        """Returns those that are in at least so many texts, and not by chance."""
        codes, distinct = pd.factorize(self.shingles)
        counts = np.bincount(codes)
        common = np.flatnonzero(counts[codes] >= least)
        # Among few words every run is common. In a passage, three words foretell the fourth.
        is_fixed = self.places[self.ends[common]] - self.places[self.starts[common]] < _SHINGLE
        second = np.minimum(self.starts + 1, self.ends - 1)
        for starts, ends in ((second, self.ends), (self.starts, self.ends - 1)):
            parts = pd.Series(self._hashes(starts, ends))
            totals = parts[parts.isin(parts[common])].value_counts()
            is_fixed |= counts[codes[common]] > _FORETOLD * totals[parts[common]].to_numpy()
        common = common[is_fixed]
        pairs = np.unique(codes[common] * self.num_texts + self.rows[self.starts[common]])
        return distinct[np.bincount(pairs // self.num_texts, minlength=len(distinct)) >= least]

    def cover(self, shingles: np.ndarray) -> _Cover:
        """Cuts the texts into stretches, which either lie in those shingles or do not."""
        found = pd.Index(shingles).get_indexer(self.shingles) >= 0
        starts, size = self.starts[found], len(self.rows) + 1
        depth = np.bincount(starts, minlength=size) - np.bincount(self.ends[found], minlength=size)
        is_covered = np.cumsum(depth)[:-1] > 0
        cuts = np.flatnonzero(np.diff(2 * self.rows + is_covered, prepend=-1, append=-1))
        lengths, rows = np.diff(self.places[cuts]), self.rows[cuts[:-1]]
        is_repeat = is_covered[cuts[:-1]]

        # A template's gaps are short, and so is a remark beside a quotation.
        balance = np.bincount(rows, np.where(is_repeat, lengths, -lengths), self.num_texts)
        is_copy = balance > 0
        is_copy[rows[~is_repeat & (lengths > _SHINGLE)]] = False
        families = np.full(self.num_texts, _NO_FAMILY)
        np.minimum.at(families, self.rows[starts], self.shingles[found])

        is_edge = (cuts[:-1] == self.bounds[rows]) | (cuts[1:] == self.bounds[rows + 1])
        edges = np.flatnonzero(is_repeat & is_edge)
        kinds = pd.factorize(self._hashes(cuts[edges], cuts[edges + 1]))[0]
        is_boilerplate = is_repeat & (lengths >= _LONG_PASSAGE)
        is_boilerplate[edges] |= np.bincount(kinds)[kinds] >= _SHORT_PASSAGE_SHARE * self.num_texts
        return _Cover(
            np.where(is_copy, families, _NO_FAMILY), np.repeat(is_boilerplate, np.diff(cuts))
        )

    def frequencies(self, among: np.ndarray) -> pd.Series:
        return pd.Series(np.bincount(self.numbers[among], minlength=len(self.terms)), self.terms)
