"""New documents add to what a model knows, whichever topics they have."""

import pickle
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import keras_llda
from keras_llda import TopicModel, TopicWarning
from tests.marks import slow
from tests.planted import long_texts, planted, with_vectors

FORMAT_1 = Path(__file__).parent / "formats" / "1"


def table(sizes, seed):
    frame = planted(sizes, items=1, length=8, signal=0.35, stray=0, seed=seed)
    return with_vectors(frame, noise=0.5, seed=seed)


def one_class(seed):
    return table((1, 300, 1, 1), seed).query("label == 'cars'")


def accuracy(model):
    return model.evaluate(table((500,) * 4, 99))["document_accuracy"]


def copy_of(model):
    return pickle.loads(pickle.dumps(model))


@pytest.fixture(scope="module", params=["text", slow("vector")])
def model(request):
    columns = {request.param: request.param, "label": "label"}
    return TopicModel().fit(table((15,) * 4, 0), **columns, verbose=False)


def test_one_class_again_and_again_costs_the_others_nothing(model):
    further = copy_of(model)
    for seed in (1, 2, 3):
        further.partial_fit(one_class(seed), verbose=False)
    assert accuracy(further) > accuracy(model) - 0.01


@pytest.mark.slow
def test_one_class_at_a_time_teaches_as_much_as_all_at_once(model):
    new, in_turn = table((150,) * 4, 1), copy_of(model)
    for _, rows in new.groupby("label"):
        in_turn.partial_fit(rows, verbose=False)
    at_once = copy_of(model).partial_fit(new, verbose=False)
    assert accuracy(at_once) > accuracy(model) + 0.01
    assert accuracy(in_turn) == pytest.approx(accuracy(at_once), abs=0.015)


@pytest.mark.parametrize(
    "new", [one_class(1), slow(table((60, 60, 60), 1))], ids=["one", "all but one"]
)
def test_given_epochs_are_not_spent_where_classes_are_missing(model, new):
    with pytest.warns(TopicWarning, match="few or none of the topic.*without any epoch"):
        further = copy_of(model).set_params(epochs=5).partial_fit(new, verbose=False)
    assert accuracy(further) > accuracy(model) - 0.01


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [(200, 1, 1), (200, 200, 200)])
def test_discovered_topics_are_not_forgotten_either(sizes):
    model = TopicModel(num_topics=3).fit(long_texts((100,) * 3, 0.25)["text"], verbose=False)
    test = long_texts((500,) * 3, 0.25, seed=1)
    before = model.evaluate(test, label="label")["document_purity"]
    new = long_texts(sizes, 0.25, seed=2)
    after = model.partial_fit(new["text"], verbose=False).evaluate(test, label="label")
    assert before > 0.85
    assert after["document_purity"] > before - 0.01


def test_a_model_without_totals_keeps_its_weights_and_its_examples():
    model, test = keras_llda.load(FORMAT_1 / "texts"), pd.read_parquet(FORMAT_1 / "test.parquet")
    before, examples = model.predict(test), model.topics()["examples"].tolist()
    cars = pd.read_parquet(FORMAT_1 / "training.parquet").query("label == 'cars'")
    with pytest.warns(TopicWarning, match="the weights stay"):
        model.partial_fit(cars, verbose=False)
    assert_allclose(model.predict(test)["predicted_probability"], before["predicted_probability"])
    assert copy_of(model).topics()["examples"].tolist() == examples
