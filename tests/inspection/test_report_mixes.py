"""The report's mixes, coloured parts and sets of labels, in a browser."""

import pytest

from keras_llda import TopicModel
from tests.planted import essays, tagged

pytestmark = pytest.mark.slow


def test_a_split_text_shows_its_mix_and_its_parts_as_text(visit):
    frame = essays()[0].assign(year=range(1980, 2020))
    frame.loc[0, "text"] = "<b>Bold</b>. " + frame.loc[0, "text"]
    model = TopicModel(num_topics=4, epochs=0).fit(frame, text="text", verbose=False)
    tab = visit(model.report(frame, date="year"))
    tab.go("document/1")
    parts = model.predict_items(frame[:1])["part"].tolist()
    assert tab.texts(".passage span") == parts
    shown = (model.transform(frame[:1]) >= 0.02).sum()
    assert len(tab.texts(".mix span")) == shown


def test_several_labels_are_listed_and_scored(visit):
    model = TopicModel().fit(tagged(), text="text", label="labels", verbose=False)
    test = tagged(60, seed=1)
    tab = visit(model.report(test))
    (scores,) = tab.texts("#scores")
    assert "Micro F1" in scores
    assert f"{model.score(test):.3f}" in scores
    tab.go(f"document/{test['labels'].str.len().argmax() + 1}")
    assert len(tab.texts("#document-view .verdict.right")) == 3
    label = test["labels"][0][0]
    tab.go(f"documents?label={label}")
    count = sum(label in labels for labels in test["labels"])
    assert tab.texts("#documents-view .count") == [f"{count} documents"]
