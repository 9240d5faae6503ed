"""JSON, nested fields, tables named .txt or without a header, and misleading extensions."""

import gzip
import json
from pathlib import Path
from unittest import mock

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.tables import chunking, names
from keras_llda.tables.shards import Shards
from keras_llda.tables.sources import default_columns
from tests.table_files import read_table

ROWS = [{"id": "007", "text": "café, to go 🙂"}, {"id": "8", "text": "NA"}]
TSV = "id\ttext\r\n007\tcafé, to go 🙂\r\n8\tNA\r\n"
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def column(shards, name):
    cells = [cell for chunk in shards.chunks([name]) for cell in chunk.frame.iloc[:, 0].tolist()]
    return [None if pd.isna(cell) is True else cell for cell in cells]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", TSV),
        ("license.txt", TSV),
        ("a.txt", TSV.replace("\t", ";")),
        ("a.txt", ("\ufeff" + TSV).encode("utf-16-le")),
        ("a.csv", ("\ufeff" + TSV).encode("utf-16-be")),
        ("a.tsv.gz", gzip.compress(TSV.encode("utf-16"), mtime=0)),
        ("a.tsv", gzip.compress(TSV.encode(), mtime=0)),
        ("a.tsv.gz", TSV),
        ("a.json", LINES),
        ("a.json", json.dumps(ROWS).encode("utf-16")),
        ("a.json", json.dumps(ROWS, indent=2)),
        ("a.jsonl", "\n".join(json.dumps(row, indent=2) for row in ROWS)),
    ],
    ids=lambda value: value[:12],
)
def test_files_of_any_name(name, content):
    shards = Shards(save(name, content), ["text"])
    assert shards.frame().to_dict("records") == ROWS
    assert column(shards, "text") == [row["text"] for row in ROWS]


def test_a_parquet_file_that_is_only_named_gz():
    pq.write_table(pa.Table.from_pylist(ROWS), "a.parquet.gz", compression="gzip")
    assert read_table("a.parquet.gz").to_dict("records") == ROWS


def test_a_text_file_may_be_utf_16():
    save("in/a.txt", "café".encode("utf-16"))
    assert read_table("in")["text"].tolist() == ["café"]


CELLS = st.sampled_from(["", "a\n{", "2024-01-02", "🙂", 1, 2**62 + 1, 2**70, 1.0, True, None, [1]])


@given(st.lists(CELLS, min_size=1), st.sampled_from(["lines", None, 1]), st.integers(1, 900))
def test_json_cells_survive_any_boundary(cells, indent, size):
    rows = [{"a": cell, "b": {"c": [-1e-7, None]}} for cell in cells]
    lines = "\r\n".join(map(json.dumps, rows))
    path = save("a.json", lines if indent == "lines" else json.dumps(rows, indent=indent))
    with mock.patch.object(chunking, "CHUNK_BYTES", size):
        assert repr(column(Shards(path, ["a"]), "a")) == repr(cells)


@pytest.mark.parametrize("size", [1, 2**24])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[{"a": "x"},\n{"a": "y"},\n', "line 3.*ends too early"),
        ('[{"a": "x"},\n{"a": "y"}', "line 2.*last ']' is missing"),
        ('[{"a": "x"},\r\n{"a": "y",\r\n"b": tru}]', "line 3.*Expecting value"),
        ('[{"a": "x"}]\n[{"a": "y"}]', "line 2.*more follows"),
        ('[{"a": "x"},\n["y"]]', "line 2.*an array, not an object"),
        ('{"a": "x"}\nnull\n', "line 2.*not an object"),
        ('{"a": "x"}\n{"a": "y"} null\n', "line 2.*not an object"),
        ('{"a": "x"}\n{"a": "y\n{"a": "z"}\n', "line 2: invalid JSON"),
        ('{"a": "x"}\n{"a": "y"\n{"a": "z"}\n', "line 3.*object that starts on line 2"),
        ('{"a": "x"}\n{"a": "\\udc00"}\n', "half of a character"),
    ],
)
def test_damaged_json(content, message, size, monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK_BYTES", size)
    with pytest.raises(InputError, match=message):
        column(Shards(save("a.json", content)), "a")


@pytest.mark.parametrize("name", ["a.json", "a.parquet"])
def test_nested_fields(name, monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK_ROWS", 1)
    posts = [None, {"body": "a", "by.line": {"id": 2**62 + 1}}, {"body": "b", "by.line": None}]
    rows = [{"post": post, "note.text": "real", "note": {"text": "field"}} for post in posts]
    if name == "a.json":
        save(name, json.dumps(rows))
    else:
        pq.write_table(pa.Table.from_pylist(rows), name)
    shards = Shards(name, ["Post.Body", "note.text"], hints=["post.by.line.id", "post.absent"])
    assert column(shards, "Post.Body") == [None, "a", "b"]
    assert column(shards, "post.by.line.id") == [None, 2**62 + 1, None]
    assert column(shards, "note.text") == ["real"] * 3
    assert list(shards.frame()) == ["post", "note.text", "note", "Post.Body", "post.by.line.id"]
    with pytest.raises(InputError, match=r"no column 'post\.title'"):
        Shards(name, ["post.title"])


@pytest.mark.parametrize(
    ("name", "top", "row"),
    [("a.jsonl", "", '{"a": {"b": "c"}}\n'), ("a.tsv", "a.b\tc\n", "1\t2\n")],
)
def test_opening_reads_only_the_top(name, top, row, monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK_BYTES", 1000)
    shards = Shards(save(name, top + row * 5000 + "\0"), ["a.b"])
    with pytest.raises(InputError, match=r"line 500[12]"):
        column(shards, "a.b")


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.tsv", "2\t1\tsoup, hot\n3\t2\tbread\n", [["2", "1", "soup, hot"], ["3", "2", "bread"]]),
        ("a.csv", "sep=;\n\n1;2\n1;2\n", [["1", "2"], ["1", "2"]]),
        ("a.txt", "1|a\n2|b\n", [["1", "a"], ["2", "b"]]),
        ("a.txt", 'soup, hot\n"bread" too\n', [["soup, hot"], ['"bread" too']]),
    ],
)
def test_no_header(name, content, expected):
    frame = read_table(save(name, content), ["1", "2"], has_header=False)
    assert list(frame) == ["1", "2", "3"][: len(expected[0])]
    assert frame.to_numpy().tolist() == expected


@pytest.mark.parametrize(
    ("content", "name", "is_suggested"),
    [("a\tb\n", "2", True), ("7\tb\n", "text", True), ("a\tb\n", "text", False)],
)
def test_no_header_is_suggested(content, name, is_suggested):
    for asked in ({"columns": [name]}, {"optional": [name]}):
        with pytest.raises(InputError, match="no column") as caught:
            Shards(save("a.tsv", content * 2), **asked)
        assert ("--no-header" in str(caught.value)) == is_suggested


@pytest.mark.parametrize("source", ["in", "in/*"])
@pytest.mark.parametrize(
    ("table", "others"),
    [("a.tsv", ["README.txt", "b.txt", "info.json", "cache.db"]), ("a.json", ["README.txt"])],
)
def test_notes_beside_a_table_are_no_rows(source, table, others):
    for name in others:
        save(f"in/{name}", "text\nnote\n")
    save(f"in/{table}", TSV if table == "a.tsv" else LINES)
    with pytest.warns(TopicWarning, match=f"Skipped {len(others)} file"):
        assert read_table(source).to_dict("records") == ROWS


@pytest.mark.parametrize(("name", "role"), [("a.txt", "text"), ("a.jpg", "image")])
def test_a_folder_of_items_stays_one(name, role):
    for other in (name, "a.json", "b.json", "Thumbs.db", "catalog.db"):
        save(f"in/{other}", LINES)
    assert default_columns("in") == {role: role}


def test_a_pattern_of_txt_files_names_tables():
    for name in ("in/1.txt", "in/2.txt"):
        save(name, TSV)
    assert read_table("in/*.txt").to_dict("records") == ROWS * 2
    with pytest.raises(InputError, match="If each file is one text, give their folder"):
        Shards("in/*.txt", ["body"])


def test_many_columns_are_matched_in_linear_time():
    header = [f"x{i}" for i in range(500)]
    path = save("a.csv", ",".join(header) + "\n" + "1," * 499 + "2\n")
    with mock.patch.object(names, "loose", wraps=names.loose) as loose:
        shards = Shards(path, ["X499"])
        assert column(shards, "X499") == ["2"]
        assert list(next(shards.chunks(header)).frame) == header
    assert loose.call_count < 20 * len(header)
