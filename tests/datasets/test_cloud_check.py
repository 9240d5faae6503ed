"""NO_GCE_CHECK turns off the user's cloud credentials, so it is set only while TFDS is called."""

import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
import tensorflow_datasets as tfds

import keras_llda
from keras_llda.cli.main import main
from keras_llda.datasets import GroupedTable
from keras_llda.tables import chunking
from keras_llda.tables.readers import dataset
from keras_llda.tables.shards import Shards

NAME = "NO_GCE_CHECK"


@pytest.fixture
def environment(monkeypatch):
    """A copy for Python alone. TensorFlow's native code still sees that the variable is set."""
    copy = {name: value for name, value in os.environ.items() if name != NAME}
    monkeypatch.setattr(os, "environ", copy)
    return copy


@pytest.mark.parametrize("before", [None, "false"])
def test_it_is_set_during_each_call_and_put_back(environment, monkeypatch, before):
    seen = {}

    def watch(owner, name):
        def call(*args, **kwargs):
            seen.setdefault(name, set()).add(environment.get(NAME))
            return original(*args, **kwargs)

        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, call)

    calls = ["__init__", "download_and_prepare", "as_dataset"]
    for name in calls:
        watch(tfds.core.DatasetBuilder, name)
    watch(dataset, "_cell")  # It runs as the rows are drawn.
    monkeypatch.setattr(chunking, "CHUNK_ROWS", 1)
    environment.update({NAME: before} if before else {})

    pd.DataFrame({"text": ["a", "b", "c"]}).to_csv("posts.csv")
    builder = GroupedTable("posts.csv", text="text")
    builder.download_and_prepare()
    builder.as_dataset(split="train")
    chunks = Shards(f"tfds:{builder.data_dir}", ["text"]).chunks()
    assert [environment.get(NAME) for _ in chunks] == [before] * 3
    with pytest.raises(keras_llda.InputError):
        Shards("tfds:no_such_data").frame()
    assert environment.get(NAME) == before
    assert seen == {name: {"true"} for name in [*calls, "_cell"]}


def test_the_command_line_sets_it_first(environment):
    with mock.patch("sys.stdout"), pytest.raises(SystemExit):
        main(["--help"])
    assert environment[NAME] == "true"


@pytest.mark.slow
def test_importing_the_package_changes_no_variable():
    script = (
        "import os, tensorflow\n"  # It sets variables of its own.
        f"os.environ = {{k: v for k, v in os.environ.items() if k != '{NAME}'}}\n"
        "before = dict(os.environ)\n"
        "from keras_llda.datasets import Newsgroups\n"
        "assert os.environ == before"
    )
    root = Path(keras_llda.__file__).parents[1]
    subprocess.run([sys.executable, "-c", script], check=True, cwd=root)
