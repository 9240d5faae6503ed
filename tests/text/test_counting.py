from collections import Counter

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from keras_llda.text import counting
from keras_llda.text.counting import count_terms
from keras_llda.text.rules import WordRules
from keras_llda.text.tokenizer import as_tensor, terms_from, tokenize

# ASCII beside what normalisation joins, drops, folds or splits.
TRICKY = "aAe1 .<=>_\n\x00\x1f\u0301\u0338\u00ad\u200d\u00a0ßİΣﬁ机器ー😀\ud800"
TRICKY += "i\u0307\u0131\u0640\u064eあアเกา\u0e49학교🇫🇷🏽"
TRICKY += "++#&-"
PIECES = ["<b>", "</a >", "<a b='", "&amp;", "&lt;", "&uuml;", "[b]", "e&a", *"ae1 +#_-.;>", "a-1"]
TEXT = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
TEXT |= st.text(TRICKY, max_size=30) | st.text(max_size=20) | st.binary(max_size=12)
RULES = st.builds(
    WordRules,
    version=st.sampled_from([1, 2]),
    ngrams=st.booleans(),
    whole_words=st.frozensets(st.sampled_from(["a-1", ".e", "e.", "a\u2019e"])),
    stop_words=st.frozensets(st.sampled_from(["a", "a-1", "机"])),
)


def rows(table):
    counts = table.counts.toarray()
    return [{table.terms[i]: row[i] for i in np.flatnonzero(row)} for row in counts]


@settings(max_examples=300)
@given(st.lists(TEXT, min_size=1, max_size=6), st.booleans(), RULES)
@example(["a=\u0338b", "x.\u0301y", "E\u0301", b"ab\xe2\x82.c"], False, WordRules())
@example(["Gravity, gravitation; москва", "", "one"], True, WordRules(ngrams=True))
def test_the_counts_are_those_of_the_tokeniser_that_serves(texts, phrases, rules):
    served = terms_from(tokenize(as_tensor(texts), rules), phrases, rules).to_list()
    counted = rows(count_terms(texts, phrases, rules=rules))
    assert counted == [Counter(map(bytes.decode, row)) for row in served]


@pytest.mark.parametrize("length", [1, 4, 100])
def test_terms_are_counted_across_chunks(monkeypatch, length):
    monkeypatch.setattr(counting, "_CHUNK_LENGTH", length)
    table = count_terms(["", "", "a b A", "c", "b d"])
    assert sorted(table.terms) == ["a", "b", "c", "d"]
    assert rows(table) == [{}, {}, {"a": 2, "b": 1}, {"c": 1}, {"b": 1, "d": 1}]


def test_known_terms_are_the_columns():
    table = count_terms(["a b b c", "c"], True, np.array(["b", "z", "a b"], dtype=object))
    assert table.counts.toarray().tolist() == [[2, 0, 1], [0, 0, 0]]
