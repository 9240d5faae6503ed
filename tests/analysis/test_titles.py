import dataclasses

import numpy as np
import pytest

from keras_llda import InputError
from keras_llda.analysis.answers import as_title
from keras_llda.analysis.topics import TopicTable

RATES = {"exchange": 50, "rate": 40, "rates": 20, "exchange rate": 30, "exchange rates": 15}
CARDS = {"card": 60, "lost": 40, "stolen": 35, "lost or stolen card": 25, "wallet": 9}
PINS = {"pin": 30, "change": 25, "change my pin": 10, "blocked": 8}


def table_of(*topics, **fields):
    words, names = list(dict.fromkeys(w for topic in topics for w in topic)), [*range(len(topics))]
    counts = np.array([[topic.get(word, 0) for topic in topics] for word in words], np.float32)
    sizes, examples = [1.0] * len(names), [[]] * len(names)
    counts = counts.reshape(len(words), len(names))
    table = TopicTable(names, names, [0] * len(names), sizes, examples, words, counts)
    return dataclasses.replace(table, **fields)


def test_names_are_phrases():
    titles = table_of(RATES, CARDS, PINS).titles
    assert titles == ["exchange rate", "lost or stolen card", "change my pin"]


def test_top_words_have_fixed_phrases_as_one_and_no_twins():
    table = table_of(RATES | {"fees": 9, "fee": 8, "news": 7, "new": 6}, CARDS, PINS)
    assert [record["words"] for record in table.records()] == [
        ["exchange rate", "fees", "news", "new"],
        ["lost or stolen card", "wallet"],
        ["pin", "change", "blocked"],
    ]
    assert table.top_words(3)[0] == ["exchange", "rate", "rates"]


def test_without_phrases_or_without_words():
    assert table_of({"orbit": 9, "moon": 8}, {"goal": 3}, {}).titles == [
        "orbit, moon",
        "goal",
        "topic 2",
    ]
    assert table_of({}, {}).captions == ["0", "1"]


def test_topics_with_the_same_words_get_other_names():
    swapped = {"exchange": 30, "rate": 40, "rate of exchange": 28, "wrong": 9}
    titles = table_of(RATES, swapped, *[{"fee": 5}] * 3).titles
    assert titles == ["exchange rate", "rate of exchange, wrong", "fee", "topic 3", "topic 4"]


def test_labels_and_given_names_stay_and_are_not_taken():
    table = table_of(RATES | {"euro": 9}, CARDS, PINS, label_counts=[0, 0, 4])
    titles = table.renamed({1: "Exchange_Rates"}).titles
    assert titles == ["exchange rate, euro", "Exchange_Rates", "2"]


def test_merging_leaves_the_other_names():
    table = table_of(RATES, CARDS, PINS | {"card": 20})
    merged = table.renamed({1: 3, 2: 3})
    assert merged.titles[0] == table.titles[0]
    assert "card" in merged.titles[1]


@pytest.mark.parametrize(
    "answer",
    [
        '  "Lost cards."\n',
        "**Topic name:** Lost cards\nBecause they are lost.",
        "Sure! Here is a short name:\n\n1. “Lost cards”\n2. Cards",
        "<think>\nCards?\n</think>\n# Lost\x1bcards",
        '```json\n{\n  "name": "Lost cards",\n  "why": "…"\n}\n```',
        "The topic is: `Lost cards`",
    ],
)
def test_a_name_is_found_in_an_answer(answer):
    assert as_title(answer) == "Lost cards"


def test_other_answers():
    assert [as_title(answer) for answer in (None, ' ""\n', "C#: basics")] == ["", "", "C#: basics"]
    assert len(as_title("long " * 99)) == 60
    with pytest.raises(InputError, match="as a text"):
        as_title({"name": "cards"})
