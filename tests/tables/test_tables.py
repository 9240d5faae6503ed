import datetime
import decimal
import gzip
import json
import os
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.tables.names import find_column
from keras_llda.tables.writing import check_writable
from tests.table_files import read_table, write_table

POSTS = {"id": ["007", "8"], "text": ["café, to go", "NA"]}


@pytest.fixture
def read(tmp_path):
    """Saves the content, and reads it back as a dictionary of lists."""

    def read(content, name="posts.csv", columns=(), **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        frame = read_table(path, columns, **options)
        pd.testing.assert_index_equal(frame.index, pd.RangeIndex(len(frame)), exact=True)
        return frame.to_dict("list")

    return read


@pytest.mark.parametrize("columns", [(), ["TEXT"], ["absent"]])
@pytest.mark.parametrize(
    "content",
    [
        'id,text\n007,"café, to go"\n8,NA\n',
        "id;text\n007;café, to go\n8;NA",
        "id\ttext\n007\tcafé, to go\n8\tNA\n",
        "id|text\r007|café, to go\r8|NA\r",
        '\ufeff"id","text"\r\n"007","café, to go"\r\n"8","NA"\r\n',
        "sep=;\r\nid;text\r\n007;café, to go\r\n8;NA\r\n",
        '\n,\nid,text\n\n007,"café, to go"\n,\n  \n8,NA\n,,,\n\n',
        "id;text;\n007;café, to go;\n8;NA;\n",
        "id;text\n007;café, to go;\n8;NA;;;\n",
        ";id;text\n;007;café, to go\n;8;NA\n",
        'id, text\n007, "café, to go"\n8, NA\n',
    ],
)
def test_files_as_users_save_them(read, content, columns):
    assert read(content, columns=columns) == POSTS


@pytest.mark.parametrize("columns", [(), ["text"], ["id", "text"]])
@pytest.mark.parametrize("title", ["Posts\n", "Posts;\n;\n", "Posts, May\nBy Ann\n\n"])
def test_title_is_skipped_with_a_notice(read, title, columns):
    with pytest.warns(TopicWarning, match="line 1: skipped"):
        assert read(title + "id;text\n007;café, to go\n8;NA\n", columns=columns) == POSTS


def test_title_above_one_column(read):
    with pytest.warns(TopicWarning, match="skipped 1 row"):
        assert read("Posts\n\ntext\na\n", columns=["text"]) == {"text": ["a"]}


def test_data_that_spells_a_wanted_name_is_no_header(read):
    assert read("id,word\n1,a\n\n2,text\n3,b\n", columns=["text"])["word"] == ["a", "text", "b"]
    assert read("word\na\ntext\nb\n", columns=["text"]) == {"word": ["a", "text", "b"]}


def test_cells_and_names_stay_as_typed(read):
    assert read(",id, Note \n0,1234567890123456789,null\n1,, 1.50 \n") == {
        "": ["0", "1"],
        "id": ["1234567890123456789", ""],
        " Note ": ["null", " 1.50 "],
    }


def test_one_column_keeps_quoted_empty_texts(read):
    assert read('text\na;b\n""\n\nc|d\n') == {"text": ["a;b", "", "c|d"]}
    assert read("text\na;b\nc;d\n", columns=["text"]) == {"text": ["a;b", "c;d"]}


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.tsv", "\t")])
def test_long_quoted_texts(read, name, separator):
    text = 'She said "no";\tthen, left.\r\n\nThe end\n' * 60_000
    quoted = text.replace('"', '""')
    content = f'id{separator}text\n1{separator}"{quoted}"\n2{separator}b\n'
    assert read(content, name) == {"id": ["1", "2"], "text": [text, "b"]}


@pytest.mark.parametrize(
    "texts",
    [['"Open', "b", "c"], ['"Yes" he said', '"Quoted"', "c"], ['"Open', 'shut"', 'a 5" nail']],
)
def test_stray_quotes_in_a_tsv_are_text(read, texts):
    content = "id\ttext\n" + "".join(f"1\t{text}\n" for text in texts)
    assert read(content, "a.tsv")["text"] == texts


def test_ambiguous_quotes_in_a_tsv_keep_the_rows(read):
    with pytest.warns(TopicWarning, match="line 2"):
        assert read('id\ttext\n1\t"a\n2\tb"\n', "a.tsv")["text"] == ['"a', 'b"']


def test_a_line_that_is_no_row_shows_that_a_tsv_quotes_cells(read):
    assert read('id\ttext\n1\t"a\nb\nc\td"\n', "a.tsv")["text"] == ["a\nb\nc\td"]


def test_short_rows_are_padded_with_a_notice(read):
    with pytest.warns(TopicWarning, match="line 3: 1 row"):
        assert read("id,text\n1,a\n2\n") == {"id": ["1", "2"], "text": ["a", ""]}


def test_a_code_fence_is_no_title(read):
    with pytest.raises(InputError, match=r"line 3.*code fence"):
        read("Here it is:\n\n```\nid,text\n1,a\n```\n", columns=["text"])


def test_options(read):
    content = "id:text\n007:café, to go\n8:NA\n"
    for encoding in ("cp1252", "utf-16"):
        assert read(content.encode(encoding), encoding=encoding, separator=":") == POSTS
    content = "\ufeff" + content.replace(":", "\t")
    assert read(content, encoding="utf-8", separator=r"\t") == POSTS
    with pytest.raises(InputError, match="Unknown --encoding"):
        read(content, encoding="klingon")
    with pytest.raises(InputError, match="--separator must be one character"):
        read(content, separator="::")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "id,text\n\n", "no rows"),
        ("a.csv", "\ufeff", "no rows"),
        ("a.csv", ",,\n,,\n", "no rows"),
        ("a.csv", 'id,text\n1,"a\nb"\n2,c,d\n', "line 4: 3 fields"),
        ("a.csv", "id,text\n1,a,b\n2,c,d\n", "line 2: 3 fields"),
        ("a.csv", "sep=;\nid;text;\n1;a;b\n", "line 3: 3 fields"),
        ("a.csv", "text\nyes, please\nno, thanks\n", "line 2: 2 fields.*--separator"),
        ("a.csv", 'id,text\n1,"a\n2,b\n', "line 2: a cell opens"),
        ("a.csv", 'id,text\n1,"a\n2,"b" c\n', "line 2: a cell opens"),
        ("a.csv", "text\ncafé\n".encode("cp1252"), "line 2.*--encoding"),
        ("a.csv", "text\na\n".encode("utf-16-le"), "--encoding"),
        ("a.numbers", "text\na\n", "no known table format.*xlsx"),
        ("a.xlsx", "text\na\n", "damaged"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0\xa1\xb1", "has a password, or is damaged"),
        ("a.csv", "```csv\nid,text\n1,a\n```\n", "line 1.*code fence"),
        ("a.csv", "```\ntext\na\n```\n", "line 1.*code fence"),
        ("a.jsonl", '```json\n{"a": 1}\n```\n', "line 1.*code fence"),
        ("a.jsonl", '// Posts\n{"a": 1}\n', "line 1.*a comment"),
        ("a.jsonl", '{"a": 1},\n', "line 1.*',' follows the object"),
        ("a.gz", "text\na\n", "no known table format"),
        ("a.csv.gz", gzip.compress(b"text\na\n", mtime=0)[:-9], "damaged"),
        *[(f"a.csv.{end}", "P", "damaged") for end in ("gz", "bz2", "xz", "zst", "zip")],
        ("a.parquet", "text\na\n", "damaged"),
        ("a.jsonl", '{"a": 1}\n\n{"a": \n', "line 3: invalid JSON"),
        ("a.jsonl", '{"a": "cut \\ud83d"}\n', "half of a character.*ud83d"),
    ],
)
def test_refused_files(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_refused_paths(tmp_path):
    with pytest.raises(InputError, match="no file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="directory"):
        read_table(tmp_path)
    with pytest.raises(InputError, match="URL"):
        read_table((tmp_path / "a.csv").as_uri())


def test_zip_must_hold_one_table(tmp_path):
    path = tmp_path / "a.csv.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("a.csv", "text\na\n")
        archive.writestr("__MACOSX/._a.csv", "")
    assert read_table(path)["text"].tolist() == ["a"]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.csv", "text\nb\n")
    with pytest.raises(InputError, match="2 files"):
        read_table(path)


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_typed_formats_keep_their_values(tmp_path, name):
    rows = [
        {"id": 2**62 + 1, "code": "007", "day": "2024-01-02", "seen": True, "vector": [0.1, 2.0]},
        {"code": "1e3", "day": "2024-01-03", "vector": [3.0, 4.0]},
    ]
    path = tmp_path / name
    if name == "a.parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    else:
        path.write_text("\n\n".join(map(json.dumps, rows)))
    frame = read_table(path)
    assert frame["id"].dtype == "Int64"
    assert frame["id"].tolist() == [2**62 + 1, pd.NA]
    assert frame["seen"].tolist() == [True, pd.NA]
    assert frame["code"].tolist() == ["007", "1e3"]
    assert frame["day"].tolist() == ["2024-01-02", "2024-01-03"]
    assert [list(vector) for vector in frame["vector"]] == [[0.1, 2.0], [3.0, 4.0]]


def test_json_lines_keep_mixed_and_huge_values(read):
    content = f'{{"a": {2**70}, "b": 1, "c": "x\u2028y"}}\r\n{{"b": "1", "c": ""}}\r\n'
    assert read(content, "a.ndjson") == {"a": [2**70, None], "b": [1, "1"], "c": ["x\u2028y", ""]}


def test_named_parquet_index_is_a_column(tmp_path):
    frame = pd.DataFrame(POSTS)
    for saved in (frame.set_index("id"), frame.set_axis(["a", "b"])):
        saved.to_parquet(tmp_path / "a.parquet")
        pd.testing.assert_frame_equal(read_table(tmp_path / "a.parquet"), frame)


def test_find_column():
    frame = pd.DataFrame(columns=["text", "Text", " Label ", 0, "id", "id"])
    assert find_column(frame, "Text") == "Text"
    assert find_column(frame, "label") == " Label "
    assert find_column(frame, "0") == 0
    assert find_column(pd.DataFrame(columns=["the\u0301me"]), "Th\xe9me") == "the\u0301me"
    with pytest.raises(InputError, match="2 columns match 'TEXT': 'text', 'Text'"):
        find_column(frame, "TEXT")
    with pytest.raises(InputError, match="2 columns match 'id'"):
        find_column(frame, "id")
    with pytest.raises(InputError, match=r"no column 'body'.*' Label ', 0, 'id'"):
        find_column(frame, "body")


@pytest.mark.parametrize("compression", ["", ".gz", ".BZ2", ".xz", ".zst", ".zip"])
@pytest.mark.parametrize("extension", [".csv", ".TSV", ".jsonl", ".ndjson", ".parquet"])
def test_round_trip(tmp_path, extension, compression):
    table = {"id": ["007", "", "3", "4"], "text": ['"é", 🙂', "a\tb\nc", "d\re", ""]}
    path = tmp_path / f"a{extension}{compression}"
    write_table(pd.DataFrame(table, index=[5, 5, 1, 0]), path)
    assert read_table(path).to_dict("list") == table
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
@pytest.mark.parametrize("name", ["a.csv", "a.tsv"])
def test_text_never_opens_as_a_formula(tmp_path, name, dtype):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "\r=1"]
    harmless = ["-5", "+1.5", "-1e-3", "a=b", "", "a\r=1"]
    frame = pd.DataFrame({"=name": formulas + harmless}, dtype=dtype)
    write_table(frame, tmp_path / name)
    expected = {"'=name": [f"'{text}" for text in formulas] + harmless}
    assert read_table(tmp_path / name).to_dict("list") == expected
    assert frame["=name"].tolist() == formulas + harmless


def test_no_other_separator_reveals_a_formula(tmp_path):
    write_table(pd.DataFrame({"a;=1": ["b;=1+1", "c\t@d", "e;f"]}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == '"a;=1"\n"b;=1+1"\n"c\t@d"\ne;f\n'


def test_cells_of_every_type(tmp_path):
    frame = pd.DataFrame(
        {
            "id": pd.array([2**62 + 1, None], dtype="Int64"),
            "seen": pd.array([True, None], dtype="boolean"),
            "share": [0.1 + 0.2, np.nan],
            "time": pd.to_datetime(["2024-01-02 03:04:05", None]),
            "day": [datetime.date(2024, 1, 2), None],
            "price": [decimal.Decimal("-1.50"), None],
            "image": [b"\xff\x00", None],
            0: [np.array([0.5, np.nan]), [1.0, 2.0]],
        }
    )
    for name in ("a.csv", "a.jsonl", "a.parquet"):
        write_table(frame, tmp_path / name)
    assert (tmp_path / "a.csv").read_text().splitlines()[1:] == [
        "4611686018427387905,True,0.30000000000000004,2024-01-02T03:04:05,2024-01-02,-1.50,/wA=,"
        '"[0.5, null]"',
        ',,,,,,,"[1.0, 2.0]"',
    ]
    lines = (tmp_path / "a.jsonl").read_text().splitlines()
    assert [list(json.loads(line).values()) for line in lines] == [
        [
            *(2**62 + 1, True, 0.1 + 0.2),
            *("2024-01-02T03:04:05", "2024-01-02", "-1.50", "/wA=", [0.5, None]),
        ],
        [*[None] * 7, [1.0, 2.0]],
    ]
    first = read_table(tmp_path / "a.parquet").iloc[0]
    assert first.tolist()[:-1] == frame.iloc[0].tolist()[:-1]


def test_mixed_column_goes_to_parquet_as_text(tmp_path):
    frame = pd.DataFrame({"id": [1, "a"]})
    with pytest.warns(TopicWarning, match="'id'"):
        write_table(frame, tmp_path / "a.parquet")
    assert read_table(tmp_path / "a.parquet")["id"].tolist() == ["1", "a"]
    assert frame["id"].tolist() == [1, "a"]


def test_repeated_names_fit_csv_only(tmp_path):
    frame = pd.DataFrame([["a", "b"]], columns=["text", "text"])
    write_table(frame, tmp_path / "a.csv")
    pd.testing.assert_frame_equal(read_table(tmp_path / "a.csv"), frame)
    with pytest.raises(InputError, match="two columns named 'text'"):
        write_table(frame, tmp_path / "a.jsonl")


def test_failure_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text("old")
    with pytest.raises(InputError, match="Cannot write"):
        write_table(pd.DataFrame({"text": ["a", "\ud83d"]}, dtype=object), path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name == "nt", reason="needs links and POSIX permissions")
def test_overwriting_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "a.csv", tmp_path / "latest.csv"
    path.touch(mode=0o600)
    link.symlink_to(path)
    write_table(pd.DataFrame({"text": ["a"]}), link)
    assert path.read_text() == "text\na\n"
    assert path.stat().st_mode & 0o777 == 0o600


def test_check_writable(tmp_path):
    check_writable(tmp_path / "a.csv")
    assert not list(tmp_path.iterdir())
    for name, message in [("a.txt", "no known"), ("absent/a.csv", "no folder"), ("", "directory")]:
        with pytest.raises(InputError, match=message):
            check_writable(tmp_path / name)


def test_check_writable_in_a_locked_folder(tmp_path):
    folder = tmp_path / "locked"
    folder.mkdir(mode=0o500)
    if os.access(folder, os.W_OK):
        pytest.skip("this user can write anywhere")
    with pytest.raises(InputError, match="Permission denied"):
        check_writable(folder / "a.csv")
