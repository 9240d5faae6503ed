"""Texts as groups of their parts, and documents' proportions."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linear_sum_assignment

import keras_llda
from keras_llda import Corpus, InputError, TopicModel
from keras_llda.common.settings import Settings
from keras_llda.procedure.encoder_choice import with_split
from keras_llda.tables.columns import Columns
from tests.planted import essays, long_texts


def parts_of(text, kind="sentences"):
    return Corpus.from_rows([text]).in_parts(kind).items.tolist()


@pytest.mark.parametrize(
    "sentences",
    [
        ["Mr. Smith paid 1.5 million, e.g. at www.example.org.", "Why?", "Nobody knows!"],
        ['He said "Go."', "She went."],
        ["今日は晴れ。", "明日は雨です。"],
        ["यह है।", "वह है।"],
        [""],
    ],
)
def test_sentences(sentences):
    assert parts_of(" ".join(sentences)) == sentences


def test_a_blank_line_ends_a_sentence_and_a_line_break_does_not():
    assert parts_of("A title\r\n\r\nOne\nsentence.") == ["A title", "One\nsentence."]


@pytest.mark.parametrize("unit", ["Nine word. ", "word "])
def test_passages_are_of_even_length_even_without_punctuation(unit):
    lengths = [len(part) for part in parts_of(unit * (6000 // len(unit)), "passages")]
    assert len(lengths) == 10
    assert 570 < min(lengths) <= max(lengths) < 630


@given(st.lists(st.text("aB. \n\t!é。😀'\"", max_size=30), min_size=1, max_size=4))
def test_the_parts_hold_every_character_but_spaces_once(texts):
    corpus = Corpus.from_rows(texts).in_parts("sentences")
    for row, text in enumerate(texts):
        own = corpus.items[corpus.rows == row]
        assert "".join("".join(own).split()) == "".join(text.split())
        assert [part.strip() for part in own] == own.tolist()


def test_only_long_texts_without_labels_or_groups_are_split_by_default():
    frame = pd.DataFrame({"long": ["word " * 600, None], "short": "word", "other": 1})

    def split(settings=None, **names):
        return with_split(Columns(**names), Settings(**settings or {}), frame).split

    assert split(text="long") == "passages"
    assert split({"split": "sentences"}, text="short", label="other") == "sentences"
    assert split(text="short") is None
    assert split(text="long", label="other") is None
    assert split(text="long", group_by="other") is None
    assert split({"split": "none"}, text="long") is None
    assert split({"model": "gibbs-lda"}, text="long") is None
    with pytest.raises(InputError, match="no group_by"):
        split({"split": "passages"}, text="long", group_by="other")


def error(proportions, shares):
    errors = np.abs(shares[:, :, None] - proportions[:, None]).mean(axis=0)
    return errors[linear_sum_assignment(errors)].mean()


@pytest.fixture(scope="module")
def model():
    return TopicModel(num_topics=4).fit(essays()[0], text="text", verbose=False)


@pytest.mark.slow
def test_known_proportions_of_passages(model):
    test, shares = essays(seed=1)
    assert model.network.split == "passages"
    assert error(model.transform(test), shares) < 0.04
    table = model.predict(test, distribution=True)
    assert_allclose(table[model.get_feature_names_out()], model.transform(test), atol=1e-6)
    whole = keras_llda.predict(model.network, Corpus.from_rows(test["text"]), proportions=True)
    assert_allclose(whole.proportions, model.transform(test), atol=1e-6)


def test_known_proportions_of_words():
    training = long_texts((20,) * 4, signal=0.9)
    model = TopicModel(epochs=0).fit(training, text="text", label="label", verbose=False)
    test, shares = essays(count=10, seed=1)
    assert np.abs(model.transform(test) - shares).mean() < 0.07


@pytest.mark.slow
def test_long_items_in_groups_give_themes_too():
    parts = Corpus.from_rows(essays()[0]["text"]).in_parts()
    frame = pd.DataFrame({"text": parts.items, "essay": parts.rows})
    model = TopicModel(num_topics=4).fit(frame, text="text", group_by="essay", verbose=False)
    found = model.predict(frame, distribution=True).filter(like="proportion_")
    assert error(found.to_numpy(), essays()[1]) < 0.04


@pytest.mark.slow
def test_parts_come_with_their_offsets_from_tables_and_files(model, scatter):
    test = essays(count=5, seed=1)[0].assign(year=range(5))
    test.loc[0, "text"] = "  Café 😀. " + test.loc[0, "text"]
    test.loc[1, "text"] = ""
    folder, frame = scatter(test)
    rows = model.predict_items(frame)
    texts = frame["text"].to_numpy()[rows["text_row"] - 1]
    spans = zip(texts, rows["start"], rows["end"], strict=True)
    assert rows["part"].tolist() == [text[start:end] for text, start, end in spans]
    assert rows.loc[rows["year"] == 1, "predicted_topic"].isna().tolist() == [True]
    compared = ["text_row", "start", "end", "part", "predicted_topic"]
    assert model.predict_items(folder)[compared].to_csv() == rows[compared].to_csv()


@pytest.mark.slow
def test_an_export_takes_whole_texts(model, tmp_path):
    texts = [*("Café 😀. " + essays(count=3, seed=1)[0]["text"]), ""]
    model.export(tmp_path / "export")
    served = tf.saved_model.load(tmp_path / "export").signatures["serving_default"]
    answer = served(items=tf.constant([[text, ""] for text in texts]))
    assert_allclose(answer["document_proportions"][:3], model.transform(texts[:3]), atol=1e-4)
    assert answer["document_topic"][3] == ""
    rows, real = model.predict_items(texts[:3], distribution=True), answer["item_text"] != ""
    assert_allclose(answer["item_probabilities"][real], rows.filter(like="probability_"), atol=1e-4)
    for name in ("start", "end"):
        assert answer[f"item_{name}"][real].numpy().tolist() == rows[name].tolist()
    assert served(items=tf.zeros([0, 1], tf.string))["document_topic"].shape == [0]


@pytest.mark.slow
@pytest.mark.parametrize("label", [None, "label"])
def test_streamed_texts_are_split_too(scatter, label):
    training, shares = essays(count=120)
    folder, _ = scatter(training.assign(label=shares.argmax(axis=1)))
    model = TopicModel(num_topics=4, split="passages", sample_size=400)
    model.fit(folder, text="text", label=label, verbose=False)
    test, shares = essays(seed=1)
    assert error(model.transform(test), shares) < (0.12 if label else 0.04)
