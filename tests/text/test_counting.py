from collections import Counter

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from keras_llda.text import counting
from keras_llda.text.counting import count_terms
from keras_llda.text.tokenizer import as_tensor, tokenize

# ASCII beside what normalisation joins, drops, folds or splits.
TRICKY = "aAe1 .<=>_\n\x00\x1f\u0301\u0338\u00ad\u200d\u00a0ßİΣﬁ机器ー😀\ud800"
TRICKY += "i\u0307\u0131\u0640\u064eあアเกา\u0e49학교🇫🇷🏽"
TEXT = st.text(TRICKY, max_size=30) | st.text(max_size=20) | st.binary(max_size=12)


def rows(table):
    counts = table.counts.toarray()
    return [{table.terms[i]: row[i] for i in np.flatnonzero(row)} for row in counts]


@settings(max_examples=200)
@given(st.lists(TEXT, min_size=1, max_size=6), st.booleans())
@example(["a=\u0338b", "x.\u0301y", "E\u0301", b"ab\xe2\x82.c"], False)
@example(["Gravity, gravitation; москва", "", "one"], True)
def test_the_counts_are_those_of_the_tokeniser_that_serves(texts, phrases):
    served = tokenize(as_tensor(texts), phrases).to_list()
    assert rows(count_terms(texts, phrases)) == [Counter(map(bytes.decode, r)) for r in served]


@pytest.mark.parametrize("length", [1, 4, 100])
def test_terms_are_counted_across_chunks(monkeypatch, length):
    monkeypatch.setattr(counting, "_CHUNK_LENGTH", length)
    table = count_terms(["", "", "a b A", "c", "b d"])
    assert sorted(table.terms) == ["a", "b", "c", "d"]
    assert rows(table) == [{}, {}, {"a": 2, "b": 1}, {"c": 1}, {"b": 1, "d": 1}]


def test_known_terms_are_the_columns():
    table = count_terms(["a b b c", "c"], True, np.array(["b", "z", "a b"], dtype=object))
    assert table.counts.toarray().tolist() == [[2, 0, 1], [0, 0, 0]]
