import pickle
import pickletools

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted

from keras_llda import InputError, TopicClassifier, TopicModel, TopicWarning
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


def test_an_untrained_model_raises_both_kinds_of_error():
    for use in (TopicModel().transform, TopicModel().predict, TopicClassifier().predict):
        with pytest.raises(NotFittedError) as raised:
            use(TEXTS)
        assert isinstance(raised.value, InputError)


def test_cross_validation_scores_by_accuracy():
    scores = cross_val_score(TopicModel(epochs=0), TEXTS, LABELS, cv=2, params={"verbose": False})
    assert scores.min() > 0.95


def test_the_score_follows_what_the_labels_are(model):
    texts, labels = TEST["text"], TEST["label"]
    wrong = labels.where(labels.index >= 9, labels.map({"birds": "cars"}).fillna("birds"))
    assert model.score(texts, wrong) == pytest.approx(0.9)
    assert model.score(texts, "other " + labels) == pytest.approx(1)  # NMI
    assert model.score(texts) == model.evaluate(texts)["npmi"]


def test_transform_has_a_row_for_each_row(model, grouped):
    for trained, table, predict in (
        (model, TEST, model.predict),
        (grouped, planted(seed=1).sample(frac=1, random_state=0), grouped.predict_items),
    ):
        expected = predict(table, distribution=True)[trained.get_feature_names_out()]
        np.testing.assert_allclose(trained.transform(table), expected, atol=1e-6)


def test_it_is_a_middle_step_of_a_pipeline_on_vectors():
    pipeline = make_pipeline(
        TfidfVectorizer(),
        TruncatedSVD(5, random_state=0),
        TopicModel(epochs=0),
        LogisticRegression(),
    )
    assert pipeline.fit(TEXTS, LABELS).score(TEST["text"], TEST["label"]) > 0.95
    vectors = pipeline[:2].transform(TEXTS[:3])
    np.testing.assert_allclose(
        pipeline[2].transform(vectors.tolist()), pipeline[:3].transform(TEXTS[:3]), atol=1e-6
    )
    with pytest.raises(InputError, match="vectors of 5 numbers"):
        pipeline[2].transform(np.ones((2, 4)))
    with pytest.raises(InputError, match="sparse"):
        TopicModel().fit(pipeline[0].transform(TEXTS))


@pytest.mark.parametrize(
    ("classes", "unknown"),
    [
        ([5, 2, 9], -1),
        ([0.0, 1.0, 2.0], np.nan),
        (["b", "a", "c"], -1),
        (["b", "a", "c"], np.nan),
        ([3, 1, 2], None),
    ],
)
def test_the_classifier_learns_from_unlabelled_rows(classes, unknown):
    names = dict(zip(["birds", "cars", "food"], classes, strict=True))
    y = [names[label] if row % 6 == 0 else unknown for row, label in enumerate(LABELS)]
    classifier = TopicClassifier(epochs=0).fit(TEXTS, y)
    assert classifier.classes_.tolist() == sorted(classes)
    truth = TEST["label"].map(names).tolist()
    assert classifier.predict(TEST["text"]).tolist() == truth
    assert classifier.score(TEXTS, y) == 1
    assert sum(classifier.model_._trained.topics.sizes) == len(TEXTS)


def test_the_classifier_takes_any_scoring():
    scores = cross_val_score(TopicClassifier(epochs=0), TEXTS, LABELS, cv=2, scoring="roc_auc_ovr")
    assert scores.min() > 0.99


def test_classes_that_are_one_topic_are_refused():
    labels = [label.upper() if row % 2 else label for row, label in enumerate(LABELS)]
    refusal = pytest.raises(InputError, match="differ only in their spelling")
    with refusal, pytest.warns(TopicWarning, match="read as one"):
        TopicClassifier(epochs=0).fit(TEXTS, labels)


NOT_APPLYING = {"check_classifiers_classes": "It takes −1 for a class, and here that is unknown."}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::keras_llda.TopicWarning")  # Most of their data is noise.
@parametrize_with_checks([TopicClassifier(epochs=0)], expected_failed_checks=lambda _: NOT_APPLYING)
def test_the_estimator_checks(estimator, check):
    check(estimator)
