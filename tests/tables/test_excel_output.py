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
