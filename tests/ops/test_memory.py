import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import softmax

from keras_llda.ops import memory
from tests import oracle
from tests.toys import floats


def updated(table, observed, ids, sizes):
    """The table after a batch. `sizes` has an entry a document."""
    table, ids = floats(table), np.asarray(ids, np.int32)
    changes = memory.count_changes(table[ids], floats(observed), ids, floats(sizes)[ids])
    return tf.Variable(table).scatter_add(changes).numpy()


def test_eq_22_uses_each_documents_own_size(rng):
    table, beliefs, sizes = rng.uniform(0, 3, (4, 3)), rng.dirichlet([1] * 3, 3), [9, 1, 4, 50]
    expected = table.copy()
    for document, belief in zip([3, 0, 1], beliefs, strict=True):
        expected[document] = oracle.update_counts(table[document], belief, sizes[document])
    assert_allclose(updated(table, beliefs, [3, 0, 1], sizes), expected, atol=1e-5)


@pytest.mark.parametrize("rows", [1, 2, 12])
def test_many_items_of_a_document_equal_eq_22_repeated_on_their_mean(rng, rows):
    beliefs = rng.dirichlet([1] * 3, 12)
    expected = counts = np.array([4.0, 0, 0])
    for _ in beliefs:
        expected = oracle.update_counts(expected, beliefs.mean(axis=0), 4)
    result = updated([counts], beliefs.reshape(rows, -1, 3).sum(axis=1), [0] * rows, [4])
    assert_allclose(result[0], expected, atol=1e-5)


def test_padding_changes_no_count():
    assert updated([[1, 2], [0, 0]], np.zeros((2, 2)), [0, 1], [1, 0]).tolist() == [[1, 2], [0, 0]]


@given(
    seed=st.integers(0, 999),
    rows=st.sampled_from([1, 5, 500]),
    size=st.sampled_from([0.0, 0.3, 1.0, 2.0, 1e3, 1e9]),
    weight=st.sampled_from([0.0, 1e-6, 1.0, 1e3]),
)
def test_counts_stay_between_0_and_the_documents_size(seed, rows, size, weight):
    rng = np.random.default_rng(seed)
    table = size * rng.dirichlet([0.05] * 4, 2)
    observed = weight * rng.dirichlet([0.05] * 4, rows)
    result = updated(table, observed, rng.integers(2, size=rows), [size, size])
    assert result.min() >= -1e-5 * size
    assert_allclose(result.sum(axis=1), size, rtol=1e-4)


def test_stored_counts_with_a_label_give_eq_14():
    posterior = memory.posterior_from_counts(floats([[1, 2]]), 0.5, 10.0, 0, tf.constant([0]))
    assert_allclose(posterior, [[11.5, 2.5]])


def stream(logits, counts, size, label_weight=1.5, weights=None):
    weights = np.ones(len(logits)) if weights is None else weights
    arrays = (floats([values]) for values in (logits, weights, counts, size))
    step = memory.stream(*arrays, 0.5, label_weight, 2)
    return step.counts[0].numpy(), softmax(step.document[0]), softmax(step.item[0], axis=-1)


def test_stream_is_algorithm_2(rng):
    logits, counts = rng.normal(size=(6, 3)), np.array([3.0, 2.5, 1.0])
    new_counts, document, items = stream(logits, counts, 20)
    # The paper's loop counts the uniform start as an iteration.
    for item, result in zip(logits, items, strict=True):
        counts, _, expected = oracle.algorithm_2(item, counts, 20, 0.5, 1.5, 3)
        assert_allclose(result, expected, atol=1e-5)
    assert_allclose(new_counts, counts, atol=1e-5)
    assert_allclose(document, oracle.algorithm_2(0, counts, 20, 0.5, 1.5, 3)[1], atol=1e-5)


def test_a_new_stream_starts_as_algorithm_2_without_the_label(rng):
    logits, counts = rng.normal(size=(5, 3)), np.zeros(3)
    new_counts, _, items = stream(logits, counts, 0, label_weight=100.0)
    for item, result in zip(logits, items, strict=True):
        counts, _, expected = oracle.algorithm_2(item, counts, np.inf, 0.5, 0, 1)
        assert_allclose(result, expected, atol=1e-5)
    assert_allclose(new_counts, counts, atol=1e-5)


def test_a_large_label_weight_does_not_tie_a_document_to_its_first_item():
    _, document, _ = stream([[1, 0]] + [[0, 2]] * 9, [0, 0], 0, label_weight=2000.0)
    assert_allclose(document, [0, 1], atol=1e-6)


@pytest.mark.parametrize("size", [0, 1e6, 1e9])
def test_a_long_memory_counts_every_item(rng, size):
    counts, _, _ = stream(rng.normal(size=(8, 3)), np.zeros(3), size)
    assert counts.sum() == pytest.approx(8, rel=1e-4)


def test_a_memory_of_1_holds_the_last_item(rng):
    counts, _, items = stream(rng.normal(size=(4, 3)), np.zeros(3), 1, weights=[1, 1, 1, 0])
    assert_allclose(counts, items[2], atol=1e-6)


def test_a_call_without_items_keeps_the_counts():
    counts, _, items = stream(np.zeros((0, 2)), [1, 7], 10)
    assert counts.tolist() == [1, 7]
    assert items.shape == (0, 2)
