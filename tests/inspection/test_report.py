"""Reports of three tiny models, read as data and in a browser."""

import copy
import json
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from keras_llda import InputError, TopicModel, TopicWarning
from keras_llda.inspection.report import Report, page

MARKUP = '</script><script>window.ran = 1</script><img src="x.png"> **bold** [a](b) {{ 7*7 }} <!--'
ODD_NAME = "<b>sea</b> $x$ %{y} &lt;"
ODD_ID, ODD_COLUMN = "<i>author</i>", "<u>when</u>"
WORDS = {
    "food": ["bread", "cheese", "soup", "butter", "onion", "pepper"],
    "space": ["orbit", "rocket", "planet", "comet", "lunar", "galaxy"],
    ODD_NAME: ["whale", "coral", "harbour", "tide", "sailor", "anchor"],
}
NAMES = list(WORDS)
VIEWS = ("overview", "topics", "documents", "context", "labels", "time")


class Case(NamedTuple):
    model: TopicModel
    frame: pd.DataFrame
    report: Report

    @property
    def html(self):
        return self.report._page

    @property
    def data(self):
        return json.loads(re.search('type="application/json">(.*?)</script>', self.html)[1])

    @property
    def titles(self):
        return [topic["title"] for topic in self.data["topics"]]

    @property
    def prose(self):
        """The words of the page before any script has run."""
        body = self.html[self.html.index("<body>") : self.html.index("<script")]
        return " ".join(re.sub("<[^>]*>", " ", body).split())


def case(model, frame, label=None, item_label=None, date=None):
    return Case(model, frame, model.report(frame, label=label, item_label=item_label, date=date))


def posts(authors=45, each=6, length=4, seed=0):
    """Each author keeps to a subject, but one post in six strays by a word or two."""
    rng, rows = np.random.default_rng(seed), []
    for post in range(authors * each):
        author = post % authors
        name = NAMES[author % 3]
        words = list(rng.choice(WORDS[name], length))
        if post // authors == 5:
            words[length // 3 :] = rng.choice(WORDS[NAMES[(author + 1) % 3]], length // 2)
        year = 2020 + (post // authors) % 2 + (name == "space")
        rows.append((f"a{author}", " ".join(words), name, name, str(year)))
    return pd.DataFrame(rows, columns=["author", "text", "subject", "own", ODD_COLUMN])


@pytest.fixture(scope="module")
def grouped():
    model = TopicModel(epochs=0, concentration=0.1)
    model.fit(posts(), text="text", group_by="author", label="subject", verbose=False)
    frame = posts(seed=1)
    frame.loc[frame["author"] == "a0", "subject"] = "space"  # It is about food.
    frame.loc[frame["author"] == "a1", "subject"] = "poetry"
    frame.loc[frame["author"] == "a2", "subject"] = None
    frame.loc[frame["author"] == "a3", "text"] = ""
    frame.loc[4, "text"] = f"rocket zebra {MARKUP}"
    frame.loc[[5, 6], ODD_COLUMN] = ""
    frame["author"] = frame["author"].replace("a4", ODD_ID)
    return case(model, frame, item_label="own", date=ODD_COLUMN)


@pytest.fixture(scope="module")
def words():
    training = posts(length=60)
    model = TopicModel(epochs=0, num_topics=3).fit(training, text="text", verbose=False)
    frame = posts(authors=12, length=60, seed=1)
    frame.loc[0, "text"] = f"🚀 Orbit, ROCKET!\nplanet comet lunar galaxy bread {MARKUP}"
    frame.loc[1, "text"] = None
    frame.loc[2, "text"] = "whale " * 20_000
    return case(model, frame, label="subject")


@pytest.fixture(scope="module")
def vectors():
    rng = np.random.default_rng(0)
    labels = np.arange(240) % 12
    points = np.eye(12)[labels] + rng.normal(scale=0.1, size=(240, 12))
    # The last two classes are all but the same.
    points[labels == 11] += 0.9 * (np.eye(12)[10] - np.eye(12)[11])
    frame = pd.DataFrame({"point": list(points), "kind": labels})
    model = TopicModel(epochs=0).fit(frame, vector="point", label="kind", verbose=False)
    frame.loc[0, "point"] = None
    return case(model, frame.drop(columns="kind"))


def test_each_kind_of_table_gets_the_plots_that_it_allows(grouped, words, vectors):
    overview = {"map", "sizes", "coherence"}
    time = {"shares_over_time", "peaks_over_time", "rows_over_time"}
    assert set(vectors.report.plots) == overview
    assert set(words.report.plots) == overview | {"confusion"}
    assert set(grouped.report.plots) == overview | time | {"confusion", "accuracy", "calibration"}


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
    assert dict(zip(bars.customdata, bars.x, strict=True)) == dict(enumerate(counts / counts.sum()))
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
    assert all(topic["title"] == " ".join(topic["words"][:3]) for topic in topics)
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
    limit = len(grouped.html.encode()) + 100_000
    monkeypatch.setattr(page, "_MOST_BYTES", limit)
    huge = posts(authors=1, each=3000).assign(author="huge")
    huge["text"] += " <" * 300
    large = case(grouped.model, pd.concat([posts(authors=900), huge]))
    data = large.data
    listed = {document["number"]: document for document in data["documents"]}
    assert limit - 5000 < len(large.html.encode()) <= limit
    assert f"a sample of {len(listed)} of the 901 documents" in large.prose
    assert sum(topic["documents"] for topic in data["topics"]) == 901
    assert sum(topic["items"] for topic in data["topics"]) == 8400
    assert all(number in listed for best in data["typical_documents"] for number in best)
    assert len(listed[900]["items"]) < listed[900]["size"] == 3000


def open_view(tab, view):
    tab.locator(f"nav a[href='#{view}']").click()
    expect(tab.locator(f"#{view}-view")).to_be_visible()
    for plot in tab.locator(f"#{view}-view [data-plot]").all():
        plot.evaluate("node => node.scrollIntoView()")
        expect(plot).to_have_attribute("data-drawn", re.compile(r"\d+"))


def walk_through(tab):
    """Returns the text of each view. None is wider than the window."""
    texts = {}
    for view in VIEWS:
        if tab.locator(f"#{view}-view").count():
            open_view(tab, view)
            texts[view] = tab.locator(f"#{view}-view").inner_text()
            assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")
            assert not re.search("undefined|NaN|null|object Object", texts[view])
    return texts


def test_names_ids_and_texts_stay_text_in_every_view(grouped, visit):
    tab = visit(grouped.report)
    texts = walk_through(tab)
    assert list(texts) == list(VIEWS)
    assert ODD_COLUMN in texts["time"]
    for plot in set(grouped.report.plots) - {"calibration", "rows_over_time"}:
        expect(tab.locator(f"[role=figure][data-plot={plot}]")).to_contain_text(ODD_NAME)
    open_view(tab, "documents")
    tab.locator("#documents-view").get_by_role("link", name=ODD_ID).click()
    expect(tab.locator("#document-view td bdi").first).to_have_text(f"rocket zebra {MARKUP}")
    assert tab.locator("main :is(script, img, i, u)").count() == 0
    assert tab.evaluate("window.ran") is None


def test_search_finds_topics_and_documents(grouped, visit):
    tab = visit(grouped.report)
    headings, search = tab.locator("#results-view h2"), tab.get_by_role("searchbox")
    search.press_sequentially("ZEBRA window")
    expect(headings).to_have_text(["0 topics", "1 document"])
    expect(tab.locator("#results-view mark")).to_have_text(["zebra", "window"])
    search.fill("**bold** [a](")
    expect(tab.locator("#results-view mark")).to_have_text(["**bold**", "[a]("])
    search.fill("comet")
    authors = grouped.frame["author"][grouped.frame["text"].str.contains("comet")].nunique()
    expect(headings).to_have_text(["1 topic", f"{authors} documents"])
    tab.locator("#results-view .chip").first.click()
    expect(tab.locator("#topics-view h2 bdi")).to_have_text("space")
    tab.go_back()
    expect(search).to_have_value("comet")
    search.fill("")
    expect(tab.locator("#topics-view")).to_be_visible()

    open_view(tab, "overview")
    bars = grouped.report.plots["sizes"].data[0]
    tab.locator("[data-plot=sizes] .point").last.click(force=True)
    expect(tab.locator("#topics-view h2 bdi")).to_have_text(grouped.titles[bars.customdata[-1]])


def test_a_text_is_shown_as_written_with_each_words_topic(words, visit):
    tab = visit(words.report, width=380)
    assert list(walk_through(tab)) == list(VIEWS[:-1])
    tab.evaluate("location.hash = 'document/0'")
    expect(tab.locator(".passage")).to_have_count(2)
    alone, in_context = (tab.locator(".passage").nth(side) for side in (0, 1))
    predicted = words.model.predict_items(words.frame[:1]).set_index("word")
    for text, column in ((alone, "predicted_topic_alone"), (in_context, "predicted_topic")):
        assert text.text_content() == words.frame["text"][0]
        spans = text.locator("span").evaluate_all("all => all.map(s => [s.textContent, s.title])")
        found = {word.lower(): int(title.split()[0]) for word, title in spans}
        assert found == predicted[column].to_dict()
    # The one word of another topic carries that topic's number, as well as its colour.
    bread = str(predicted["predicted_topic_alone"]["bread"])
    expect(alone.locator("[data-tag]")).to_have_text(["bread"])
    expect(alone.locator("[data-tag]")).to_have_attribute("data-tag", bread)
    tab.evaluate("location.hash = 'document/2'")
    expect(tab.locator("#document-view .note")).to_contain_text("of 120,000 characters")


def test_a_table_without_any_evidence_still_has_a_page(words, visit):
    empty = case(words.model, words.frame[:1].assign(text="zzz"), "subject", date=ODD_COLUMN)
    assert "no evidence" in walk_through(visit(empty.report))["documents"]


def test_a_notebook_shows_the_page_in_a_frame_of_its_own(vectors, visit):
    tab = visit(Report(f"<!doctype html><h1>Notebook</h1>{vectors.report._repr_html_()}", {}))
    frame = tab.frames[1]
    assert list(walk_through(frame)) == list(VIEWS[:3])
    frame.get_by_role("searchbox").press_sequentially("row 240")
    frame.get_by_role("link", name="Row 240").click()
    expect(frame.locator("#document-view h2")).to_have_text("Row 240")
    assert tab.evaluate("document.querySelector('iframe').contentDocument") is None
    assert "#" not in tab.url


@pytest.mark.slow
def test_topics_keep_their_numbers_and_their_words_their_spelling():
    texts = ["Straße Brücke", "orbit rocket", "whale coral", "bread soup"] * 20
    model = TopicModel(num_topics=4, epochs=0).fit(texts, verbose=False)
    model.rename({0: 3, 1: "named"})
    topics = Case(model, None, model.report(texts)).data["topics"]
    assert [topic["tag"] for topic in topics] == ["3", "1", "2"]
    assert "straße" in {word for topic in topics for word in topic["words"]}
