import json
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest

import keras_llda
from keras_llda import InputError, TopicModel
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
    pd.testing.assert_frame_equal(loaded.topics(), model.topics())
    assert (loaded.objective, loaded.epochs, loaded.hidden_units) == ("online", 1, [4])
    assert loaded.evaluate(TEST) == model.evaluate(TEST)


def test_the_folder_has_versions_and_no_pickle_or_training_state(saved):
    content = json.loads((saved / "model.json").read_text())
    assert (content["format_version"], content["package_version"]) == (1, keras_llda.__version__)
    assert {path.name for path in saved.iterdir()} == {
        "model.json",
        "network.keras",
        "word_counts.npy",
    }
    with zipfile.ZipFile(saved / "network.keras") as archive:
        assert set(archive.namelist()) == {"metadata.json", "config.json", "model.weights.h5"}
        assert "Online" not in archive.read("config.json").decode()


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / "model.json").write_text('{"format_version": 2, "package_version": "9.0"}')
    with pytest.raises(InputError, match=r"keras-llda 9.0 in format 2.*upgrade"):
        keras_llda.load(folder)


@pytest.mark.parametrize("name", ["model.json", "network.keras", "word_counts.npy"])
@pytest.mark.parametrize("damage", ["cut", "emptied", "deleted"])
def test_damage_is_named(folder, name, damage):
    content = (folder / name).read_bytes()
    (folder / name).write_bytes(content[: len(content) // 2] if damage == "cut" else b"")
    if damage == "deleted":
        (folder / name).unlink()
    with pytest.raises(InputError, match=r"cannot be read|not a model folder"):
        keras_llda.load(folder)


def test_a_failed_save_leaves_the_old_model(model, folder, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(InputError, match="No space left"):
        model.save(folder)
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == before
    assert list(folder.parent.iterdir()) == [folder]
