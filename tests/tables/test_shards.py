import csv
import decimal
import gzip
import io
import json
import os
import subprocess
import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.tables import chunking
from keras_llda.tables.readers import delimited
from keras_llda.tables.readers import text as text_files
from keras_llda.tables.shards import Shards
from keras_llda.tables.writing import check_writable, write_tables
from tests.table_files import read_table, write_table

WRITABLE = ["csv", "tsv", "jsonl", "parquet"]
ALL = [*WRITABLE, "tfrecord"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def limits(rows=10**6, size=2**24):
    return mock.patch.multiple(chunking, CHUNK_ROWS=rows, CHUNK_BYTES=size)


def example(row):
    features = tf.train.Features()
    for name, cell in row.items():
        feature = features.feature[name]
        for value in cell if isinstance(cell, list) else [cell]:
            value = value.encode() if isinstance(value, str) else value
            kind = {bytes: "bytes_list", int: "int64_list", float: "float_list"}[type(value)]
            getattr(feature, kind).value.append(value)
    return tf.train.Example(features=features).SerializeToString()


def save(name, rows):
    """Saves a text as it is, or a list of rows in the format that the name gives."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(rows, str):
        path.write_bytes(rows.encode())
    elif "tfrecord" in name:
        with tf.io.TFRecordWriter(str(path.resolve()), "GZIP" if ".gz" in name else "") as writer:
            for row in rows:
                writer.write(example(row))
    elif name.endswith("jsonl"):
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    else:
        write_table(pd.DataFrame(rows), path)
    return path


def cells(frame):
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


def tables(shards, only=None):
    return [cells(chunk.frame) for chunk in shards.chunks(only)]


@pytest.mark.parametrize(
    "source",
    [
        "in[1]",
        "in[1]/*",
        "in[1]/**",
        "in[1]/**/*.csv",
        ["in[1]/z", "in[1]/part-10.csv", "in[1]/_SUCCESS", "in[1]/_temporary", "in[1]/part-*"],
    ],
)
def test_each_table_is_found_once_in_natural_order(source):
    names = ["in[1]/part-2.csv", "in[1]/part-10.csv", "in[1]/z/deep/a.csv"]
    for name in [
        *names,
        "in[1]/_SUCCESS",
        "in[1]/.a.csv",
        "in[1]/~$a.xlsx",
        "in[1]/_temporary/a.csv",
    ]:
        save(name, "text\na\n")
    assert Shards(source).files == list(map(Path, names))


def test_a_file_that_exists_is_no_pattern():
    save("a1.csv", "text\npattern\n")
    assert tables(Shards(save("a[1].csv", "text\nfile\n"))) == [{"text": ["file"]}]
    assert tables(Shards(save("_a.csv", "text\nhidden\n"))) == [{"text": ["hidden"]}]


def test_other_files_are_named_in_one_notice():
    save("in/notes.pdf", "")
    save("in/a.csv.1", "text\nbackup\n")
    with pytest.raises(InputError, match=r"directory in holds no table.*notes\.pdf"):
        Shards("in")
    save("in/a.csv", "text\na\n")
    with pytest.warns(TopicWarning, match=r"Skipped 2.*a\.csv\.1.*notes\.pdf") as notices:
        Shards("in").frame()
    assert len(notices) == 1


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("*.tsv", "no file that matches"),
        (["a.csv", "b.csv"], "no file b.csv"),
        (["a.csv", "file:///a.csv"], "URL"),
        ([], "No input"),
        ("", "No input"),
    ],
)
def test_refused_sources(source, message):
    save("a.csv", "text\na\n")
    with pytest.raises(InputError, match=message):
        Shards(source)


@pytest.mark.skipif(os.name == "nt", reason="needs links")
def test_links():
    save("in/a.csv", "text\na\n")
    Path("in/again").symlink_to(Path("in").resolve())
    assert tables(Shards("in")) == [{"text": ["a"]}]
    Path("in/b.csv").symlink_to("absent")
    with pytest.raises(InputError, match=r"b\.csv is a pipe or a broken link"):
        Shards("in")


@pytest.mark.parametrize("extension", ALL)
def test_hive_folders_are_columns(extension):
    for value in ("007", "__HIVE_DEFAULT_PARTITION__", "a%2Fb"):
        path = save(f"in/label={value}/text=no/a.{extension}", [{"text": "a"}])
    expected = {"text": ["a"] * 3, "label": ["007", None, "a/b"]}
    assert cells(Shards("in").frame()) == expected
    assert tables(Shards("in/*/*/*", ["LABEL"]), ["LABEL"])[0] == {"label": ["007"]}
    assert cells(read_table(path)) == {"text": ["a"]}
    assert cells(read_table(path, ["label"])) == {"text": ["a"], "label": ["a/b"]}


def test_mixed_formats_share_the_first_spelling_and_may_be_empty():
    save("in/0.parquet", "")
    save("in/1.csv", "Text,n\na,1\n")
    save("in/2.csv", "text\n")
    save("in/3.jsonl", "\n")
    save("in/4.jsonl", [{"text": "b", "n": 2**62 + 1}])
    save("in/5.parquet", [{" TEXT": "c", "n": 0.5}])
    save("in/6.parquet", [])
    save("in/7.tfrecord-00000-of-00002", [{"text": "d"}])
    save("in/7.tfrecord.gz-00001-of-00002", [{"text": "e"}])
    save("in/8.tfrecords-00000-of-00001.gz", [])
    shards = Shards("in", ["text"])
    assert tables(shards, ["text"]) == [{"Text": [text]} for text in "abcde"]
    assert cells(shards.frame()) == {"Text": list("abcde"), "n": ["1", 2**62 + 1, 0.5, None, None]}


@pytest.mark.parametrize("columns", [[], ["text"]])
def test_no_rows_at_all(columns):
    with pytest.raises(InputError, match=r"2 files.*no rows"):
        tables(Shards([save("a.csv", "text\n"), save("b.jsonl", "\n")], columns))


def test_rows_far_below_the_top_are_not_taken_for_an_empty_shard():
    with pytest.raises(InputError, match=r"b\.csv has no header"):
        Shards([save("a.csv", "text\na\n"), save("b.csv", "\n" * 60 + "text\nb\n")])


@pytest.mark.parametrize("extension", ALL)
def test_missing_columns(extension):
    save("in/a.csv", "text,label\na,x\n")
    save(f"in/b.{extension}", [{"body": "b"}])
    with pytest.raises(InputError, match=rf"b\.{extension}: .*no column 'text'.*'body'"):
        next(Shards("in", ["text"]).chunks())
    with pytest.raises(InputError, match=r"no column 'topic'.*'label', 'body'"):
        next(Shards("in", optional=["topic"]).chunks())
    with warnings.catch_warnings(record=True, action="always") as notices:
        shards = Shards("in", optional=["Label"])
        assert tables(shards, ["Label"]) == [{"label": ["x"]}, {"label": [None]}]
        assert tables(shards)[1] == {"body": ["b"], "label": [None]}
    (notice,) = (str(n.message) for n in notices if n.category is TopicWarning)
    assert "1 of 2 files have no column 'Label'" in notice


def test_two_spellings_in_one_shard_are_not_merged():
    paths = [save("a.csv", "Text\na\n"), save("b.csv", "text,Text\nb,c\n")]
    with pytest.raises(InputError, match=r"b\.csv has both"):
        tables(Shards(paths, ["text"]))


@pytest.mark.parametrize("name", ["a.jsonl", "a.tfrecord"])
def test_a_key_may_be_absent_from_whole_chunks(name):
    save(name, [{}, {"Text": "other"}, {"text": "a"}])
    with limits(rows=1):
        assert tables(Shards(name, ["text"]), ["text"]) == [
            {"text": [t]} for t in (None, None, "a")
        ]


@pytest.mark.parametrize("extension", ALL)
def test_chunks_are_bounded_and_the_same_on_every_pass(extension):
    texts = [str(i).ljust(1000 if 40 < i < 70 else 1, "x") for i in range(100)]
    path = save(f"a.{extension}", [{"id": f"d{i}", "text": text} for i, text in enumerate(texts)])
    with limits(rows=16, size=4000):
        shards = Shards(path, ["id", "text"])
        first, whole, again = (list(shards.chunks(only)) for only in (["id"], None, ["id"]))
    assert [text for chunk in whole for text in chunk.frame["text"]] == texts
    assert max(len(chunk.frame) for chunk in whole) == 16
    assert max(chunk.frame["text"].str.len().sum() for chunk in whole) <= 4000
    assert [cells(chunk.frame) for chunk in first] == [cells(chunk.frame) for chunk in again]
    assert [name for chunk in first for name in chunk.frame["id"]] == [f"d{i}" for i in range(100)]
    for chunk in first + whole:
        assert (chunk.path, chunk.frame["id"][0]) == (path, f"d{chunk.first_row}")


def test_a_large_row_group_is_not_loaded_whole():
    texts = [np.random.default_rng(i).bytes(500).hex() for i in range(20_000)]
    pq.write_table(pa.table({"text": texts}), "a.parquet")
    before = pa.total_allocated_bytes()
    with limits(size=2**18):
        peak = max(pa.total_allocated_bytes() for _ in Shards("a.parquet").chunks())
    assert peak - before < Path("a.parquet").stat().st_size / 2


def test_notices_come_once():
    save("a.csv", "Posts\n\nid,text\n1\n2\n3,c\n")
    with limits(rows=1, size=1), warnings.catch_warnings(record=True, action="always") as notices:
        shards = Shards("a.csv", ["id", "text"])
        assert tables(shards) == tables(shards)
    assert [str(notice.message)[:28] for notice in notices] == [
        "a.csv, from line 1: skipped ",
        "a.csv, from line 4: 2 row(s)",
    ]


@pytest.mark.parametrize(
    "change",
    [lambda path: path.write_text("text\n"), lambda path: os.utime(path, (0, 0)), Path.unlink],
)
def test_a_file_must_not_change(change):
    path = save("a.csv", "text\na\nb\n")
    with limits(rows=1):
        shards = Shards(path)
        running = shards.chunks()
        next(running)
        change(path)
        for chunks in (running, shards.chunks()):
            with pytest.raises(InputError, match=r"a\.csv changed"):
                next(chunks)


def test_tfrecord_cells():
    row = {"id": 2**62 + 1, "image": b"\xff", "tags": ["é", b"\xff"], "vector": [0.5, 2.0]}
    frame = read_table(save("a.tfrecord", [row, {"id": [], "vector": 1.5}]))
    assert frame["id"].dtype == "Int64"
    assert cells(frame) == {n: [cell, 1.5 if n == "vector" else None] for n, cell in row.items()}
    with pytest.raises(InputError, match="no known table format that can be written"):
        check_writable("b.tfrecord")


@pytest.mark.parametrize("name", ["a.tfrecord", "a.tfrecord.gz"])
@pytest.mark.parametrize("kept", [5, 15, 200, -20, -3])
def test_cut_tfrecord(name, kept):
    path = save(name, [{"text": str(i**9)} for i in range(300)])
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match="damaged"):
        read_table(path)


def test_a_gzip_tfrecord_needs_no_ending():
    save("a.tfrecord.gz", [{"text": "a"}]).rename("a.tfrecord")
    assert cells(read_table("a.tfrecord")) == {"text": ["a"]}


def test_tfrecord_of_something_else():
    with tf.io.TFRecordWriter("a.tfrecord") as writer:
        writer.write(b"plain text")
    with pytest.raises(InputError, match=r"record 1: this is not a tf\.train\.Example"):
        read_table("a.tfrecord")


def test_tensorflow_waits_for_the_first_chunk():
    save("a.tfrecord", [{"text": "a"}])
    code = (
        "import sys; sys.argv = ['keras-llda']; "
        "from keras_llda.tables.shards import Shards; Shards('a.tfrecord', ['text']); "
        "sys.exit('tensorflow' in sys.modules)"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(chunking.__file__).parents[2])}
    subprocess.run([sys.executable, "-c", code], check=True, env=environment)


def test_an_endless_cell_is_refused_early(monkeypatch):
    save("a.csv", 'id,text\n1,a\n2,"b\n' + "3,c\n" * 100)
    with monkeypatch.context() as patch:
        patch.setattr(text_files, "LONGEST_ROW", 50)
        with pytest.raises(InputError, match=r"line 3: .* within 50 characters"):
            read_table("a.csv")
    csv.field_size_limit(text_files.LONGEST_ROW)


def outcome(path):
    """All that a user sees: the table and its notices, or the error."""
    with warnings.catch_warnings(record=True, action="always") as notices:
        try:
            frame = read_table(path, ["text"])
        except InputError as error:
            return str(error)
    notices = [str(n.message) for n in notices if n.category is TopicWarning]
    return repr(frame.to_dict("split")), list(frame.dtypes), notices


TEXTS = st.text('ab é🙂",\t\r\n\ufeff\x1c\u2028', max_size=6)
SIZES = st.integers(1, 200)


@given(
    st.lists(st.tuples(st.just("1"), TEXTS, TEXTS), min_size=1, max_size=8),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gb18030"]),
    st.integers(1, 3),
    SIZES,
)
def test_cells_survive_any_boundary(rows, encoding, most_rows, size):
    text = io.StringIO()
    csv.writer(text).writerows([("id", "text", "note"), *rows])
    Path("a.csv.gz").write_bytes(gzip.compress(text.getvalue().encode(encoding)))
    with limits(most_rows, size):
        frame = read_table("a.csv.gz", ["text"], encoding=encoding)
    assert list(frame.itertuples(index=False, name=None)) == rows


@settings(max_examples=100)
@pytest.mark.parametrize(("name", "mark"), [("a.csv", ","), ("a.tsv", "\t")])
@given(header=st.sampled_from(["id,text\n", "text\r\n", ",text\r"]), data=st.data(), size=SIZES)
def test_untidy_files_read_alike_whole_and_in_pieces(name, mark, header, data, size):
    parts = st.sampled_from([*'a é",\n\r\x1c\ufeff', "\r\n", '""', "1,a\n", '1,"a\nb"\n', '\n1,"'])
    save(name, (header + "".join(data.draw(st.lists(parts, max_size=12)))).replace(",", mark))
    with mock.patch.object(delimited.DelimitedReader, "_parse_plain", return_value=None):
        expected = outcome(name)
    assert outcome(name) == expected
    with limits(2, size):
        assert outcome(name) == expected


def test_a_tsv_cell_may_close_at_the_start_of_a_block():
    save("a.tsv", 'id\ttext\n1\t"a\n"\n2\tb\n')
    with limits(size=1):
        assert read_table("a.tsv")["text"].tolist() == ["a\n", "b"]


@settings(max_examples=100)
@given(st.lists(st.sampled_from([1, 2**62 + 1, 2**70, 0.5, "1", True, None, [1]]), min_size=1))
def test_json_types_do_not_depend_on_the_chunks(values):
    save("a.jsonl", [{"id": 1} if value is None else {"a": value} for value in values])
    expected = outcome("a.jsonl")
    with limits(rows=2):
        assert outcome("a.jsonl") == expected


def test_parquet_types_do_not_depend_on_the_chunks():
    frame = pd.DataFrame(
        {
            "id": pd.array([None, 2**62 + 1, 3], dtype="Int64"),
            "kind": pd.Categorical(["a", None, "b"]),
            "time": pd.to_datetime([None, "2024-01-02", None], utc=True),
            "share": np.float32([np.nan, 0.1, 1]),
        },
        index=pd.RangeIndex(5, 8, name="row"),
    )
    frame.to_parquet("a.parquet", row_group_size=2)
    with limits(rows=1):
        found = read_table("a.parquet")
    pd.testing.assert_frame_equal(found, frame.reset_index().astype({"row": "Int64"}))


@pytest.mark.parametrize("extension", WRITABLE)
def test_frames_may_differ_in_columns_and_types(extension):
    frames = [
        pd.DataFrame({"id": [2**62 + 1], "note": [np.nan]}),
        pd.DataFrame({"id": []}),
        pd.DataFrame({"share": [0.1 + 0.2], "note": ["a,b"]}),
        pd.DataFrame({"note": pd.Categorical(["c"]), "id": np.int8([3])}),
    ]
    assert write_tables(iter(frames), f"a.{extension}") == 3
    expected = {
        "id": [2**62 + 1, None, 3],
        "note": [None, "a,b", "c"],
        "share": [None, 0.1 + 0.2, None],
    }
    if extension in ("csv", "tsv"):
        expected = {name: [str(cell or "") for cell in column] for name, column in expected.items()}
    assert cells(read_table(f"a.{extension}")) == expected
    assert list(Path().iterdir()) == [Path(f"a.{extension}")]
    if extension == "parquet":
        assert cells(pd.read_parquet("a.parquet")) == expected


@pytest.mark.parametrize(
    ("first", "second"),
    [(2**62 + 1, 0.5), (decimal.Decimal("0.1"), 0.5), (2**64 - 1, -1), (1, "a"), ([1], 2)],
)
def test_types_that_would_round_go_to_parquet_as_text(first, second):
    frames = (pd.DataFrame({"id": [cell]}) for cell in (first, second, first))
    with pytest.warns(TopicWarning, match="'id'") as notices:
        write_tables(frames, "a.parquet")
    assert len(notices) == 1
    assert read_table("a.parquet")["id"].tolist() == [str(first), str(second), str(first)]


def test_types_widen_in_parquet():
    rows = [{"n": 1, "tags": [], "by": {"a": 1}}, {"n": 0.5, "tags": ["x"], "by": {"b": "c"}}]
    write_tables((pd.DataFrame([row]) for row in rows), "a.parquet")
    assert pq.read_table("a.parquet").to_pydict() == {
        "n": [1.0, 0.5],
        "tags": [[], ["x"]],
        "by": [{"a": 1, "b": None}, {"a": None, "b": "c"}],
    }


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_floats_come_back_from_csv_exactly(dtype):
    values = np.array([1, -0.0, 1 / 3, -1e-7, 1e22, -np.inf], dtype)
    write_table(pd.DataFrame({"share": values}), "a.csv")
    texts = read_table("a.csv")["share"].tolist()
    assert texts[:2] == ["1.0", "-0.0"]
    np.testing.assert_array_equal(np.array(texts, dtype), values)


@pytest.mark.parametrize("extension", WRITABLE)
@pytest.mark.parametrize("failure", [OSError("input"), InputError("row"), KeyboardInterrupt()])
def test_an_error_of_the_frames_passes_through(extension, failure):
    def frames():
        yield pd.DataFrame({"text": ["a"]})
        raise failure

    with pytest.raises(type(failure)) as caught:
        write_tables(frames(), f"a.{extension}")
    assert caught.value is failure
    assert not list(Path().iterdir())


@pytest.mark.parametrize("extension", ["csv", "parquet"])
def test_written_frames_do_not_stay_in_memory(extension):
    used = []

    def frames():
        for _ in range(20):
            used.append(pa.total_allocated_bytes())
            yield pd.DataFrame({"text": ["x" * 1000] * 1000})

    write_tables(frames(), f"a.{extension}")
    assert max(used) - used[0] < 5_000_000
