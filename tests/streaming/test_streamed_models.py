import copy
import warnings

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from pandas.testing import assert_frame_equal

from keras_llda import InputError, TopicModel, TopicWarning
from keras_llda.data import padding
from tests.marks import slow
from tests.planted import few_labels, long_texts, planted, with_vectors
from tests.table_files import read_table

GROUPED = {"text": "text", "group_by": "author"}


def vectors(frame):
    frame = with_vectors(frame, noise=0.4).drop(columns="text")
    return frame.assign(vector=[str(vector.round(3).tolist()) for vector in frame["vector"]])


def with_gaps(frame, column):
    """Empties one item, and all of one document."""
    empty = (frame.index == 9) | (frame.get("author", frame.index.to_series()) == "a1-0")
    return frame.assign(**{column: frame[column].mask(empty, "")})


@pytest.mark.parametrize(
    ("settings", "columns", "make"),
    [
        ({}, GROUPED, planted),
        slow({"model": "mlp"}, GROUPED, planted),
        slow(
            {"iterations": 0},
            {"vector": "vector", "group_by": "author"},
            lambda **k: vectors(planted(**k)),
        ),
        ({}, {"text": "text"}, long_texts),
    ],
)
def test_scattered_shards_get_the_answers_of_one_table(scatter, tmp_path, settings, columns, make):
    model = TopicModel(epochs=0, **settings).fit(make(seed=0), label="label", **columns)
    folder, frame = scatter(with_gaps(make(seed=1), columns.get("text", "vector")))
    for level, predict in (("documents", model.predict), ("items", model.predict_items)):
        expected = predict(frame, distribution=True)
        assert_frame_equal(predict(folder, distribution=True), expected, atol=1e-5)
        output = tmp_path / f"{level}.parquet"
        with pytest.warns(TopicWarning, match="have no topic"):
            count = model.predict_to_file(folder, output, level=level, distribution=True)
        assert count == len(expected)
        assert_frame_equal(read_table(output), expected, atol=1e-5, check_dtype=False)


def test_a_document_too_large_for_a_batch_gets_the_same_answers(planted_model, monkeypatch):
    model, frame = planted_model, planted(seed=1)
    frame.loc[frame.index % 3 == 0, "author"] = "prolific"
    expected = model.predict_items(frame, distribution=True)
    monkeypatch.setattr(padding, "MOST_CELLS", 128)
    assert_frame_equal(model.predict_items(frame, distribution=True), expected, atol=1e-5)


def hard(authors, seed=0):
    """So little signal that a sample of 200 rows is not enough to learn from."""
    return planted((authors,) * 4, items=2, length=4, signal=0.35, stray=0, seed=seed)


@pytest.fixture(scope="module")
def hard_scores():
    """Returns a test table, and the accuracy on it after a sample's worth of rows and after all."""
    test = hard(500, seed=1)
    models = (TopicModel(epochs=0).fit(hard(n), label="label", **GROUPED) for n in (25, 300))
    return test, *(model.evaluate(test)["document_accuracy"] for model in models)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"epochs": 0}, {}, {"objective": "online", "epochs": 1}])
def test_streamed_training_learns_from_all_rows_and_not_just_the_sample(
    scatter, tmp_path, hard_scores, settings
):
    folder, _ = scatter(hard(300))
    options = {"label": "label", **GROUPED}
    streamed = TopicModel(sample_size=200, **settings).fit(
        folder, checkpoint_dir=tmp_path / "c", **options
    )
    test, small_score, whole_score = hard_scores
    streamed_score = streamed.evaluate(test)["document_accuracy"]
    assert streamed_score > small_score + 0.05
    assert streamed_score > whole_score - 0.03
    assert streamed._trained.topics.label_counts == [300] * 4
    assert sum(streamed._trained.topics.sizes) == pytest.approx(1200, rel=1e-3)
    assert not list(tmp_path.glob("c/*/"))


@pytest.mark.parametrize(
    ("frame", "columns"),
    [
        (planted((100,) * 3), GROUPED),
        slow(long_texts((200,) * 3), {"text": "text"}),
        slow(few_labels(planted((100,) * 3), 1), {"label": "label", **GROUPED}),
        slow(vectors(planted((100,) * 3)), {"vector": "vector", "group_by": "author"}),
    ],
)
@pytest.mark.filterwarnings("ignore:Many classes have a single")
def test_topics_are_discovered_in_a_stream(scatter, frame, columns):
    folder, frame = scatter(frame)
    model = TopicModel(num_topics=3, sample_size=300, epochs=1).fit(folder, **columns)
    topics = model.predict(frame)["predicted_topic"].to_numpy()
    truth = frame.drop_duplicates("author") if "group_by" in columns else frame
    known = truth["item_label" if "label" in columns else "label"].to_numpy()
    assert pd.crosstab(topics, known).max(axis=1).sum() / len(known) > 0.85


@pytest.mark.slow
def test_one_huge_document_trains_among_small_ones(scatter):
    frame = planted((400, 30, 30))
    is_bird = frame["label"] == "birds"
    frame.loc[is_bird & (frame.index > 100), "author"] = "prolific"
    folder, test = scatter(frame)[0], planted(seed=1)
    streamed, whole = (
        TopicModel(sample_size=size, epochs=1).fit(folder, label="label", **GROUPED).evaluate(test)
        for size in (400, 4000)
    )
    assert streamed["document_accuracy"] > whole["document_accuracy"] - 0.03 > 0.85


def test_further_training_streams_too(planted_model, scatter):
    model = copy.copy(planted_model).set_params(sample_size=200, epochs=1)
    model.partial_fit(scatter(planted((100,) * 3, seed=1))[0])
    assert model._trained.topics.label_counts == [130] * 3
    assert np.isclose(sum(model._trained.topics.sizes), 390)


def test_a_dataset_of_dictionaries_is_a_table():
    frame = planted()
    rows = tf.data.Dataset.from_tensor_slices(frame.to_dict("list"))
    model = TopicModel(epochs=0).fit(rows.shuffle(100), label="label", **GROUPED)
    assert_frame_equal(model.predict(rows.batch(7)), model.predict(frame), atol=1e-5)
    assert model.evaluate(rows)["document_accuracy"] > 0.95


def test_vectors_come_from_a_file_beside_each_table(tmp_path):
    for name, seed in (("old", 0), ("new", 1)):
        frame = with_vectors(planted(seed=seed), noise=0.4, seed=seed)
        frame.drop(columns="vector").to_csv(tmp_path / f"{name}.csv")
        np.save(tmp_path / f"{name}.npy", np.stack(frame["vector"]))
    columns = {"vector": str(tmp_path / "old.npy"), "group_by": "author", "label": "label"}
    model = TopicModel(epochs=0).fit(tmp_path / "old.csv", **columns)
    assert model.evaluate(tmp_path / "new.csv")["document_accuracy"] > 0.9
    with pytest.raises(InputError, match="no column 'txet'"):
        TopicModel().fit(tmp_path / "old.csv", text="txet")
    # The two tables have as many rows, which is no reason to pair one with the other's vectors.
    (tmp_path / "new.npy").unlink()
    with pytest.raises(InputError, match="--vector"):
        model.predict(tmp_path / "new.csv")


def test_a_vocabulary_that_the_sample_lacks_is_not_said_to_be_absent(scatter):
    with pytest.raises(InputError, match=r"sample of the texts .raise sample_size"):
        TopicModel(sample_size=100, vocabulary=["rare"]).fit(scatter(planted())[0], text="text")


def test_a_seed_word_is_known_though_only_one_row_has_it(scatter):
    frame = planted((100,) * 3)
    frame.loc[700, "text"] += " rare"
    model = TopicModel(sample_size=100, epochs=0, num_topics=2, seed_words={"a": ["rare"]})
    with warnings.catch_warnings(action="ignore", category=TopicWarning):
        model.fit(scatter(frame)[0], text="text")
    assert "rare" in model.network.encoder.terms


@pytest.mark.slow
def test_shares_are_those_of_the_stream_and_not_of_its_sample(scatter):
    frame = planted((100, 100, 1800), items=2, stray=0, signal=0.9)
    few = frame.drop_duplicates("author").groupby("label").head(60)["author"]
    frame["label"] = frame["label"].where(frame["author"].isin(few))
    model = TopicModel(sample_size=800, epochs=1)
    model.fit(scatter(frame)[0], text="text", group_by="author", label="label", verbose=False)
    assert model.topics()["share"].tolist() == pytest.approx([0.05, 0.05, 0.9], abs=0.05)
