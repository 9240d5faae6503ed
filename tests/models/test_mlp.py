import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from keras_llda.common.errors import InputError
from keras_llda.models.mlp import ItemCrossEntropy, MajorityVote
from tests import oracle, toys
from tests.toys import floats, linear_model


@pytest.fixture
def model():
    return linear_model(np.eye(2), model=MajorityVote)


def test_items_get_no_context_and_the_majority_beats_one_confident_item(model):
    items = floats([[[0.1, 0], [0.1, 0], [0, 30]]])
    outputs = model(items)
    assert_allclose(outputs["item_probabilities"], softmax(items, axis=-1), atol=1e-6)
    assert np.argmax(outputs["document_probabilities"]) == 0


def test_confidence_breaks_a_tie_and_padding_has_no_vote(model):
    items = floats([[[1, 0], [0, 3], [9, 0]]] * 2)
    outputs = model({"items": items, "weights": floats([[1, 1, 0], [0, 0, 0]])})
    tied, empty = outputs["document_probabilities"].numpy()
    assert tied.argmax() == 1
    assert empty.tolist() == [0.5, 0.5]


def test_an_item_is_trained_on_its_own_label_or_else_its_documents(model, rng):
    items = floats(rng.normal(size=(2, 2, 2)))
    model.compile()
    logs = model.test_step((items, {"labels": [0, -1], "item_labels": [[-1, 1], [1, -1]]}))
    expected = oracle.cross_entropy(np.eye(2)[[0, 1, 1]], items.reshape(4, 2)[:3]).mean()
    assert_allclose(logs["loss"], expected, rtol=1e-6)


def test_it_fits_and_saves(rng, tmp_path):
    items, labels = toys.planted_vectors(rng, noise=0.3)
    model = MajorityVote(keras.layers.Dense(8, activation="relu"), 3, ItemCrossEntropy())
    model.compile(keras.optimizers.SGD(1.0))
    model.fit(items, labels, batch_size=8, epochs=5, verbose=0)
    model.save(tmp_path / "mlp.keras")
    loaded = keras.saving.load_model(tmp_path / "mlp.keras")
    assert type(loaded) is MajorityVote
    assert np.argmax(loaded(items)["document_probabilities"], axis=1).tolist() == labels.tolist()


def test_it_has_no_stream(model):
    with pytest.raises(InputError, match="no context"):
        model.stream(floats([[[1, 0]]]))
