"""Finds the terms that a stored model must not show: those that only one document had.

Such a word may be a name or a password, yet with labels it is evidence. So it is kept as a hash,
which recognises the word and does not spell it. A number's hash would give it away to whoever
tries every number, and pairs of words or characters would let a text be pieced together, so those
are dropped. So is an n-gram that no readable word has.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from keras_llda.data.corpus import Corpus
from keras_llda.text.rules import is_ngram
from keras_llda.text.tokenizer import as_tensor, hashed, is_word
from keras_llda.text.unspaced import CHARACTER
from keras_llda.text.vocabulary import are_ngrams_of, document_frequencies, select_terms

# A text that so many documents repeat is a stock phrase, and a long number in so many is no secret.
MANY_DOCUMENTS = 5
_NUMBER, _LONG_NUMBER = r"\p{N}", r"(\p{N}.*){6}"


def private_terms(terms: np.ndarray, corpus: Corpus, public: Collection[str] = ()) -> np.ndarray:
    """Marks the private ones among `terms`.

    Args:
        corpus: Raw texts, with their `terms`.
        public: Terms that stay readable in any case.
    """
    corpus = corpus.unthinned or corpus  # A surplus copy may have a name or a number of its own.
    assert corpus.terms is not None
    by_document = corpus.membership @ select_terms(corpus.terms, terms)
    families = corpus.copies.documents
    members = np.ones(len(families), np.float32), (families, np.arange(len(families)))
    in_documents = document_frequencies(by_document)
    in_families = document_frequencies(sparse.csr_array(members) @ by_document)
    is_private = (in_families == 1) & (in_documents < MANY_DOCUMENTS)
    is_private |= _match(terms, _LONG_NUMBER) & (in_families > 0) & (in_families < MANY_DOCUMENTS)
    is_public = pd.Index(terms, dtype=object).isin([*public, *corpus.terms.rules.whole_words])
    is_private &= ~is_public
    return is_private | (is_ngram(terms) & ~is_public & ~are_ngrams_of(terms, ~is_private))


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
