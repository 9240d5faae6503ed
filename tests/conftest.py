import gc
import os
import signal

# TensorFlow reads these as it loads. The first keeps it from probing for a cloud machine.
os.environ["NO_GCE_CHECK"] = "true"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
# The matrices are small, and threads that spin as they wait would take the other worker's core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import settings

from keras_llda import TopicModel
from keras_llda.distribute.strategies import choose_strategy
from keras_llda.tables import chunking
from tests.planted import planted

# Devices are fixed once an op has run, so the replica tests cannot ask for theirs later.
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)

# A background job ignores Ctrl-C, and so would every process that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


def pytest_collection_finish():
    """Each full collection would otherwise walk through all of TensorFlow's objects again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture
def rng():
    """Seeds Keras too, so that a test's weights do not depend on the tests before it."""
    keras.utils.set_random_seed(0)
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def planted_model():
    """Of grouped, labelled texts. It is shared, so a test that changes it takes a copy."""
    columns = {"text": "text", "group_by": "author", "label": "label"}
    return TopicModel(epochs=0).fit(planted(), **columns, verbose=False)


@pytest.fixture(scope="session")
def strategy():
    """Two replicas, on the two logical CPUs. A second strategy would reuse its collective keys."""
    return choose_strategy("mirrored")


@pytest.fixture
def scatter(tmp_path, monkeypatch):
    """Shuffles a table's rows over shards of three formats, to be read in small chunks."""
    monkeypatch.setattr(chunking, "CHUNK_ROWS", 97)

    def scatter(frame, name="shards"):
        folder = tmp_path / name
        folder.mkdir()
        frame = frame.sample(frac=1, random_state=0).reset_index(drop=True)
        first, second, third = (frame.iloc[r] for r in np.array_split(np.arange(len(frame)), 3))
        first.to_parquet(folder / "part-1.parquet", index=False)
        second.to_json(folder / "part-2.jsonl", orient="records", lines=True)
        third.to_csv(folder / "part-10.csv", index=False)
        return folder, frame

    return scatter
