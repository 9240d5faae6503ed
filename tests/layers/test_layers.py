import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from scipy.special import softmax

from keras_llda.common.errors import InputError
from keras_llda.layers import DocumentBeliefs, DocumentMemory, ItemBeliefs, JensenRegularizer
from keras_llda.layers.calibration import Calibration
from keras_llda.ops.beliefs import Beliefs
from tests import oracle
from tests.toys import floats


def test_belief_layers_compose_in_a_functional_model_that_saves(rng, tmp_path):
    inputs = [keras.Input((None, 3)), keras.Input((None,))]
    posterior = DocumentBeliefs(concentration=0.3, label_weight=2.0, iterations=2)(*inputs)
    keras.Model(inputs, ItemBeliefs()(inputs[0], posterior)).save(tmp_path / "beliefs.keras")
    logits, weights = floats(rng.normal(size=(1, 4, 3))), floats([[1, 2, 1, 0]])
    expected = oracle.item_beliefs(logits[0], oracle.mean_field(logits[0], weights[0], 0.3, 2.0, 2))
    result = keras.saving.load_model(tmp_path / "beliefs.keras")([logits, weights])
    assert_allclose(result[0], expected, atol=1e-5)


def test_memory_applies_eq_22_to_the_documents_named():
    memory = DocumentMemory(3, 2)
    memory.counts.assign([[2, 2], [1, 1], [0, 0]])
    memory.update(tf.constant([2, 0]), floats([[0.5, 0.5], [1, 0]]), floats([8, 4]))
    assert_allclose(memory(tf.range(3)), [[2.5, 1.5], [1, 1], [0.5, 0.5]], atol=1e-6)
    assert not memory.trainable_weights


def test_memory_never_reads_a_negative_count():
    memory = DocumentMemory(1, 2)
    memory.counts.assign([[-1e-7, 3]])
    assert memory(tf.constant([0])).numpy().tolist() == [[0, 3]]


def bound_gradient(regularizer, logits):
    logits = tf.Variable(floats(logits))
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(regularizer(tf.nn.log_softmax(logits)))
    return tape.gradient(loss, logits).numpy()


def test_the_bound_has_the_gradient_of_the_regulariser_only_where_it_is_tight(rng):
    logits = rng.normal(size=(6, 4)) + np.arange(4)
    # The layer's γ is K times that of Eq. 23.
    expected = -oracle.gradient(lambda f: oracle.regularizer(f, 3 / 4), logits)
    regularizer = JensenRegularizer(4, balance=3.0)
    assert np.abs(bound_gradient(regularizer, logits) - expected).max() > 0.05
    regularizer.usage.assign(softmax(logits, axis=1).mean(axis=0))
    assert_allclose(bound_gradient(regularizer, logits), expected, atol=1e-6)


def test_with_a_prior_the_tight_bound_has_the_gradient_of_the_divergence(rng):
    logits, prior = rng.normal(size=(6, 3)), np.array([0.6, 0.3, 0.1])
    regularizer = JensenRegularizer(3, balance=2.0, prior=[6, 3, 1])
    regularizer.usage.assign(softmax(logits, axis=1).mean(axis=0))

    def divergence(f):
        return prior @ np.log(prior / softmax(f, axis=1).mean(axis=0))

    expected = 2 * oracle.gradient(divergence, logits)
    assert_allclose(bound_gradient(regularizer, logits), expected, atol=1e-6)
    assert_allclose(regularizer.divergence(), divergence(logits), rtol=1e-5)


def test_usage_follows_eq_26_and_ignores_an_empty_batch():
    regularizer = JensenRegularizer(2, usage_rate=0.25)
    regularizer.update(floats([9, 1]))
    regularizer.update(floats([0, 0]))
    assert_allclose(regularizer.usage.numpy(), [0.6, 0.4], atol=1e-6)


def test_calibration_treats_each_kind_of_belief_separately():
    calibration, beliefs = Calibration(2), Beliefs(*[tf.constant([[1.0, 2.0]])] * 3)
    assert_allclose(calibration(beliefs), beliefs)
    calibration.scales.assign([1, 2, 3])
    calibration.offsets.assign([[0, 1], [0, 0], [-1, 0]])
    assert_allclose(calibration(beliefs), [[[1, 3]], [[2, 4]], [[2, 6]]])


@pytest.mark.parametrize(
    ("layer", "settings"),
    [
        (ItemBeliefs, {"as_logits": True}),
        (DocumentBeliefs, {"concentration": 2.0, "label_weight": 0.0, "iterations": 7}),
        (DocumentMemory, {"num_documents": 5, "num_topics": 2}),
        (
            JensenRegularizer,
            {"num_topics": 2, "balance": 3.0, "prior": [0.25, 0.75], "usage_rate": 0.5},
        ),
    ],
)
def test_settings_survive_serialisation(layer, settings):
    copy = keras.saving.deserialize_keras_object(
        keras.saving.serialize_keras_object(layer(**settings))
    )
    assert settings.items() <= copy.get_config().items()


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: DocumentBeliefs(concentration=0), "concentration"),
        (lambda: DocumentBeliefs(label_weight=float("nan")), "label_weight"),
        (lambda: DocumentBeliefs(iterations=1.5), "iterations"),
        (lambda: DocumentMemory(0, 2), "num_documents"),
        (lambda: JensenRegularizer(2, balance=-1), "balance"),
        (lambda: JensenRegularizer(2, usage_rate=1.5), "usage_rate"),
        (lambda: JensenRegularizer(2, prior=[1, 0]), "prior"),
        (lambda: JensenRegularizer(2, prior=[1, 1, 1]), "prior"),
    ],
)
def test_a_bad_setting_is_named(make, name):
    with pytest.raises(InputError, match=f"{name} must"):
        make()
