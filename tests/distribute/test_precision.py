"""Mixed precision trains, with everything that is counted in float32."""

import functools

import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_llda.encoders import TextEncoder, VectorEncoder, WordEncoder
from tests import toys
from tests.distribute import cases
from tests.distribute.cases import QUIET
from tests.distribute.test_xla import ONE_DEVICE, prepared
from tests.marks import slow
from tests.toys import TOPICS

TERMS = "\n".join(cases.WORDS)


@pytest.mark.parametrize("policy", ["mixed_float16", slow("mixed_bfloat16")])
@pytest.mark.parametrize(
    ("objective", "kind", "features", "optimizer", "jit"),
    [
        slow("online", TextEncoder, TERMS, cases.row_adagrad, True),
        ("variational", VectorEncoder, toys.DIMENSIONS, cases.sgd, False),
        slow("discriminative", WordEncoder, TERMS, cases.row_adagrad, False),
    ],
    ids=toys.OBJECTIVES,
)
def test_it_stays_close_to_float32(rng, policy, objective, kind, features, optimizer, jit):
    encoder = functools.partial(kind, features, TOPICS, hidden_units=[4, 4])
    build = functools.partial(cases.build, ONE_DEVICE, objective, encoder, optimizer)
    exact = build()
    with cases.precision(policy):
        mixed = build(jit_compile=jit)
    is_scaled = isinstance(mixed.optimizer, keras.optimizers.LossScaleOptimizer)
    assert is_scaled == (policy == "mixed_float16")
    assert mixed.encoder.network.compute_dtype == policy.removeprefix("mixed_")

    batches, start = prepared(exact.encoder, rng), exact.encoder.kernel.numpy()
    for model in (exact, mixed):
        model.fit(batches.repeat(4), **QUIET)
    assert np.abs(exact.encoder.kernel.numpy() - start).max() > 0.1
    toys.assert_same_weights(mixed.get_weights(), exact.get_weights(), atol=0.02)
    assert {weight.dtype for weight in mixed.weights} == {"float32"}
    assert {output.dtype for output in mixed(next(iter(batches))[0]).values()} == {tf.float32}


def test_a_step_with_infinite_logits_leaves_weights_and_statistics_alone(rng):
    with cases.precision("mixed_float16"):
        model = cases.build(ONE_DEVICE, "online", cases.dense, cases.sgd)
    x, y = cases.batch(rng, 4, 3, "vectors")
    model.train_on_batch(x, y)
    before = model.get_weights()
    x["items"][0], x["weights"][0] = 1e6, 1
    assert np.isnan(model.train_on_batch(x, y, return_dict=True)["loss"])
    toys.assert_same_weights(model.get_weights(), before, atol=0)
