"""Ids and labels, from a file through the columns that a model reads to the file that it writes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from keras_llda.cli.main import main
from keras_llda.common.errors import TopicWarning
from keras_llda.data.reading import read_corpus
from keras_llda.tables.columns import Columns
from keras_llda.tables.labels import name_column, new_classes, read_labels
from tests.table_files import read_table, write_table

FORMATS = ["csv", "tsv", "jsonl", "parquet", "xlsx"]
LONG = 1234567890123456789
COLUMNS = Columns(text="text", group_by="author", label="label")


def spelled(cells):
    return ["" if pd.isna(cell) else str(cell) for cell in cells.astype(object)]


@pytest.mark.parametrize("extension", FORMATS)
@pytest.mark.parametrize(
    "cells",
    [
        pd.Series(["007", "7", None, str(LONG), "NA", "null", "None", "nan", None]),
        pd.Series([LONG, LONG + 1, None, 1, 2, None], dtype="Int64"),
    ],
    ids=["texts", "integers"],
)
def test_ids_and_labels_survive(tmp_path, extension, cells):
    source = tmp_path / f"in.{extension}"
    write_table(pd.DataFrame({"text": "a", "author": cells, "label": cells}), source)
    frame = COLUMNS.shards(source).frame()
    with pytest.warns(TopicWarning, match="2 row.*document of its own"):
        assert read_corpus(COLUMNS, frame).num_documents == len(cells)
    labels = read_labels(frame["label"])
    classes = new_classes({"label": labels.counts()})
    frame["topic"] = name_column(classes.names, labels.numbers(classes.numbers))
    for output in (tmp_path / f"out.{other}" for other in FORMATS):
        write_table(frame, output)
        written = read_table(output)
        assert spelled(written["author"]) == spelled(written["topic"]) == spelled(cells)


def test_from_train_through_predict(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    authors = ["007", "7", str(LONG), "NA", "null", "None", None, None]
    labels = pd.array([10, 2, 10, 2, 10, 2, None, None], dtype="Int64")
    posts = {"body": ["orbit comet", "bread soup"] * 4, "author": authors, "forum": labels}
    write_table(pd.DataFrame(posts), "in.xlsx")
    for name, text in [("007/a.txt", "soup"), ("NA/a.txt", "comet")]:
        Path("new", name).parent.mkdir(parents=True)
        Path("new", name).write_text(text)
    for command in (
        "train in.xlsx --text body --group-by author --label forum --epochs 0 --output model",
        "predict model in.xlsx --output out.xlsx",
        "predict model new --level items --output out.csv",
    ):
        assert main(command.split()) == 0
    written = read_table("out.xlsx")
    assert spelled(written["author"]) == spelled(pd.Series(authors))
    assert spelled(written["predicted_topic"]) == ["10", "2"] * 4
    assert read_table("out.csv")[["file", "author", "predicted_topic"]].to_numpy().tolist() == [
        ["007/a.txt", "007", "2"],
        ["NA/a.txt", "NA", "10"],
    ]


def classes_of(*cells, dtype="str"):
    labels = read_labels(pd.Series(cells, dtype=dtype))
    classes = new_classes({"label": labels.counts()})
    return classes.names, labels.numbers(classes.numbers).tolist()


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
@pytest.mark.parametrize("other", ["CAFÉ", " café ", "cafe\u0301", "ｃａｆé"])
def test_spellings_of_one_label_are_one_class_with_a_notice(other, dtype):
    with pytest.warns(TopicWarning, match=f"read as one: .*{other!r}"):
        assert classes_of(other, "café", "café", " ", dtype=dtype) == (["café"], [0, 0, 0, -1])


def test_spaces_are_no_part_of_a_name():
    assert classes_of("art ", "art ") == (["art"], [0, 0])


def test_stray_punctuation_is_pointed_out():
    with pytest.warns(TopicWarning, match=r"kept apart: 'art' and 'art\.'"):
        assert classes_of("art", "art.") == (["art", "art."], [0, 1])
    with pytest.warns(TopicWarning, match="kept apart"):
        assert classes_of("kid's", "kid’s")[1] == [0, 1]
    assert classes_of("C", "C#", "C++")[1] == [0, 1, 2]


def test_whole_numbers_that_a_gap_made_floats():
    names, topics = classes_of(10.0, np.nan, 2.0, dtype=float)
    assert spelled(pd.Series(name_column(names, np.array(topics)))) == ["10", "", "2"]
