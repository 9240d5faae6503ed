"""Tables with next to nothing in them get a right answer or a clear message."""

import pandas as pd
import pytest

from keras_llda import InputError, TopicModel, TopicWarning
from tests.marks import slow

ANIMALS = ["cat", "dog", "fish", "bird"]


def fit(texts, labels=None, **settings):
    return TopicModel(**settings).fit(texts, labels, verbose=False)


@pytest.fixture(scope="module")
def model():
    with pytest.warns(TopicWarning, match="not clearly better than guessing"):
        return fit(ANIMALS * 10, ["fur", "fur", "other", "other"] * 10, epochs=0)


@pytest.mark.parametrize(
    ("texts", "labels", "settings", "message"),
    [
        (["", "", None], None, {}, "empty in every row"),
        (["!!", "...", " "], None, {}, "hold no words"),
        (["cat", "", ""], None, {}, "2 topics cannot be discovered in 1 unlabelled"),
        (ANIMALS, None, {"num_topics": 5}, "5 topics cannot be discovered in 4"),
        (ANIMALS, ["a"] * 4, {}, "Every row has the label 'a'"),
        (ANIMALS, ["a"] * 4, {"num_topics": 3}, "Every row has the label 'a'"),
        (ANIMALS, ["a", None, None, None], {}, "The only label is 'a'"),
        (ANIMALS, [None] * 4, {}, "holds no labels"),
        (["cat", "dog", ""], ["a", "b", "c"], {}, "'c' is empty"),
    ],
)
def test_what_cannot_be_learnt_is_named(texts, labels, settings, message):
    with pytest.raises(InputError, match=message):
        fit(texts, labels, **settings)


def test_one_word_documents_get_their_labels(model):
    assert model.predict(ANIMALS)["predicted_topic"].tolist() == ["fur", "fur", "other", "other"]


def test_empty_rows_do_not_raise_the_number_of_topics():
    model = fit(["cat dog", "fish bird"] * 10 + [""] * 200)
    assert sorted(model.topics()["words"]) == [["cat dog"], ["fish bird"]]


@pytest.mark.parametrize(
    ("name", "notice"), [("logistic-lda", "Next to nothing"), slow("gibbs-lda", "more topics than")]
)
def test_more_topics_than_words_gets_a_notice(name, notice):
    with pytest.warns(TopicWarning, match=notice):
        model = fit(["cat dog", "fish bird"] * 30, num_topics=10, model=name, epochs=2)
    assert model.topics()["share"].sum() == pytest.approx(1)


@pytest.mark.parametrize("texts", [["", "cat", None, "unheard", "fish"], ["", "unheard"]])
@pytest.mark.parametrize("from_file", [False, True])
def test_a_text_without_evidence_gets_a_row_without_a_topic(model, tmp_path, texts, from_file):
    table = pd.DataFrame({"text": texts, "id": range(len(texts))})
    if from_file:
        table.to_parquet(tmp_path / "texts.parquet")
        table = tmp_path / "texts.parquet"
    topics = [{"cat": "fur", "fish": "other"}.get(text, "") for text in texts]
    for rows in (model.predict(table), model.predict_items(table, distribution=True)):
        assert rows["id"].tolist() == list(range(len(texts)))
        assert rows["predicted_topic"].tolist() == topics
    assert rows["word"].tolist() == [text if text in ANIMALS else "" for text in texts]


def test_a_label_first_seen_in_evaluate_counts_as_an_error(model):
    with pytest.warns(TopicWarning, match="no topic for the label.*'scales'.* 1 error"):
        scores = model.evaluate(ANIMALS, ["fur", "fur", "scales", "other"])
    assert scores["document_accuracy"] == 0.75


def test_labels_given_as_groups_get_a_notice():
    table = pd.DataFrame({"text": ANIMALS * 10, "kind": ["fur", "fur", "other", "other"] * 10})
    with pytest.warns(TopicWarning, match="only 2 documents for 4 topics. Is 'kind'"):
        TopicModel(epochs=0).fit(table, text="text", group_by="kind", verbose=False)


def test_a_table_without_the_model_s_column_is_told_of_it(model):
    with pytest.raises(InputError, match=r"no column 'text'.*was trained on 'text'"):
        model.predict(pd.DataFrame({"body": ANIMALS}))
