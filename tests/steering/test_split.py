"""A split divides one topic, and leaves all else as it was."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from sklearn.base import clone
from sklearn.metrics import adjusted_rand_score

import keras_llda
from keras_llda import InputError, TopicModel
from keras_llda.cli.main import main
from keras_llda.ops.subtopics import Family, keeping_lead
from tests.planted import planted, with_vectors

FORMATS = Path(__file__).parents[1] / "formats"
KINDS = {
    "short": ({}, {"text": "text"}, {"items": 1, "length": 8}),
    "long": ({}, {"text": "text"}, {"items": 1, "length": 60}),
    "groups": ({"hidden_units": [4]}, {"text": "text", "group_by": "author"}, {"length": 8}),
    "vectors": ({}, {"vector": "vector", "group_by": "author"}, {}),
}
pytestmark = pytest.mark.filterwarnings("ignore::keras_llda.TopicWarning")


def table(kind, seed):
    """The label "mixed" hides three classes."""
    frame = planted((24,) * 5, signal=0.7, stray=0, seed=seed, **KINDS[kind][2])
    hidden = dict.fromkeys(["cars", "food", "music"], "mixed")
    return with_vectors(frame, 0.3, seed).assign(coarse=frame["label"].replace(hidden))


def fit(kind):
    settings, columns, _ = KINDS[kind]
    model = TopicModel(epochs=1, **settings)
    return model.fit(table(kind, 0), **columns, label="coarse", verbose=False)


def assert_only_divided(before, after, topic):
    own = (before["predicted_topic"].astype(str) == str(topic)).to_numpy()
    old, new = (rows["predicted_topic"].astype(str) for rows in (before, after))
    assert new[~own].tolist() == old[~own].tolist()
    added = after.columns.difference(before.columns)
    assert {f"probability_{name}" for name in new[own]} <= {*added}
    for kind in {"probability", "proportion"} & {name.split("_")[0] for name in added}:
        kept = before.filter(regex=f"^{kind}_").columns.drop(f"{kind}_{topic}")
        np.testing.assert_allclose(after[kept], before[kept], atol=1e-4)
        whole = after[added].filter(regex=f"^{kind}_").sum(axis=1)
        np.testing.assert_allclose(whole, before[f"{kind}_{topic}"], atol=1e-4)
    if "novelty" in before:
        np.testing.assert_allclose(after["novelty"], before["novelty"], atol=1e-3)
    return own


def test_joined_logits_part_again(rng):
    family = Family(4, [1, 3], into=3)
    coarse, fine = (tf.constant(rng.normal(size=(5, n)), tf.float32) for n in (4, 3))
    back, subtopics = family.part(family.join(coarse, fine))
    np.testing.assert_allclose(back, coarse, atol=1e-6)
    np.testing.assert_allclose(tf.nn.softmax(subtopics), tf.nn.softmax(fine), atol=1e-6)
    divided = family.divide(tf.constant([1.0, 2.0, 3.0, 4.0]), tf.constant([0.5, 0.25, 0.25]))
    assert divided.numpy().tolist() == [1, 1, 3, 2, 0.5, 1, 0.5, 1]
    assert [part.numpy().tolist() for part in family.sums(divided)] == [[1, 2, 3, 4], [3, 1.5, 1.5]]


def test_only_a_lead_at_risk_moves_shares():
    shares = tf.constant([[0.6, 0.4]] * 3)
    probabilities = tf.constant([[0.9, 0.1, 0.0], [0.5, 0.4, 0.1], [0.3, 0.7, 0.0]])
    expected = [[0.6, 0.4], [0.8, 0.2], [0.6, 0.4]]
    np.testing.assert_allclose(keeping_lead(shares, probabilities, 0), expected, atol=1e-3)


@pytest.mark.parametrize(
    "kind", ["short", *(pytest.param(kind, marks=pytest.mark.slow) for kind in [*KINDS][1:])]
)
def test_a_split_finds_hidden_classes_and_can_be_undone(kind, tmp_path):
    model, test = fit(kind), table(kind, 1)
    before, items = model.predict(test, distribution=True), model.predict_items(test)
    topics, sums = model.topics(), model._trained.totals.sums
    model.split("mixed", into=3, data=table(kind, 0), verbose=False)

    after = model.predict(test, distribution=True)
    own = assert_only_divided(before, after, "mixed")
    truth = test.drop_duplicates("author")["label"]
    assert adjusted_rand_score(truth[own], after["predicted_topic"][own]) > 0.85
    others = items["predicted_topic"] != "mixed"
    assert model.predict_items(test)["predicted_topic"][others].equals(
        items["predicted_topic"][others]
    )
    now = model.topics().set_index("topic")
    assert now.index.tolist() == ["birds", 3, "space", 4, 5]
    assert now["share"].tolist() == pytest.approx([0.2] * 5, abs=0.05)
    if kind != "vectors":
        assert {now["words"][topic][0].split()[0][2:] for topic in (3, 4, 5)} == {
            *("cars", "food", "music")
        }

    model.save(tmp_path / "model")
    stored = json.loads((tmp_path / "model" / "model.json").read_text())
    assert "unsaved_examples" not in str(stored)
    loaded = keras_llda.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.predict(test, distribution=True), after)
    pd.testing.assert_frame_equal(loaded.undo().predict(test, distribution=True), before, atol=1e-4)
    np.testing.assert_allclose(loaded._trained.totals.sums, sums, atol=1e-3)
    pd.testing.assert_frame_equal(model.undo().topics(), topics)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["short", "groups", "vectors"])
def test_subtopics_survive_further_training(kind):
    model = fit(kind).split("mixed", 3, data=table(kind, 0), verbose=False)
    test = table(kind, 1)
    before = model.predict(test)["predicted_topic"]
    with pytest.raises(InputError, match="'mixed' have been split"):
        model.partial_fit(table(kind, 2), verbose=False)
    model.partial_fit(table(kind, 2).drop(columns="coarse"), verbose=False)
    assert type(model.network) is keras_llda.LogisticLDA
    assert (model.predict(test)["predicted_topic"] == before).mean() > 0.9
    with pytest.raises(InputError, match="made it final"):
        model.undo()


@pytest.mark.slow
def test_changes_stack_and_the_export_agrees(tmp_path):
    model, data, test = fit("groups"), table("groups", 0), table("groups", 1)
    states = [model.predict(test, distribution=True)]
    states.append(model.rename({"birds": "big", "mixed": "big"}).predict(test, distribution=True))
    states.append(model.split("big", data=data, verbose=False).predict(test, distribution=True))
    assert_only_divided(*states[-2:], "big")
    with pytest.raises(InputError, match="last change was a split"):
        model.undo_rename()
    last = model.split(3, data=data, verbose=False).predict(test, distribution=True)
    assert_only_divided(states[-1], last, 3)
    model = pickle.loads(pickle.dumps(model))

    model.export(tmp_path / "export")
    signatures = tf.saved_model.load(tmp_path / "export").signatures
    items = tf.constant(test["text"].to_numpy(object).reshape(-1, 4))
    served = signatures["serving_default"](items=items)
    assert served["document_topic"].numpy().astype(str).tolist() == [*last["predicted_topic"]]
    counts, sizes = tf.zeros([len(items), model.network.num_topics]), tf.zeros(len(items))
    for half in (items[:, :2], items[:, 2:]):
        step = signatures["stream"](items=half, counts=counts, document_size=sizes)
        counts = step["counts"]
    assert np.mean(step["document_topic"] == served["document_topic"]) > 0.9

    sampled = model.predict(test.head(40), interval=0.9).filter(like="proportion_")
    assert np.abs(sampled - last.head(10).filter(like="proportion_")).mean(axis=None) < 0.15
    while states:
        found = model.undo().predict(test, distribution=True)
        pd.testing.assert_frame_equal(found, states.pop(), atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", ["1/words", "1/discovered", "1/mlp", "1/sentences", "1/images", "2/ordered", "2/parts"]
)
def test_stored_models_can_be_split(kind):
    folder = FORMATS / kind
    model, data = keras_llda.load(folder), pd.read_parquet(folder.parent / "training.parquet")
    before = model.predict(data, distribution=True)
    topic = before["predicted_topic"].mode()[0]
    model.split(topic, data=data, verbose=False)
    assert_only_divided(before, model.predict(data, distribution=True), topic)
    assert len(model.tree().to_frame()) >= len(model.topics())


@pytest.mark.parametrize(
    ("kind", "topic", "into", "message"),
    [
        ("1/texts", "boats", 2, "no topic 'boats'"),
        ("1/texts", "cars", 1, "into"),
        ("1/texts", "cars", 20, r"has \d+ row"),
        ("1/texts", "cars", 5000, "the limit"),
        ("1/gibbs-lda", 0, 2, "cannot split"),
        ("2/tags", "cars", 2, "cannot split"),
    ],
)
def test_an_impossible_split_changes_nothing(kind, topic, into, message):
    model = keras_llda.load(FORMATS / kind)
    network = model.network
    with pytest.raises(InputError, match=message):
        model.split(topic, into, data=FORMATS / kind[0] / "training.parquet", verbose=False)
    assert model.network is network


def test_split_is_still_a_setting():
    model = clone(TopicModel(split="sentences"))
    assert model.get_params()["split"] == "sentences"
    assert model.set_params(split="none").get_params()["split"] == "none"
    assert repr(model) == "TopicModel(split='none')"
    assert callable(model.split)


@pytest.mark.slow
def test_the_command(tmp_path, capsys):
    folder, data = str(tmp_path / "model"), str(tmp_path / "rows.csv")
    fit("short").save(folder)
    table("short", 0).to_csv(data)
    assert main(["split", folder, data, "--topic", "Mixed", "--into", "3"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 6
    assert main(["undo", folder]) == 0
    assert keras_llda.load(folder).topics()["topic"].tolist() == ["birds", "mixed", "space"]
