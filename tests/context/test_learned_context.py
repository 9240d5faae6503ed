"""Context helps where it can, and does no harm where items contradict their document."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import keras_llda
from keras_llda import TopicModel
from tests.planted import NAMES, cycles, planted, texts_of

pytestmark = pytest.mark.slow
GROUPED = {"text": "text", "group_by": "author", "verbose": False}


def contrary(documents=150, items=6, seed=0):
    """Half of a document's items have its label, and the others any other topic."""
    rng = np.random.default_rng(seed)
    author = np.repeat(np.arange(documents), items)
    labels = rng.integers(4, size=documents)[author]
    strays = np.where(np.arange(len(author)) % 2, rng.integers(1, 4, len(author)), 0)
    topics = np.array(NAMES)[(labels + strays) % 4].tolist()
    frame = pd.DataFrame({"author": author, "label": np.array(NAMES)[labels], "item_label": topics})
    return frame.assign(text=texts_of(topics, signal=0.5, seed=seed))


def mixed(seed=0):
    return planted((30,) * 4, items=8, stray=0.6, seed=seed)


def accuracies(model, frame):
    scores = model.evaluate(frame, item_label="item_label")
    return scores["item_alone_accuracy"], scores["item_accuracy"]


@pytest.mark.parametrize("roles", [["item_label"], ["label"], ["label", "item_label"]])
def test_items_that_contradict_their_document_keep_their_topics(roles):
    columns, test = {role: role for role in roles}, contrary(seed=1)
    alone, in_context = accuracies(TopicModel().fit(contrary(), **GROUPED, **columns), test)
    assert alone > 0.7
    assert in_context > alone - 0.01


def test_the_papers_form_stays_reachable_and_harms_them():
    model = TopicModel(context="paper").fit(contrary(), **GROUPED, label="label")
    alone, in_context = accuracies(model, contrary(seed=1))
    assert model.network.context is None
    assert in_context < alone - 0.03


def test_without_labels_it_harms_mixed_documents_less_than_the_papers_form():
    learned, paper = (
        TopicModel(num_topics=4, context=context)
        .fit(mixed(), **GROUPED)
        .evaluate(mixed(seed=1), item_label="item_label")
        for context in ("learned", "paper")
    )
    assert learned["item_nmi"] > paper["item_nmi"] + 0.02
    assert learned["item_nmi"] > learned["item_alone_nmi"] - 0.05


@pytest.mark.parametrize("columns", [{"item_label": "item_label"}, {"label": "label"}])
def test_items_that_follow_their_document_gain(columns):
    training, test = (planted(items=8, signal=0.25, seed=seed) for seed in (0, 1))
    alone, in_context = accuracies(TopicModel().fit(training, **GROUPED, **columns), test)
    assert in_context > alone + 0.1


def test_a_few_very_large_documents():
    options = {**GROUPED, "item_label": "item_label", "order_by": "position"}
    model = TopicModel().fit(cycles(documents=4, items=600), **options)
    alone, in_context = accuracies(model, cycles(documents=3, items=900, seed=1))
    assert in_context > max(alone + 0.15, 0.95)


def test_the_public_parts_learn_it_too():
    def corpus_of(frame):
        labels = frame["item_label"].map(NAMES.index)
        frame = frame.assign(labels=labels).sample(frac=1, random_state=0)
        rows = frame["text"], frame["author"], None, frame["labels"]
        return keras_llda.Corpus.from_rows(*rows, order=frame["position"]), frame["labels"]

    corpus, _ = corpus_of(cycles(documents=200))
    encoder = keras_llda.encoders.TextEncoder.from_corpus(corpus, 3)
    training, validation = encoder.prepare(corpus).split()
    model = keras_llda.LogisticLDA(encoder, 3, keras_llda.objectives.Discriminative())
    keras_llda.initialize(model, training)
    keras_llda.calibrate(model, validation)
    assert keras_llda.learn_context(model, validation, ordered=True) == "learned"
    test, labels = corpus_of(cycles(seed=1))
    assert np.mean(keras_llda.predict(model, test, level="items").topics == labels) > 0.9


def test_files_in_chunks_give_the_same_answers_and_proportions(scatter):
    model = TopicModel(num_topics=4).fit(mixed(), **GROUPED)
    assert model.plan.context == "learned"
    folder, frame = scatter(mixed(seed=1))
    for predict in (model.predict, model.predict_items):
        found, expected = (predict(table, distribution=True) for table in (folder, frame))
        assert_allclose(found.filter(regex="^pro"), expected.filter(regex="^pro"), atol=1e-4)
