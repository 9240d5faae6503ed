import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_llda.models.logistic_lda import LogisticLDA
from tests import toys


def train(strategy, name, batches):
    with strategy.scope():
        keras.utils.set_random_seed(0)
        encoder = keras.layers.Dense(5, kernel_regularizer=keras.regularizers.L2(0.01))
        objective = toys.objective(name, 5)
        model = LogisticLDA(encoder, toys.TOPICS, objective, iterations=1, item_dropout=0.0)
        # Unlike Adam's, its steps show a gradient that is scaled wrongly.
        model.compile(keras.optimizers.SGD(0.3, momentum=0.5), metrics=["accuracy"])
    return model, model.fit(batches, epochs=2, shuffle=False, verbose=0).history


@pytest.mark.slow
@pytest.mark.parametrize("name", toys.OBJECTIVES)
def test_two_replicas_train_as_one_device(rng, strategy, name):
    items, _ = toys.planted_vectors(rng, documents=12, items=4)
    # Each replica takes two rows of a batch. Documents 0 and 3 fall on both, and in the second
    # batch one replica has no label.
    ids = np.array([0, 1, 0, 2, 3, 4, 1, 3, 0, 0, 0, 0])
    x = {
        "items": items,
        "weights": toys.floats(rng.uniform(0.5, 2, (12, 4)) * (rng.random((12, 4)) < 0.7)),
        "document_id": ids,
        "document_size": toys.floats([20, 6, 4, 9, 3])[ids],
    }
    y = {"labels": np.array([0, 1, 2, -1, -1])[ids], "item_labels": rng.integers(-1, 1, (12, 4))}
    batches = tf.data.Dataset.from_tensor_slices((x, y)).batch(4, drop_remainder=True)
    single, single_history = train(tf.distribute.get_strategy(), name, batches)
    mirrored, mirrored_history = train(strategy, name, batches)

    copies = [strategy.experimental_local_results(weight.value) for weight in mirrored.weights]
    for replica in zip(*copies, strict=True):
        toys.assert_same_weights(replica, single.get_weights(), atol=1e-5)
    assert {len(copy) for copy in copies} == {2}
    for metric, values in single_history.items():
        assert mirrored_history[metric] == pytest.approx(values, abs=1e-5)
    toys.assert_same_weights(
        mirrored.predict(batches, verbose=0).values(),
        single.predict(batches, verbose=0).values(),
        1e-5,
    )
