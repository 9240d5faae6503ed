"""`sample_weight` and `class_weight`, against Keras's own, repeated rows and sums by hand."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from scipy.special import digamma, log_softmax, softmax

from keras_llda import Corpus, InputError, LogisticLDA, document_batches, item_batches
from keras_llda.classic import LDA, CountEncoder, VariationalEM
from keras_llda.models.mlp import MajorityVote
from keras_llda.objectives import Discriminative, Online, Variational
from tests import toys
from tests.toys import DIMENSIONS, TOPICS, assert_same_weights, floats

QUIET = {"verbose": 0, "shuffle": False}
KERNEL = np.random.default_rng(1).normal(size=(DIMENSIONS, TOPICS))
ITEMS = floats(np.random.default_rng(2).normal(size=(4, 3, DIMENSIONS)))
LABELS = np.array([0, 1, 2, -1])
ITEM_LABELS = np.array([[-1, 2, -1], [-1, -1, -1], [-1, -1, -1], [1, -1, -1]])
BOTH = {"labels": LABELS, "item_labels": ITEM_LABELS}
CLASS_WEIGHT, BY_CLASS = {0: 3.0, 2: 0.5}, floats([3, 1, 0.5, 1])
# α = 1/2, plus one item whose probabilities are 3/4 and 1/4.
COUNTS = np.array([1.25, 0.75])


def compiled(name, **options):
    if name == "mlp":
        model = toys.linear_model(KERNEL, model=MajorityVote)
    else:
        model = toys.linear_model(KERNEL, toys.objective(name, 4), iterations=1, item_dropout=0.0)
    model.compile(keras.optimizers.SGD(0.5), **{"run_eagerly": True, **options})
    return model


def corpus():
    groups = np.arange(12) // 3
    return Corpus.from_rows(ITEMS.reshape(12, -1), groups, LABELS[groups], ITEM_LABELS.ravel())


@pytest.mark.parametrize(
    ("name", "losses"),
    [
        ("mlp", -np.log([3 / 4, 1 / 4])),
        # Eqs. 18, 14 and 18 again, with λ = 1.
        ("discriminative", -log_softmax(digamma(COUNTS + softmax(digamma(COUNTS))))),
        # A label that outweighs the item makes its belief one-hot.
        ("variational", -np.log([3 / 4, 1 / 4])),
    ],
)
def test_the_loss_is_the_weighted_sum_divided_by_the_number_of_documents(name, losses):
    objective = {"discriminative": Discriminative(), "variational": Variational(balance=0.0)}
    settings = {"concentration": 0.5, "iterations": 0, "item_dropout": 0.0}
    kind = MajorityVote if name == "mlp" else LogisticLDA
    model = toys.linear_model(np.eye(2), objective.get(name), kind, **settings)
    model.compile(keras.optimizers.SGD(0.0), run_eagerly=True)
    items, labels, weights = floats(np.log([[[3, 1]]] * 2)), np.array([0, 1]), floats([2, 5])

    logs = model.evaluate(items, labels, sample_weight=weights, verbose=0, return_dict=True)
    history = model.fit(items, labels, sample_weight=weights, class_weight={1: 3}, **QUIET).history
    tolerance = 0.01 if name == "variational" else 1e-5
    assert_allclose(logs["loss"], (2 * losses[0] + 5 * losses[1]) / 2, rtol=tolerance)
    assert_allclose(history["loss"], (2 * losses[0] + 15 * losses[1]) / 2, rtol=tolerance)


@pytest.mark.parametrize("given", [{"sample_weight": BY_CLASS[:3]}, {"class_weight": CLASS_WEIGHT}])
def test_the_baseline_on_single_items_trains_and_logs_as_a_keras_classifier(given):
    metrics = {"metrics": ["accuracy"], "weighted_metrics": ["accuracy"]}
    ours, theirs = compiled("mlp", **metrics), keras.Sequential([compiled("mlp").encoder])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    theirs.compile(keras.optimizers.SGD(0.5), loss, run_eagerly=True, **metrics)
    x, y = ITEMS[:3, :1], LABELS[:3]
    found = ours.fit(x, y, epochs=2, validation_data=(x, y), **given, **QUIET).history
    expected = theirs.fit(x[:, 0], y, epochs=2, validation_data=(x[:, 0], y), **given, **QUIET)

    assert found["accuracy"] != found["weighted_accuracy"]
    for name, values in expected.history.items():
        assert found[name] == pytest.approx(values, rel=1e-5), name
    assert_same_weights(ours.encoder.get_weights(), theirs.get_weights())


@pytest.mark.parametrize("name", ["variational", "discriminative", "mlp"])
def test_a_weight_of_two_is_a_repeated_row_and_one_of_zero_a_missing_row(name):
    # Row 1 is as labelled as row 0, so both batches divide their losses by the same numbers.
    y = {"labels": LABELS, "item_labels": ITEM_LABELS[[0, 0, 2, 3]]}
    rows = [0, 0, 2, 3]
    weighted, repeated = compiled(name), compiled(name)
    found = weighted.fit(ITEMS, y, sample_weight=floats([2, 0, 1, 1]), **QUIET)
    expected = repeated.fit(ITEMS[rows], {key: part[rows] for key, part in y.items()}, **QUIET)
    assert_allclose(found.history["loss"], expected.history["loss"], rtol=1e-5)
    assert_same_weights(weighted.get_weights(), repeated.get_weights())


def test_online_weighs_the_loss_but_not_a_documents_own_counts():
    weighted, repeated, plain = (compiled("online") for _ in range(3))
    x, rows = toys.with_ids(ITEMS), [0, 0, 2, 3]
    weighted.fit(x, LABELS, sample_weight=floats([2, 0, 1, 1]), **QUIET)
    repeated.fit(toys.with_ids(ITEMS[rows]), LABELS[rows], **QUIET)
    plain.fit(x, LABELS, **QUIET)
    assert_same_weights(weighted.encoder.weights, repeated.encoder.weights)
    assert_same_weights(*(m.objective.regularizer.weights for m in (weighted, repeated)))
    assert_same_weights(*(m.objective.memory.weights for m in (weighted, plain)))


def test_weights_count_without_any_labels():
    weighted, repeated = compiled("variational"), compiled("variational")
    weights, rows = floats([2, 0, 1, 1]), [0, 0, 2, 3]
    found = weighted.fit(
        ITEMS, sample_weight=weights, validation_data=(ITEMS, None, weights), **QUIET
    )
    repeated.fit(ITEMS[rows], **QUIET)
    assert_same_weights(weighted.get_weights(), repeated.get_weights())
    loss = repeated.evaluate(ITEMS[rows], verbose=0, return_dict=True)["loss"]
    logs = weighted.evaluate(ITEMS, sample_weight=weights, verbose=0, return_dict=True)
    assert_allclose([logs["loss"], *found.history["val_loss"]], loss, rtol=1e-5)


@pytest.mark.parametrize("name", [*toys.OBJECTIVES, "mlp"])
def test_our_datasets_take_either_kind_of_weight_as_arrays_do(name):
    expected = compiled(name)
    if name == "online":
        batches = item_batches(corpus(), 16)
        rows = np.arange(12) // 3
        x = {"items": ITEMS.reshape(12, 1, -1), "document_id": rows, "document_size": 0 * rows + 3}
        y = {"labels": LABELS[rows], "item_labels": ITEM_LABELS.reshape(12, 1)}
        expected.fit(x, y, sample_weight=BY_CLASS[rows], **QUIET)
    else:
        batches = document_batches(corpus(), 6, shuffle=True)
        expected.fit(ITEMS, BOTH, sample_weight=BY_CLASS, **QUIET)
    triples = batches.map(lambda x, y: (x, y, tf.gather(BY_CLASS, x["document_id"])))
    for data in (
        {"x": batches, "class_weight": CLASS_WEIGHT},
        {"x": batches, "sample_weight": BY_CLASS},
        {"x": triples},
    ):
        model = compiled(name)
        model.fit(**data, **QUIET)
        assert_same_weights(model.get_weights(), expected.get_weights(), atol=1e-5)


def test_class_weights_last_for_one_call_and_multiply_sample_weights():
    model, expected = compiled("discriminative", run_eagerly=False), compiled("discriminative")
    model.fit(ITEMS, BOTH, class_weight=CLASS_WEIGHT, sample_weight=floats([1, 2, 3, 4]), **QUIET)
    model.fit(ITEMS, BOTH, **QUIET)
    model.train_on_batch(ITEMS, BOTH, class_weight=CLASS_WEIGHT)
    for weights in (BY_CLASS * [1, 2, 3, 4], None, BY_CLASS):
        expected.train_on_batch(ITEMS, BOTH, weights)
    assert_same_weights(model.get_weights(), expected.get_weights(), atol=1e-5)


def test_only_weighted_metrics_follow_the_weights_and_neither_counts_an_unknown_label(tmp_path):
    model = toys.linear_model(np.eye(3))
    model.compile(metrics=["accuracy"], weighted_metrics=["accuracy"], run_eagerly=True)
    model.build_from_config({"encoder_width": 3})
    model.optimizer.build(model.trainable_variables)  # as Keras does on loading
    model.save(tmp_path / "model.keras")
    items, labels = floats(5 * np.eye(3)[[0, 1, 1, 0], None]), LABELS
    for each in (model, keras.saving.load_model(tmp_path / "model.keras")):
        logs = each.evaluate(items, labels, 4, 0, floats([1, 2, 5, 9]), return_dict=True)
        assert logs["accuracy"] == pytest.approx(2 / 3)
        assert logs["weighted_accuracy"] == pytest.approx(3 / 8)


@pytest.mark.slow
def test_two_replicas_and_xla_weigh_as_one_device(strategy):
    def train(strategy, **options):
        with strategy.scope():
            model = toys.linear_model(KERNEL, Online(4, iterations=1), iterations=0)
            model.compile(keras.optimizers.SGD(0.5), weighted_metrics=["accuracy"], **options)
        given = {"class_weight": CLASS_WEIGHT, "sample_weight": floats([1, 2, 3, 4])}
        history = model.fit(document_batches(corpus()), **given, **QUIET).history
        return [history["loss"], history["accuracy"], *model.get_weights()]

    expected = train(tf.distribute.get_strategy(), run_eagerly=True)
    assert_same_weights(train(strategy), expected, atol=1e-5)
    assert_same_weights(train(tf.distribute.get_strategy(), jit_compile=True), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"class_weight": [1, 2, 3]}, "must be a dict"),
        ({"class_weight": {"birds": 2}}, "key of class_weight must be a whole number"),
        ({"class_weight": {-1: 2}}, "key of class_weight must be a whole number"),
        ({"class_weight": {TOPICS: 2}}, "below num_topics"),
        ({"class_weight": {0: -1}}, "value of class_weight must"),
        ({"sample_weight": np.ones((4, 3))}, "sample_weight must be shaped"),
        ({"sample_weight": floats([1, 1, np.nan, 1])}, "weight must be finite"),
        ({"y": None, "sample_weight": BY_CLASS}, "needs labels"),
        ({"y": BOTH, "sample_weight": {"labels": BY_CLASS, "item_labels": LABELS**2}}, "all of y"),
    ],
)
def test_a_bad_weight_is_explained(given, message):
    with pytest.raises((InputError, tf.errors.InvalidArgumentError), match=message):
        compiled("discriminative").fit(ITEMS, **{"y": LABELS, **given}, **QUIET)


def test_weights_beside_a_dataset_need_its_documents_ids():
    model = LogisticLDA(keras.layers.Dense(TOPICS), TOPICS, Variational(iterations=0))
    model.compile(run_eagerly=True)
    with pytest.raises(InputError, match="document_id"):
        model.fit(tf.data.Dataset.from_tensors((ITEMS, LABELS)), sample_weight=BY_CLASS, **QUIET)
    with pytest.raises(tf.errors.InvalidArgumentError, match="a weight a document"):
        model.fit(document_batches(corpus()), sample_weight=BY_CLASS[:3], **QUIET)


@pytest.mark.parametrize("given", [{"class_weight": {0: 2}}, {"sample_weight": np.ones(4)}])
def test_classic_lda_refuses_weights(given):
    texts = Corpus.from_rows(["cat dog", "fish bird"] * 2)
    encoder = CountEncoder.from_corpus(texts, 2)
    model = LDA(encoder, VariationalEM(4))
    model.compile()
    with pytest.raises(InputError, match="not as sample_weight or class_weight"):
        model.fit(document_batches(encoder.prepare(texts)), **given, **QUIET)
