"""A streamed table gives the vocabulary, the descriptions and the scores of one in memory."""

import numpy as np
import pandas as pd
import pytest

from keras_llda import TopicModel, TopicWarning
from keras_llda.data.streaming import frequencies
from tests.marks import slow
from tests.planted import long_texts, planted

GROUPED = {"text": "text", "group_by": "author", "label": "label"}
pytestmark = pytest.mark.filterwarnings("ignore:Many classes have a single")


def both(scatter, frame, columns, **settings):
    folder, frame = scatter(frame)
    return (
        TopicModel(epochs=0, sample_size=200, smoothing=1.0, **settings).fit(source, **columns)
        for source in (folder, frame)
    )


@pytest.mark.parametrize(
    ("frame", "columns"),
    [
        (planted((150, 60, 30)), GROUPED),
        slow(long_texts((300, 120, 60)), {"text": "text", "label": "label"}),
    ],
)
def test_the_vocabulary_the_weights_and_the_shares_come_from_all_rows(scatter, frame, columns):
    streamed, whole = both(scatter, frame, columns)
    ours, theirs = streamed.network.encoder, whole.network.encoder
    assert ours.terms.tolist() == theirs.terms.tolist()
    np.testing.assert_allclose(ours.idf, theirs.idf, rtol=1e-6)
    np.testing.assert_allclose(ours.kernel, theirs.kernel, atol=1e-4)
    some, others = streamed._trained.topics, whole._trained.topics
    # Each is calibrated on its own validation set, which shifts the topics' probabilities.
    totals = (zip(t.words, t.word_counts.sum(axis=1), strict=True) for t in (some, others))
    # Phrases are chosen in the sample.
    counts = ({word: count for word, count in own if " " not in word} for own in totals)
    assert next(counts) == pytest.approx(next(counts), rel=1e-4)
    assert some.sizes == pytest.approx(others.sizes, abs=2)


def test_the_examples_are_the_most_typical_of_all_rows(scatter):
    folder, frame = scatter(planted((100,) * 3))
    model = TopicModel(epochs=0, sample_size=200).fit(folder, **GROUPED)
    examples = model.topics()["examples"].tolist()
    assert examples == model.topics(table=frame)["examples"].tolist()
    assert examples == model.topics(table=folder)["examples"].tolist()


def test_a_private_word_outside_the_sample_is_hidden_too(scatter):
    frame = planted((100,) * 3, items=3, length=12)
    firsts = frame.drop_duplicates("author").index
    names = ["".join("qxz" + "bcdfghjklm"[int(d)] for d in f"{n:02}") for n in range(60)]
    lone, copied, shared = names[:20], names[20:40], names[40:]
    frame.loc[firsts[:40], "text"] += [f" {name}" for name in lone + copied]
    frame.loc[firsts[100:140], "text"] += [f" {name}" for name in 2 * shared]
    copies = frame[frame["author"].isin(frame["author"][firsts[20:40]])]
    frame = pd.concat([frame, copies.assign(author=copies["author"] + "-again")])
    for model in both(scatter, frame, GROUPED):
        assert {*model.network.encoder.terms} & {*names} == {*shared}
        assert not {*model._trained.topics.words} & {*lone, *copied}


def test_a_very_large_table_keeps_its_common_pairs(scatter, monkeypatch):
    monkeypatch.setattr(frequencies, "_MOST_ROWS_WITH_EVERY_PAIR", 0)
    frame = planted((100,) * 3)
    frame["text"] += np.where(frame.index % 2, " black hole", "")
    streamed, whole = (set(model.network.encoder.terms) for model in both(scatter, frame, GROUPED))
    assert "black hole" in streamed
    assert all(" " in term for term in whole - streamed)


def test_files_get_the_scores_and_the_report_of_one_table(planted_model, scatter):
    frame = planted(seed=1)
    frame["day"] = [f"2024-{1 + row % 12:02}-01" for row in range(len(frame))]
    frame.loc[[3, 200], "author"] = None
    folder, frame = scatter(frame)
    scores, pages = [], []
    for source in (folder, frame):
        with pytest.warns(TopicWarning, match="2 row.s. have no 'author'") as notices:
            scores.append(planted_model.evaluate(source, item_label="item_label"))
        assert len(notices) == 1
        with pytest.warns(TopicWarning, match="have no 'author'"):
            plots = planted_model.report(source, date="day").plots
        pages.append([plots["confusion"].data[0].text, plots["rows_over_time"].data[0].y])
    assert scores[0] == pytest.approx(scores[1], abs=1e-5)
    assert pages[0] == pages[1]


@pytest.mark.slow
def test_scattered_groups_get_intervals(planted_model, scatter):
    folder, frame = scatter(planted(seed=1))
    streamed, whole = (planted_model.predict(source, interval=0.9) for source in (folder, frame))
    assert list(streamed) == list(whole)
    # In another batch, a document gets other random draws.
    assert (streamed["high_cars"] - whole["high_cars"]).abs().mean() < 0.1
    assert (streamed["low_cars"] <= streamed["high_cars"]).all()


def test_a_column_may_have_several_roles(scatter):
    frame = planted().assign(title=lambda rows: rows["author"] + " wrote")
    columns = {"text": ["title", "text"], "group_by": "title", "label": "label"}
    model = TopicModel(epochs=0).fit(frame, **columns)
    folder, frame = scatter(frame)
    assert model.evaluate(folder) == pytest.approx(model.evaluate(frame), abs=1e-5)
    assert model.evaluate(folder)["document_accuracy"] > 0.9


def test_categories_pass_through_a_prediction(planted_model, tmp_path):
    frame = planted().astype({"author": "category", "label": "category"})
    frame.to_parquet(tmp_path / "posts.parquet")
    for predict in (planted_model.predict, planted_model.predict_items):
        found = predict(tmp_path / "posts.parquet")
        pd.testing.assert_frame_equal(found, predict(frame), atol=1e-5)


@pytest.mark.slow
def test_labelled_copies_describe_no_topic_however_many_parts_have_them(scatter):
    frame = planted((100,) * 3, length=12)
    is_stock = (frame["label"] == "cars") & (frame.index % 2 == 0)
    frame.loc[is_stock, "text"] = "kindly renew the subscription before midnight tonight please"
    model = TopicModel(epochs=0, sample_size=400).fit(scatter(frame)[0], **GROUPED)
    topics = model._trained.topics
    assert topics.word_counts[topics.words.index("subscription")].sum() < 9
