import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import keras_llda
from keras_llda.common.errors import InputError
from keras_llda.tables import chunking
from keras_llda.tables.shards import Shards
from tests.table_files import write_table


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(name, rows=3, **columns):
    Path(name).parent.mkdir(exist_ok=True)
    write_table(pd.DataFrame({"id": range(rows), **columns}), name)


def npy(name, *numbers):
    Path(name).parent.mkdir(exist_ok=True)
    np.save(name, np.array([[number, 0.5] for number in numbers]))


def read(source, column, **options):
    return [cell[0] for cell in Shards(source, [column, "id"], **options).frame()[column]]


@pytest.mark.parametrize("name", ["posts.csv", "posts.tsv.gz", "posts.jsonl", "posts.parquet"])
def test_a_file_beside_the_table_supplies_a_column(name):
    table(name)
    npy("posts.npy", 1, 2, 3)
    npy("posts.own.npy", 4, 5, 6)
    assert read(name, "other") == [1, 2, 3]
    assert read(name, "own") == [4, 5, 6]


def test_it_supplies_only_one_required_column_that_is_lacking():
    table("posts.csv", own=[7, 8, 9])
    npy("posts.npy", 1, 2, 3)
    assert read("posts.csv", "own") == ["7", "8", "9"]
    with pytest.raises(InputError, match="no column 'label'"):
        Shards("posts.csv", ["id"], optional=["label"])
    with pytest.raises(InputError, match="no column 'autor'"):
        Shards("posts.csv", ["vector", "autor"])
    np.save("posts.npy", np.arange(3))
    with pytest.raises(InputError, match="no column 'vector'"):
        Shards("posts.csv", ["vector"])


def test_each_shard_has_its_file_or_one_spans_them_all():
    table("parts/p-2.csv", 2)
    table("parts/p-10.parquet", 1)
    npy("parts.npy", 7, 8, 9)
    assert read("parts", "vector") == [7, 8, 9]
    npy("parts/p-2.npy", 1, 2)
    npy("parts/p-10.npy", 3)
    npy("parts/all.npy", 4, 5, 6)
    assert read("parts", "vector") == [1, 2, 3]
    assert read("parts", "all.npy") == read("parts", "parts/all.npy") == [4, 5, 6]


def test_chunks_are_bounded_and_hold_views_of_the_file(monkeypatch):
    table("posts.csv", 10)
    vectors = np.arange(1000, dtype=np.float32).reshape(10, 100)
    np.save("posts.npy", vectors)
    monkeypatch.setattr(chunking, "CHUNK_BYTES", 1600)
    shards = Shards("posts.csv", ["vector"])
    for only in (None, ["vector"], ["id"]):
        assert [chunk.first_row for chunk in shards.chunks(only)] == [0, 4, 8]
    cells = shards.frame()["vector"]
    np.testing.assert_array_equal(np.stack(cells), vectors, strict=True)
    assert not cells[0].flags.writeable


def test_a_remembered_name_is_not_paired_with_another_table():
    table("train.csv")
    table("new.csv")
    npy("train.npy", 1, 2, 3)
    npy("train.big.npy", 0, 0, 0)
    npy("other.npy", 7, 8, 9)
    assert read("train.csv", "train.npy", remembered=True) == [1, 2, 3]
    assert read("train.csv", "train.big.npy", remembered=True) == [0, 0, 0]
    with pytest.raises(InputError, match=r"--vector, or save it as new\.npy"):
        read("new.csv", "train.npy", remembered=True)
    npy("new.npy", 4, 5, 6)
    assert read("new.csv", "train.npy", remembered=True) == [4, 5, 6]
    for column in ("train.npy", "vector"):
        assert read("new.csv", column, remembered=True, vectors="other.npy") == [7, 8, 9]


def test_a_table_of_the_same_name_does_not_get_the_training_vectors():
    table("test/posts.csv")
    npy("train/posts.npy", 1, 2, 3)
    with pytest.raises(InputError, match=r"--vector, or save it as test/posts\.npy"):
        read("test/posts.csv", "train/posts.npy", remembered=True)
    npy("test/posts.npy", 4, 5, 6)
    assert read("test/posts.csv", "train/posts.npy", remembered=True) == [4, 5, 6]


def test_no_other_file_takes_the_place_of_one_that_does_not_fit():
    table("new.csv")
    npy("new.npy", 4, 5, 6)
    npy("named.npy", 1, 2)
    np.save("new.flat.npy", np.arange(3))
    with pytest.raises(InputError, match=r"named\.npy has 2 vectors, but new\.csv has 3 rows"):
        read("new.csv", "named.npy")
    with pytest.raises(InputError, match=r"new\.flat\.npy must hold numbers"):
        read("new.csv", "flat")


@pytest.mark.parametrize(
    ("name", "column", "new_name"),
    [("secret.npy", "npy_vector", "new.npy"), ("posts.big.npy", "big", "new.big.npy")],
)
def test_a_model_holds_no_path_and_finds_each_tables_own_vectors(name, column, new_name):
    table("private/posts.csv", 8, label=["low", "high"] * 4)
    npy(f"private/{name}", -1, 1, -1.1, 1.1, -1.2, 1.2, -1.3, 1.3)
    columns = {"vector": f"private/{name}", "label": "label"}
    model = keras_llda.TopicModel(epochs=0).fit("private/posts.csv", **columns, verbose=False)
    model.save("model")
    assert json.loads(Path("model/model.json").read_text())["columns"]["vector"] == column
    assert b"private" not in pickle.dumps(model)

    table("new.csv", 2, vector=["[-1, 0.5]", "[1, 0.5]"])
    npy("new.npy", -1, 1)
    npy(new_name, 1, -1)
    for each in (model, keras_llda.load("model")):
        assert each.predict("new.csv")["predicted_topic"].tolist() == ["high", "low"]
    table("other/posts.csv", 8)
    with pytest.raises(InputError, match="--vector"):
        model.predict("other/posts.csv")


@pytest.mark.parametrize("column", ["vector", "posts.npy"])
def test_another_number_of_rows_is_an_error(column):
    Path("posts.csv").write_text("id,a\n1,x\n\n2,y\n")
    npy("posts.npy", 1, 2, 3)
    with pytest.raises(InputError, match=r"3 vectors, but posts.csv has 2 rows.*empty rows"):
        Shards("posts.csv", [column])


def test_unusable_files_are_explained():
    table("posts.csv")
    np.save("objects.npy", np.array([[{}]] * 3))
    np.save("flat.npy", np.arange(3))
    npy("cut.npy", 1, 2, 3)
    Path("cut.npy").write_bytes(Path("cut.npy").read_bytes()[:-8])
    Path("empty.npy").touch()
    problems = dict.fromkeys(["objects", "cut", "empty"], "not a whole .npy file")
    for name, message in (problems | {"flat": r"shaped \[3\]", "none": "no file"}).items():
        with pytest.raises(InputError, match=message):
            Shards("posts.csv", [f"{name}.npy"])
    with pytest.raises(InputError, match="has no use"):
        Shards("posts.csv", ["id"], vectors="flat.npy")


def test_a_file_that_changes_between_passes_is_an_error():
    table("posts.csv")
    npy("posts.npy", 1, 2, 3)
    shards = Shards("posts.csv", ["vector"])
    npy("posts.npy", 1, 2)
    with pytest.raises(InputError, match=r"posts\.npy changed"):
        shards.frame()
