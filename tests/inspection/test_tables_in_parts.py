"""`evaluate` and the report give one table's answers, however it is cut into parts."""

import json
import re
import warnings

import numpy as np
import pandas as pd
import pytest

from keras_llda import InputError, TopicModel, TopicWarning
from keras_llda.analysis.doubts import Doubts
from keras_llda.analysis.evaluation import evaluate, label_columns
from keras_llda.analysis.review import Review
from keras_llda.data.corpus import Corpus
from keras_llda.inspection.report import Request, flagged, make_report, shortlist, similarity
from tests.planted import essays, long_texts, planted, tagged, with_vectors

GROUPS = {"group_by": "author", "label": "label", "item_label": "item_label"}
NOISY = {"signal": 0.35, "stray": 0.3}


def scattered(frame):
    return frame.sample(frac=1, random_state=0).reset_index(drop=True)


def posts(seed):
    return scattered(planted(seed=seed, **NOISY))


def split_texts(seed):
    frame, shares = essays(20, 40, seed)
    return frame.assign(label=np.array(list("abcd"))[shares.argmax(axis=1)])


# The table for a seed, the settings, and the columns that training reads.
KINDS = {
    "groups": (posts, {}, {"text": "text", **GROUPS}),
    "lone texts": (posts, {}, {"text": "text", "label": "label"}),
    "discovered": (posts, {"num_topics": 3}, {"text": "text", "group_by": "author"}),
    "split": (split_texts, {"num_topics": 4, "split": "sentences"}, {"text": "text"}),
    "several labels": (
        lambda seed: tagged(120, seed).rename(columns={"labels": "label"}),
        {},
        {"text": "text", "label": "label"},
    ),
    "vectors": (lambda seed: with_vectors(posts(seed)), {}, {"vector": "vector", **GROUPS}),
    "classic": (
        lambda seed: long_texts(seed=seed),
        {"model": "variational-lda", "num_topics": 3, "epochs": 3},
        {"text": "text"},
    ),
}


@pytest.fixture(scope="module")
def trained():
    """Returns a function that gives a kind's model, and a new table for it."""
    models = {}

    def trained(kind):
        make, settings, columns = KINDS[kind]
        if kind not in models:
            models[kind] = TopicModel(**{"epochs": 0, **settings})
            with warnings.catch_warnings(action="ignore", category=TopicWarning):
                models[kind].fit(make(0), **columns, verbose=False)
        return models[kind], make(1)

    return trained


class Parts:
    """Cuts a table after the given numbers of documents, and counts the passes over it."""

    def __init__(self, model, frame, cuts=()):
        columns = model._trained.columns
        item_label = "item_label" if columns.group_by else None
        self.reader = model._reader(label_columns(columns, frame, "label", item_label))
        self.trained, self.passes = model._trained, 0
        documents = np.arange(len(frame))
        if columns.group_by:
            documents = frame["author"].fillna(frame.index.to_series().astype(str)).factorize()[0]
        numbers = np.searchsorted(cuts, documents, side="right")
        self.frames = [frame[numbers == number] for number in np.unique(numbers)]

    def __iter__(self):
        self.passes += 1
        return iter(self.frames)

    def scores(self):
        return evaluate(self.reader, self.trained.topics, self)

    @property
    def review(self):
        """Has the last document of the table for every reason."""
        whole, by = pd.concat(self.frames).sort_index(), self.reader.columns.group_by
        first = (whole.dropna(subset=by).drop_duplicates(by) if by else whole).index[-1]
        rows = pd.DataFrame({"suggestion": "cars", "document": first}, [first])
        return Review(Doubts(rows, rows), rows, rows)

    def page(self, date=None):
        """Returns the words of the page, and its script's data."""
        html = make_report(self.reader, self.trained, self, Request(self.review, date))._page
        body = html[html.index("<body>") : html.index("<script")]
        data = json.loads(re.search('type="application/json">(.*?)</script>', html)[1])
        # t-SNE magnifies the last digits of probabilities, which depend on the batches.
        data["plots"]["document_map"] = data["plots"]["document_map"]["data"][0]["customdata"]
        return " ".join(re.sub("<[^>]*>", " ", body).split()), data


def assert_close(found, expected, where=""):
    if isinstance(expected, dict | list):
        assert len(found) == len(expected), where
        for key in expected if isinstance(expected, dict) else range(len(expected)):
            assert_close(found[key], expected[key], f"{where}/{key}")
    else:
        assert found == (pytest.approx(expected, abs=1e-3) if expected else expected), where


def assert_as_one_table(model, frame, cuts=(1, 7, 8, 15, 60), date=None):
    whole, parts = Parts(model, frame), Parts(model, frame, cuts)
    scores = parts.scores()
    assert scores == pytest.approx(whole.scores(), rel=1e-5, abs=1e-6)
    page = parts.page(date)
    assert_close(list(page), list(whole.page(date)))
    assert parts.passes == (4 if "vector" in frame else 3)
    return scores, *page


@pytest.mark.parametrize("kind", KINDS)
def test_parts_give_the_scores_and_the_page_of_one_table(trained, kind, monkeypatch):
    monkeypatch.setattr(shortlist, "_MOST_DOCUMENTS", 45)
    monkeypatch.setattr(flagged, "_MOST_DOUBTS", 3)
    monkeypatch.setattr(similarity, "SAMPLED_ITEMS", 100)
    model, frame = trained(kind)
    days = np.datetime64("2020-01-01") + 3 * np.arange(len(frame))
    scores, _, data = assert_as_one_table(model, frame.assign(day=days.astype(str)), date="day")
    assert data["total"] == scores["documents"]
    assert len(data["documents"]) == min(45, data["total"])
    assert sum(data["plots"]["rows_over_time"]["data"][0]["y"]) == len(frame)


def test_perplexity_is_the_networks(trained):
    model, frame = trained("classic")
    expected = model.network.perplexity(Corpus.from_rows(frame["text"]))
    assert Parts(model, frame, (5, 40)).scores()["perplexity"] == pytest.approx(expected, rel=1e-5)


def test_listed_items_have_their_rows_in_the_table(trained):
    model, frame = trained("groups")
    _, data = Parts(model, frame, (20, 50)).page()
    listed = [(entry["name"], item) for entry in data["documents"] for item in entry["items"]]
    listed += [(entry["name"], entry["item"]) for entry in data["suspect_items"]]
    assert len(listed) > len(frame)
    for name, (row, text, *_) in listed:
        assert frame.loc[row - 1, ["author", "text"]].tolist() == [name, text]


def test_labels_may_be_empty_plain_lists_and_new_in_turn(trained):
    model, frame = trained("lone texts")
    labels = frame["label"].astype(object)
    labels[:8] = None
    labels[8:15] = "poetry"
    labels.at[100] = ["cars", "food"]
    frame = frame.assign(label=labels)
    with pytest.warns(TopicWarning, match="'poetry'. They count as 7 error"):
        scores, prose, _ = assert_as_one_table(model, frame)
    assert "document_micro_f1" in scores
    assert "no topic for 1 label" in prose


def test_a_groups_rows_may_differ_in_their_labels_only_if_some_part_has_lists(trained):
    model, frame = trained("groups")
    labels = frame["label"].astype(object)
    labels[0] = "cars" if labels[0] != "cars" else "food"
    with pytest.raises(InputError, match="has two labels"):
        Parts(model, frame.assign(label=labels), (5,)).scores()
    last = frame.drop_duplicates("author").index[-1]
    labels.at[last] = [labels[last]]
    assert "document_micro_f1" in assert_as_one_table(model, frame.assign(label=labels))[0]


def test_a_notice_comes_once_and_counts_all_parts(trained):
    model, frame = trained("groups")
    frame.loc[[0, 1, 200], "author"] = None
    with pytest.warns(TopicWarning) as notices:
        Parts(model, frame, (1, 30)).scores()
    assert [str(notice.message)[:16] for notice in notices] == ["3 row(s) have no"]


@pytest.mark.parametrize(("proof", "first"), [("13/02/2024", "02"), ("02/13/2024", "01")])
def test_a_later_part_settles_the_order_of_day_and_month(trained, proof, first):
    model, frame = trained("lone texts")
    days = [None] * 7 + ["March 2024"] + ["01/02/2024"] * (len(frame) - 9) + [proof]
    frame = frame.assign(day=days)
    _, prose, data = assert_as_one_table(model, frame, date="day")
    assert f"because row {len(frame)} holds" in prose
    assert data["plots"]["rows_over_time"]["data"][0]["x"][0] == f"2024-{first}"
    frame.loc[300, "day"] = "soon"
    with pytest.raises(InputError, match="Row 301 of column 'day'"):
        Parts(model, frame, (100,)).page("day")


def test_a_part_may_have_no_vector_at_all(trained):
    model, frame = trained("vectors")
    has_none = frame["author"] == frame["author"][0]
    vectors = pd.Series(frame["vector"]).mask(has_none, None)
    assert (
        "1 document with no vector" in assert_as_one_table(model, frame.assign(vector=vectors))[1]
    )
