import gzip
import os

import pytest

from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.tables import chunking
from keras_llda.tables.columns import Columns
from keras_llda.tables.readers import folders
from keras_llda.tables.shards import Shards
from keras_llda.tables.sources import default_columns


@pytest.fixture
def make(tmp_path):
    def make(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content)
        return tmp_path

    return make


def table(shards):
    return shards.frame().to_dict("list")


@pytest.mark.parametrize(
    ("inner", "roles", "cells"),
    [
        ("", {}, {}),
        ("007/", {"label": "label"}, {"label": "007"}),
        ("NA/ann/", {"label": "label", "group_by": "group"}, {"label": "NA", "group": "NA/ann"}),
    ],
)
def test_each_file_is_a_row(make, monkeypatch, inner, roles, cells):
    monkeypatch.setattr(chunking, "CHUNK_ROWS", 3)
    files = {
        "2.TXT": "\ufeffcafé\r\nto go".encode(),
        "10.txt.gz": gzip.compress(b"packed"),
        "53068": b"",
        "notes.md": b"```\ncode\n```",
    }
    folder = make({inner + name: content for name, content in files.items()} | {".a.txt": b""})
    shards = Shards(folder)
    assert default_columns(folder) == {"text": "text"} | roles
    assert table(shards) == {
        "file": [inner + name for name in files],
        "text": ["café\r\nto go", "packed", "", "```\ncode\n```"],
        **{name: [cell] * 4 for name, cell in cells.items()},
    }
    assert [chunk.first_row for chunk in shards.chunks(["text"])] == [0, 3]


def test_a_file_that_cannot_be_decoded_is_named(make):
    folder = make({"a.txt": b"plain", "b.txt": "to\ncafé".encode("cp1252")})
    with pytest.raises(InputError, match=r"b\.txt, line 2.*--encoding"):
        table(Shards(folder))
    assert table(Shards(folder, encoding="cp1252"))["text"] == ["plain", "to\ncafé"]


def test_refused_folders(make, monkeypatch):
    monkeypatch.setattr(folders, "MOST_BYTES", 1000)
    folder = make({"x/a.txt.gz": gzip.compress(b"a" * 1001)})
    with pytest.raises(InputError, match=r"a\.txt\.gz holds over 1,000 bytes"):
        table(Shards(folder))
    with pytest.raises(InputError, match=r"different depths: README\.md, x/a\.txt\.gz"):
        Shards(make({"README.md": b""}))


@pytest.mark.skipif(os.name == "nt", reason="needs pipes")
def test_a_pipe_is_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "a.txt")
    with pytest.raises(InputError, match=r"a\.txt.*pipe"):
        table(Shards(tmp_path))


def test_texts_beside_images(make):
    folder = make({"1.jpg": b"", "1.txt": b"caption"})
    assert default_columns(folder) == {"image": "image"}
    with pytest.warns(TopicWarning, match=r"Left out 1 .*1\.jpg"):
        assert table(Shards(folder, ["text"]))["text"] == ["caption"]
    assert default_columns(make({"2.txt": b"", "3.txt": b""})) == {"text": "text"}


@pytest.mark.parametrize(
    ("name", "model", "expected"),
    [
        ("a.txt", {"label": "forum"}, {}),
        ("a.txt", {"group_by": "author"}, {"author": "a.txt"}),
        ("x/a.txt", {}, {"label": "x"}),
        ("x/a.txt", {"label": "forum"}, {"forum": "x"}),
        ("x/y/a.txt", {"group_by": "author", "label": "forum"}, {"forum": "x", "author": "x/y"}),
        ("x/y/a.txt", {"group_by": "label"}, {"label": "x", "group": "x/y"}),
    ],
)
def test_a_model_finds_its_own_columns(make, name, model, expected):
    shards = Columns(text="body", **model).shards_to_predict(make({name: b"words"}))
    assert shards.frame().to_dict("records") == [{"file": name, "body": "words"} | expected]


def test_one_level_of_folders_is_groups_if_the_model_needs_them(make):
    model = Columns(text="body", group_by="author", label="forum")
    with pytest.warns(TopicWarning, match="each folder in it is read as one 'author'"):
        shards = model.shards_to_predict(make({"ann/a.txt": b"words"}))
    assert table(shards) == {"file": ["ann/a.txt"], "body": ["words"], "author": ["ann"]}


def test_other_names_are_not_taken_on(make):
    folder = make({"x/a.txt": b"words"})
    model = Columns(text="body", label="forum")
    assert table(model.shards_to_predict(folder, "label"))["label"] == ["x"]
    for open_folder in (model.shards, Columns(vector="body").shards_to_predict):
        with pytest.raises(InputError, match=r"no column 'body'.*'file', 'text', 'label'"):
            open_folder(folder)
