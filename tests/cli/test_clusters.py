"""`train` on two replicas, on two workers, and after losing or stopping one."""

import re
import shlex
import signal
import sys
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import keras_llda
from keras_llda.cli.main import main
from tests import toys, workers
from tests.planted import few_labels, planted
from tests.table_files import read_table

# The command line, with a checkpoint before every four steps. The first argument is the number of
# such executions after which the process sends itself the signal in the second.
PROGRAM = """
import itertools, os, sys
from keras_llda.cli.main import main
from keras_llda.procedure import fitting
from keras_llda.procedure import resuming

resuming._LEAST_INTERVAL = resuming._COST_FACTOR = -1
fitting._STEPS_PER_EXECUTION = 4
executions, position = itertools.count(1), fitting.Fitter.share_of_epoch

def count(fitter, step):
    if next(executions) == int(sys.argv[1]):
        os.kill(os.getpid(), int(sys.argv[2]))
    return position(fitter, step)

fitting.Fitter.share_of_epoch = count
sys.exit(main(sys.argv[3:]))
"""


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    """Streams shards with `Online`, in batches that two replicas cannot split evenly."""
    folder = tmp_path_factory.mktemp("shards")
    frame = few_labels(planted((40, 40, 40), signal=0.3), 20).sample(frac=1, random_state=0)
    for number in range(3):
        frame.iloc[number::3].to_csv(folder / f"part-{number}.csv")
    flags = "--text text --group-by author --label label --objective online --epochs 1"
    sizes = "--batch-size 31 --sample-size 300"
    return ["train", str(folder / "part-*.csv"), *shlex.split(f"{flags} {sizes}"), "--output"]


@pytest.fixture(scope="module")
def single(train, tmp_path_factory):
    output = tmp_path_factory.mktemp("single") / "model"
    assert main([*train, str(output)]) == 0
    assert [path.name for path in output.parent.iterdir()] == ["model"]
    return keras_llda.load(output).network.encoder.get_weights()


@pytest.mark.slow
def test_two_replicas_train_the_model_of_one_device(train, single, strategy):
    settings = {"objective": "online", "epochs": 1, "batch_size": 31, "sample_size": 300}
    model = keras_llda.TopicModel(**settings).fit(
        train[1], text="text", group_by="author", label="label", strategy=strategy
    )
    toys.assert_same_weights(model.network.encoder.get_weights(), single, atol=1e-5)
    assert type(model.network.encoder.kernel.value).__name__ == "ResourceVariable"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="It sends POSIX signals.")
def test_workers_that_are_lost_or_interrupted_resume_to_the_model_of_one_device(
    train, single, tmp_path
):
    def run(after=0, number=0):
        """Only the second worker gets the signal. Each has a disk of its own."""
        return workers.run(
            lambda index: [
                *("-c", PROGRAM, after * index, int(number), *train, tmp_path / f"model-{index}"),
                *("--log-dir", tmp_path / f"logs-{index}"),
            ]
        )

    chief, other = run(3, signal.SIGKILL)
    assert (chief.returncode, other.returncode) == (1, -signal.SIGKILL), chief.stderr
    assert "Another worker has stopped" in chief.stderr
    assert "Traceback" not in chief.stderr

    chief, other = run(8, signal.SIGINT)
    assert (chief.returncode, other.returncode) == (130, 130), chief.stderr
    assert "Resuming from a checkpoint at step 4 of epoch 1" in chief.stderr
    assert "Run it again to resume" in chief.stderr

    chief, other = run()
    assert (chief.returncode, other.returncode) == (0, 0), chief.stderr + other.stderr
    assert "Resuming" in other.stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["logs-0", "model-0"]
    trained = keras_llda.load(tmp_path / "model-0").network.encoder.get_weights()
    toys.assert_same_weights(trained, single, atol=1e-5)


@pytest.mark.slow
def test_workers_may_share_a_disk(train, single, tmp_path):
    chief, other = workers.run(["-m", "keras_llda", *train, tmp_path / "model"])
    assert (chief.returncode, other.returncode) == (0, 0), chief.stderr + other.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    trained = keras_llda.load(tmp_path / "model").network.encoder.get_weights()
    toys.assert_same_weights(trained, single, atol=1e-5)


# The command line, which names each file that it reads the rows of.
TELLING = """
import sys
from keras_llda.cli.main import main
from keras_llda.tables.shard import Shard

def told(shard, *arguments, frames=Shard.frames, **options):
    print("read", shard.path.name, flush=True)
    return frames(shard, *arguments, **options)

Shard.frames = told
sys.exit(main(sys.argv[1:]))
"""
DEFAULTS = "--text text --group-by author --label label --epochs 2 --sample-size 300"
SHARED = [1, 2], ["part-0.csv", "part-1.csv", "part-2.csv"]


def files_read(results):
    assert [result.returncode for result in results] == [0, 0], [r.stderr for r in results]
    names = [re.findall(r"^read (\S+)", result.stdout, re.MULTILINE) for result in results]
    return sorted(map(len, names)), sorted(names[0] + names[1])


@pytest.mark.slow
def test_workers_read_their_own_shards_and_train_the_model_of_one(train, tmp_path):
    train = [*train[:2], *shlex.split(DEFAULTS), "--output"]
    assert main([*train, str(tmp_path / "alone")]) == 0
    assert files_read(workers.run(["-c", TELLING, *train, tmp_path / "shared"])) == SHARED
    shared, alone = (keras_llda.load(tmp_path / name) for name in ("shared", "alone"))
    assert alone.plan.item_dropout > 0
    weights = (model.network.encoder.get_weights() for model in (shared, alone))
    toys.assert_same_weights(*weights, atol=1e-5)
    assert_frame_equal(shared.topics(), alone.topics())


@pytest.mark.slow
@pytest.mark.parametrize("group_by", ["author", None])
def test_workers_share_a_prediction(train, tmp_path, group_by):
    model = keras_llda.TopicModel(epochs=0)
    model.fit(planted(), text="text", group_by=group_by, label="label")
    model.save(tmp_path / "model")
    output = tmp_path / "topics.parquet"
    command = ["predict", tmp_path / "model", train[1], "--level", "items", "--output", output]
    results = workers.run(["-c", TELLING, *command, "--strategy", "multi-worker"])
    assert files_read(results) == SHARED
    files = sorted(Path(train[1]).parent.iterdir())
    expected = model.predict_items(pd.concat(map(read_table, files)))
    found = read_table(output)
    assert_frame_equal(found, expected.reset_index(drop=True), atol=1e-5, check_dtype=False)


@pytest.mark.slow
def test_a_mistake_that_one_worker_finds_stops_both(tmp_path):
    for name, vector in (("a", "1 2"), ("b", "one two")):
        (tmp_path / f"{name}.csv").write_text(f"id,vector\n1,{vector}\n")
    command = ["train", tmp_path / "*.csv", "--vector", "vector", "--output", tmp_path / "model"]
    for result in workers.run(["-m", "keras_llda", *command]):
        assert result.returncode == 2, result.stderr
        assert "b.csv: Row 1 of column 'vector'" in result.stderr


@pytest.mark.slow
def test_sigterm_ends_a_worker_that_waits_for_the_others():
    program = "import keras_llda; keras_llda.TopicModel().fit(['some text'])"
    with workers.started(lambda index: ["-c", "" if index else program]) as (chief, _):
        # The server's socket is the only one in the workers' network.
        sockets = [Path(f"/proc/{chief.process.pid}/net/{name}") for name in ("tcp", "tcp6")]
        port = f":{workers._FIRST_PORT:04X} "
        workers.wait_until(
            lambda: any(port in file.read_text() for file in sockets if file.exists()), [chief]
        )
        chief.process.terminate()
        assert workers.finish([chief], timeout=120)[0].returncode == -signal.SIGTERM


# Fits on an input that never arrives. The argument says who makes the strategy.
READING = """
import sys, time
import tensorflow as tf
import keras_llda
from keras_llda.tables.shards import Shards

def never(*_, **__):
    print("reading", flush=True)
    time.sleep(600)

Shards.chunks = never
strategy = tf.distribute.MultiWorkerMirroredStrategy() if sys.argv[1] == "user" else "auto"
keras_llda.TopicModel().fit(sys.argv[2], text="text", strategy=strategy)
"""


@pytest.mark.slow
@pytest.mark.parametrize("maker", ["user", "package"])
def test_sigterm_ends_a_worker_that_reads_its_input(train, maker):
    with workers.started(["-c", READING, maker, train[1]]) as both:
        workers.wait_until(lambda: all("reading" in worker.stdout for worker in both), both)
        both[1].process.terminate()
        assert workers.finish(both[1:], timeout=120)[0].returncode == -signal.SIGTERM
