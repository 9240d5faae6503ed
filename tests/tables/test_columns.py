import functools

import numpy as np
import pandas as pd
import pytest

from keras_llda import InputError, TopicWarning
from keras_llda.cli.docstrings import read_docstrings
from keras_llda.data.reading import read_corpus
from keras_llda.data.streaming.grouping import GroupedRows
from keras_llda.distribute.workers import Workers
from keras_llda.tables import columns, labels
from keras_llda.tables.columns import Columns


def names_of(*cells):
    return labels.new_classes(
        {"c": labels.read_labels(pd.Series(cells, dtype=object)).counts()}
    ).names


def test_labels_stay_as_typed():
    long = "1234567890123456789"
    assert names_of("007", "7", "NA", "null", long, "", None) == ["007", "7", long, "NA", "null"]
    with pytest.warns(TopicWarning, match="-1 is read as a class"):
        assert names_of(10.0, np.nan, 2.0, -1) == [-1, 2, 10]
    assert [type(name) for name in names_of(True, np.False_)] == [bool, bool]


def test_labels_that_differ_in_case_are_one_class_with_a_notice():
    with pytest.warns(TopicWarning, match="'sport' and 'Sport'"):
        assert names_of("sport", "Sport ", "Sport", "art") == ["art", "Sport"]


def test_rows_without_a_group_are_not_pooled():
    frame = pd.DataFrame({"text": list("abcdef"), "id": ["007", "", "7", None, "007 ", " "]})
    with pytest.warns(TopicWarning, match="3 row"), pytest.warns(match="'007' and '007 '"):
        corpus = read_corpus(Columns(text="text", group_by="id"), frame)
    assert corpus.sizes.tolist() == [2, 1, 1, 1, 1]


@pytest.mark.parametrize("twins", [("o'neil", "o’neil"), ("Ann", "ann"), ("Zoë", "Zoe\u0308")])
def test_ids_that_look_alike_stay_apart_with_a_notice(tmp_path, twins):
    frame = pd.DataFrame({"text": list("abc"), "id": [twins[0], "other", twins[1]]})
    roles, notice = Columns(text="text", group_by="id"), f"{twins[0]}. and .{twins[1]}. differ only"
    with pytest.warns(TopicWarning, match=notice):
        assert read_corpus(roles, frame).num_documents == 3
    frame[:2].to_csv(tmp_path / "first.csv", index=False)
    frame[2:].to_csv(tmp_path / "second.csv", index=False)
    with pytest.warns(TopicWarning, match=notice):
        rows = GroupedRows(roles.shards(tmp_path), roles, {}, tmp_path / "rows", Workers())
    assert np.concatenate([table["document"] for table in rows.read("")]).tolist() == [0, 1, 2]


def test_ids_that_a_float_has_rounded_are_refused():
    frame = pd.DataFrame({"text": list("abc"), "id": [10**18 + 1, 10**18 + 2, None]})
    with pytest.raises(InputError, match="lost their last digits"):
        read_corpus(Columns(text="text", group_by="id"), frame)


def test_vectors_may_be_lists_or_text_and_may_be_missing():
    cells = [[1, 2], "[3, 4e0]", "[5. 6.]", None, "", np.array([7.0, 8])]
    corpus = read_corpus(Columns(vector="v"), pd.DataFrame({"v": cells}))
    assert corpus.weights.tolist() == [1, 1, 1, 0, 0, 1]
    assert corpus.items[corpus.weights > 0].ravel().tolist() == list(range(1, 9))


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ([1], "has 1 numbers"),
        ([1, None], "finite"),
        ([1, 1e99], "finite"),
        ("[1 ... 2]", "not a"),
        ("0,5 0,5", "not a"),
    ],
)
def test_a_bad_vector_is_named_by_its_row(cell, message):
    with pytest.raises(InputError, match=f"Row 2 of column 'v' .*{message}"):
        read_corpus(Columns(vector="v"), pd.DataFrame({"v": [[1, 2], cell]}))


def test_texts_may_be_numbers_but_not_lists_nor_endless(monkeypatch):
    read = functools.partial(read_corpus, Columns(text="t"))
    assert read(pd.DataFrame({"t": ["a", 1984, None]})).items.tolist() == ["a", "1984", ""]
    with pytest.raises(InputError, match=r"Row 2 .* holds list"):
        read(pd.DataFrame({"t": ["a", ["b"]]}))
    monkeypatch.setattr(columns, "MOST_CHARACTERS", 5)
    with pytest.raises(InputError, match=r"Row 1 .* limit is 5"):
        read(pd.DataFrame({"t": ["too long"]}))


def test_the_demo_has_several_modules_for_each_subject():
    modules = read_docstrings().drop_duplicates("module")
    assert modules["subject"].value_counts().min() >= 3
    assert modules.set_index("module")["subject"]["threading"] == "concurrency"
