"""Short texts without groups: with a few labels, only names, or nothing."""

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from keras_llda.optimizers import RowAdagrad
from numpy.testing import assert_allclose
from scipy.special import digamma, log_softmax, softmax
from sklearn.metrics import adjusted_rand_score

import keras_llda
from keras_llda import Corpus, InputError, LogisticLDA, TopicModel, TopicWarning
from keras_llda.cli.main import main
from keras_llda.data import graph
from keras_llda.encoders import WordEncoder, linear
from keras_llda.objectives import Discriminative, Neighbourhoods
from tests.planted import NAMES, planted, texts_of, words_of

SKEWED = (240, 80, 40, 20, 20)


def lone(sizes=(60, 60, 60), seed=0):
    labels = np.random.default_rng(seed).permutation(np.repeat(NAMES[: len(sizes)], sizes)).tolist()
    return pd.DataFrame({"text": texts_of(labels, 7, 0.85, seed), "label": labels})


def fit(frame, label=None, **settings):
    return TopicModel(**settings).fit(frame, text="text", label=label, verbose=False)


def with_few(frame, each):
    return frame.assign(label=frame["label"].where(frame.groupby("label").cumcount() < each))


def describe(*names):
    return {name: " ".join(words_of(name, 3)) for name in names}


def accuracy(model, frame):
    return np.mean(model.predict(frame)["predicted_topic"] == frame["label"])


@pytest.fixture(scope="module")
def discovered():
    return fit(lone(SKEWED), num_topics=5)


def test_topics_have_their_true_sizes_and_the_largest_comes_first(discovered):
    assert discovered.plan.objective == "neighbourhoods"
    assert_allclose(discovered.topics()["share"], np.divide(SKEWED, sum(SKEWED)), atol=0.03)
    new = lone(SKEWED, seed=1)
    assert adjusted_rand_score(new["label"], discovered.predict(new)["predicted_topic"]) > 0.9


def test_an_answer_depends_on_no_other_text(discovered):
    new = lone(seed=1)
    together = discovered.predict(new).iloc[[7]]
    pd.testing.assert_frame_equal(discovered.predict(new.iloc[[7]]), together, atol=1e-5)


@pytest.mark.slow
def test_a_few_labels_do_not_even_out_or_swallow_skewed_classes():
    model, new = fit(with_few(lone(SKEWED), 3), "label"), lone(SKEWED, seed=1)
    shares = model.predict(new)["predicted_topic"].value_counts(normalize=True)
    assert_allclose(shares[list(NAMES[:5])], np.divide(SKEWED, sum(SKEWED)), atol=0.03)
    assert accuracy(model, new) > 0.95


def test_the_class_with_most_labels_does_not_swallow_faint_texts():
    topics = np.repeat(np.arange(5), (250, 100, 50, 50, 50))
    is_labelled = pd.Series(topics).groupby(topics).cumcount() < np.take((8, 2, 2, 1, 1), topics)
    texts = texts_of([NAMES[topic] for topic in topics], length=40, signal=0.2, seed=2)
    corpus = Corpus.from_rows(texts, labels=np.where(is_labelled, topics, -1))
    encoder = WordEncoder.from_corpus(corpus, 5)
    keras_llda.initialize(encoder, corpus)
    found = keras_llda.predict(LogisticLDA(encoder, 5), corpus).topics
    assert np.mean(found == 0) == pytest.approx(0.5, abs=0.08)


@pytest.mark.slow
def test_labels_that_cut_across_the_neighbourhoods_win():
    frame = lone((200, 200, 200))
    frame["label"] = np.random.default_rng(0).choice(["glad", "sad"], len(frame))
    frame["text"] += frame["label"].map({"glad": " wonderful", "sad": " terrible"})
    with pytest.warns(TopicWarning, match="labelled ones alone"):
        model = fit(with_few(frame, 60), "label")
    assert accuracy(model, frame) > 0.9


@pytest.mark.slow
def test_texts_beyond_the_graph_are_learned_from(monkeypatch):
    for module in (graph, linear):
        monkeypatch.setattr(module, "MOST_LINKED", 100)
    frame = lone((200, 200))
    frame.loc[frame.query("label == 'cars'").index[:4], "text"] += " zyxw"
    model = fit(frame, topic_names=describe("birds", "cars"))
    assert model.predict(["zyxw"])["predicted_topic"].tolist() == ["cars"]


def test_the_number_of_topics_is_chosen_and_printed(tmp_path, capsys):
    lone((50,) * 4).to_csv(tmp_path / "t.csv")
    main(["train", str(tmp_path / "t.csv"), "--text", "text", "--output", str(tmp_path / "m")])
    assert "Chose 4 topics." in capsys.readouterr().out
    assert len(keras_llda.load(tmp_path / "m").topics()) == 4


@pytest.mark.slow
def test_the_number_is_chosen_for_groups_too():
    frame = planted((70,) * 3, signal=0.8)
    model = TopicModel().fit(frame, text="text", group_by="author", verbose=False)
    assert len(model.topics()) == 3


def test_names_alone_classify_and_are_saved(tmp_path):
    lone().drop(columns="label").to_csv(tmp_path / "t.csv")
    names = [f"{name}={text}" for name, text in describe(*NAMES[:3]).items()]
    table, output = str(tmp_path / "t.csv"), str(tmp_path / "m")
    main(["train", table, "--text", "text", "--output", output, "--topic-names", *names])
    model = keras_llda.load(tmp_path / "m")
    assert model.topic_names == describe(*NAMES[:3])
    # Most of these texts have no word of any description.
    assert accuracy(model, lone(seed=1)) > 0.95


@pytest.mark.slow
def test_names_combine_with_labels_seed_words_and_discovered_topics():
    frame = with_few(lone((60,) * 4), 2)
    frame["label"] = frame["label"].where(frame["label"] == "birds")
    anchors = {"topic_names": describe("cars"), "seed_words": {"food": words_of("food", 2)}}
    model = fit(frame, "label", num_topics=4, **anchors).rename({3: "music"})
    assert accuracy(model, lone((60,) * 4, seed=1)) > 0.95


@pytest.mark.slow
def test_a_name_that_no_text_has_is_pointed_out():
    with pytest.warns(TopicWarning) as warned:
        fit(lone(), topic_names=describe("birds", "cars") | {"zoology": ""})
    assert any("No word of the topic name(s) 'zoology'" in str(w.message) for w in warned)


@pytest.mark.parametrize("names", ["birds", ["a", "A "], ["a", ""], {"a": 1}, [1, 2]])
def test_bad_names_are_refused(names):
    with pytest.raises(InputError, match="topic_names"):
        fit(lone(), topic_names=names)


def test_the_loss_is_the_cross_entropy_with_the_neighbours_or_the_label():
    objective = Neighbourhoods(3, concentration=0.5, unlabelled_weight=0.25)
    model = LogisticLDA(keras.layers.Identity(), 2, objective, one_topic=True)
    counts, logits = np.array([[1.0, 9], [7, 3], [0, 0]]), np.array([[1.0, 0], [0, 2], [5, 0]])
    objective.memory.counts.assign(counts)
    x = {"items": logits[:, None], "document_id": np.arange(3)}
    model.compile()
    _, loss, _ = model._forward((x, np.array([-1, 0, -1])), training=True)
    losses = -log_softmax(logits, axis=1)
    expected = (0.25 * softmax(digamma(0.5 + counts[0])) @ losses[0] + losses[1, 0]) / 1.25
    assert float(loss) == pytest.approx(expected, rel=1e-5)


def test_the_margin_comes_off_the_labels_logit():
    model = LogisticLDA(keras.layers.Identity(), 2, Discriminative(margin=3), one_topic=True)
    model.compile()
    logs = model.evaluate(np.array([[[3.0, 0]]]), np.array([0]), verbose=0, return_dict=True)
    assert logs["document_loss"] == pytest.approx(np.log(2))


def test_the_items_of_one_topic_multiply_in_a_stream_too():
    model = LogisticLDA(keras.layers.Identity(), 2, one_topic=True)
    x = {"items": tf.constant([[[1.0, 0], [0, 2]]]), "weights": tf.constant([[3.0, 4]])}
    logits = np.array([[0.6, 1.6]])
    assert_allclose(model(x)["document_probabilities"], softmax(logits), rtol=1e-5)
    first = model.stream(x)
    assert_allclose(first["counts"], 7 * softmax(logits), rtol=1e-5)
    second = model.stream(x, first["counts"])
    assert_allclose(second["document_probabilities"], softmax(2 * logits), rtol=1e-5)


def test_model_fit_alone_learns_the_topics_from_the_neighbours(tmp_path):
    frame, new = lone(), lone(seed=1)
    corpus = Corpus.from_rows(frame["text"])
    encoder = WordEncoder.from_corpus(corpus, 3)
    corpus = encoder.prepare(corpus)
    model = LogisticLDA(encoder, 3, Neighbourhoods(corpus.num_documents))
    keras_llda.initialize(model, corpus)
    encoder.kernel.assign(0 * encoder.kernel)
    model.compile(RowAdagrad(0.4))
    model.fit(keras_llda.document_batches(corpus, shuffle=True), shuffle=False, verbose=0)
    model.save(tmp_path / "m.keras")
    loaded = keras.saving.load_model(tmp_path / "m.keras")
    found = keras_llda.predict(loaded, Corpus.from_rows(new["text"])).topics
    assert adjusted_rand_score(new["label"], found) > 0.9


def test_a_few_like_long_texts_do_not_force_two_related_topics_together():
    topics = np.repeat(["birds", "cars", "food", "wine"], (80, 80, 80, 8)).tolist()
    family = ["trees" if topic in ("birds", "cars") else topic for topic in topics]
    own, shared = texts_of(topics, 15, 0.5), texts_of(family, 40, 0.8, seed=1)
    corpus = Corpus.from_rows([" ".join(parts) for parts in zip(own, shared, strict=True)])
    encoder = WordEncoder.from_corpus(corpus, 3)
    keras_llda.initialize(encoder, corpus)
    found = keras_llda.predict(LogisticLDA(encoder, 3), corpus).topics
    assert adjusted_rand_score(topics[:240], found[:240]) > 0.9
