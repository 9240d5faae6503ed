"""A merge can be undone, also after saving."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import keras_llda
from keras_llda import InputError
from keras_llda.cli.main import main

FORMAT_1 = Path(__file__).parent / "formats" / "1"


def answers(folder):
    test = pd.read_parquet(FORMAT_1 / "test.parquet")
    return keras_llda.load(folder).predict(test, distribution=True)


def test_renamings_are_undone_one_by_one(tmp_path, capsys):
    folder = str(shutil.copytree(FORMAT_1 / "texts", tmp_path / "model"))
    states = [answers(folder)]
    for change in ("cars --to traffic", "birds food --to nature"):
        assert main(["rename", folder, *change.split()]) == 0
        states.append(answers(folder))
    assert "probability_nature" in states.pop()
    while states:
        assert main(["rename", folder, "--undo"]) == 0
        pd.testing.assert_frame_equal(answers(folder), states.pop())
    assert main(["rename", folder, "--undo"]) == 2
    assert "nothing to undo" in capsys.readouterr().err
    assert main(["rename", folder, "--to", "x"]) == main(["rename", folder, "cars", "--undo"]) == 2


def test_a_merge_of_format_1_can_be_undone():
    model = keras_llda.load(FORMAT_1 / "discovered")
    assert model.topics()["topic"].tolist() == ["première", 2, 3]
    assert model.undo_rename().topics()["topic"].tolist() == [0, 1, 2, 3]
    with pytest.raises(InputError, match="nothing to undo"):
        model.undo_rename()
