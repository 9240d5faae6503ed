"""Further training takes classes that the model has not seen."""

from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest

import keras_llda
from keras_llda import InputError, TopicModel, TopicWarning
from keras_llda.layers import LearnedContext
from keras_llda.layers.base import take_topics
from tests.planted import planted, tagged, with_vectors

FORMATS = Path(__file__).parents[1] / "formats"
KINDS = {
    "short": {"text": "text", "label": "item_label"},
    "groups": {"text": "text", "group_by": "author", "label": "label"},
    "vectors": {"vector": "vector", "group_by": "author", "label": "label"},
}


def table(seed):
    return with_vectors(planted((20,) * 4, length=8, stray=0, seed=seed), 0.3, seed)


@pytest.mark.parametrize(
    "kind", ["short", *(pytest.param(kind, marks=pytest.mark.slow) for kind in [*KINDS][1:])]
)
def test_a_new_class_is_learned_from_its_own_rows_alone(kind, tmp_path):
    frame, is_new = table(0), table(0)["label"] == "cars"
    model = TopicModel().fit(frame[~is_new], **KINDS[kind], verbose=False)
    model.rename({"food": "meals"})
    with pytest.warns(TopicWarning, match="'cars', and gains one|were counted"):
        model.partial_fit(frame[is_new], verbose=False)
    model.save(tmp_path / "model")
    model = keras_llda.load(tmp_path / "model")
    assert model.topics()["topic"].tolist() == ["birds", "meals", "music", "cars"]
    assert model.topics()["share"].tolist() == pytest.approx([0.25] * 4, abs=0.03)
    assert model.evaluate(table(1))["document_accuracy"] > 0.95
    assert model.undo().topics()["topic"].tolist() == ["birds", "food", "music", "cars"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::keras_llda.TopicWarning")
def test_a_new_label_among_several():
    frame = tagged(400)
    has_new = frame["labels"].map(lambda labels: "cars" in labels)
    model = TopicModel().fit(frame[~has_new], text="text", label="labels", verbose=False)
    model.partial_fit(tagged(300, seed=1), verbose=False)
    assert model.evaluate(tagged(seed=2))["document_macro_f1"] > 0.9


@pytest.mark.filterwarnings("ignore::keras_llda.TopicWarning")
def test_a_model_without_totals_needs_every_topic_to_learn_a_class():
    model, frame = keras_llda.load(FORMATS / "1" / "texts"), table(0)
    with pytest.raises(InputError, match="no totals"):
        model.partial_fit(frame[frame["label"] == "music"], verbose=False)
    assert model.network.num_topics == 3
    found = model.partial_fit(frame, verbose=False).predict(table(1))["predicted_topic"]
    assert (found == table(1)["label"][::4].array).mean() > 0.9


@pytest.mark.filterwarnings("ignore::keras_llda.TopicWarning")
def test_a_label_may_be_a_discovered_topics_name():
    model = keras_llda.load(FORMATS / "2" / "discovered")
    rows = model.predict_items(pd.read_parquet(FORMATS / "2" / "training.parquet"))
    names = model.topics()["name"].tolist()
    model.partial_fit(rows, item_label="predicted_name", verbose=False)
    assert model.topics()["name"].tolist() == names
    assert model.evaluate(rows, item_label="predicted_name")["item_accuracy"] > 0.8


def test_a_number_that_a_merge_made_is_not_taken_for_a_new_class():
    frame = table(0).assign(label=lambda rows: rows["label"].factorize()[0])
    model = TopicModel(epochs=0).fit(frame[frame["label"] < 3], **KINDS["groups"], verbose=False)
    with pytest.raises(InputError, match="3 may be new classes"):
        model.merge(2).partial_fit(frame, verbose=False)


def test_a_fair_sample_gets_its_epochs():
    model = keras_llda.load(FORMATS / "2" / "texts").set_params(epochs=1)
    assert model.partial_fit(planted((9, 9, 9)), verbose=False).plan.epochs == 1


@pytest.mark.filterwarnings("ignore::keras_llda.TopicWarning")
def test_an_own_encoder_cannot_grow():
    frame, encoder = table(0), keras.Sequential([keras.layers.Dense(4)])
    model = TopicModel(encoder=encoder, epochs=0)
    model.fit(frame[frame["label"] != "cars"], **KINDS["vectors"], verbose=False)
    with pytest.raises(InputError, match="cannot add a class"):
        model.partial_fit(frame, verbose=False)


def test_topics_are_taken_along_every_axis_of_theirs():
    old, new = LearnedContext(2), LearnedContext(3)
    old.mixing.assign([[1.0, 2.0], [3.0, 4.0]])
    take_topics(old, new, np.array([1, 0, -1]))
    assert new.mixing.numpy().tolist() == [[4, 3, 3.5], [2, 1, 1.5], [3, 2, 2.5]]
    take_topics(LearnedContext(128), wide := LearnedContext(129), np.arange(-1, 128))
    assert wide.mixing is None
