import pytest

from keras_llda.text.occurrences import word_spans


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("I can’t top-up, 'sorry'.", ["I", "can’t", "top", "up", "sorry"]),
        ("R&D in C++ or C#, new_york", ["R&D", "in", "C++", "or", "C#", "new_york"]),
        ("COVID-19, covid-190", ["COVID-19", "covid", "190"]),
        ("Straße हिन्दी ok👍🏽", ["Straße", "हिन्दी", "ok", "👍🏽"]),
        ("🙂 我们喜欢足球。ok", ["🙂", "我们", "喜欢", "足球", "ok"]),
        (" … ", []),
    ],
)
def test_words_are_found_as_written(text, words):
    assert [text[start:end] for start, end in word_spans(text, frozenset({"covid-19"}))] == words
