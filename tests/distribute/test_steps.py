"""How many steps run, how often they are traced, and what they count."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_llda.common.errors import InputError
from keras_llda.inspection.board.speed import rows_seen
from keras_llda.models.logistic_lda import LogisticLDA
from tests.distribute import cases
from tests.distribute.cases import QUIET
from tests.marks import slow
from tests.toys import TOPICS


@pytest.fixture(params=["one device", slow("two replicas")])
def either(request, strategy):
    return tf.distribute.get_strategy() if request.param == "one device" else strategy


def test_a_step_is_traced_once_and_runs_as_often_as_asked(either, rng):
    traces = []

    class Counting(LogisticLDA):
        def train_step(self, data):
            traces.append(data)
            return super().train_step(data) | {"own": tf.constant(7.0)}

    with either.scope():
        model = Counting(keras.layers.Dense(5), TOPICS, iterations=0)
        model.compile("adam", metrics=["accuracy"], steps_per_execution=3)
    data = [cases.batch(rng, 4, width, "vectors") for width in range(1, 8)]

    def steps(batches, **options):
        before = int(model.optimizer.iterations.numpy())
        assert model.fit(batches, **options, **QUIET).history["own"][-1] == 7
        return int(model.optimizer.iterations.numpy()) - before

    assert steps(cases.generated(data), epochs=2) == 14
    assert steps(cases.generated(data[:2]).apply(tf.data.experimental.assert_cardinality(2))) == 2
    assert steps(cases.generated(data), steps_per_epoch=2, epochs=3) == 6
    with pytest.warns(UserWarning, match="ran out of data"):
        assert steps(cases.generated(data), steps_per_epoch=9) == 7
    lengths = iter([1, 7, 4])
    growing = tf.data.Dataset.from_generator(
        lambda: iter(data[: next(lengths)]), output_signature=cases.generated(data).element_spec
    )
    assert steps(growing, epochs=3) == 12
    assert len(traces) == either.num_replicas_in_sync
    assert model.train_function._graph_loop.experimental_get_tracing_count() <= 1
    outputs = model.predict(cases.generated(data), steps=2, verbose=0)
    assert len(outputs["document_probabilities"]) == 8


def test_padding_rows_are_not_counted_but_rows_that_dropout_empties_are(either):
    x = {"items": np.zeros((8, 1), np.int32), "weights": np.float32([[1]] * 5 + [[0]] * 3)}
    with either.scope():
        model = LogisticLDA(cases.embedding(), TOPICS, item_dropout=0.9, iterations=0)
        model.compile("sgd")
    model.fit(x, np.array([-1] * 5 + [0, -1, -1]), **QUIET)
    assert rows_seen(model) == 6


def test_a_replica_without_rows_leaves_batch_statistics_finite(strategy, rng):
    def encoder():
        return keras.Sequential([keras.layers.Dense(5), keras.layers.BatchNormalization()])

    model = cases.build(strategy, "discriminative", encoder, cases.sgd)
    model.fit(cases.generated([cases.batch(rng, 1, 4, "vectors")]), **QUIET)
    for weight in model.weights:
        assert np.isfinite([copy.numpy() for copy in weight.value.values]).all(), weight.path


@pytest.mark.slow
def test_a_dataset_made_for_each_replica_gives_one_step_for_two_batches(strategy, rng):
    model = cases.build(strategy, "discriminative", cases.embedding, cases.sgd)
    rows = tf.data.Dataset.from_tensor_slices(cases.batch(rng, 9, 2, "ids"))
    batches = strategy.distribute_datasets_from_function(lambda _: rows.batch(2))
    model.fit(batches, epochs=2, **QUIET)
    assert model.optimizer.iterations.numpy() == 6


@pytest.mark.slow
def test_a_bad_label_on_one_replica_is_named_and_training_can_go_on(strategy, rng):
    model = cases.build(strategy, "variational", cases.embedding, cases.sgd)
    good, bad = (cases.batch(rng, 4, 2, "ids") for _ in range(2))
    bad[1]["labels"][-1] = TOPICS
    with pytest.raises(tf.errors.InvalidArgumentError, match="below num_topics"):
        model.fit(cases.generated([bad]), **QUIET)
    assert model.fit(cases.generated([good]), **QUIET).history["loss"][0] > 0


@pytest.mark.parametrize("outside", ["encoder", "optimizer"])
def test_a_part_made_outside_the_scope_is_refused(strategy, outside):
    makers = {"encoder": cases.words, "optimizer": cases.row_adagrad}
    part = makers[outside]()
    model = cases.build(strategy, "variational", **makers | {outside: lambda: part})
    with pytest.raises(InputError, match=r"inside strategy\.scope"):
        model.fit(cases.batches("ids"), **QUIET)
