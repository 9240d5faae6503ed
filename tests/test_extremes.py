"""Beliefs stay finite and sum to 1, and counts stay non-negative, at the ends of every range."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from keras_llda import LogisticLDA
from keras_llda.layers import DocumentBeliefs, DocumentMemory, JensenRegularizer
from keras_llda.objectives import Discriminative, Online, Variational
from keras_llda.ops import gibbs, lda

LOGITS = st.sampled_from([0, 1, -1, 88, -88, 1e4, -1e4, 2.0**100, -(2.0**100)]) | st.floats(
    -50, 50, width=32
)
WEIGHTS = st.sampled_from([0, 2.0**-20, 0.25, 1, 1e6])
CONCENTRATIONS = st.sampled_from([1e-5, 0.01, 1, 1e9])
SETTINGS = st.fixed_dictionaries(
    {
        "concentration": CONCENTRATIONS,
        "label_weight": st.sampled_from([1e-30, 1, 200, 9e11]),
        "iterations": st.sampled_from([0, 1, 5]),
    }
)


@st.composite
def batches(draw, logits=LOGITS):
    """Returns logits, [documents, items, topics], weights and labels."""
    shape = [draw(st.sampled_from(sizes)) for sizes in ([1, 3], [1, 2, 40], [2, 5, 300])]
    return (
        draw(arrays(np.float32, shape, elements=logits)),
        draw(arrays(np.float32, shape[:2], elements=WEIGHTS)),
        draw(arrays(np.int32, shape[0], elements=st.integers(-1, shape[2] - 1))),
    )


def assert_distributions(values):
    values = np.asarray(values)
    assert (values >= 0).all()
    np.testing.assert_allclose(values.sum(axis=-1), 1, atol=1e-4)


def assert_counts(counts, totals):
    assert (np.asarray(counts) >= 0).all()
    np.testing.assert_allclose(np.sum(counts, axis=-1), totals, rtol=1e-3, atol=1e-9)


@settings(max_examples=100)
@given(batches(), SETTINGS)
def test_a_prediction_is_a_distribution(batch, chosen):
    logits, weights, _ = batch
    model = LogisticLDA(keras.layers.Identity(), logits.shape[-1], **chosen)
    answers = model({"items": logits, "weights": weights})
    for name in ("document_probabilities", "item_probabilities", "item_probabilities_alone"):
        assert_distributions(answers[name])


@settings(max_examples=100)
@given(batches(), SETTINGS)
def test_the_posterior_holds_the_prior_the_items_and_the_label(batch, chosen):
    logits, weights, labels = batch
    posterior = DocumentBeliefs(**chosen)(logits, weights, labels=labels)
    prior = logits.shape[-1] * chosen["concentration"]
    assert_counts(posterior, prior + weights.sum(axis=1) + chosen["label_weight"])


@pytest.mark.slow
@given(batches(), SETTINGS, st.sampled_from([0, 0.5, 1, 7, 1e9]))
def test_a_stream_keeps_its_counts_within_its_memory(batch, chosen, size):
    logits, weights, _ = batch
    model = LogisticLDA(keras.layers.Identity(), logits.shape[-1], **chosen)
    answers = model.stream({"items": logits, "weights": weights}, document_size=size)
    assert_distributions(answers["document_probabilities"])
    assert_distributions(answers["item_probabilities"])
    memory, seen = max(size, 1), weights.sum(axis=1, dtype=float)
    with np.errstate(divide="ignore", invalid="ignore"):
        kept = -memory * np.expm1(np.where(seen > 0, seen * np.log1p(-1 / memory), 0))
    assert_counts(answers["counts"], kept if size else seen)


@settings(max_examples=100)
@given(batches(), st.sampled_from([0, 1e-6, 1, 2, 1e9]), st.integers(1, 4))
def test_stored_counts_stay_between_nothing_and_the_documents_size(batch, size, steps):
    logits, weights, labels = batch
    memory, ids = DocumentMemory(2, logits.shape[-1]), labels % 2
    for step in range(steps):
        observed = tf.reduce_sum(tf.nn.softmax(np.roll(logits, step, 2)) * weights[..., None], 1)
        memory.update(tf.constant(ids), observed, tf.fill(ids.shape, float(size)))
        counts = memory(tf.range(2)).numpy()
        assert (counts >= 0).all()
        assert (counts.sum(axis=1) <= size * 1.001).all()
        assert (memory.counts.numpy() >= -1e-5 * size).all()


@given(batches())
def test_topic_usage_stays_a_distribution(batch):
    logits, weights, _ = batch
    regularizer = JensenRegularizer(logits.shape[-1], usage_rate=0.999)
    for _ in range(20):
        regularizer.update(tf.reduce_sum(tf.nn.softmax(logits) * weights[..., None], [0, 1]))
    assert_distributions(regularizer.usage)
    assert np.isfinite(regularizer.divergence())
    assert np.isfinite(regularizer(tf.nn.log_softmax(logits))).all()


@pytest.mark.slow
@settings(max_examples=60)
@given(batches(LOGITS.filter(lambda f: abs(f) <= 1e4)), SETTINGS, st.integers(0, 2))
def test_a_training_step_leaves_every_variable_finite(batch, chosen, kind):
    logits, weights, labels = batch
    count, num_topics = len(labels), logits.shape[-1]
    objective = [Online(count, **chosen), Variational(**chosen), Discriminative()][kind]
    if isinstance(objective, Discriminative):  # Its true gradient passes float32: docs/limits.md.
        chosen = chosen | {"label_weight": min(chosen["label_weight"], 200)}
    encoder = keras.layers.Dense(num_topics, kernel_initializer="identity")
    model = LogisticLDA(encoder, num_topics, objective, **chosen)
    model.compile("sgd", run_eagerly=True)
    x = {"items": logits, "weights": weights}
    x |= {"document_id": np.arange(count), "document_size": weights.sum(axis=1)}
    assert np.isfinite(model.train_on_batch(x, labels)).all()
    assert all(np.isfinite(variable).all() for variable in model.get_weights())


@given(batches(), CONCENTRATIONS)
def test_classic_lda_shares_out_every_word(batch, concentration):
    logits, weights, _ = batch
    alone, counts = tf.nn.softmax(logits), tf.constant(np.minimum(np.ceil(weights), 1000))
    prior = tf.fill(logits.shape[-1:], float(concentration))
    assert_counts(lda.settle(alone, counts, prior, 5), np.sum(counts, axis=1))
    drawn = gibbs.assign_topics(gibbs.floored(alone), counts, tf.constant([0, 1]))
    assert_counts(drawn.by_document(tf.shape(alone)), np.sum(counts, axis=1))
