"""Names reach every output, and a user's function can write them."""

import copy
import sys

import numpy as np
import pytest
import tensorflow as tf

import keras_llda
from keras_llda import InputError, TopicModel, TopicWarning
from keras_llda.cli.main import main
from tests.marks import slow
from tests.planted import planted, with_vectors, words_of

PHRASES = {"space": "black hole", "cars": "large hadron collider", "food": "bread and butter"}


def texts():
    rng = np.random.default_rng(0)
    return [
        " ".join(rng.permutation([phrase, "the", *rng.choice(words_of(topic), 3)]))
        for topic, phrase in PHRASES.items()
        for _ in range(40)
    ]


@pytest.fixture(scope="module")
def trained():
    return TopicModel(num_topics=3, epochs=0).fit(texts(), verbose=False)


@pytest.fixture
def model(trained):
    return copy.copy(trained)


def names(model):
    return model.topics()["name"].tolist()


@pytest.mark.parametrize("kind", ["logistic-lda", slow("variational-lda")])
def test_a_phrase_is_the_name_and_one_top_word(trained, kind):
    if kind != "logistic-lda":
        trained = TopicModel(num_topics=3, model=kind).fit(texts(), verbose=False)
    assert sorted(names(trained)) == sorted(PHRASES.values())
    for name, words in zip(names(trained), trained.topics()["words"], strict=True):
        assert words[0] == name
        assert set(name.split()).isdisjoint(words)


def test_a_phrase_of_one_document_is_not_stored():
    frame = planted(length=3)
    frame.loc[frame["author"] == frame["author"][0], "text"] = "aacars of the aafood"
    model = TopicModel(num_topics=3, epochs=0)
    model.fit(frame, text="text", group_by="author", verbose=False)
    assert "aacars of the aafood" not in model._trained.topics.words


def test_a_vocabulary_is_all_that_is_shown():
    vocabulary = [*words_of("space"), *words_of("food"), "black", "hole"]
    model = TopicModel(num_topics=2, epochs=0, vocabulary=vocabulary).fit(texts(), verbose=False)
    assert {"black", "hole"} <= set(model.topics()["words"].sum()) <= set(vocabulary)


def test_predictions_and_exports_have_names(model, tmp_path):
    answers = model.predict(["a black hole", ""])
    assert answers["predicted_name"].tolist() == ["black hole", ""]
    model.export(tmp_path / "export")
    serve = tf.saved_model.load(tmp_path / "export").signatures["serving_default"]
    served = serve(items=tf.constant([["a black hole"], [""]]))
    assert served["document_name"].numpy().tolist() == [b"black hole", b""]
    assert int(served["document_topic"][0]) == answers["predicted_topic"][0]
    assert [name.decode() for name in served["topic_titles"].numpy()[0]] == names(model)


def test_written_names_are_saved_and_outlast_a_merge(model, trained, tmp_path):
    def write(words, examples):
        assert examples == ["a black hole"] * (words[0] == "black hole")
        return f'"{words[0].title()}"'

    expected = [name.title() for name in names(model)]
    model.name_topics(write, table=["a black hole"]).rename({0: "both", 1: "both"})
    assert names(model) == ["both", expected[2]]
    model.save(tmp_path / "model")
    loaded = keras_llda.load(tmp_path / "model").undo_rename()
    assert names(loaded) == expected
    assert loaded.topics()["topic"].tolist() == [0, 1, 2]
    assert loaded.predict(["a black hole"])["predicted_name"][0] == "Black Hole"
    assert "black hole" in trained.predict(["a black hole"])["predicted_name"].tolist()


def test_repeated_and_empty_answers(model):
    before, answers = names(model), iter(["Things", "things", None])
    with pytest.warns(TopicWarning, match=f"1 topic.* no new name: '2: {before[2]}'"):
        model.name_topics(lambda *_: next(answers))
    assert names(model) in (
        ["Things", f"things ({before[1]})", before[2]],
        [f"Things ({before[0]})", "things", before[2]],
    )


def test_an_error_loses_no_name(model):
    before, answers = names(model), ["First"]
    with pytest.raises(IndexError) as caught:
        model.name_topics(lambda *_: answers.pop())
    assert caught.value.__notes__ == ["1 of 3 topics were named, and stay so."]
    assert names(model) == ["First", *before[1:]]


def test_given_names_are_rewritten_only_if_no_topic_is_numbered(model, planted_model):
    model.rename({0: "mine"}).name_topics(lambda words, _: words[0].upper())
    assert [name.isupper() for name in names(model)] == [False, True, True]
    labelled = copy.copy(planted_model).name_topics(lambda words, _: words[0][2:].upper())
    assert names(labelled) == ["BIRDS", "CARS", "FOOD"]


def test_topics_without_words(tmp_path):
    frame = with_vectors(planted())[["vector"]]
    model = TopicModel(num_topics=2, epochs=0).fit(frame, vector="vector", verbose=False)
    model.save(tmp_path / "model")
    loaded = keras_llda.load(tmp_path / "model")
    assert names(loaded) == ["topic 0", "topic 1"]
    with pytest.raises(InputError, match="no words or examples"):
        loaded.name_topics(lambda *_: "name")
    with pytest.raises(InputError, match="use rename"):
        loaded.name_topics({0: "name"})


def test_the_command(model, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    model.save("model")
    (tmp_path / "new.csv").write_text("text\na black hole\n")
    (tmp_path / "my_namer.py").write_text("def ask(w, e):\n    return (e or w)[0].upper()\n")
    assert main(["name", "model", "--with", "my_namer:missing"]) == 2
    assert "MODULE:FUNCTION" in capsys.readouterr().err
    assert main(["name", "model", "new.csv", "--with", "my_namer:ask"]) == 0
    assert "A BLACK HOLE" in capsys.readouterr().out
    assert "BREAD AND BUTTER" in names(keras_llda.load("model"))
