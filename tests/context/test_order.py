"""The column of `order_by`, and what a model makes of it."""

import copy

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import keras_llda
from keras_llda import Corpus, InputError, TopicModel, TopicWarning
from keras_llda.cli.main import main
from keras_llda.tables.order import read_order
from tests.planted import cycles

COLUMNS = {"text": "text", "group_by": "author", "item_label": "item_label", "verbose": False}


@pytest.mark.parametrize(
    "cells",
    [
        [10, -1, 9],
        ["10", " -1.5", "9 "],
        [str(2**62 + 2), str(2**62), str(2**62 + 1)],
        pd.to_datetime(["2024-01-01 10:00:02", "2024-01-01 10:00:00", "2024-01-01 10:00:01"]),
        ["2024-01-01T09:30:00Z", "2024-01-01T10:00:00+02:00", "2024-01-01T09:00:00Z"],
        ["13/02/2024 9:05", "01/02/2024 9:05", "13/02/2024 9:04:59"],
        ["5 March 2024 1pm", "Feb 7th, 2024", "5 March 2024 11:30 AM"],
    ],
)
def test_numbers_and_dates_sort_as_they_are_meant(cells):
    assert read_order(pd.Series(cells, name="when")).tolist() == [2, 0, 1]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([1, None, 2], "Row 2 of column 'when' is empty"),
        (["1", "2", " "], "Row 3 of column 'when' is empty"),
        (pd.to_datetime([None, "2024-01-01"]), "Row 1 of column 'when' is empty"),
        (["1", "2", "third"], "Row 3 of column 'when' is not a number"),
        (["first", "second"], "Row 1 .* takes numbers"),
        (["01/02/2024", "02/01/2024"], "no other row settles it"),
    ],
)
def test_a_cell_without_a_place_is_named(cells, message):
    with pytest.raises(InputError, match=message):
        read_order(pd.Series(cells, name="when"))


def test_ties_keep_the_rows_order():
    corpus = Corpus.from_rows(list("abcde"), [1, 2, 1, 1, 2], order=[5, 1, 0, 5, 0])
    assert corpus.items.tolist() == list("cadeb")
    with pytest.raises(InputError, match="none missing"):
        Corpus.from_rows(["a", "b"], order=[1, np.nan])


def test_order_needs_groups():
    with pytest.raises(InputError, match="Give group_by too"):
        TopicModel().fit(cycles(), text="text", order_by="position")


@pytest.fixture(scope="module")
def model():
    shuffled = cycles().sample(frac=1, random_state=0)
    return TopicModel().fit(shuffled, order_by="position", **COLUMNS)


@pytest.mark.slow
def test_a_known_sequence_is_learned_by_model_fit(model):
    test = cycles(seed=1).sample(frac=1, random_state=1)
    start = TopicModel(epochs=0).fit(cycles(), order_by="position", **COLUMNS)
    assert model.evaluate(test)["item_accuracy"] > 0.93
    assert start.evaluate(test)["item_accuracy"] < 0.85
    found = model.predict_items(test)
    assert (found["predicted_topic"] == found["item_label"]).mean() > 0.93
    assert model.predict(test)["author"].tolist() == test["author"].unique().tolist()
    with pytest.warns(TopicWarning, match="a document of its own"):
        assert model.predict_items(["aabirds abbirds"])["predicted_topic"].tolist() == ["birds"]


@pytest.mark.slow
def test_shards_answer_as_a_table_does(model, scatter):
    test = cycles(documents=12, items=25, seed=1)
    test.loc[::7, "text"] = "unheard"
    folder, frame = scatter(test.assign(position=test["position"] // 2))
    for predict in (model.predict, model.predict_items):
        found, expected = (predict(table, distribution=True) for table in (folder, frame))
        assert_allclose(found.filter(regex="^pro"), expected.filter(regex="^pro"), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("documents", "items"), [(300, 6), (4, 1500)])
def test_it_trains_on_streamed_shards(scatter, tmp_path, documents, items):
    folder, _ = scatter(cycles(documents, items))
    flags = "--text text --group-by author --item-label item_label --order-by position"
    main(["train", str(folder), *flags.split(), "--sample-size=1000", f"--output={tmp_path}/m"])
    model = keras_llda.load(tmp_path / "m")
    assert model.evaluate(cycles(documents=10, items=items, seed=1))["item_accuracy"] > 0.9


@pytest.mark.slow
def test_an_export_answers_as_predict_and_streams(model, tmp_path):
    test = cycles(documents=30, seed=1)
    model.export(tmp_path / "export")
    served = tf.saved_model.load(tmp_path / "export").signatures
    items = tf.constant(test["text"].to_numpy(object).reshape(30, 6))
    found = served["serving_default"](items=items)["item_probabilities"]
    assert_allclose(found.numpy().reshape(-1, 3), model.transform(test), atol=1e-4)

    state = {"counts": tf.zeros([30, 3]), "recent": tf.zeros([30, 8, 3])}
    for place in range(6):
        answer = served["stream"](items=items[:, place, None], document_size=tf.zeros(30), **state)
        state = {name: answer[name] for name in state}
    last = test["item_label"][5::6].str.encode("utf-8")
    assert np.mean(answer["item_topic"].numpy()[:, 0] == last) > 0.85


@pytest.mark.slow
def test_renaming_and_further_training_keep_the_context(model):
    changed = copy.deepcopy(model).rename({"cars": "autos"})
    changed.partial_fit(cycles(seed=2).replace("cars", "autos"), verbose=False)
    assert changed.evaluate(cycles(seed=1).replace("cars", "autos"))["item_accuracy"] > 0.9


@pytest.mark.slow
def test_an_order_that_goes_unused_is_reported():
    with pytest.warns(TopicWarning, match="order is not used"):
        TopicModel(context="paper").fit(cycles(signal=0.8), order_by="position", **COLUMNS)
