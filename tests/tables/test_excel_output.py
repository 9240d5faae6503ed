import datetime
import decimal
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from keras_llda.common.errors import InputError
from keras_llda.tables.writers import excel
from keras_llda.tables.writing import check_writable, write_tables
from tests.table_files import read_table, write_table


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.xlsx"


def rows_of(path):
    return [list(row) for row in openpyxl.load_workbook(path).active.values]


def test_text_stays_text(path):
    texts = [
        "=1+1",
        "{=A1}",
        "+A1",
        "-2",
        "@ann",
        " =1",
        "#N/A",
        "007",
        "1e3",
        "TRUE",
        "2024-01-02",
    ]
    texts += ["https://example.org", "<r><f>1</f></r>", " a\r\nb\t", "\x1b[0m\0", "_x000D_", "🙂"]
    write_table(pd.DataFrame({"=name": texts}), path)
    assert read_table(path).to_dict("list") == {"=name": texts}
    assert {cell.data_type for (cell,) in openpyxl.load_workbook(path).active} == {"s"}
    with zipfile.ZipFile(path) as archive:
        sheet = archive.read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in sheet
    assert b"hyperlink" not in sheet


def test_what_excel_would_change_is_written_as_text(path):
    time, day = datetime.datetime(2024, 1, 2, 3, 4, 5), datetime.date(1850, 1, 2)
    frame = pd.DataFrame(
        {
            "id": pd.array([1234567890123456789, 7, None], dtype="Int64"),
            "count": pd.Series([10**15 - 1, 10**15, None], dtype=object),
            "share": np.array([0.9, np.inf, np.nan], np.float32),
            "seen": pd.array([True, False, None], dtype="boolean"),
            "time": pd.to_datetime([time, time.replace(microsecond=1), None]),
            "other": [day, time.replace(tzinfo=datetime.UTC), decimal.Decimal("1.50")],
            "vector": [[1.0], None, ""],
        }
    )
    write_table(frame, path)
    assert rows_of(path)[1:] == [
        ["1234567890123456789", 10**15 - 1, 0.9, True, time, "1850-01-02", "[1.0]"],
        [
            "7",
            str(10**15),
            "inf",
            False,
            "2024-01-02T03:04:05.000001",
            "2024-01-02T03:04:05+00:00",
            None,
        ],
        [None, None, None, None, None, "1.50", None],
    ]


def test_frames_may_differ_in_their_columns(path):
    frames = [pd.DataFrame({"a": [1]}), pd.DataFrame([["x", "y", "z"]], columns=["b", "a", "b"])]
    assert write_tables(frames, path) == 2
    assert rows_of(path) == [["a", "b", "b"], [1, None, None], ["y", "x", "z"]]


def test_a_full_sheet_and_a_full_cell_fit(path, monkeypatch):
    monkeypatch.setattr(excel, "MOST_ROWS", 2)
    monkeypatch.setattr(excel, "MOST_COLUMNS", 1)
    write_table(pd.DataFrame({"text": ["a" * 32_767]}), path)
    assert rows_of(path) == [["text"], ["a" * 32_767]]


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({"text": ["b", "c"]}, "too many rows"),
        ({"text": ["b"], "x": [1], "y": [2]}, "too many columns"),
        ({"text": ["b" * 32_768]}, "Row 2 of column 'text' takes 32,768 characters"),
        ({"text": ["🙂" * 16_384]}, "32,768 characters"),
    ],
)
def test_past_a_limit_nothing_is_written(path, monkeypatch, last, message):
    monkeypatch.setattr(excel, "MOST_ROWS", 3)
    monkeypatch.setattr(excel, "MOST_COLUMNS", 2)
    path.write_text("old")
    with pytest.raises(InputError, match=f"{message}.*Write .csv"):
        write_tables([pd.DataFrame({"text": ["a"]}), pd.DataFrame(last)], path)
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(("name", "message"), [("a.xlsm", "written"), ("a.xlsx.gz", "already")])
def test_refused_names(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        check_writable(tmp_path / name)


def test_every_sheet_is_ready_to_read(path):
    frames = [
        pd.DataFrame({"id": [1], "text": ["a" * 20], "p": [0.123456], "price": [12.3456]}),
        pd.DataFrame({"text": ["b" * 30], "p": [1.0], "long": ["c" * 500], "wide": ["語" * 10]}),
    ]
    topics = pd.DataFrame({"name": ["=1+1", "b", "c"]})
    write_tables(frames, path, title="Rows", sheets={"Topics": [topics]})
    book = openpyxl.load_workbook(path)
    assert book.sheetnames == ["Rows", "Topics"]
    assert [sheet.freeze_panes for sheet in book] == ["A2", "A2"]
    assert [sheet.auto_filter.ref for sheet in book] == ["A1:F3", "A1:A4"]
    rows = book["Rows"]
    assert [rows.column_dimensions[letter].width for letter in "ABCDEF"] == [8, 32, 8, 10, 60, 22]
    assert rows["A1"].font.bold
    assert (rows["C2"].value, rows["C2"].number_format) == (0.123456, "0.000")
    assert rows["D2"].number_format == "General"
    assert (book["Topics"]["A2"].value, book["Topics"]["A2"].data_type) == ("=1+1", "s")


def test_the_table_is_read_back_and_not_a_further_sheet(path):
    table = pd.DataFrame({"name": ["a", "b"], "p": [0.123456, 0.5]})
    write_tables([table], path, sheets={"Topics": [table.assign(name="other")]})
    assert read_table(path).to_dict("list") == table.to_dict("list")
    book = openpyxl.load_workbook(path)  # A user corrects a cell.
    book.active["A2"] = "c"
    book.save(path)
    assert read_table(path)["name"].tolist() == ["c", "b"]
    assert read_table(path, sheet="Topics")["name"].tolist() == ["other", "other"]


def test_other_formats_leave_further_sheets_out(tmp_path):
    write_tables([pd.DataFrame({"a": [1]})], tmp_path / "a.csv", sheets={"B": [pd.DataFrame()]})
    assert (tmp_path / "a.csv").read_text() == "a\n1\n"
