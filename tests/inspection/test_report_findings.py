"""The report shows what `tree`, `review`, `shares`, `compare` and `explain` find."""

import copy

import numpy as np
import pandas as pd
import pytest
from selenium.webdriver import Keys

from keras_llda import InputError, TopicModel, TopicWarning
from keras_llda.cli.main import main
from keras_llda.inspection.report import groups, reasons
from keras_llda.tables import chunking
from tests.inspection.reports import MARKUP, ODD_NAME, case, open_view, posts


def by_row(made):
    return {record["row"] - 1: record for record in made.data["documents"]}


def first_rows(made, numbers):
    rows = {record["number"]: row for row, record in by_row(made).items()}
    return [rows[number] for number in numbers]


@pytest.fixture(scope="module")
def misled():
    """A model that has learnt two wrong labels, on its own table with some new rows."""
    frame = posts(authors=120, each=1, length=6)[["text", "subject"]]
    frame.loc[[3, 6], "subject"] = "space"
    frame.loc[3, "text"] += " zebra"
    model = TopicModel(epochs=0).fit(frame, text="text", label="subject", verbose=False)
    rng, music = np.random.default_rng(0), ["violin", "cello", "flute", "drum", "harp", "oboe"]
    novel = [" ".join(rng.choice(music, 5)) for _ in range(60)]
    texts = [*posts(authors=30, each=1, seed=1)["text"], *novel]
    return case(model, pd.concat([frame, pd.DataFrame({"text": texts})], ignore_index=True))


def test_the_review_is_that_of_review(misled):
    found, data = misled.model.review(misled.frame, count=24), misled.data
    wrong, to_label, novel = (
        found[found["reason"] == reason] for reason in ("wrong_label", "label_next", "novel")
    )
    assert first_rows(misled, data["suspect_documents"]) == wrong.index.tolist()
    assert set(wrong.index) == {3, 6}
    assert "disagrees with 2 labels" in misled.prose
    assert by_row(misled)[3]["suggested"] == [misled.titles.index("food")]
    assert first_rows(misled, data["next_documents"]) == to_label.index.tolist() != []
    name, own = next(iter(novel.groupby("suggestion", sort=False)))
    assert f"{name} {len(own)} documents" in misled.prose
    assert first_rows(misled, data["novel_documents"][0]) == own.index[:5].tolist()
    assert "sample of the labels" not in misled.prose


def test_a_large_table_has_a_sample_of_its_labels_checked(misled, monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK_ROWS", 40)
    assert "only a random sample of the labels" in case(misled.model, misled.frame[:120]).prose


def test_reasons_are_those_of_predict_with_the_tables_rows(grouped):
    predicted = grouped.model.predict(grouped.frame, explain=True).iloc[7]
    shown = by_row(grouped)[7]["reasons"]
    words, items = predicted["words_for"], predicted["items_for"]
    assert [name for name, *_ in shown["words_for"]] == [word["word"] for word in words]
    weights = {f"Row {item['row']}: {item['item']}": item["weight"] for item in items}
    assert {name: weight for name, weight, _ in shown["items_for"]} == pytest.approx(weights, 0.02)
    assert weights


def test_doubted_and_typical_documents_are_explained_first(misled, monkeypatch):
    monkeypatch.setattr(reasons, "_MOST_DOCUMENTS", 5)
    made = case(misled.model, misled.frame[:120])
    typical = first_rows(made, [best[0] for best in made.data["typical_documents"]])
    assert {row for row, record in by_row(made).items() if "reasons" in record} == {3, 6, *typical}
    record = by_row(made)[3]
    marked = {record["text"][start:end] for start, end, is_for in record["marks"] if is_for}
    assert marked == {word for word, *_ in record["reasons"]["words_for"]} != set()


def test_groups_have_the_shares_of_shares(grouped):
    with pytest.warns(TopicWarning, match="have no topic"):
        shares = grouped.model.shares(grouped.frame, by="own")
    shown = grouped.data["groups"]
    assert shown["names"] == shares["group"].unique().tolist()
    expected = 100 * shares[["share", "low", "high"]].to_numpy().reshape(3, 3, 3)
    np.testing.assert_allclose(np.swapaxes(shown["shares"], 0, 1), expected, atol=0.06)
    food = shares.query("group == 'food' and topic == 'food'").iloc[0]
    interval = f"{food['share']:.1%} ({food['low']:.1%} to {food['high']:.1%})"
    assert f"food 14 documents, 84 rows 2 food {interval}" in grouped.prose


def test_of_many_groups_the_largest_are_shown(vectors, monkeypatch):
    monkeypatch.setattr(groups, "_MOST_GROUPS", 8)
    monkeypatch.setattr(groups, "_MOST_TOPICS", 5)
    frame = vectors.frame[1:].assign(kind=[7 if row % 12 == 7 else row for row in range(1, 240)])
    made = case(vectors.model, frame, by="kind")
    assert "the 8 largest of the 220 groups" in made.prose
    assert "7 20 documents 7 7 100.0%" in made.prose
    cells = made.report.plots["shares_by_group"].data[0]
    assert (np.shape(cells.z), cells.x[0], cells.y[0]) == ((5, 8), "7", "7 · 7")


@pytest.mark.parametrize(("by", "message"), [("party", "no column 'party'"), (["a"], "one column")])
def test_by_must_name_a_column(grouped, by, message):
    with pytest.raises(InputError, match=message):
        grouped.model.report(grouped.frame, by=by)


def test_changes_since_an_earlier_table(grouped):
    assert "1 new 0 gone 0 grown 0 shrunk 2 unchanged" in grouped.prose
    (new,) = grouped.report.plots["changes"].select_traces({"name": "new"})
    assert new.customdata == ("topics/1",)
    assert new.x[0] == pytest.approx(100 * 90 / 264, abs=1)


def test_the_command_compares_with_a_model_that_reads_another_column(misled, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = posts(authors=90, each=1, length=6).assign(body=lambda own: own["text"])
    frame.drop(columns="subject").to_csv("posts.csv", index=False)
    earlier = frame[frame["subject"] != "food"]
    TopicModel(epochs=0).fit(earlier, text="body", label="subject", verbose=False).save("old")
    misled.model.save("new")
    main(
        ["report", "new", "posts.csv", "--by", "own", "--compare", "old", "--output", "report.html"]
    )
    page = (tmp_path / "report.html").read_text()
    assert page.count('class="status new"') == 1
    assert "What sets each group apart" in page


def test_two_topics_have_no_tree(vectors):
    merged = copy.copy(vectors.model).merge(2)
    assert "How the topics nest" not in case(merged, vectors.frame[:5]).prose


def test_the_keyboard_opens_a_leaf_of_the_tree(vectors, visit):
    tab = visit(vectors.report, width=380)
    open_view(tab, "tree")
    rows = vectors.model.tree().to_frame()
    assert tab.texts(".tree bdi") == rows["name"].tolist()
    tab.press(Keys.TAB, Keys.TAB, Keys.ENTER)
    assert tab.address == f"topics/{rows['topic'][1]}"


def test_suggestions_reasons_and_groups_are_drawn_as_text(grouped, visit):
    tab = visit(grouped.report, width=380)
    open_view(tab, "review")
    assert "suggested2food" in tab.texts("[data-draw=suspect_documents] .belief")
    tab.go("document/5")
    assert any(MARKUP[:20] in name for name in tab.texts("#document-view .measure bdi"))
    tab.go("topics/1")
    assert tab.texts("#topics-view .measure bdi")[0] == ODD_NAME
    assert tab.run("document.documentElement.scrollWidth <= innerWidth")
