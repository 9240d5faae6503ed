"""On the same global batches, one device, two replicas and two workers end alike."""

import functools

import numpy as np
import pytest
import tensorflow as tf

from tests import workers
from tests.distribute import cases
from tests.distribute.worker import PAYLOADS
from tests.marks import first_quick

# Keras says so when it predicts on a dataset of unknown length.
pytestmark = pytest.mark.filterwarnings("ignore:Your input ran out of data:UserWarning:keras")


@pytest.fixture(scope="module")
def one_device(tmp_path_factory):
    @functools.cache
    def results(name):
        options = {"interrupt": False} if name == "resumed" else {}
        folder = tmp_path_factory.mktemp("single")
        return cases.CASES[name](tf.distribute.get_strategy(), folder, **options)

    return results


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    """The two workers' results. Both must exit cleanly, though the chief takes longer."""
    root = tmp_path_factory.mktemp("workers")
    for ended in workers.run(lambda index: ["-m", "tests.distribute.worker", root / str(index)]):
        assert ended.returncode == 0, ended.stderr[-4000:]
    return [root / "0", root / "1"]


@pytest.mark.parametrize("name", first_quick(sorted(cases.CASES)))
def test_two_replicas_end_as_one_device(one_device, strategy, tmp_path, name):
    assert strategy.num_replicas_in_sync == 2
    cases.assert_same(cases.CASES[name](strategy, tmp_path), one_device(name))


@pytest.mark.slow
@pytest.mark.parametrize("name", cases.CASES)
def test_two_workers_end_as_one_device(one_device, folders, name):
    for folder in folders:
        with np.load(folder / f"{name}.npz") as found:
            cases.assert_same(found, one_device(name))


@pytest.mark.slow
def test_a_resumed_run_ends_as_an_unbroken_one(one_device, tmp_path):
    resumed = cases.resumed(tf.distribute.get_strategy(), tmp_path)
    cases.assert_same(resumed, one_device("resumed"))


def test_a_step_that_overflows_is_skipped_and_halves_the_scale(one_device):
    assert one_device("overflow")["steps"] == 2
    assert one_device("overflow")["scale"] == 2**14


@pytest.mark.slow
def test_every_worker_gets_the_chiefs_bytes(folders):
    for folder in folders:
        for number, payload in enumerate(PAYLOADS):
            same = (folder / f"payload-{number}").read_bytes() == payload
            assert same, number


@pytest.mark.slow
def test_only_the_chiefs_board_writes(folders):
    assert list((folders[0] / "logs").glob("training/events.*"))
    assert not (folders[1] / "logs").exists()
