"""A streamed run of format 1 goes on, though its table is no longer cut into the same chunks.

The checkpoint is from the last epoch of `fit` below, in 0.1.0.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from keras_llda import TopicModel, TopicWarning

STORED = Path(__file__).with_name("1")
COLUMNS = {"text": "text", "group_by": "author", "label": "label"}


def fit(table, folder, epochs=2):
    return TopicModel(sample_size=100, epochs=epochs).fit(table, **COLUMNS, checkpoint_dir=folder)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(STORED / "streamed-checkpoint", tmp_path / "checkpoint")


def test_it_goes_on_under_the_old_rules(folder, capsys):
    model = fit(STORED / "streamed.parquet", folder)
    assert "of epoch 2" in capsys.readouterr().err
    assert model.network.encoder.word_rules.version == 1
    assert model.evaluate(STORED / "streamed.parquet")["document_accuracy"] > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("epochs", [2, 1], ids=["other data", "other settings"])
def test_another_run_leaves_it_alone(folder, tmp_path, capsys, epochs):
    table = STORED / "streamed.parquet"
    if epochs == 2:
        pd.read_parquet(table)[::-1].to_parquet(table := tmp_path / "reversed.parquet")
    with pytest.warns(TopicWarning, match="other data or settings"):
        model = fit(table, folder, epochs)
    assert "Resuming" not in capsys.readouterr().err
    assert model.network.encoder.word_rules.version > 1
