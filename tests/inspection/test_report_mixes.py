"""The report's mixes, coloured parts and sets of labels, in a browser."""

import pytest
from playwright.sync_api import expect

from keras_llda import TopicModel
from tests.planted import essays, tagged

pytestmark = pytest.mark.slow


def open_document(tab, number):
    tab.evaluate(f"location.hash = '#document/{number}'")
    return tab.locator("#document-view")


def test_a_split_text_shows_its_mix_and_its_parts_as_text(visit):
    frame = essays()[0].assign(year=range(1980, 2020))
    frame.loc[0, "text"] = "<b>Bold</b>. " + frame.loc[0, "text"]
    model = TopicModel(num_topics=4, epochs=0).fit(frame, text="text", verbose=False)
    view = open_document(visit(model.report(frame, date="year")), 0)
    parts = model.predict_items(frame[:1])["part"].tolist()
    expect(view.locator(".passage span")).to_have_text(parts)
    shown = (model.transform(frame[:1]) >= 0.02).sum()
    expect(view.locator(".mix span")).to_have_count(int(shown))


def test_several_labels_are_listed_and_scored(visit):
    model = TopicModel().fit(tagged(), text="text", label="labels", verbose=False)
    test = tagged(60, seed=1)
    tab = visit(model.report(test))
    expect(tab.locator("#scores")).to_contain_text("Micro F1")
    expect(tab.locator("#scores")).to_contain_text(f"{model.score(test):.3f}")
    view = open_document(tab, test["labels"].str.len().argmax())
    expect(view.locator(".verdict.right")).to_have_count(3)
