"""What a release stored still opens, whole, and predicts what it did."""

import json
import pickle
import shutil
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import keras_llda
from keras_llda.saving.folder import FORMAT_VERSION
from keras_llda.text import vocabulary
from tests.formats import make
from tests.marks import first_quick

pytestmark = pytest.mark.parametrize(
    "stored",
    first_quick(Path(__file__).with_name(str(version + 1)) for version in range(FORMAT_VERSION)),
    ids=lambda folder: f"format-{folder.name}",
)


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_LLDA_CACHE", str(tmp_path / "cache"))


def assert_same_answers(model, stored, kind):
    test = pd.read_parquet(stored / "test.parquet")
    for level, predict in (("documents", model.predict), ("items", model.predict_items)):
        expected = pd.read_parquet(stored / f"{kind}.{level}.parquet")
        found = predict(test, distribution=True)[expected.columns]
        if "predicted_topics" in expected:
            expected["predicted_topics"] = expected["predicted_topics"].map(list)
        pd.testing.assert_frame_equal(found, expected, atol=1e-4)


@pytest.mark.parametrize("kind", make.FOLDERS | make.LATER_FOLDERS)
def test_a_model_folder(stored, kind):
    if kind in make.LATER_FOLDERS and stored.name == "1":
        pytest.skip("Format 1 has no such model.")
    model = keras_llda.load(stored / kind)
    assert_same_answers(model, stored, kind)
    expected = json.loads((stored / f"{kind}.topics.json").read_text(encoding="utf-8"))
    assert model.topics()["name"].is_unique
    topics = model.topics().astype({"topic": str})[list(expected[0])].to_dict("records")
    assert topics == [topic | {"share": pytest.approx(topic["share"])} for topic in expected]


def test_a_pickle(stored):
    assert_same_answers(pickle.loads((stored / "words.pickle").read_bytes()), stored, "words")


@pytest.mark.parametrize("kind", make.KERAS_FILES)
def test_a_keras_file_with_its_training_state(stored, kind):
    model = keras.saving.load_model(stored / f"{kind}.keras")
    corpus = make.keras_corpus(kind, pd.read_parquet(stored / "test.parquet"))
    answers = model.predict(keras_llda.document_batches(corpus), verbose=0)
    state = [*model.variables, *(model.optimizer.variables if model.optimizer else ())]
    found = answers | {"sums": make.sums_of(state)}
    with np.load(stored / f"{kind}.npz") as expected:
        for name, values in expected.items():
            assert_allclose(found[name], values, atol=1e-4, err_msg=name)


def test_further_training_of_a_stored_model(stored):
    model = keras_llda.load(stored / "texts")
    rules = model.network.encoder.word_rules
    model.partial_fit(make.table(2), verbose=False)
    assert model.evaluate(make.table(3))["document_accuracy"] > 0.8
    assert model.network.encoder.word_rules == rules


@pytest.mark.slow
def test_a_checkpoint_with_more_terms_than_are_now_kept(stored, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(vocabulary, "MOST_WEIGHTS", 3 * 150)
    folder = shutil.copytree(stored / "checkpoint", tmp_path / "checkpoint")
    settings, columns = make.RESUMED
    training = pd.read_parquet(stored / "training.parquet")
    model = keras_llda.TopicModel(**settings).fit(training, **columns, checkpoint_dir=folder)
    assert "Resuming" in capsys.readouterr().err
    assert model.evaluate(training)["document_accuracy"] > 0.9


def test_a_checkpoint(stored, tmp_path, capsys):
    folder = shutil.copytree(stored / "checkpoint", tmp_path / "checkpoint")
    settings, columns = make.RESUMED
    model = keras_llda.TopicModel(**settings)
    model.fit(pd.read_parquet(stored / "training.parquet"), **columns, checkpoint_dir=folder)
    assert "Resuming" in capsys.readouterr().err
    assert_same_answers(model, stored, "checkpoint")
