import json
import os
import subprocess
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from keras_llda.common.errors import InputError
from keras_llda.data.batches import document_batches
from keras_llda.data.corpus import Corpus
from keras_llda.encoders import TextEncoder, VectorEncoder, WordEncoder
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.objectives import Discriminative
from tests import toys
from tests.toys import floats

DOCUMENTS = [
    ["Red fox, red hen", "the café\u2028opens", "机器学习 😀"],
    ["हिन्दी भाषा", "red FOX runs", ""],
    ["Straße กินดี", "", ""],
]
CORPUS = Corpus.from_rows(np.ravel(DOCUMENTS), np.arange(9) // 3, np.arange(9) // 3)


def text_model(kind, **settings):
    encoder = kind.from_corpus(CORPUS, 3, **settings)
    rng = np.random.default_rng(0)
    for weight in encoder.trainable_weights:
        weight.assign(rng.normal(size=weight.shape))
    return LogisticLDA(encoder, 3, Discriminative(), iterations=1)


def first_batch(corpus):
    return next(iter(document_batches(corpus)))


def term_weights(encoder, counts):
    """The terms' rows, and their (1 + ln count) · idf at unit length."""
    rows = [encoder.terms.tolist().index(term) for term in counts]
    weights = (1 + np.log(list(counts.values()))) * encoder.idf.numpy()[rows]
    return rows, weights / np.linalg.norm(weights)


def test_a_texts_logits_are_its_tf_idf_times_the_kernel():
    model = text_model(TextEncoder, vocabulary=["red", "fox", "hen"])
    rows, weights = term_weights(model.encoder, {"red": 2, "hen": 1})
    alone = model(tf.constant([["Red hen, red kite"]]))["item_probabilities_alone"]
    expected = tf.nn.softmax(weights @ model.encoder.kernel.numpy()[rows])
    assert_allclose(alone[0, 0], expected, atol=1e-6)


def test_each_distinct_word_is_one_weighted_item():
    model = text_model(WordEncoder, vocabulary=["red", "fox", "hen"])
    rows, weights = term_weights(model.encoder, {"red": 2, "hen": 1})
    outputs = model(tf.constant([["Red hen", "red kite"]]))
    assert_allclose(outputs["item_weights"][0], 5 * weights, rtol=1e-6)
    expected = tf.nn.softmax(model.encoder.kernel.numpy()[rows])
    assert_allclose(outputs["item_probabilities_alone"][0], expected, atol=1e-6)


@pytest.mark.parametrize("hidden_units", [(), (4, 2)])
def test_raw_and_prepared_texts_predict_alike(hidden_units):
    model = text_model(TextEncoder, hidden_units=hidden_units)
    raw = model(tf.constant(DOCUMENTS))
    for corpus in (CORPUS, model.encoder.prepare(CORPUS)):
        toys.assert_same_weights(model(first_batch(corpus)[0]).values(), raw.values())


@pytest.mark.parametrize("hidden_units", [(), (4, 2)])
def test_raw_and_prepared_words_predict_alike(hidden_units):
    model = text_model(WordEncoder, hidden_units=hidden_units)
    corpus = Corpus.from_rows(["red fox, red hen", "", "机器学习 unseen 😀", "Straße red FOX runs"])
    raw = model(tf.constant(corpus.items[:, None]))["document_probabilities"]
    for form in (corpus, model.encoder.prepare(corpus)):
        assert_allclose(model(first_batch(form)[0])["document_probabilities"], raw, atol=1e-5)


@pytest.mark.parametrize("kind", [TextEncoder, WordEncoder])
def test_a_documents_texts_predict_alike_raw_and_prepared(kind):
    model = text_model(kind)
    corpus = Corpus.from_rows(["hen red", "fox runs"], [0, 0])
    raw = model(tf.constant([["hen red", "fox runs"]]))["document_probabilities"]
    prepared = model(first_batch(model.encoder.prepare(corpus))[0])["document_probabilities"]
    assert_allclose(prepared, raw, atol=1e-5)


@pytest.mark.parametrize("kind", [TextEncoder, WordEncoder])
def test_a_text_predicts_alike_alone_and_padded_among_others(kind):
    model = text_model(kind)
    alone = model(tf.constant([["red FOX runs"]]))["document_probabilities"]
    among = model(tf.constant([DOCUMENTS[0], ["", "red FOX runs", ""]]))["document_probabilities"]
    assert_allclose(among[1:], alone, atol=1e-6)


@pytest.mark.parametrize("kind", [TextEncoder, WordEncoder])
def test_empty_and_unseen_texts_are_no_evidence(kind):
    model = text_model(kind, hidden_units=[4])
    model.compile("sgd")
    texts = ["", "zzz qqq", "?!"]
    prepared = first_batch(model.encoder.prepare(Corpus.from_rows(texts)))[0]
    before = model.get_weights()
    for x in (tf.constant(texts)[:, None], prepared):
        outputs = model(x)
        assert_allclose(outputs["document_probabilities"], np.full((3, 3), 1 / 3), atol=1e-6)
        assert np.isfinite(outputs["item_probabilities"]).all()
        assert not outputs["item_weights"].numpy().any()
        assert np.isfinite(model.train_step((x, [0, 1, 2]))["loss"])
    toys.assert_same_weights(model.get_weights(), before, atol=0)


def test_an_unseen_text_takes_its_documents_topic():
    outputs = text_model(TextEncoder)(tf.constant([["red fox", "zzz"]]))
    assert np.argmax(outputs["item_probabilities"][0, 1]) == np.argmax(
        outputs["document_probabilities"]
    )


@pytest.mark.parametrize("kind", [TextEncoder, WordEncoder])
def test_plain_fit_and_predict_take_raw_text(rng, kind):
    model = LogisticLDA(kind.from_corpus(CORPUS, 3), 3, Discriminative(), iterations=0)
    model.compile(keras.optimizers.SGD(1.0))
    texts = np.array(DOCUMENTS, dtype=object)
    data = (texts, np.arange(3))
    history = model.fit(*data, validation_data=data, epochs=5, verbose=0).history
    assert model.evaluate(*data, verbose=0, return_dict=True)["loss"] == history["val_loss"][-1]
    outputs = model.predict(texts, batch_size=1, verbose=0)
    assert outputs["document_probabilities"].argmax(axis=1).tolist() == [0, 1, 2]
    assert isinstance(outputs["item_probabilities"], np.ndarray)


RELOAD = """
import json, sys
import keras, tensorflow as tf
import keras_llda.encoders, keras_llda.models.logistic_lda

texts, paths = json.load(sys.stdin)
for path in paths:
    keras.saving.load_model(path).save(path)
    model = keras.saving.load_model(path)
    probabilities = model(tf.constant(texts))["document_probabilities"]
    print(json.dumps([model.encoder.terms.tolist(), probabilities.numpy().tolist()]))
"""


@pytest.mark.slow
def test_vocabulary_and_predictions_survive_saving_in_a_process_with_an_ascii_locale(tmp_path):
    words = ["café", "机器", "😀", "हिन्दी", "red"]
    models = [
        text_model(TextEncoder, vocabulary=words),
        text_model(WordEncoder, vocabulary=words, hidden_units=[4]),
    ]
    paths = [str(tmp_path / f"{number}.keras") for number in range(2)]
    for model, path in zip(models, paths, strict=True):
        model.save(path)
    printed = subprocess.run(
        [sys.executable, "-c", RELOAD],
        input=json.dumps([DOCUMENTS, paths]),
        env={**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    for model, line in zip(models, printed.splitlines(), strict=True):
        terms, probabilities = json.loads(line)
        assert terms == model.encoder.terms.tolist()
        assert {"café", "机器", "😀", "हिन्दी"} <= set(terms)
        expected = model(tf.constant(DOCUMENTS))["document_probabilities"]
        assert_allclose(probabilities, expected, atol=1e-6)


def features_of(encoder, vectors):
    return encoder.features(Corpus.from_rows(vectors)).items(np.arange(len(vectors)))


def test_only_dimensions_in_other_units_are_rescaled():
    spreads = [1e-4, 1, 1, 2, 1e4]
    vectors = floats(np.outer([-1, 1], spreads))
    features = features_of(VectorEncoder.from_corpus(Corpus.from_rows(vectors), 2), vectors)
    assert_allclose(features.std(axis=0), [1 / 3, 1, 1, 2, 3, 0], atol=1e-5)


def test_vectors_are_centred_and_a_constant_dimension_stays_0(rng, tmp_path):
    vectors = floats(rng.normal([5, -3, 7], [2, 10, 0], (50, 3)))
    encoder = VectorEncoder.from_corpus(Corpus.from_rows(vectors), 2, hidden_units=[4])
    features = features_of(encoder, vectors)
    assert_allclose(features.mean(axis=0), [0, 0, 0, 1], atol=1e-5)
    assert_allclose(features[:, 2], 0)

    LogisticLDA(encoder, 2).save(tmp_path / "model.keras")
    outputs = keras.saving.load_model(tmp_path / "model.keras")(vectors[None])
    # The network starts at zero, so only the linear part shows.
    expected = tf.nn.softmax(features @ encoder.kernel.numpy())
    assert_allclose(outputs["item_probabilities_alone"][0], expected, atol=1e-6)


def test_nan_in_the_padding_of_vectors_does_not_reach_the_weights():
    model = LogisticLDA(VectorEncoder(2, 2), 2)
    model.compile("sgd")
    model.train_step(({"items": floats([[[1, 2], [np.nan] * 2]]), "weights": [[1, 0]]}, [0]))
    assert np.isfinite(model.encoder.kernel.numpy()).all()


def test_items_of_the_wrong_kind_are_explained():
    with pytest.raises(InputError, match="must be texts"):
        TextEncoder.from_corpus(Corpus.from_rows(np.eye(2)), 2)
    with pytest.raises(InputError, match="must be vectors"):
        VectorEncoder.from_corpus(CORPUS, 2)
    with pytest.raises(InputError, match="must have 2 entries"):
        LogisticLDA(VectorEncoder(2, 2), 2)(np.ones((1, 1, 3)))
