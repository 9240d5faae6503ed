"""Finds the terms that a stored model must not show: those that only one document had.

Such a word may be a name or a password, yet with labels it is evidence. So it is kept as a hash,
which recognises the word and does not spell it. A number's hash would give it away to whoever
tries every number, and pairs of words or characters would let a text be pieced together, so those
are dropped. So is an n-gram that no readable word has.
"""

import dataclasses
import operator
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from keras_llda.data.corpus import Corpus
from keras_llda.data.documents import Documents
from keras_llda.data.padding import Part
from keras_llda.text.counting import TermCounts, count_terms, look_up
from keras_llda.text.rules import is_ngram
from keras_llda.text.tokenizer import as_tensor, hashed, is_word
from keras_llda.text.unspaced import CHARACTER
from keras_llda.text.vocabulary import are_ngrams_of, document_frequencies, select_terms

# A text that so many documents repeat is a stock phrase, and a long number in so many is no secret.
MANY_DOCUMENTS = 5
# Bounds the memory that `witnesses` takes. A row counts for some more than it has.
_MOST_CHARACTERS, _ROW_CHARACTERS = 2**24, 64
_NUMBER, _LONG_NUMBER = r"\p{N}", r"(\p{N}.*){6}"


def private_terms(
    terms: np.ndarray, corpus: Corpus, public: Collection[str] = (), others: Corpus | None = None
) -> np.ndarray:
    """Marks the private ones among `terms`.

    Args:
        corpus: Raw texts, with their `terms`.
        public: Terms that stay readable in any case.
        others: If the corpus is a sample, what `witnesses` has found in the whole table.
    """
    assert corpus.terms is not None
    # A surplus copy may have a name or a number of its own.
    in_documents, in_families = _holders(terms, corpus.unthinned or corpus)
    if others is not None:
        in_documents, in_families = np.maximum([in_documents, in_families], _holders(terms, others))
    if corpus.terms.overall is not None:
        frequencies, holders = _overall(terms, corpus.terms)
        in_documents = np.maximum(in_documents, holders)
        in_families = np.maximum(in_families, frequencies > 0)
    is_private = (in_families == 1) & (in_documents < MANY_DOCUMENTS)
    is_private |= _match(terms, _LONG_NUMBER) & (in_families > 0) & (in_families < MANY_DOCUMENTS)
    is_public = pd.Index(terms, dtype=object).isin([*public, *corpus.terms.rules.whole_words])
    is_private &= ~is_public
    return is_private | (is_ngram(terms) & ~is_public & ~are_ngrams_of(terms, ~is_private))


def witnesses(documents: Documents, terms: np.ndarray | None) -> Corpus | None:
    """Returns the documents that have a term which is private if they are copies of each other.

    It is None if the sample is the whole table. Of very many it returns only some, and the terms
    of the others then stay private.
    """
    table = documents.sample.raw.terms
    if terms is None or table is None or table.overall is None:
        return None
    frequencies, holders = _overall(terms, table)
    is_doubtful = (frequencies > 1) & ((holders < MANY_DOCUMENTS) | _match(terms, _LONG_NUMBER))
    if not is_doubtful.any():
        return None

    def find(part: Part) -> list[tuple[int, list[str]]]:
        raw = part.corpus.raw
        assert raw.terms is not None
        found = np.flatnonzero(raw.membership @ (raw.terms.counts @ is_doubtful))
        some = raw.subset(found)
        lengths = np.cumsum([_ROW_CHARACTERS + len(text) for text in some.items])
        fits = lengths[some.offsets[1:] - 1] <= _MOST_CHARACTERS / documents.num_parts
        texts = np.split(some.items, some.offsets[1:-1])
        return [(part.ids[found[i]], texts[i].tolist()) for i in np.flatnonzero(fits)]

    found = documents.reduce(find, operator.add, "Checking rare terms", whole=True) or []
    found = sorted(map(tuple, found))
    if not found:
        return None
    groups = [number for number, texts in found for _ in texts]
    corpus = Corpus.from_rows([text for _, texts in found for text in texts], groups)
    counted = count_terms(corpus.items, True, terms[is_doubtful], table.rules)
    return dataclasses.replace(corpus, terms=counted, repeats=documents.sample.raw.repeats)


def _overall(terms: np.ndarray, table: TermCounts) -> tuple[np.ndarray, np.ndarray]:
    """Returns the terms' `frequencies` and `holders` in the whole table, or 0."""
    assert table.overall is not None
    positions, _ = look_up(terms, table.terms)
    _, frequencies, holders = table.overall
    return np.append(frequencies, 0)[positions], np.append(holders, 0)[positions]


def _holders(terms: np.ndarray, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """Returns how many documents have each term, and how many families of copies."""
    assert corpus.terms is not None
    by_document = corpus.membership @ select_terms(corpus.terms, terms)
    families = corpus.copies.documents
    members = np.ones(len(families), np.float32), (families, np.arange(len(families)))
    by_family = sparse.csr_array(members) @ by_document
    return document_frequencies(by_document), document_frequencies(by_family)


def hide(terms: np.ndarray, is_private: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the terms to store, and the position in `terms` that each comes from."""
    private = np.flatnonzero(is_private)
    words = private[is_word(terms[private]) & ~_match(terms[private], _NUMBER)]
    words = words[[term.isascii() or len(CHARACTER.findall(term)) < 2 for term in terms[words]]]
    if is_private.all() and not len(words):
        words = private  # Nothing else would be left of the model.
    # In the order of the hashes, as the alphabet's would hint at the words.
    hashes, firsts = np.unique(hashed(as_tensor(terms[words])).numpy(), return_index=True)
    readable = np.flatnonzero(~is_private)
    stored = np.array([*terms[readable], *map(bytes.decode, hashes)], dtype=object)
    return stored, np.concatenate([readable, words[firsts]])


def _match(terms: np.ndarray, pattern: str) -> np.ndarray:
    return np.array(pc.match_substring_regex(pa.array(terms, pa.string()), pattern))
