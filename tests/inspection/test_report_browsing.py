"""Moving about a report in a browser: its views, addresses, lists, history and keys."""

import pandas as pd
from selenium.webdriver import Keys

from keras_llda.inspection.report import shortlist
from tests.browsers import eventually
from tests.inspection.reports import (
    MARKUP,
    ODD_COLUMN,
    ODD_ID,
    ODD_NAME,
    VIEWS,
    case,
    open_view,
    posts,
    walk_through,
)

OPEN = ".view:not([hidden])"


def focused(tab):
    return tab.run("document.activeElement.id")


def test_names_ids_and_texts_stay_text_in_every_view(grouped, visit):
    tab = visit(grouped.report)
    texts = walk_through(tab)
    assert list(texts) == list(VIEWS)
    assert ODD_COLUMN in texts["time"]
    for plot in set(grouped.report.plots) - {"calibration", "rows_over_time", "map"}:
        assert ODD_NAME in tab.texts(f"#{plot_view(tab, plot)} [data-plot={plot}]")[0]
    open_view(tab, "documents")
    tab.click(f"{OPEN} a.name", tab.texts(f"{OPEN} a.name").index(ODD_ID))
    assert tab.texts("#document-view td bdi")[0] == f"rocket zebra {MARKUP}"
    assert tab.driver.title == f"{ODD_ID} – Topic report"
    assert tab.texts("main :is(script, img, i, u)") == []
    assert tab.run("window.ran") is None


def plot_view(tab, plot):
    return tab.each(f"[data-plot={plot}]:not([data-topic])", "node.closest('.view').id")[0]


def test_a_text_is_shown_as_written_with_each_words_topic(words, visit):
    tab = visit(words.report, width=380)
    assert list(walk_through(tab)) == list(VIEWS[:-3])
    tab.go("document/1")
    assert tab.texts(".passage") == [words.frame["text"][0]] * 3
    predicted = words.model.predict_items(words.frame[:1]).set_index("word")
    alone, in_context = (f".even > .card:{side}-child > .passage" for side in ("first", "last"))
    for text, column in ((alone, "predicted_topic_alone"), (in_context, "predicted_topic")):
        spans = tab.each(f"{text} span", "[node.textContent, node.title]")
        found = {word.lower(): int(title.split()[0]) for word, title in spans}
        assert found == predicted[column].to_dict()
    # The one word of another topic carries that topic's number, as well as its colour.
    tagged = tab.each(f"{alone} [data-tag]", "[node.textContent, node.dataset.tag]")
    assert tagged == [["bread", str(predicted["predicted_topic_alone"]["bread"])]]
    tab.go("document/3")
    assert "of 120,000 characters" in tab.texts("#document-view .note")[0]


def test_a_table_without_any_evidence_still_has_a_page(words, visit):
    empty = case(words.model, words.frame[:1].assign(text="zzz"), label="subject", date=ODD_COLUMN)
    assert "no evidence" in walk_through(visit(empty.report))["documents"]


def test_an_address_has_the_numbers_that_the_page_shows(grouped, vectors, visit):
    tab = visit(grouped.report)
    tab.click(".topics .chip[title=space]")
    assert (tab.address, tab.driver.title) == ("topics/3", "3 · space – Topic report")
    tab.go("topics/food")
    assert tab.texts("#topics-view h2 .chip") == ["2food"]
    for address, noun in [
        ("topics/999", "topic"),
        ("topics/0", "topic"),
        ("documents?topic=999", "topic"),
        ("document/999", "document"),
        ("nothing", "page"),
    ]:
        tab.go(address)
        assert f"No such {noun}" in tab.texts(f"{OPEN} h2")

    tab = visit(vectors.report)
    tab.go("document/8")
    assert tab.texts("#document-view h2") == ["Row 8"]
    tab.click("#document-view .chip")
    assert tab.address == f"topics/{vectors.model.predict(vectors.frame)['predicted_topic'][7]}"


def test_a_topic_leads_to_all_its_documents_and_items(grouped, visit):
    tab = visit(grouped.report)
    tables = grouped.model.predict_items(grouped.frame), grouped.model.predict(grouped.frame)
    for at, (noun, table) in enumerate(zip(("items", "documents"), tables, strict=True)):
        tab.go("topics/2")
        tab.click("#topics-view .onward a", at)
        count = (table["predicted_topic"] == "food").sum()
        assert tab.texts(f"{OPEN} .count") == [f"{count} {noun}"]
        assert tab.driver.title == f"{noun.title()} in 2 · food – Topic report"
    own = table["author"][table["predicted_topic"] == "food"]
    assert tab.texts(f"{OPEN} a.name") == own.tolist()


def test_a_sampled_list_says_so_and_how_to_get_the_rest(grouped, visit, monkeypatch):
    monkeypatch.setattr(shortlist, "_MOST_DOCUMENTS", 30)
    made = case(grouped.model, posts(authors=90))
    tab = visit(made.report)
    tab.go("documents?topic=2")
    (note,) = tab.texts(f"{OPEN} .count")
    assert f"A sample: {len(tab.texts(f'{OPEN} .entry'))} of the 30 documents" in note
    assert "keras-llda predict" in note
    assert "predicted_topic is food" in note
    tab.go("context")
    assert (
        f"of the {tab.texts('#context-view .tile strong')[0]} items"
        in tab.texts(f"{OPEN} .count")[0]
    )


def test_the_list_of_changes_is_as_long_as_their_count(words, visit):
    texts = ["orbit rocket planet comet lunar galaxy bread"] * 4
    tab = visit(case(words.model, pd.DataFrame({"text": texts})).report)
    tab.go("context")
    assert tab.texts("#context-view .tile strong") == ["4"]
    assert tab.texts("#context-view .count") == ["4 words"]
    assert tab.texts("#context-view tbody td:first-child bdi > b") == ["bread"] * 4
    tab.click("#context-view .pairs a.number")
    assert tab.texts("#context-view .count") == ["4 words"]


def test_back_and_reload_keep_the_place_and_the_filter(grouped, visit):
    def place():
        return [
            tab.run("Math.round(scrollY)"),
            tab.each("#items-topic", "node.value"),
            len(tab.texts("#items-view tbody tr")),
        ]

    tab = visit(grouped.report)
    tab.go("items")
    tab.find("#items-topic").send_keys("3")
    eventually(lambda: tab.address, "items?topic=3")
    tab.settle()
    tab.click("#items-view button.more")
    link = tab.reveal("#items-view a.name", 40)
    before = place()
    assert before[0] > 500
    assert before[1:] == [["3"], 50]
    link.click()
    eventually(lambda: tab.run("scrollY"), 0)
    tab.driver.back()
    eventually(place, before)
    assert tab.driver.switch_to.active_element == tab.find("#items-view a.name", 40)
    tab.driver.refresh()
    eventually(place, before)


def test_the_focus_follows_the_page(vectors, visit):
    tab = visit(vectors.report)
    tab.find("nav a[href='#topics']").send_keys(Keys.ENTER)
    eventually(lambda: focused(tab), "topics-view")
    tab.press(Keys.TAB, Keys.DOWN, Keys.DOWN, Keys.ENTER)
    third = vectors.data["order"][2]
    assert (tab.address, focused(tab)) == (f"topics/{third}", f"menu-{third}")
    tab.press(Keys.TAB)  # The menu is one stop.
    assert tab.run("document.activeElement.closest('h2')")

    tab.go("documents")
    tab.find("#documents-view button.more").send_keys(Keys.ENTER)
    tab.press(Keys.TAB)
    assert tab.run("document.activeElement.textContent") == "Row 26"

    tab = visit(vectors.report, width=390)
    tab.go("topics")
    tab.press(Keys.TAB, Keys.DOWN, Keys.DOWN)
    assert (tab.address, focused(tab)) == (f"topics/{third}", "topic-picker")
