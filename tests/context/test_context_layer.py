"""The learned context, against loops that follow its equation."""

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import digamma, softmax

import keras_llda
from keras_llda import InputError, LogisticLDA
from keras_llda.layers import LearnedContext, context
from keras_llda.objectives import Discriminative
from keras_llda.ops.context import BANDS


def random_context(rng, ordered=True):
    layer = LearnedContext(3, ordered)
    layer.set_weights([rng.normal(scale=0.5, size=weight.shape) for weight in layer.weights])
    return layer


def by_hand(layer, logits):
    """For one document without padding."""
    own = np.exp(layer.log_scale.numpy()) * logits + layer.offsets.numpy()
    if layer.mixing is not None:
        own += (logits - logits.mean(axis=1, keepdims=True)) @ layer.mixing.numpy()
    beliefs, bias, count = softmax(own, axis=1), layer.bias, len(logits)
    matrices = bias.strengths.numpy()[:, None, None] * np.eye(3)
    matrices = matrices + (0 if bias.mixing is None else bias.mixing.numpy())
    found = own + bias.offsets.numpy()
    for n in range(count):
        expected = digamma(0.5 + beliefs.sum(axis=0) - beliefs[n])
        found[n] += (expected - expected.mean()) @ matrices[0]
        bands = [side * np.array(band) for side in (-1, 1) for band in BANDS]
        for band, matrix in zip(bands, matrices[1:], strict=True):
            near = [n + j for j in band if 0 <= n + j < count]
            found[n] += 2 / len(band) ** 0.5 * beliefs[near].sum(axis=0) @ matrix
        hats = np.maximum(1 - np.abs(4 * (n + 0.5) / count - np.arange(5)), 0)
        position = np.concatenate([np.arange(3) == n, np.arange(3) == count - 1 - n, hats])
        found[n] += position @ bias.positions.numpy()
    return found


@pytest.mark.parametrize("most_mixed", [128, 2])
def test_it_follows_its_equation_wherever_the_padding_is(rng, monkeypatch, most_mixed):
    monkeypatch.setattr(context, "MOST_TOPICS_TO_MIX", most_mixed)
    layer, logits = random_context(rng), rng.normal(size=(3, 14, 3))
    present = rng.random((3, 14)) < [[1], [0.7], [0.2]]
    found = layer(logits, present.astype(float)).numpy()
    for own, kept, answer in zip(logits, present, found, strict=True):
        assert_allclose(answer[kept], by_hand(layer, own[kept]), atol=1e-4)


def test_without_order_the_items_may_be_shuffled(rng):
    layer, logits = random_context(rng, ordered=False), rng.normal(size=(1, 6, 3))
    order, weights = rng.permutation(6), np.ones((1, 6))
    shuffled = layer(logits[:, order], weights)
    assert_allclose(shuffled, layer(logits, weights).numpy()[:, order], atol=1e-5)


def test_a_stream_reads_only_earlier_items_however_it_is_cut(rng):
    model = LogisticLDA(keras.layers.Identity(), 3, context=random_context(rng))
    items = rng.normal(size=(2, 12, 3)).astype("float32")
    whole = model.stream(items)["item_probabilities"].numpy()
    first = model.stream(items[:, :9])
    second = model.stream(items[:, 9:], first["counts"], recent=first["recent"])
    assert_allclose(first["item_probabilities"], whole[:, :9], atol=1e-5)
    assert_allclose(second["item_probabilities"], whole[:, 9:], atol=1e-5)
    with pytest.raises(InputError, match="both counts and recent"):
        model.stream(items, first["counts"])


def test_model_fit_teaches_it_a_sequence_and_a_keras_file_keeps_it(rng, tmp_path):
    labels = (rng.integers(3, size=(64, 1)) + np.arange(4)) % 3
    items = 4 * np.eye(3, dtype="float32")[labels]
    items[:, 2] = 0  # Only its neighbours tell this item's topic.
    layer = LearnedContext(3, ordered=True)
    model = LogisticLDA(keras.layers.Identity(), 3, Discriminative(), context=layer, item_dropout=0)
    model.compile(keras.optimizers.Adam(0.1))
    model.fit(items, {"item_labels": labels}, epochs=15, verbose=0)
    model.save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    for answer in (model(items), model.stream(items)):
        assert (answer["item_probabilities"].numpy().argmax(axis=-1) == labels).all()


def test_a_model_that_cannot_use_one_says_so():
    with pytest.raises(InputError, match=r"LearnedContext\(4\)"):
        LogisticLDA(keras.layers.Identity(), 4, context=LearnedContext(3))
    corpus = keras_llda.Corpus.from_rows(["red wine", "dark star"], labels=[0, 1])
    words = LogisticLDA(keras_llda.encoders.WordEncoder.from_corpus(corpus, 2), 2)
    with pytest.raises(InputError, match="not words"):
        keras_llda.learn_context(words, corpus)
