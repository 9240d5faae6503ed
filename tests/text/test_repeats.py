import itertools

import numpy as np
import pytest

from keras_llda.text.repeats import find_repeats

WORDS = ["".join(letters) for letters in itertools.product("bdgkm", "aeiou", "lnrst", "aeiou")]
NOTICE = "this message is confidential and meant only for its addressee"


def originals(count=300, words=WORDS, length=8):
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(words, length)) for _ in range(count)]


def kept(texts):
    texts = np.array(texts, object)
    return np.flatnonzero(~find_repeats(texts).surplus(texts, np.ones(len(texts), bool)))


@pytest.mark.parametrize(
    "copy",
    [
        lambda n: "[deleted]",
        lambda n: f"{WORDS[n]} RT @{WORDS[n + 1]}: the comet is back tonight https://t.co/x{n}",
        lambda n: f"Dear {WORDS[n]}, your order {n} has left our warehouse for {WORDS[n + 7]}.",
        lambda n: f"您的订单{n}已经发货请注意查收谢谢",
    ],
)
def test_of_n_copies_about_log_n_are_kept(copy):
    texts = [*map(copy, range(100)), *originals()]
    assert kept(texts).tolist() == [0, 1, 3, 7, 15, 31, 63, *range(100, 400)]
    assert find_repeats(texts).boilerplate == []


@pytest.mark.parametrize("passage", [NOTICE, "sent from my phone"])
def test_boilerplate_is_the_words_that_occur_mostly_in_a_shared_passage(passage):
    texts = [f"{text} {passage}" if n % 3 else text for n, text in enumerate(originals())]
    assert find_repeats(texts).boilerplate == sorted(passage.split())
    assert len(kept(texts)) == len(texts)


def test_a_word_that_is_commoner_elsewhere_stays():
    texts = [f"{text} {NOTICE if n % 4 == 0 else 'message'}" for n, text in enumerate(originals())]
    assert set(NOTICE.split()) - set(find_repeats(texts).boilerplate) == {"message"}


def test_a_turn_of_phrase_is_no_boilerplate():
    texts = [f"{text} deep convolutional neural networks {text}" for text in originals()]
    assert find_repeats(texts).boilerplate == []


def test_addresses_are_noise_but_hashtags_are_not():
    texts = ["#comet seen @anna https://sky.example/comet", "comet &amp; bob@mail.example bit.ly/q"]
    expected = "anna bit bob example https ly mail q sky"
    assert sorted(find_repeats(texts).formulas) == expected.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Wind. © 2021 Examplepress. Licensee Basel", "2021 basel examplepress licensee"),
        ("Wind. (C) 2020 Example Ltd.", "2020 c example ltd"),
        ("© 2018 Example Ltd. " + 50 * "wind ", "2018 example ltd"),
        ("[No abstract available]", "abstract available no"),
        ("Abstract not available.", "abstract available not"),
        ("No internet", ""),
        ("copyright law (c) applies", ""),
    ],
)
def test_so_are_copyright_lines_and_placeholders(text, expected):
    assert sorted(find_repeats([text, *originals(5)]).formulas) == expected.split()


def test_a_column_of_addresses_is_read_as_it_is():
    assert find_repeats(["https://a.example/cats", "https://b.example/dogs"]).formulas == []


@pytest.mark.parametrize(
    "texts",
    [originals(2000, WORDS[:4], 30), originals(10) * 50, ["", "?", "7"], [b"bad\xff", "\ud800"]],
)
def test_a_small_vocabulary_or_nothing_but_repeats_is_left_alone(texts):
    assert len(kept(texts)) == len(texts)
    assert find_repeats(texts).boilerplate == []
