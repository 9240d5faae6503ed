import hashlib
import json
import os
import resource
import shutil
import subprocess
import sys
import zipfile

import keras
import numpy as np
import pandas as pd
import pytest

import keras_llda
from keras_llda import InputError, TopicModel
from tests.marks import slow
from tests.planted import planted

TEST = planted(seed=1)


@pytest.fixture(scope="module")
def model():
    model = TopicModel(objective="online", epochs=1, hidden_units=(np.int64(4),))
    model.fit(planted(), text="text", group_by="author", label="label", verbose=False)
    return model.rename({"birds": "oiseaux é", "cars": 7, "food": 7})


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "model"
    model.save(folder)
    return folder


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "model")


@pytest.mark.slow
def test_a_new_process_predicts_and_serves_the_same(model, saved, tmp_path):
    TEST.to_parquet(tmp_path / "test.parquet")
    script = (
        "import sys, keras_llda, pandas;"
        "model = keras_llda.load(sys.argv[1]);"
        "items = model.predict_items(pandas.read_parquet('test.parquet'), distribution=True);"
        "items.to_parquet('items.parquet')"
    )
    subprocess.run([sys.executable, "-c", script, saved], cwd=tmp_path, check=True)
    expected = model.predict_items(TEST, distribution=True)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "items.parquet"), expected)


def test_topics_and_settings_are_kept(model, saved):
    loaded = keras_llda.load(saved)
    kept = ["topic", "share", "words"]
    pd.testing.assert_frame_equal(loaded.topics()[kept], model.topics()[kept])
    assert (loaded.objective, loaded.epochs, loaded.hidden_units) == ("online", 1, [4])
    assert loaded.evaluate(TEST) == model.evaluate(TEST)


def test_the_folder_has_versions_and_no_pickle_or_training_state(saved):
    content = json.loads((saved / "model.json").read_text())
    assert (content["format_version"], content["package_version"]) == (2, keras_llda.__version__)
    assert {path.name for path in saved.iterdir()} == {
        "model.json",
        "network.keras",
        "totals.npz",
        "word_counts.npy",
    }
    with zipfile.ZipFile(saved / "network.keras") as archive:
        assert set(archive.namelist()) == {"metadata.json", "config.json", "model.weights.h5"}
        assert "Online" not in archive.read("config.json").decode()


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / "model.json").write_text('{"format_version": 3, "package_version": "9.0"}')
    with pytest.raises(InputError, match=r"keras-llda 9.0 in format 3.*upgrade"):
        keras_llda.load(folder)


@pytest.mark.parametrize("name", ["model.json", "network.keras", "word_counts.npy"])
@pytest.mark.parametrize("damage", ["cut", "emptied", "deleted", "flipped"])
def test_damage_is_named(folder, name, damage):
    content = (folder / name).read_bytes()
    half = len(content) // 2
    flipped = content[:half] + bytes([content[half] ^ 0x80]) + content[half + 1 :]
    (folder / name).write_bytes({"cut": content[:half], "flipped": flipped}.get(damage, b""))
    if damage == "deleted":
        (folder / name).unlink()
    with pytest.raises(InputError, match=r"cannot be read|not a model folder"):
        keras_llda.load(folder)


def edit(folder, change):
    content = json.loads((folder / "model.json").read_text())
    change(content)
    (folder / "model.json").write_text(json.dumps(content))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c.pop("columns"), "lacks 'columns'"),
        (lambda c: c["topics"]["sizes"].pop(), "do not match"),
        (lambda c: c["topics"].update(names=["a", "b", "c"]), "keras-llda rename"),
        (lambda c: c.update(settings={"new": 1}, package_version="9.0"), "'new'.*keras-llda 9.0"),
    ],
)
def test_an_edited_description_is_named(folder, change, message):
    edit(folder, change)
    with pytest.raises(InputError, match=message):
        keras_llda.load(folder)


def replace_file(folder, name, content):
    """Mends the checksum too, so that only the readers' own guards are left."""
    (folder / name).write_bytes(content)
    edit(folder, lambda c: c["sha256"].update({name: hashlib.sha256(content).hexdigest()}))


def test_a_lambda_in_the_network_is_not_run(folder, tmp_path):
    def mark(x, path=str(tmp_path / "ran")):
        __import__("os").makedirs(path, exist_ok=True)
        return x

    mark.__name__ = "<lambda>"  # Keras then stores its bytecode.
    keras.Sequential([keras.Input((1,)), keras.layers.Lambda(mark)]).save(tmp_path / "a.keras")
    (tmp_path / "ran").rmdir()
    replace_file(folder, "network.keras", (tmp_path / "a.keras").read_bytes())
    with pytest.raises(InputError, match="cannot be read"):
        keras_llda.load(folder)
    assert not (tmp_path / "ran").exists()


def test_a_pickle_among_the_counts_is_not_run(folder, tmp_path):
    class Mark:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    np.save(tmp_path / "a.npy", np.array([Mark()]), allow_pickle=True)
    replace_file(folder, "word_counts.npy", (tmp_path / "a.npy").read_bytes())
    with pytest.raises(InputError, match="cannot be read"):
        keras_llda.load(folder)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("write", "room"), [("save", 100), ("save", 20_000), slow("export", 100)])
def test_a_full_disk_leaves_the_old_model(model, tmp_path, write, room):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    getattr(model, write)(tmp_path / "model")
    before, limits = contents(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(InputError, match="Cannot write"):
            getattr(model, write)(tmp_path / "model")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents() == before
