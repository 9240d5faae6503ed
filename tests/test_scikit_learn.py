import pickle
import pickletools

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.utils.validation import check_is_fitted

from keras_llda import InputError, TopicModel, TopicWarning
from tests.planted import long_texts, planted

TRAINING, TEST = long_texts(), long_texts(seed=1)
TEXTS, LABELS = TRAINING["text"].tolist(), TRAINING["label"].tolist()


@pytest.fixture(scope="module")
def model():
    return TopicModel(epochs=0, seed=3).fit(TEXTS, LABELS, verbose=False)


@pytest.fixture(scope="module")
def grouped():
    return TopicModel(epochs=0).fit(
        planted(), text="text", group_by="author", label="label", verbose=False
    )


def test_a_clone_has_the_settings_and_no_training(model):
    copy = clone(model)
    assert copy.get_params() == model.get_params()
    assert repr(copy.set_params(num_topics=4)) == "TopicModel(epochs=0, num_topics=4, seed=3)"
    check_is_fitted(model)
    with pytest.raises(NotFittedError):
        check_is_fitted(copy)
    with pytest.raises(ValueError, match="topic_count"):
        copy.set_params(topic_count=4)


def test_joblib_keeps_a_trained_model(model, tmp_path):
    joblib.dump(model, tmp_path / "model.joblib")
    loaded = joblib.load(tmp_path / "model.joblib")
    assert loaded.get_params() == model.get_params()
    pd.testing.assert_frame_equal(loaded.topics(table=TEST), model.topics(table=TEST))
    pd.testing.assert_frame_equal(loaded.predict(TEST), model.predict(TEST))


def test_a_pickle_names_only_the_public_class(model):
    names = [name for _, name, _ in pickletools.genops(pickle.dumps(model))]
    assert [name for name in names if isinstance(name, str) and "keras_llda" in name] == [
        "keras_llda.topic_model"
    ]
    assert pickle.loads(pickle.dumps(TopicModel(balance=2))).balance == 2


def test_a_grid_search_scores_each_setting():
    search = GridSearchCV(
        TopicModel(epochs=0),
        {"start": ["random", "counts"]},
        scoring=lambda model, x, y: model.evaluate(x, y)["document_accuracy"],
        cv=[(np.arange(60), np.arange(60, 90))],
        refit=False,
    )
    with pytest.warns(TopicWarning):  # Random weights, untrained, have learnt nothing.
        search.fit(TEXTS, LABELS, verbose=False)
    untrained, counted = search.cv_results_["mean_test_score"]
    assert untrained < 0.7 < 0.95 < counted


@pytest.mark.parametrize(
    "column",
    [list, tuple, np.array, pd.Series, pl.Series, pa.array, lambda v: pa.chunked_array([v])],
)
def test_any_column_of_texts_will_do(model, column):
    texts, labels = column(TEST["text"].tolist()), column(TEST["label"].tolist())
    assert model.predict(texts)["predicted_topic"].tolist() == TEST["label"].tolist()
    assert model.evaluate(texts, labels)["document_accuracy"] == 1


@pytest.mark.parametrize(
    "table", [pl.DataFrame, lambda c: pl.DataFrame(c).lazy(), pa.table, pa.record_batch, dict]
)
def test_any_table_keeps_long_ids_apart(grouped, table):
    ids = [10**18 + 1, 10**18 + 2, None, 10**18 + 1]
    with pytest.warns(TopicWarning, match="1 row"):
        rows = grouped.predict(table({"author": ids, "text": ["aabirds", "aacars"] * 2}))
    assert rows["author"].tolist()[:2] == ids[:2]
    assert rows["predicted_topic"].tolist()[1:] == ["cars", "birds"]


def test_polars_trains_the_same_model_as_pandas(grouped):
    table = pl.from_pandas(planted()).with_columns(pl.col("label").cast(pl.Categorical))
    other = clone(grouped).fit(table, text="text", group_by="author", label="label", verbose=False)
    pd.testing.assert_frame_equal(other.topics(), grouped.topics())


def test_plain_texts_stand_alone_in_a_grouped_model(grouped):
    with pytest.warns(TopicWarning, match="document of its own"):
        rows = grouped.predict_items(["aacars abcars", "aafood abfood"])
    assert rows["predicted_topic"].tolist() == ["cars", "food"]


def test_y_goes_by_position_and_may_have_gaps():
    frame = TRAINING.rename(columns={"label": "Label"}).set_axis(range(90, 0, -1))
    y = pd.Series([10 * len(name) + (name == "food") for name in LABELS], dtype="Int64")
    y[::2] = None
    model = TopicModel(epochs=0).fit(frame, y, text="text", verbose=False)
    assert model.predict(["aacars", "aafood", "aabirds"])["predicted_topic"].tolist() == [
        40,
        41,
        50,
    ]


@pytest.mark.parametrize(
    ("table", "y", "columns", "message"),
    [
        (["a.csv", "b.csv"], None, {"text": "body"}, "no columns"),
        (TEXTS, LABELS[1:], {}, "each of 90 rows"),
        (TRAINING, "label", {"text": "text"}, "either y"),
        (TRAINING, LABELS, {"text": "text", "label": "label"}, "either y"),
        ("posts.csv", LABELS, {"text": "text"}, "in memory"),
    ],
)
def test_a_confusion_of_arguments_is_named(table, y, columns, message):
    with pytest.raises(InputError, match=message):
        TopicModel().fit(table, y, **columns)
