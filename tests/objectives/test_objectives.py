"""One eager training step of each objective, against the same step by hand."""

import functools

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from scipy.special import softmax

from keras_llda.common.errors import InputError
from keras_llda.objectives import Discriminative, Online, Variational
from tests import oracle, toys
from tests.toys import floats, linear_model

RATE = 0.5


@pytest.fixture
def kernel(rng):
    return floats(rng.normal(size=(4, 3))).astype(float)


@pytest.fixture
def x(rng):
    weights = floats([[1, 2, 1], [1, 0.5, 0]])
    return {"items": floats(rng.normal(size=(2, 3, 4))), "weights": weights}


def step(model, *batch):
    """Returns the kernel after a step of plain gradient descent, and the logs."""
    model.compile(keras.optimizers.SGD(RATE))
    logs = model.train_step(batch)
    return model.encoder.kernel.numpy(), logs


def test_one_online_step_on_one_item_is_algorithm_1(rng, kernel):
    item, counts, totals = rng.normal(size=4), np.array([1.0, 3.0, 0.5]), np.array([50.0, 20, 30])
    paper = {"size": 6, "corpus_size": 100, "alpha": 0.7, "lam": 2.0, "gamma": 40.0}
    expected = oracle.algorithm_1(item, 2, kernel, counts, totals, learning_rate=RATE, **paper)

    # r̄ = M u, so the paper's γ is balance · M / K, and its step for r̄ is 1 / M.
    online = Online(2, concentration=0.7, label_weight=2.0, balance=40 * 3 / 100, usage_rate=0.01)
    model = linear_model(kernel, online)
    online.memory.counts.assign([[9, 9, 9], counts])
    online.regularizer.usage.assign(totals / 100)
    x = {"items": floats([[item]]), "document_id": [1], "document_size": [6]}

    assert_allclose(step(model, x, [2])[0], expected[0], atol=1e-5)
    assert_allclose(online.memory.counts.numpy(), [[9, 9, 9], expected[1]], atol=1e-5)
    assert_allclose(100 * online.regularizer.usage.numpy(), expected[2], atol=1e-4)


def test_online_without_a_label_takes_its_context_from_algorithm_2(rng, kernel):
    item, counts = rng.normal(size=4), np.array([1.0, 3.0, 0.5])
    online = Online(1, concentration=0.7, label_weight=2.0, iterations=2)
    model = linear_model(kernel, online)
    online.memory.counts.assign([counts])
    step(model, {"items": floats([[item]]), "document_id": [0], "document_size": [6]})
    expected = oracle.algorithm_2(item @ kernel, counts, 6, 0.7, 2.0, 3)[0]
    assert_allclose(online.memory.counts.numpy()[0], expected, atol=1e-5)


def test_online_evaluates_as_variational_and_keeps_its_statistics(kernel, x):
    models = [linear_model(kernel, objective) for objective in (Online(2), Variational())]
    before = models[0].get_weights()
    for model in models:
        model.compile()
    online, variational = (float(model.test_step((x, [1, -1]))["loss"]) for model in models)
    assert online == variational > 0
    toys.assert_same_weights(models[0].get_weights(), before, atol=0)


@pytest.mark.parametrize("make", [Variational, functools.partial(Online, 2)])
def test_the_defaults_follow_each_documents_label(kernel, x, make):
    x |= {"document_id": [0, 1], "document_size": [3, 3]}

    def change(sample_weight, **settings):
        model = linear_model(kernel, make(**settings))
        # At the prior, the regulariser would have no gradient.
        model.objective.regularizer.usage.assign([0.5, 0.2, 0.3])
        return step(model, x, [1, -1], floats(sample_weight))[0] - kernel

    labelled = change([1, 0], label_weight=200.0, balance=1.0)
    unlabelled = change([0, 1], label_weight=1.0, balance=10.0)
    assert_allclose(change([1, 1]), labelled + unlabelled, atol=1e-5)


def test_online_says_what_a_batch_lacks(kernel, x):
    with pytest.raises(InputError, match="item_batches"):
        step(linear_model(kernel, Online(2)), x)


@pytest.mark.parametrize("document_id", [-1, 2])
def test_online_refuses_an_id_out_of_range(kernel, x, document_id):
    x |= {"document_id": [0, document_id], "document_size": [3, 3]}
    with pytest.raises(tf.errors.InvalidArgumentError, match="num_documents"):
        step(linear_model(kernel, Online(2)), x)


@pytest.mark.parametrize("prior", [(1, 1, 1), (5, 3, 2)])
@pytest.mark.parametrize(
    ("labels", "item_labels"),
    [
        ([0, 2], [[-1] * 3] * 2),
        ([-1, -1], [[-1] * 3] * 2),
        ([1, -1], [[-1] * 3] * 2),
        ([1, -1], [[0, -1, -1], [-1, 2, -1]]),
    ],
    ids=["labelled", "unlabelled", "mixed", "item labels"],
)
def test_a_variational_step_descends_eq_27(kernel, x, labels, item_labels, prior):
    labels, item_labels, shares = np.array(labels), np.array(item_labels), prior / np.sum(prior)
    logits, usage = x["items"] @ kernel, np.array([0.5, 0.2, 0.3])
    fixed = np.where(item_labels[..., None] >= 0, 1e3 * np.eye(3)[item_labels], logits)
    posteriors = [
        oracle.mean_field(fixed[d], x["weights"][d], 0.4, 3, 2, labels[d]) for d in (0, 1)
    ]
    alone = softmax(logits + np.log(shares), axis=-1)
    targets = (
        np.array(list(map(oracle.item_beliefs, fixed, posteriors))) + 2 * shares * alone / usage
    )
    weights = x["weights"] * np.where((labels[:, None] >= 0) | (item_labels >= 0), 1, 0.25)

    def loss(kernel):
        losses = oracle.cross_entropy(targets, x["items"] @ kernel + np.log(shares))
        return np.average(losses, weights=weights)

    objective = Variational(
        concentration=0.4,
        label_weight=3.0,
        iterations=2,
        balance=2.0,
        prior=prior,
        unlabelled_weight=0.25,
    )
    model = linear_model(kernel, objective)
    objective.regularizer.usage.assign(usage)
    result, logs = step(model, x, {"labels": labels, "item_labels": item_labels})

    assert_allclose(logs["loss"], loss(kernel), rtol=1e-5)
    assert_allclose(logs["item_loss"] + logs["balance_loss"], loss(kernel), rtol=1e-5)
    assert_allclose(logs["usage_divergence"], shares @ np.log(shares / usage), atol=1e-6)
    assert_allclose(result, kernel - RATE * oracle.gradient(loss, kernel), atol=1e-5)
    seen = np.average(alone.reshape(-1, 3), axis=0, weights=weights.ravel())
    assert_allclose(objective.regularizer.usage.numpy(), 0.8 * usage + 0.2 * seen, atol=1e-6)


@pytest.mark.parametrize("item_label", [None, 1])
def test_a_discriminative_step_descends_through_the_updates(kernel, x, item_label):
    def loss(kernel):
        logits = x["items"] @ kernel
        first, second = (oracle.mean_field(logits[d], x["weights"][d], 0.4, 1.5, 2) for d in (0, 1))
        total = -np.log(oracle.label_belief(first, 1.5)[2])
        if item_label is not None:
            total -= np.log(oracle.item_beliefs(logits[1, 0], second)[item_label])
        return total

    y = {"labels": [2, -1]}
    if item_label is not None:
        # The last label is on padding, so it must not count.
        y["item_labels"] = [[-1, -1, -1], [item_label, -1, 0]]
    model = linear_model(
        kernel, Discriminative(), concentration=0.4, label_weight=1.5, iterations=2
    )
    result, logs = step(model, x, y)
    assert_allclose(logs["loss"], loss(kernel), rtol=1e-5)
    assert_allclose(result, kernel - RATE * oracle.gradient(loss, kernel), atol=1e-4)


def test_discriminative_skips_a_batch_of_unknown_labels(kernel, x):
    result, logs = step(linear_model(kernel, Discriminative()), x, [-1, -1])
    assert logs["loss"] == 0
    assert_allclose(result, kernel, atol=0)


def test_discriminative_refuses_data_without_labels(kernel, x):
    with pytest.raises(InputError, match="needs labels"):
        step(linear_model(kernel, Discriminative()), x)


@pytest.mark.parametrize("name", toys.OBJECTIVES)
def test_a_batch_of_nothing_but_padding_changes_nothing(kernel, name):
    model = linear_model(kernel, toys.objective(name, 2))
    before = model.get_weights()
    x = toys.with_ids(np.full((2, 3, 4), np.nan, np.float32)) | {"weights": np.zeros((2, 3))}
    assert np.isfinite(step(model, x, [0, 1])[1]["loss"])
    toys.assert_same_weights(model.get_weights(), before, atol=0)


def test_an_objective_serves_one_model(kernel):
    objective = Variational()
    linear_model(kernel, objective)
    with pytest.raises(InputError, match="another model"):
        linear_model(kernel, objective)
