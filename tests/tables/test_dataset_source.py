import io
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from keras_llda.common.errors import InputError
from keras_llda.tables import chunking
from keras_llda.tables.readers import dataset as dataset_reader
from keras_llda.tables.shards import Shards
from keras_llda.tables.sources import is_dataset

slices = tf.data.Dataset.from_tensor_slices
PIXELS = np.arange(3 * 4 * 5 * 3, dtype=np.uint8).reshape(3, 4, 5, 3)


def decoded(png):
    return np.asarray(Image.open(io.BytesIO(png)))


def without_shapes(dataset):
    spec = tf.nest.map_structure(lambda s: tf.TensorSpec(None, s.dtype), dataset.element_spec)
    return tf.data.Dataset.from_generator(dataset.as_numpy_iterator, output_signature=spec)


@pytest.mark.parametrize("hide", [lambda dataset: dataset, without_shapes])
@pytest.mark.parametrize("batch", [None, 1, 2, 3])
def test_features_become_cells_whether_batched_or_not(batch, hide):
    dataset = slices(
        {
            "text": ["café".encode(), b"\xff\x00", b""],
            "about": {"id": np.array([2**62 + 1, 0, -1]), "new": [True, False, True]},
            "vector": np.eye(3, dtype=np.float32),
            "photo": PIXELS,
        }
    )
    frame = Shards(hide(dataset.batch(batch) if batch else dataset), ["About/ID"]).frame()
    assert frame["text"].tolist() == ["café", b"\xff\x00", ""]
    assert frame["about/id"].tolist() == [2**62 + 1, 0, -1]
    assert frame["about/new"].tolist() == [True, False, True]
    np.testing.assert_array_equal(np.stack(frame["vector"]), np.eye(3))
    np.testing.assert_array_equal(list(map(decoded, frame["photo"])), PIXELS)


@pytest.mark.parametrize("batch", [None, 2])
@pytest.mark.parametrize("cells", [np.ones((3, 2), np.float32), PIXELS, ["a", "b", "c"]])
def test_a_lone_column_is_not_mistaken_for_a_batch(cells, batch):
    dataset = slices({"x": cells})
    assert len(Shards(dataset.batch(batch) if batch else dataset).frame()) == 3


@pytest.mark.parametrize("batch", [None, 2])
def test_rows_may_differ_in_shape(batch):
    dataset = tf.data.Dataset.range(3).map(
        lambda n: {"n": n, "list": tf.range(n), "words": tf.fill([n], "a")}
    )
    frame = Shards(dataset.ragged_batch(batch) if batch else dataset).frame()
    assert [cell.tolist() for cell in frame["list"]] == [[], [0], [0, 1]]
    assert frame["words"].tolist() == [[], ["a"], ["a", "a"]]


@pytest.mark.parametrize("batch", [None, 2])
def test_images_may_differ_in_size(batch):
    dataset = tf.data.Dataset.range(1, 4).map(lambda n: {"x": tf.ones([n, n, 1], tf.uint8)})
    frame = Shards(dataset.ragged_batch(batch) if batch else dataset).frame()
    assert [decoded(png).shape for png in frame["x"]] == [(1, 1), (2, 2), (3, 3)]


def test_every_pass_gives_the_same_rows_in_bounded_chunks(monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK_BYTES", 1000)
    dataset = tf.data.Dataset.range(100).shuffle(100)
    shards = Shards(dataset.map(lambda n: {"n": n, "noise": tf.random.uniform([]), "t": "x" * 84}))
    head = next(shards.chunks()).frame
    assert len(head) == 10
    for whole, part in zip(shards.chunks(), shards.chunks(["n", "noise"]), strict=True):
        assert whole.frame[["n", "noise"]].equals(part.frame)
    assert shards.frame()[:10].equals(head)
    assert sorted(shards.frame()["n"]) == list(range(100))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: slices({"text": ["a"]}).repeat(), "never ends"),
        (lambda: slices((["a"], [1])), "must be dictionaries"),
        (lambda: slices({"text": (["a"], ["b"])}), "'text' is not a tensor"),
        (lambda: slices({"text": ["a"]}).take(0), "has no rows"),
        (lambda: slices({"body": ["a"]}), "no column 'text'.*'body'"),
        (lambda: [slices({"text": ["a"]})] * 2, "Give one"),
        (lambda: slices(["x"]).map(lambda x: {"text": tf.strings.to_number(x)}), "failed as it"),
    ],
)
def test_unusable_datasets_are_explained(make, message):
    with pytest.raises(InputError, match=message):
        Shards(make(), ["text"]).frame()


def test_an_endless_generator_stops_before_the_disk_is_full(monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK_ROWS", 10)
    monkeypatch.setattr(dataset_reader.shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    dataset = tf.data.Dataset.from_generator(
        lambda: itertools.repeat({"text": "a"}, 1000),
        output_signature={"text": tf.TensorSpec((), tf.string)},
    )
    with pytest.raises(InputError, match="nearly full"):
        Shards(dataset).frame()


def test_only_a_dataset_is_one():
    assert is_dataset(slices({"a": [1]}))
    assert not is_dataset({"a": [1]})
