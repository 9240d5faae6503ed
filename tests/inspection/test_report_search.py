"""The report's search, in a browser."""

import copy

import pandas as pd
import pytest

from tests.browsers import eventually
from tests.inspection.reports import case

TEXTS = [
    "I am topping up",
    "ping me",
    "My PIN is blocked",
    "My card was stolen",
    "I lost a card, or it was stolen",
    "I can't find my card",
    "Un café près de l’école",
    "Die Straße",
    "東京都に住んでいます",
    "ฉันชอบกินข้าวผัด",
    "카드를 잃어버렸어요",
    "two companies and a box",
    "to be or not to be",
]
# A query, and the texts that have all of it, the best first.
QUERIES = {
    "pin": [2, 1],
    "stolen cards": [3, 4],
    "the lost or stolen cards": [4],
    "can’t find my card": [5],
    "cant find": [5],
    "CAFE ecoles": [6],
    "strasse": [7],
    "京都": [8],
    "住": [8],
    "ข้าวผัด": [9],
    "카드": [10],
    "company boxes": [11],
    "not to be": [12],
    "blockad": [2],
    "zebra": [],
    "?!": [],
}


@pytest.fixture(scope="module")
def messages(words):
    model = copy.copy(words.model).rename({0: "Lost or stolen cards", 1: "cards", 2: "transfers"})
    return case(model, pd.DataFrame({"text": TEXTS}))


def results(tab, query, selector):
    paste = "Object.assign(arguments[0], {value: arguments[1]}).dispatchEvent(new Event('input'))"
    tab.run(paste, tab.find("#search"), query)
    eventually(lambda: tab.driver.title, f"Search: {query} – Topic report")
    return tab.texts(f"#results-view {selector}")


def test_a_query_finds_its_words_however_they_are_written(messages, visit):
    tab = visit(messages.report)
    found = {query: results(tab, query, ".card:nth-child(2) .entry p") for query in QUERIES}
    assert found == {query: [TEXTS[at] for at in best] for query, best in QUERIES.items()}
    assert results(tab, "lost cards", ".card:nth-child(2) mark") == ["lost", "card"]
    assert set(results(tab, "lost cards", ".card:nth-child(3) .entry p")) == {TEXTS[3], TEXTS[5]}


def test_a_topic_is_found_by_its_name_first(messages, visit):
    tab = visit(messages.report)
    for query, name in [
        ("stolen cards", "Lost or stolen cards"),
        ("card", "cards"),
        ("transfer", "transfers"),
    ]:
        assert results(tab, query, ".card:first-child .chip bdi")[0] == name


def test_a_label_finds_its_documents_but_completes_no_other_query(grouped, visit):
    tab = visit(grouped.report)
    assert results(tab, "poetry", ".card:nth-child(2) a.name") == ["a1"]
    assert results(tab, "poetry rocket", ".card:nth-child(2) a.name") == []


def test_a_search_is_one_step_of_the_history(grouped, visit):
    tab = visit(grouped.report)
    tab.find("#search").send_keys("ZEBRA **bold** window")
    eventually(lambda: tab.texts("#results-view mark"), ["zebra", "window", "bold"])
    assert results(tab, "comets", ".card:first-child .chip bdi")[0] == "space"
    authors = grouped.frame["author"][grouped.frame["text"].str.contains("comet")].nunique()
    assert tab.texts("#results-view h2")[1:] == [f"{authors} documents"]
    tab.click("#results-view .chip")
    assert tab.texts("#topics-view h2 bdi") == ["space"]
    tab.driver.back()
    eventually(lambda: tab.each("#search", "node.value"), ["comets"])
    tab.driver.back()
    eventually(lambda: tab.address, "")
