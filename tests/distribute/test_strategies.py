import json
from unittest import mock

import pytest
import tensorflow as tf

from keras_llda.common.errors import InputError
from keras_llda.distribute.strategies import (
    choose_strategy,
    from_chief,
    is_chief,
    reporting_lost_workers,
)
from tests import workers

TWO = ["127.0.0.1:1", "127.0.0.1:2"]


def config(role="worker", index=0, **cluster):
    return json.dumps({"cluster": cluster, "task": {"type": role, "index": index}})


@pytest.fixture(autouse=True)
def _no_cluster(monkeypatch):
    """With the runtime started, nothing here can open a server."""
    monkeypatch.delenv("TF_CONFIG", raising=False)
    tf.add(1, 1)


def test_names_give_the_same_strategy_each_time(strategy, monkeypatch):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [])
    monkeypatch.setenv("TF_CONFIG", config(worker=TWO[:1]))
    default = tf.distribute.get_strategy()
    assert [choose_strategy(name) for name in (None, "auto", "single")] == [default] * 3
    assert choose_strategy("mirrored") is choose_strategy(strategy) is strategy
    for lone in (default, strategy):
        assert is_chief(lone)
        assert from_chief(lone, b"own") == b"own"


@pytest.mark.parametrize("gpus", [1, 2])
def test_auto_mirrors_only_several_gpus(strategy, monkeypatch, gpus):
    for name in ("get_visible_devices", "list_logical_devices"):
        monkeypatch.setattr(tf.config, name, lambda kind: ["GPU"] * gpus)
    assert (choose_strategy("auto") is strategy) == (gpus == 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "describe a cluster"),
        ("{", "be JSON"),
        ("[]", "map 'cluster'"),
        (config(worker=TWO, ps=["127.0.0.1:3"]), "Received: 'ps'"),
        (config("evaluator", worker=TWO), "Received: 'evaluator'"),
        (config(worker=TWO[0]), "at least one address"),
        (config(worker=["127.0.0.1"]), "host:port"),
        (config(worker=TWO[:1] * 2), "its own address"),
        (config("chief", chief=TWO), "one chief"),
        (config(index=2, worker=TWO), "type and index"),
        (json.dumps({"cluster": {"worker": TWO}}), "type and index"),
        (config(worker=TWO), "before TensorFlow runs"),
    ],
)
def test_a_cluster_that_cannot_be_joined_is_explained(monkeypatch, text, message):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(InputError, match=message):
        choose_strategy("multi-worker")


def test_other_strategies_are_refused(strategy):
    with pytest.raises(InputError, match="one of"):
        choose_strategy("gpu")
    with pytest.raises(InputError, match="ParameterServerStrategy"):
        choose_strategy(mock.Mock(spec=tf.distribute.experimental.ParameterServerStrategy))
    with strategy.scope():
        assert choose_strategy(strategy) is strategy
        with pytest.raises(InputError, match="scope is open"):
            choose_strategy("single")


@pytest.mark.parametrize("name", ["", "named"])
def test_a_tpu_is_looked_for_only_by_name(monkeypatch, name):
    resolver = mock.Mock(side_effect=ValueError("none here"))
    monkeypatch.setattr(tf.distribute.cluster_resolver, "TPUClusterResolver", resolver)
    monkeypatch.setenv("TPU_NAME", name)
    choose_strategy("auto")
    with pytest.raises(InputError, match=r"No TPU was found.*none here"):
        choose_strategy("tpu")
    resolver.assert_called_once_with(tpu=name or "local")


def test_a_workers_own_errors_are_not_called_a_lost_worker():
    with pytest.raises(tf.errors.UnavailableError), reporting_lost_workers():
        raise tf.errors.UnavailableError(None, None, "The file system is away.")


ENDLESS = """
from keras_llda.distribute.strategies import *
from tests.distribute import cases

strategy = choose_strategy("auto")
with reporting_lost_workers():
    model = cases.build(strategy, "discriminative", cases.embedding, cases.sgd)
    model.fit(cases.batches("ids"), steps_per_epoch=1, **cases.QUIET)
    print("training", flush=True)
    model.fit(cases.batches("ids").repeat(), **cases.QUIET)
"""


@pytest.mark.slow
def test_the_chief_stops_when_the_other_worker_is_killed():
    with workers.started(["-c", ENDLESS]) as both:
        workers.wait_until(lambda: "training" in both[0].stdout, both)
        both[1].kill()
        chief, _ = workers.finish(both, timeout=120)
    assert chief.returncode == 1
    assert "WorkerLostError: Another worker" in chief.stderr
