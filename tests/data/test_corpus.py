import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from keras_llda.common.errors import InputError
from keras_llda.data.corpus import Corpus
from keras_llda.data.rows import LabelClashError, number_documents


@pytest.fixture
def corpus():
    return Corpus.from_rows(
        list("abcdef"),
        groups=["z", "y", "z", "x", "y", "z"],
        labels=[-1, -1, 2, -1, -1, 2],
        item_labels=[-1, -1, -1, -1, 1, -1],
    )


def test_rows_are_grouped_in_order_of_first_appearance(corpus):
    assert "".join(corpus.items) == "acfbed"
    assert corpus.rows.tolist() == [0, 2, 5, 1, 4, 3]
    assert corpus.sizes.tolist() == corpus.masses.tolist() == [3, 2, 1]
    assert corpus.item_documents.tolist() == [0, 0, 0, 1, 1, 2]
    assert corpus.labels.tolist() == [2, -1, -1]
    assert corpus.item_labels.tolist() == [-1, -1, -1, -1, 1, -1]
    assert corpus.supervised.tolist() == [True, True, False]
    assert (corpus.membership @ np.arange(6)).tolist() == [3, 7, 5]


def test_a_subset_keeps_its_order_and_its_rows(corpus):
    subset = corpus.subset(np.array([1, 0]))
    assert "".join(subset.items) == "beacf"
    assert subset.offsets.tolist() == [0, 2, 5]
    assert subset.rows.tolist() == [1, 4, 0, 2, 5]
    assert subset.labels.tolist() == [-1, 2]
    assert subset.item_labels.tolist() == [-1, 1, -1, -1, -1]
    assert corpus.subset(np.array([], int)).num_documents == 0


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        (None, [0, 1, 2, 3]),
        (["b", None, "b", None], [0, 1, 0, 2]),
        ([np.nan, 7.0, np.nan, 7.0], [0, 1, 2, 1]),
        (pd.Categorical(["b", "a", None, "b"]), [0, 1, 2, 0]),
        (pd.Series([5, 3, 5, None], index=[9, 8, 7, 6], dtype="Int64"), [0, 1, 0, 2]),
    ],
)
def test_a_row_without_a_group_stands_alone(groups, expected):
    assert number_documents(groups, 4).tolist() == expected


@pytest.mark.parametrize(
    "texts",
    [
        [None, "one", "three"],
        [np.nan, "one", "three"],
        pd.Series([None, "one", "three"], index=[2, 1, 0]),
        pd.Series([None, "one", "three"], dtype="string"),
        np.array(["", "one", "three"]),
    ],
)
def test_a_missing_text_is_an_empty_one(texts):
    items = Corpus.from_rows(texts).items
    assert items.dtype == object
    assert items.tolist() == ["", "one", "three"]


def test_the_callers_texts_are_left_alone():
    texts = np.array([None, "one"], dtype=object)
    Corpus.from_rows(texts)
    assert texts[0] is None


@pytest.mark.parametrize(
    "vectors",
    [
        [[1.0, 2.0], [3.0, 4.0]],
        pd.DataFrame({"x": [1.0, 3.0], "y": [2.0, 4.0]}),
        pd.Series([np.array([1.0, 2.0]), np.array([3.0, 4.0])]),
    ],
)
def test_vectors_become_one_numeric_array(vectors):
    items = Corpus.from_rows(vectors).items
    assert items.dtype.kind == "f"
    assert items.tolist() == [[1, 2], [3, 4]]


def test_a_clash_of_labels_names_both_rows():
    with pytest.raises(LabelClashError) as caught:
        Corpus.from_rows(list("abcd"), groups=[0, 1, 1, 1], labels=[0, 2, -1, 1])
    assert caught.value.rows == [1, 3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"items": []}, "no rows"),
        ({"items": "one text"}, "one item a row"),
        ({"items": sparse.eye_array(2)}, "one item a row"),
        ({"items": [[1.0], [1.0, 2.0]]}, "one shape"),
        ({"items": ["a", 3]}, "all be texts"),
        ({"groups": [1]}, "groups must have 2"),
        ({"labels": ["a", "b"]}, "labels must"),
        ({"labels": [0, -2]}, "labels must"),
        ({"item_labels": [0]}, "item_labels must"),
    ],
)
def test_bad_rows_are_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        Corpus.from_rows(**{"items": ["a", "b"], **arguments})


def test_blank_groups_are_not_pooled_and_long_ids_not_rounded():
    groups = ["", " ", "", 10**18 + 1, 10**18 + 2, None, 10**18 + 1]
    assert Corpus.from_rows(np.zeros(7), groups).sizes.tolist() == [1, 1, 1, 2, 1, 1]
    assert Corpus.from_rows(np.zeros(4), groups[3:]).sizes.tolist() == [2, 1, 1]
