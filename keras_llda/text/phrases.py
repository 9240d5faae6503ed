"""Finds and counts the phrases that describe topics, such as "lost or stolen card".

A phrase is a run of words that no punctuation interrupts. It is stored as its terms, with spaces
between them. No model reads phrases, so these rules may change.
"""

import collections
import dataclasses
import itertools
import re
import string
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import regex
from scipy import sparse

from keras_llda.text.counting import TermCounts, Texts, chunks, in_threads, prose_of, split_words
from keras_llda.text.languages import function_words
from keras_llda.text.rules import VERSION, WordRules
from keras_llda.text.tokenizer import as_bytes
from keras_llda.text.unspaced import is_unspaced
from keras_llda.text.word_lists import word_list

_LONGEST, _MOST_PHRASES = 4, 10_000
_MOST_CHARACTERS = 2**23
# A phrase must come from this many sources, so that it gives away none of them.
_FEWEST_SOURCES = 3
# A run of this many words that comes again is a quotation, a signature or a copy.
_PASSAGE = 8
# A run that has this share of its sources in common with a longer one is only a piece of that.
_PIECE = 0.7
# The function words that may begin or end a phrase, as in "how long" and "top up".
_OPENERS, _PARTICLES = ("how",), ("up", "out", "off", "down")
# A word that stands for punctuation. No phrase holds a number.
_BREAK = " 0 "
_OTHER_PUNCTUATION = regex.compile(r"(?![\x00-\x7f’])\p{P}")
_KOREAN = regex.compile(r"\p{Hangul}")
_BASE = np.uint64(0x9E3779B97F4A7C15)


class _Words(NamedTuple):
    terms: np.ndarray  # distinct
    numbers: np.ndarray  # of each word's term, in the texts' order
    rows: np.ndarray  # the text of each word

    def runs(self, longest: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yields each length from 2, where such runs start within a text, and their hashes."""
        own = hashes = pd.util.hash_array(self.terms, categorize=False)[self.numbers]
        for length in range(2, longest + 1):
            hashes = hashes[:-1] * _BASE + own[length - 1 :]
            starts = np.flatnonzero(self.rows[: len(hashes)] == self.rows[length - 1 :])
            yield length, starts, hashes[starts]


def find_phrases(
    texts: np.ndarray, sources: np.ndarray, table: TermCounts, words: np.ndarray
) -> dict[str, str]:
    """Returns the commonest phrases in a sample of the texts, and how each is written.

    Args:
        sources: A number for each text. Those of one document, or of its copies, share it.
        table: The texts' terms.
        words: Those that a phrase may begin and end with. It may have function words between.
    """
    step = 1 + sum(map(len, texts)) // _MOST_CHARACTERS
    sample = [text[:_MOST_CHARACTERS] for text in texts[::step]]
    found, sources = _read(sample, table.rules), sources[::step]
    terms = pd.Index(found.terms, dtype=object)
    is_link = terms.isin(_links(table))
    is_content = terms.isin(list(filter(_is_whole_word, words))) & ~is_link
    is_first = is_content | (is_link & terms.isin(_OPENERS))
    is_last = is_content | (is_link & terms.isin(_PARTICLES))
    is_barred = ~(is_content | is_link)[found.numbers] | _in_repeated_passage(found)
    barred_before = np.concatenate([[0], np.cumsum(is_barred)])
    content_before = np.concatenate([[0], np.cumsum(is_content[found.numbers])])

    candidates = []
    for length, starts, hashes in found.runs(_LONGEST + 1):
        fits = is_first[found.numbers[starts]] & is_last[found.numbers[starts + length - 1]]
        fits &= content_before[starts] < content_before[starts + length]
        fits &= barred_before[starts] == barred_before[starts + length]
        runs = pd.DataFrame({"hash": hashes[fits], "start": starts[fits], "length": length})
        runs["source"] = sources[found.rows[runs["start"]]]
        runs = runs[runs.duplicated("hash", keep=False)].drop_duplicates(["hash", "source"])
        runs["sources"] = runs.groupby("hash")["source"].transform("size")
        candidates.append(runs[runs["sources"] >= _FEWEST_SOURCES])
    runs = pd.concat(itertools.starmap(_whole, itertools.pairwise(candidates)))
    # An opener goes with one word. With more, it begins a question that lacks its end.
    runs = runs[is_content[found.numbers[runs["start"]]] | (runs["length"] == 2)]
    runs = runs.sort_values(["sources", "hash"], ascending=False)[:_MOST_PHRASES]

    phrases, folded = {}, dict[int, str]()
    for start, length in zip(runs["start"], runs["length"], strict=True):
        phrase, row = (
            " ".join(found.terms[found.numbers[start : start + length]]),
            found.rows[start],
        )
        if row not in folded:
            folded[row] = " ".join(
                as_bytes([sample[row]])[0].decode(errors="replace").lower().split()
            )
        phrases[phrase] = _as_written(phrase, folded[row])
    return phrases


def count_phrases(texts: Texts, phrases: np.ndarray, rules: WordRules) -> sparse.csr_array:
    """Returns how often each text has each phrase, [texts, phrases]."""
    parts = pc.split_pattern(pa.array(phrases, pa.string()), " ")
    lengths, terms = np.array(pc.list_value_length(parts)), np.array(parts.flatten(), object)
    own = _Words(terms, np.arange(len(terms)), np.repeat(np.arange(len(phrases)), lengths))
    keys = np.zeros(len(phrases), np.uint64)
    for length, starts, hashes in own.runs(_LONGEST):
        is_whole = lengths[own.rows[starts]] == length
        keys[own.rows[starts[is_whole]]] = hashes[is_whole]
    known = pd.Index(keys)
    known.get_indexer(known[:1])  # Its table must be made before threads share it.

    def count(some: Texts) -> sparse.csr_array:
        found, rows, columns = _read(some, rules), [], []
        is_first = pd.Index(found.terms, dtype=object).isin(terms[np.cumsum(lengths) - lengths])
        for _, starts, hashes in found.runs(_LONGEST):
            may_start = is_first[found.numbers[starts]]
            starts, places = starts[may_start], known.get_indexer(hashes[may_start])
            rows.append(found.rows[starts[places >= 0]])
            columns.append(places[places >= 0])
        cells = np.concatenate(rows), np.concatenate(columns)
        ones = np.ones(len(cells[0]), np.float32)
        return sparse.csr_array((ones, cells), (len(some), len(phrases)))

    return sparse.vstack(in_threads(count, chunks(texts)), format="csr")


def _read(texts: Texts, rules: WordRules) -> _Words:
    """Keeps the stop words, or the words on both sides of one would seem to be neighbours."""
    marks = bytes(ord(mark) for mark in string.punctuation if mark not in f"{rules.symbols}'-")
    to_stops = bytes.maketrans(marks, b"\0" * len(marks))

    def marked(text: bytes) -> bytes:
        if not text.isascii():
            text = _OTHER_PUNCTUATION.sub(_BREAK, text.decode(errors="replace")).encode()
        text = text.translate(to_stops, b"\r")
        for stop in (b"\n\n", b"--", b" - ", b"\0"):
            text = text.replace(stop, _BREAK.encode())
        return text

    prose = list(map(marked, prose_of(as_bytes(texts), rules)))
    terms, numbers, rows = split_words(prose, dataclasses.replace(rules, stop_words=frozenset()))
    return _Words(terms.to_numpy(zero_copy_only=False), numbers, rows)


def _is_whole_word(term: str) -> bool:
    """In Korean and the scripts without spaces, neighbouring terms overlap."""
    return term.isascii() or not (is_unspaced(term) or _KOREAN.match(term))


def _links(table: TermCounts) -> set[str]:
    """The function words, and what an apostrophe leaves of them."""
    links = set(filter(_is_whole_word, table.terms[function_words(table)]))
    links |= word_list("en", VERSION).union("st") - table.acronyms
    return links - table.rules.stop_words - table.noise


def _whole(runs: pd.DataFrame, longer: pd.DataFrame) -> pd.DataFrame:
    """Returns each run once, less the pieces of those a word longer: "auto top"."""
    around = longer.set_index("start")["sources"]
    most = np.fmax(*(around.reindex(runs["start"] - shift).to_numpy() for shift in (0, 1)))
    pieces = runs["hash"][most >= _PIECE * runs["sources"]]
    return runs[~runs["hash"].isin(pieces)].drop_duplicates("hash")


def _in_repeated_passage(words: _Words) -> np.ndarray:
    """Marks the words of a passage wherever it comes again."""
    [(_, starts, hashes)] = collections.deque(words.runs(_PASSAGE), maxlen=1)
    starts, size = starts[pd.Series(hashes).duplicated()], len(words.numbers) + 1
    edges = np.bincount(starts, minlength=size) - np.bincount(starts + _PASSAGE, minlength=size)
    return np.cumsum(edges)[:-1] > 0


def _as_written(phrase: str, text: str) -> str:
    """Restores the apostrophes and hyphens that the phrase has in a text."""
    if phrase in text:
        return phrase
    found = re.search("[ '’-]".join(map(re.escape, phrase.split())), text)
    return found[0].replace("’", "'") if found else phrase
