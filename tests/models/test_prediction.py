import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from scipy.special import softmax

from keras_llda.common.errors import InputError
from keras_llda.data.batches import document_batches
from keras_llda.data.corpus import Corpus
from keras_llda.encoders import VectorEncoder
from keras_llda.models.logistic_lda import LogisticLDA
from tests import oracle, toys
from tests.toys import floats, linear_model

SETTINGS = {"concentration": 0.4, "label_weight": 1.5, "iterations": 2}
ITEM_OUTPUTS = ("item_probabilities", "item_probabilities_alone", "item_weights")


@pytest.fixture
def model():
    """Its items are their own logits."""
    return linear_model(np.eye(3), item_dropout=0.5, **SETTINGS)


@pytest.fixture
def items(rng):
    return floats(rng.normal(size=(4, 7, 3)))


def expected_beliefs(document):
    posterior = oracle.mean_field(document, np.ones(len(document)), *SETTINGS.values())
    return oracle.label_belief(posterior, 1.5), oracle.item_beliefs(document, posterior)


def test_predict_gives_the_mean_field_beliefs_and_changes_nothing(model, items):
    before = [variable.numpy() for variable in model.variables]
    outputs = model.predict(items, batch_size=2, verbose=0)
    documents, in_context = zip(*map(expected_beliefs, items), strict=True)
    assert_allclose(outputs["document_probabilities"], documents, atol=1e-5)
    assert_allclose(outputs["item_probabilities"], in_context, atol=1e-5)
    assert_allclose(outputs["item_probabilities_alone"], softmax(items, axis=-1), atol=1e-6)
    assert (outputs["item_weights"] == 1).all()
    toys.assert_same_weights(model.variables, before, atol=0)
    for name, again in model.predict_on_batch(items[:2]).items():
        assert isinstance(again, np.ndarray)
        assert (again == outputs[name][:2]).all()


@pytest.mark.parametrize("filler", [0.0, 1e30, np.nan])
def test_a_prediction_ignores_padding_item_order_and_other_documents(model, items, rng, filler):
    alone = model(items[:1])
    places = rng.permutation(12)[:7]
    batch, weights = np.full((3, 12, 3), filler, np.float32), np.zeros((3, 12), np.float32)
    batch[0, :7], weights[0, :7] = items[1], 1
    batch[2, places], weights[2, places] = items[0], 1
    mixed = model({"items": batch, "weights": weights})
    assert_allclose(mixed["document_probabilities"][2:], alone["document_probabilities"], atol=1e-6)
    for name in ITEM_OUTPUTS:
        assert_allclose(mixed[name].numpy()[2, places], alone[name][0], atol=1e-6)
    assert_allclose(mixed["document_probabilities"][1], 1 / 3, atol=1e-6)
    assert np.isfinite(mixed["item_probabilities"]).all()


@pytest.mark.parametrize("steps_per_execution", [1, 2])
def test_batches_of_different_widths_give_one_padded_array(model, rng, steps_per_execution):
    sizes = [1, 2, 11, 3, 4]
    vectors, groups = floats(rng.normal(size=(sum(sizes), 3))), np.repeat(np.arange(5), sizes)
    # The labels must make no difference.
    corpus = Corpus.from_rows(vectors, groups, labels=groups % 3, item_labels=groups % 2)
    model.compile(steps_per_execution=steps_per_execution)
    outputs = model.predict(document_batches(corpus, 2), verbose=0)

    assert all(isinstance(values, np.ndarray) for values in outputs.values())
    assert outputs["item_probabilities"].shape == (5, 12, 3)
    documents, in_context = zip(
        *(expected_beliefs(vectors[groups == d]) for d in range(5)), strict=True
    )
    real = outputs["item_weights"] > 0
    assert_allclose(outputs["document_probabilities"], documents, atol=1e-5)
    assert_allclose(outputs["item_probabilities"][real], np.concatenate(in_context), atol=1e-5)


def test_an_empty_string_is_padding_for_any_encoder_of_texts():
    encoder = keras.Sequential(
        [keras.Input((), dtype="string"), keras.layers.Hashing(50), keras.layers.Embedding(50, 3)]
    )
    model = LogisticLDA(encoder, 3, iterations=0)
    texts = np.array([["one", "", "two"]], dtype=object)
    assert model.predict(texts, verbose=0)["item_weights"].tolist() == [[1, 0, 1]]
    x, _ = next(iter(document_batches(Corpus.from_rows(texts[0], [0, 0, 0]))))
    assert model(x)["item_weights"].numpy().tolist() == [[1, 0, 1]]


def test_an_item_may_have_several_parts(items):
    parts = {"left": keras.Input((3,), name="left"), "right": keras.Input((3,), name="right")}
    model = LogisticLDA(keras.Model(parts, parts["left"] - parts["right"]), 3, **SETTINGS)
    outputs = model({"items": {"left": 3 * items, "right": 2 * items}})
    assert_allclose(outputs["document_probabilities"][0], expected_beliefs(items[0])[0], atol=1e-5)


def test_a_first_call_adds_the_head(items):
    model = LogisticLDA(keras.layers.Dense(8), 5)
    assert model(items)["item_probabilities"].shape == (4, 7, 5)
    assert [tuple(w.shape) for w in model.trainable_weights] == [(3, 8), (8,), (8, 5), (5,)]


def test_a_document_without_items_is_uniform(model):
    outputs = model(np.zeros((2, 0, 3), np.float32))
    assert_allclose(outputs["document_probabilities"], np.full((2, 3), 1 / 3), atol=1e-6)


def test_topics_of_one_name_are_added_together(model, items, tmp_path):
    merged = linear_model(np.eye(3), topic_names=np.array(["b", "a", "b"]), **SETTINGS)
    merged(items)
    merged.save(tmp_path / "merged.keras")
    merged = keras.saving.load_model(tmp_path / "merged.keras")
    assert merged.topic_names == ("b", "a", "b")
    merge = floats([[1, 0], [0, 1], [1, 0]])
    for name in ("document_probabilities", "item_probabilities", "item_probabilities_alone"):
        assert_allclose(merged(items)[name], model(items)[name] @ merge, atol=1e-6)
    streamed = merged.stream(items)
    assert streamed["counts"].shape == (4, 3)
    assert streamed["document_probabilities"].shape == (4, 2)


def test_calibration_applies_to_predictions(model, items):
    plain = model(items)["document_probabilities"].numpy()
    model.calibration.scales.assign([2, 1, 1])
    expected = plain**2 / (plain**2).sum(axis=1, keepdims=True)
    assert_allclose(model(items)["document_probabilities"], expected, atol=1e-6)


def test_stream_is_algorithm_2(model, items):
    counts = np.array([3.0, 2.5, 1.0])
    result = model.stream(items[:1, :1], counts[None], document_size=20)
    counts, _, item = oracle.algorithm_2(items[0, 0], counts, 20, 0.4, 1.5, 3)
    assert_allclose(result["counts"][0], counts, atol=1e-5)
    assert_allclose(result["item_probabilities"][0, 0], item, atol=1e-5)


def test_a_stream_split_over_calls_equals_one_call(model, items):
    sizes = [0, 1, 4, 100]
    whole = model.stream(items, document_size=sizes)
    counts, parts = None, []
    for part in np.split(items, [1, 1, 6], axis=1):
        result = model.stream(part, counts, document_size=sizes)
        counts = result["counts"].numpy()
        parts.append(result["item_probabilities"])
    assert_allclose(np.concatenate(parts, axis=1), whole["item_probabilities"], atol=1e-6)
    assert_allclose(counts, whole["counts"], atol=1e-6)
    assert_allclose(result["document_probabilities"], whole["document_probabilities"], atol=1e-6)


def test_export_writes_a_saved_model_and_no_other_format(model, items, tmp_path):
    expected = model(items)["document_probabilities"]
    for arguments in ({"format": "onnx"}, {"input_signature": []}):
        with pytest.raises(InputError, match="tf_saved_model"):
            model.export(tmp_path / "1", **arguments)
    model = LogisticLDA(VectorEncoder(3, 3), 3, **SETTINGS)
    model.encoder.kernel.assign(np.eye(4, 3))
    model.export(tmp_path / "1")
    served = tf.saved_model.load(tmp_path / "1").signatures["serving_default"]
    outputs = served(items=items, mask=np.ones((4, 7), bool))
    assert_allclose(outputs["document_probabilities"], expected, atol=1e-6)


def test_a_stream_refuses_counts_of_another_shape():
    with pytest.raises(InputError, match=r"counts must be shaped"):
        linear_model(np.eye(3)).stream(floats(np.ones((2, 1, 3))), np.ones((3, 2)))
