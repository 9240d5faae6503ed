"""Topics nest, and merge along the tree."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import cut_tree, linkage

import keras_llda
from keras_llda import InputError, TopicModel
from keras_llda.analysis.tree import _ward
from keras_llda.cli.main import main
from tests.planted import NAMES, texts_of

FAMILIES = [set(NAMES[:2]), set(NAMES[2:4]), set(NAMES[4:6])]


def nested(seed):
    """Each text has words of its own class, and of a family of two classes."""
    classes = np.tile(np.arange(6), 25)
    labels = np.array(NAMES)[classes]
    own, shared = texts_of(labels, seed=seed), texts_of([f"kin{'xyz'[k // 2]}" for k in classes])
    noise = 0.2 * np.random.default_rng(seed).normal(size=(len(classes), 9))
    vectors = np.hstack([np.eye(6)[classes], 2 * np.eye(3)[classes // 2]]) + noise
    texts = map(" ".join, zip(own, shared, strict=True))
    return pd.DataFrame({"text": texts, "vector": list(vectors), "label": labels})


def fit(**columns):
    return TopicModel(epochs=0).fit(nested(0), **columns, label="label", verbose=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tree") / "model"
    fit(text="text").save(folder)
    return folder


def families(tree):
    return sorted(({leaf.topic for leaf in branch.children} for branch in tree.children), key=min)


def test_ward_with_sizes_is_scipys_on_repeated_points(rng):
    points, sizes = rng.normal(size=(12, 3)), rng.integers(1, 6, 12)
    expected = linkage(np.repeat(points, sizes, axis=0), "ward")
    groups = np.arange(12)
    for count, (kept, lost) in zip(range(11, 1, -1), _ward(points, 1.0 * sizes), strict=True):
        groups[groups == lost] = kept
        theirs = cut_tree(expected, count)[np.cumsum(sizes) - 1, 0]
        assert len({*zip(groups, theirs, strict=True)}) == count


def test_related_topics_nest_by_their_words(folder):
    tree = keras_llda.load(folder).tree(3)
    assert families(tree) == FAMILIES
    rows = tree.to_frame()
    assert rows["parent"].isna().tolist() == [True, False, False] * 3
    assert rows["share"].tolist() == pytest.approx([1 / 3, 1 / 6, 1 / 6] * 3, abs=0.02)
    assert repr(tree).splitlines()[1].split() == [f"{rows['share'][1]:.1%}", rows["topic"][1]]


def test_related_topics_nest_by_their_vectors():
    assert families(fit(vector="vector").tree(3)) == FAMILIES


def test_a_merge_is_the_cut_that_the_tree_shows(folder):
    model, test = keras_llda.load(folder), nested(1)
    tree, before = model.tree(3), model.predict(test, distribution=True)
    after = model.merge(num_topics=3).predict(test, distribution=True)
    assert {*zip(model.topics()["topic"], model.topics()["name"], strict=True)} == {
        (branch.topic, branch.name) for branch in tree.children
    }
    for branch in tree.children:
        parts = before[[f"probability_{leaf.topic}" for leaf in branch.children]].sum(axis=1)
        np.testing.assert_allclose(after[f"probability_{branch.topic}"], parts, atol=1e-6)
    assert model.evaluate(test)["document_accuracy"] > 0.95  # The first labels still count.
    pd.testing.assert_frame_equal(model.undo().predict(test, distribution=True), before)


def test_merging_twice_is_merging_once(folder):
    once, twice = keras_llda.load(folder).merge(2), keras_llda.load(folder).merge(4).merge(2)
    assert once.network.topic_names == twice.network.topic_names


@pytest.mark.parametrize("count", [6, 7, 1, 2.5])
def test_an_impossible_merge_changes_nothing(folder, count):
    model = keras_llda.load(folder)
    with pytest.raises(InputError, match=r"num_topics|has 6 topics"):
        model.merge(count)
    assert model.network.topic_names == NAMES[:6]


@pytest.mark.parametrize("level", [6, 1, [2, 3]])
def test_an_impossible_level(folder, level):
    with pytest.raises(InputError, match="A level"):
        keras_llda.load(folder).tree(level)


def test_the_commands(folder, tmp_path, capsys):
    own = str(tmp_path / "model")
    keras_llda.load(folder).save(own)
    assert main(["tree", own, "--levels", "3", "2", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)
    assert sum(row["parent"] is None for row in rows) == 2
    assert main(["merge", own, "--num-topics", "3"]) == 0
    assert len(keras_llda.load(own).topics()) == 3
    assert main(["undo", own]) == 0
    assert len(keras_llda.load(own).topics()) == 6
    assert main(["undo", own]) == 2


def test_review_suggests_the_classes_within_a_merged_topic(folder):
    model, table = keras_llda.load(folder).merge(3), nested(1)
    truth = table["label"].copy()
    table.loc[100:, "label"] = None
    found = model.review(table, count=10).query("reason == 'label_next'")
    assert len(found) == 10
    assert set(found["suggestion"]) <= set(truth)
    assert "Review" in model.report(table)._page
