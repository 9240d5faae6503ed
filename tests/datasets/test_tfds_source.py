import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

import keras_llda
from keras_llda.common.errors import InputError
from keras_llda.tables.shards import Shards

JPEG = tf.io.encode_jpeg(np.zeros((4, 4, 3), np.uint8)).numpy()


class ToyPets(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS = tuple(
        tfds.core.BuilderConfig(name=name) for name in ("train-test", "dev", "dev-test")
    )

    def _info(self):
        kind = tfds.features.ClassLabel(names=["cat", "dog"])
        features = {
            "id": tfds.features.Text(),
            "pet": {"photo": tfds.features.Image(), "kind": kind},
            "friends": tfds.features.Sequence({"kind": kind, "photo": tfds.features.Image()}),
        }
        features = tfds.features.FeaturesDict(features)
        return tfds.core.DatasetInfo(builder=self, features=features, disable_shuffling=True)

    def _split_generators(self, dl_manager):
        return {name: self._generate_examples(name) for name in self.builder_config.name.split("-")}

    def _generate_examples(self, split):
        for n in range(10):
            pet, friends = {"photo": JPEG, "kind": n % 3 - 1}, [{"photo": JPEG, "kind": 1}] * n
            yield n, {"id": f"{split}{n}", "pet": pet, "friends": friends}


def ids(source):
    return Shards(source, ["id"]).frame()["id"].tolist()


def test_a_name_is_prepared_and_read_with_label_names_and_encoded_images(capsys):
    frame = Shards("tfds:toy_pets").frame()
    assert Path("prepared/toy_pets/train-test/1.0.0").is_dir()
    assert frame["id"].tolist() == [f"train{n}" for n in range(10)]
    assert frame["pet/kind"].fillna("gap").tolist()[:3] == ["gap", "cat", "dog"]
    assert set(frame["pet/photo"]) == {JPEG}
    assert frame["friends/kind"].tolist()[:3] == [[], ["dog"], ["dog", "dog"]]
    assert frame["friends/photo"][1] == [JPEG]
    assert not capsys.readouterr().out


def test_configs_splits_versions_and_folders():
    assert ids("tfds:toy_pets:train[:20%]") == ["train0", "train1"]
    assert ids("tfds:toy_pets/dev")[0] == "dev0"
    assert ids("tfds:toy_pets/dev:1.0.0:dev[8:9]") == ["dev8"]
    assert ids(["tfds:toy_pets:test[:1]", "tfds:toy_pets:train[:1]"]) == ["test0", "train0"]
    Path("prepared/toy_pets/train-test/1.0.0").rename("a:copy")
    assert ids("tfds:a:copy")[0] == "train0"
    assert ids("tfds:a:copy:test[1:3]") == ["test1", "test2"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("tfds:toy_pet", "no data set 'toy_pet'. Did you mean tfds:toy_pets"),
        ("tfds:kaggle:pets", "no data set 'kaggle'"),
        ("tfds:toy_pets/big", "big not found"),
        ("tfds:toy_pets:valid", "no split 'valid'.*'train', 'test'"),
        ("tfds:toy_pets:train[a]", "no split"),
        ("tfds:toy_pets:train[:0]", "no rows"),
        ("tfds:toy_pets/dev-test", "Name one of its splits.*'dev', 'test'"),
        ("tfds:", "names no data set"),
        ("tfds:./missing", "dataset_info.json"),
        (["tfds:toy_pets", "pets.csv"], "not both"),
    ],
)
def test_mistakes_are_explained(source, message):
    with pytest.raises(InputError, match=message):
        ids(source)


@pytest.mark.parametrize("package", ["tensorflow_datasets", "importlib_resources"])
def test_a_missing_extra_is_named(monkeypatch, package):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(InputError, match=r'pip install "\.\[datasets\]"'):
        ids("tfds:toy_pets")


def test_nothing_heavy_is_imported_until_rows_are_needed():
    script = (
        "import sys; sys.argv = ['keras-llda']\n"
        "import keras_llda.datasets\n"
        "from keras_llda.tables.shards import Shards\n"
        "Shards('tfds:newsgroups20:test', ['text'], optional=['label'])\n"
        "assert not {'tensorflow', 'tensorflow_datasets'} & set(sys.modules)"
    )
    subprocess.run(
        [sys.executable, "-c", script], check=True, cwd=Path(keras_llda.__path__[0]).parent
    )


def test_the_command_line_knows_our_builder_before_tensorflow_starts():
    script = (
        "import sys; sys.argv = ['keras-llda']\n"  # The package then imports no subpackage.
        "import keras_llda.cli.training\n"
        "from keras_llda.tables.catalog import BUILDER_LOADERS\n"
        "assert 'tensorflow' not in sys.modules\n"
        "assert [load().name for load in BUILDER_LOADERS] == ['newsgroups20']"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=Path(__file__).parents[2])
