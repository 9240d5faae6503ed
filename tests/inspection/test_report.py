"""Reports of three tiny models, read as data."""

import copy

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from keras_llda import InputError, TopicModel, TopicWarning
from keras_llda.inspection.report import flagged, listing, reasons, shortlist
from tests.inspection.reports import ODD_COLUMN, ODD_NAME, WORDS, case, posts


def test_each_kind_of_table_gets_the_plots_that_it_allows(grouped, words, vectors):
    overview = {"map", "sizes", "coherence", "document_map"}
    time = {"shares_over_time", "peaks_over_time", "rows_over_time"}
    labels = {"confusion", "accuracy", "calibration"}
    assert set(vectors.report.plots) == overview
    assert set(words.report.plots) == overview | {"confusion"}
    assert set(grouped.report.plots) == overview | time | labels | {"shares_by_group", "changes"}


@pytest.mark.parametrize("name", ["grouped", "words", "vectors"])
def test_documents_and_sizes_are_those_of_predict(name, request):
    tried = request.getfixturevalue(name)
    predicted, names = tried.model.predict(tried.frame), tried.model._trained.topics.merged_names
    numbers = topic_numbers(predicted["predicted_topic"], names)
    listed = sorted(tried.data["documents"], key=lambda document: document["number"])
    assert [document["topic"] for document in listed] == numbers.tolist()
    percents = np.array([document["percent"] for document in listed])
    expected = 100 * predicted["predicted_probability"]
    np.testing.assert_allclose(percents[numbers >= 0], expected[numbers >= 0], atol=0.51)
    bars, counts = tried.report.plots["sizes"].data[0], np.bincount(numbers[numbers >= 0])
    addresses = [f"topics/{topic['tag']}" for topic in tried.data["topics"]]
    shares = dict(zip(bars.customdata, bars.x, strict=True))
    assert [shares[address] for address in addresses] == list(counts / counts.sum())
    assert "1 document with no" in tried.prose
    assert "sample of" not in tried.prose


def topic_numbers(cells, names):
    return pd.Index(map(str, names)).get_indexer(cells.astype(str))


def test_items_and_changes_are_those_of_predict_items(grouped):
    predicted, names = grouped.model.predict_items(grouped.frame), grouped.titles
    after = topic_numbers(predicted["predicted_topic"], names)
    before = topic_numbers(predicted["predicted_topic_alone"], names)
    items = sorted(item for document in grouped.data["documents"] for item in document["items"])
    assert [item[1] for item in items] == grouped.frame["text"].tolist()
    assert [(item[3], item[5]) for item in items] == list(zip(after, before, strict=True))
    changed = (before >= 0) & (before != after)
    mended = changed & (predicted["predicted_topic"] == predicted["own"])
    assert mended.sum() > 0
    assert (
        f"{changed.sum()} of 270 items changed topic {mended.sum()} became right" in grouped.prose
    )


def test_scores_and_coherence_are_those_of_evaluate(grouped):
    with pytest.warns(TopicWarning, match="no topic for the label.*poetry"):
        scores = grouped.model.evaluate(grouped.frame, item_label="own")
    assert f"Documents 44 {41 / 44:.1%} {scores['document_macro_f1']:.3f}" in grouped.prose
    assert f"Items in context 270 {scores['item_accuracy']:.1%}" in grouped.prose
    assert f"Items alone 270 {scores['item_alone_accuracy']:.1%}" in grouped.prose
    assert np.mean(grouped.report.plots["coherence"].data[0].x) == pytest.approx(scores["npmi"])


def test_a_wrong_label_is_suspect_and_an_unseen_one_is_not(grouped):
    assert grouped.data["suspect_documents"] == [0]
    assert "no topic for 1 label: “poetry”" in grouped.prose
    plots = grouped.report.plots
    assert grouped.titles == [ODD_NAME, "food", "space"]
    counts = [list(row) for row in plots["confusion"].data[0].text]
    assert counts == [[14, 0, 0], [0, 13, 0], [0, 1, 14], [0, 0, 1]]
    assert list(plots["accuracy"].data[0].x) == pytest.approx([1, 14 / 15, 13 / 14, 0])
    in_context = plots["calibration"].data[2]
    assert (in_context.name, in_context.y[-1] > 0.9) == ("Items in context", True)


def test_shares_over_time_count_each_row_in_its_own_year(grouped):
    predicted = grouped.model.predict_items(grouped.frame)
    kept = predicted[(predicted[ODD_COLUMN] != "") & (predicted["predicted_topic"] != "")]
    shares = pd.crosstab(kept["predicted_topic"], kept[ODD_COLUMN], normalize="columns")
    for line in grouped.report.plots["shares_over_time"].data:
        assert line.x == ("2020", "2021", "2022")
        np.testing.assert_allclose(line.y, shares.loc[grouped.titles[line.meta]], atol=1e-4)
    assert "leaves out 2 rows without a date" in grouped.prose


def test_a_missing_date_column_is_an_input_error(grouped):
    with pytest.raises(InputError, match="There is no column 'day'"):
        case(grouped.model, grouped.frame, date="day")


def test_typical_items_use_their_topics_words(grouped):
    for title, items in zip(grouped.titles, grouped.data["typical_items"], strict=True):
        texts = [entry["item"][1] for entry in items]
        assert len(set(texts)) == 6
        assert set(" ".join(texts).split()) <= set(WORDS[title])


def test_merged_topics_are_one_and_keep_their_labels(grouped):
    model = copy.copy(grouped.model).rename({"food": "land", "space": "land"})
    merged = case(model, posts(seed=2))
    sizes = {topic["title"]: topic["documents"] for topic in merged.data["topics"]}
    assert sizes == {"land": 30, ODD_NAME: 15}
    assert "100.0% document accuracy" in merged.prose


def test_discovered_topics_keep_their_numbers_and_line_up_with_labels(words):
    topics = words.data["topics"]
    assert [topic["tag"] for topic in topics] == ["0", "1", "2"]
    assert words.titles == words.model.topics()["name"].tolist()
    assert np.argmax(words.report.plots["confusion"].data[0].z, axis=1).tolist() == [0, 1, 2]
    assert "accuracy" not in words.prose
    assert 0 in words.data["suspect_documents"]


def test_vectors_have_near_topics_and_a_coherence(vectors):
    topics = vectors.data["topics"]
    assert (topics[10]["near"][0][0], topics[11]["near"][0][0]) == (11, 10)
    predicted = vectors.model.predict(vectors.frame)[1:]
    points = np.stack(predicted["point"].tolist())
    members = (points - points.mean(axis=0))[(predicted["predicted_topic"] == 3).to_numpy(bool)]
    members /= np.linalg.norm(members, axis=1, keepdims=True)
    cosines = (members @ members.T)[np.triu_indices(len(members), 1)]
    assert topics[3]["coherence"] == pytest.approx(cosines.mean(), abs=1e-4)


def test_a_large_table_is_sampled_to_fit_but_counted_whole(grouped, monkeypatch):
    monkeypatch.setattr(listing, "_MOST_BYTES", 120_000)
    monkeypatch.setattr(reasons, "_MOST_LENGTH", 0)
    huge = posts(authors=1, each=3000).assign(author="huge")
    huge["text"] += " <" * 300
    large = case(grouped.model, pd.concat([posts(authors=900), huge]))
    data = large.data
    listed = {document["number"]: document for document in data["documents"]}
    size = len(listing.to_json({name: data[name] for name in listing.Listing._fields}))
    assert 115_000 < size <= 120_000
    assert f"a sample of {len(listed)} of the 901 documents" in large.prose
    assert sum(topic["documents"] for topic in data["topics"]) == 901
    assert sum(topic["items"] for topic in data["topics"]) == 8400
    assert all(number in listed for best in data["typical_documents"] for number in best)
    assert len(listed[900]["items"]) < listed[900]["size"] == 3000


def test_topics_are_ranked_by_the_change_in_their_share(grouped):
    frame = posts(seed=3)
    late = np.random.default_rng(0).random(len(frame)) < frame["own"].map(
        {"food": 0.2, "space": 0.9, ODD_NAME: 0.4}
    )
    frame["day"] = np.where(late, "2024", "2021")
    made = case(grouped.model, frame, date="day")
    topics = grouped.model.predict_items(frame)["predicted_topic"]
    shares = pd.crosstab(topics, frame["day"], normalize="columns")
    rows = [
        f"{name} {before:.1%} {after:.1%} {100 * (after - before):+.1f}"
        for name, (before, after) in shares.loc[["space", "food"]].iterrows()
    ]
    assert f"Points 3 {rows[0]} 1 " in made.prose
    assert f" 2 {rows[1]} " in made.prose
    assert f"{(~late).sum()} rows before (2021), and of the {late.sum()} after (2024)" in made.prose
    assert made.report.plots["shares_over_time"].data[0].name == "3 · space"
    assert "grew" not in case(grouped.model, frame.assign(day="2024"), date="day").prose


def test_examples_are_not_near_copies(grouped):
    copies = [f"bread cheese soup butter{'!' * marks}" for marks in range(8)]
    others = ["onion pepper soup", "butter onion pepper", "pepper cheese onion", "onion bread soup"]
    texts = [*copies, *others, *WORDS["food"] * 2]
    data = case(grouped.model, pd.DataFrame({"text": texts, "author": range(len(texts))})).data
    food = [topic["title"] for topic in data["topics"]].index("food")
    items = [entry["item"][1] for entry in data["typical_items"][food]]
    documents = [texts[number] for number in data["typical_documents"][food]]
    for examples in (items, documents):
        assert len(set(examples[:4]) & set(copies)) == 1


def test_each_confusion_of_a_sampled_table_has_a_listed_document(grouped, monkeypatch):
    monkeypatch.setattr(shortlist, "_MOST_DOCUMENTS", 40)
    monkeypatch.setattr(flagged, "_MOST_DOUBTS", 0)
    frame = posts(authors=600, each=1)
    frame.loc[[100, 200], "subject"] = ["food", "poetry"]
    listed = [entry["number"] for entry in case(grouped.model, frame).data["documents"]]
    assert len(listed) == 40
    assert {100, 200} <= set(listed)


@pytest.mark.parametrize("name", ["grouped", "words", "vectors"])
def test_on_the_map_a_documents_nearest_neighbour_has_its_topic(name, request):
    tried = request.getfixturevalue(name)
    dots = tried.report.plots["document_map"].data[0]
    topics = {f"document/{entry['row']}": entry["topic"] for entry in tried.data["documents"]}
    own = np.array([topics[address] for address in dots.customdata])
    assert len(own) == len(topics) - 1  # One has no evidence.
    distances = squareform(pdist(np.column_stack([dots.x, dots.y])))
    np.fill_diagonal(distances, np.inf)
    assert np.mean(own[distances.argmin(axis=1)] == own) > 0.9


@pytest.mark.slow
def test_topics_keep_their_numbers_and_their_words_their_spelling():
    texts = ["Straße Brücke", "orbit rocket", "whale coral", "bread soup"] * 20
    model = TopicModel(num_topics=4, epochs=0).fit(texts, verbose=False)
    model.rename({0: 3, 1: "named", 2: 2024})
    topics = case(model, texts).data["topics"]
    assert [topic["tag"] for topic in topics] == ["3", "1", "2024"]
    assert any("straße" in word for topic in topics for word in topic["words"])
