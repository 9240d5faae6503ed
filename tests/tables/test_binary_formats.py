"""Workbooks of other kinds, Arrow, SPSS, Stata and Delta Lake."""

import datetime
import json
import sys
import warnings

import deltalake
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlwt
from odf import opendocument, table, text
from pyarrow import feather

from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.tables import chunking
from keras_llda.tables.options import Options
from keras_llda.tables.readers.arrow import ArrowReader
from keras_llda.tables.readers.delta import DeltaReader
from keras_llda.tables.readers.excel import ExcelReader
from keras_llda.tables.readers.parquet import ParquetReader
from keras_llda.tables.readers.statistics import StatisticsReader
from tests.table_files import cells_of

POSTS = {"id": [2**62 + 1, None, 3], "text": ["café", "NA", None], "code": ["007", "", "1e3"]}
DAY = datetime.date(2024, 1, 2)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK_ROWS", 2)


def test_xls(tmp_path):
    book = xlwt.Workbook()
    book.add_sheet("Notes").write(0, 0, "About")
    sheet = book.add_sheet("Posts")
    for row, cells in enumerate([["text", "id", "day", "by"], ["007", 7], ["café", 0.5]]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    sheet.write(1, 2, DAY, xlwt.easyxf(num_format_str="YYYY-MM-DD"))
    sheet.write_merge(1, 2, 3, 3, "Ann")
    book.save(tmp_path / "a.xls")
    with pytest.warns(TopicWarning, match="read the sheet 'Posts'"):
        found = cells_of(ExcelReader(tmp_path / "a.xls", Options(needed=["text"])))
    assert found == {"text": ["007", "café"], "id": [7, 0.5], "day": [DAY, None], "by": ["Ann"] * 2}


def save_ods(path, rows_spanned=1):
    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="Posts")
    book.spreadsheet.addElement(sheet)
    for word, number in [("text", 2024), ("007", 7)]:
        row = table.TableRow(parent=sheet)
        text.P(text=word, parent=table.TableCell(valuetype="string", parent=row))
        table.TableCell(valuetype="float", value=number, numberrowsspanned=rows_spanned, parent=row)
    # LibreOffice pads a sheet to its full size.
    padding = table.TableRow(numberrowsrepeated=1_048_574, parent=sheet)
    table.TableCell(numbercolumnsrepeated=16_384, parent=padding)
    book.save(path)
    return path


def test_ods(tmp_path):
    found = cells_of(ExcelReader(save_ods(tmp_path / "a.ods"), Options()))
    assert found == {"text": ["007"], "2024": [7]}
    with pytest.warns(TopicWarning, match="merged rows"):
        ExcelReader(save_ods(tmp_path / "a.ods", rows_spanned=2), Options())


def write_stream(rows, path):
    with pa.ipc.new_stream(path, rows.schema) as writer:
        writer.write_table(rows, max_chunksize=1)


def write_first_version(rows, path):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        feather.write_feather(rows, path, version=1)


@pytest.mark.parametrize(
    "write",
    [
        lambda rows, path: rows.to_pandas(types_mapper=pd.ArrowDtype).to_feather(path),
        lambda rows, path: pl.DataFrame(rows).write_ipc(path),
        write_stream,
        write_first_version,
    ],
)
def test_arrow(tmp_path, write):
    write(pa.table(POSTS), path := tmp_path / "a.arrow")
    reader = ArrowReader(path, Options())
    assert reader.names([]) == list(POSTS)
    assert cells_of(reader) == POSTS
    assert cells_of(reader, ["code"]) == {"code": POSTS["code"]}
    assert list(map(len, reader.frames([]))) == [2, 1]
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="damaged"):
        cells_of(ArrowReader(path, Options()))


def test_arrow_from_polars_comes_in_full_chunks(tmp_path, monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK_BYTES", 1000)
    texts = [f"{i:040}" for i in range(100)]
    rows = {"text": texts, "tags": [[t] for t in texts], "by": [{"name": t} for t in texts]}
    frame = pl.DataFrame(rows).with_columns(kind=pl.lit("a").cast(pl.Categorical))
    frame.write_ipc(tmp_path / "a.arrow")
    reader = ArrowReader(tmp_path / "a.arrow", Options())
    assert list(map(len, reader.frames(None))) == [2] * 50
    assert cells_of(reader, ["by", "kind"]) == {"by": rows["by"], "kind": ["a"] * 100}


@pytest.mark.parametrize(("kind", "reader"), [("feather", ArrowReader), ("parquet", ParquetReader)])
def test_what_pandas_saved_keeps_its_index_and_periods(tmp_path, kind, reader):
    months = pd.period_range("2024-01", periods=3, freq="M")
    frame = pd.DataFrame({"month": months}, pd.RangeIndex(5, 8, name="row"))
    getattr(frame, f"to_{kind}")(tmp_path / "a")
    assert cells_of(reader(tmp_path / "a", Options())) == {"row": [5, 6, 7], "month": list(months)}


def test_unused_parquet_columns_are_never_decoded(tmp_path):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.table(POSTS), path)
    start = pq.read_metadata(path).row_group(0).column(2).dictionary_page_offset
    with path.open("r+b") as stream:
        stream.seek(start)
        stream.write(b"\xff" * 20)
    reader = ParquetReader(path, Options())
    assert cells_of(reader, ["text"]) == {"text": POSTS["text"]}
    with pytest.raises(InputError, match="damaged"):
        cells_of(reader)


def test_repeated_names_keep_their_own_types(tmp_path):
    write_stream(pa.table([[1], ["x"]], ["a", "a"]), tmp_path / "a")
    (frame,) = ArrowReader(tmp_path / "a", Options()).frames(None)
    assert (list(frame.columns), frame.iloc[0].tolist()) == (["a", "a"], [1, "x"])


SURVEY = pd.DataFrame({"id": [7, 8, 9.0], "text": ["café", "007", "-"], "answer": [1, 99, 2.5]})


@pytest.mark.parametrize("packing", [{}, {"compress": True}, {"row_compress": True}])
def test_spss(tmp_path, packing):
    pyreadstat.write_sav(
        SURVEY.assign(day=DAY),
        path := tmp_path / "a.sav",
        variable_value_labels={"answer": {1: "Yes", 99: "Refused"}},
        missing_ranges={"answer": [99], "text": ["-"]},
        **packing,
    )
    reader = StatisticsReader(path, Options())
    expected = {"id": [7, 8, 9], "text": ["café", "007", None], "answer": ["Yes", None, 2.5]}
    assert cells_of(reader) == expected | {"day": [DAY] * 3}
    assert [frame["id"].dtype for frame in reader.frames(["id"])] == ["Int64"] * 2
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="damaged"):
        cells_of(StatisticsReader(path, Options()))


@pytest.mark.parametrize("version", [114, 118])
def test_stata(tmp_path, version):
    frame = SURVEY.assign(answer=pd.Categorical(["Yes", None, "No"]))
    long = {"convert_strl": ["text"]} if version > 114 else {}
    frame.to_stata(tmp_path / "a.dta", write_index=False, version=version, **long)
    assert cells_of(StatisticsReader(tmp_path / "a.dta", Options())) == {
        "id": [7, 8, 9],
        "text": ["café", "007", "-"],
        "answer": ["Yes", None, "No"],
    }


def test_statas_own_missing_values_are_empty(tmp_path):
    pyreadstat.write_dta(
        pd.DataFrame({"answer": [1, "a"]}),
        tmp_path / "a.dta",
        missing_user_values={"answer": ["a"]},
        variable_value_labels={"answer": {1: "Yes", "a": "Refused"}},
    )
    assert cells_of(StatisticsReader(tmp_path / "a.dta", Options())) == {"answer": ["Yes", None]}


@pytest.mark.parametrize(
    ("reader", "module", "extra"),
    [(StatisticsReader, "pyreadstat", "statistics"), (DeltaReader, "deltalake", "delta")],
)
def test_a_missing_extra_is_named(tmp_path, monkeypatch, reader, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf'pip install "\.\[{extra}\]"'):
        reader(tmp_path, Options())


@pytest.mark.parametrize("name", ["posts", "my #1 posts, 100%"])
def test_delta_gives_the_current_rows(tmp_path, name):
    folder = tmp_path / name
    rows = {
        "text": ["a", "gone", "b", "c"],
        "by": ["x/y 5%", "x/y 5%", "007", None],
        "day": [DAY] * 4,
    }
    deltalake.write_deltalake(tmp_path / "new", pa.table(rows), partition_by=["by", "day"])
    deltalake.DeltaTable(tmp_path / "new").delete("text = 'gone'")
    later = pa.table({"text": ["d"], "by": ["z"], "day": [DAY], "n": [2**62 + 1]})
    deltalake.write_deltalake(tmp_path / "new", later, mode="append", schema_mode="merge")
    (tmp_path / "new").rename(folder)
    reader = DeltaReader(folder, Options())
    assert cells_of(reader) == {
        "text": ["b", "c", "a", "d"],
        "by": ["007", None, "x/y 5%", "z"],
        "day": [DAY] * 4,
        "n": [None, None, None, 2**62 + 1],
    }
    assert cells_of(reader, ["by"]) == {"by": ["007", None, "x/y 5%", "z"]}
    assert [file.suffix for file in reader.files] == [".parquet"] * 4 + [".json"] * 3
    reader.files[0].unlink()
    with pytest.raises(InputError, match="lacks its file"):
        DeltaReader(folder, Options())


def test_delta_with_deletion_vectors_is_refused(tmp_path):
    deltalake.write_deltalake(tmp_path, pa.table(POSTS))
    features = dict.fromkeys(["readerFeatures", "writerFeatures"], ("deletionVectors",))
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7} | features
    (tmp_path / f"_delta_log/{1:020}.json").write_text(json.dumps({"protocol": protocol}))
    with pytest.raises(InputError, match="deletion vectors"):
        DeltaReader(tmp_path, Options())
    assert pa.table(deltalake.DeltaTable(tmp_path).scan()).to_pydict() == POSTS  # As it advises.


def test_delta_without_rows_or_a_log(tmp_path):
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(InputError, match="damaged"):
        DeltaReader(tmp_path, Options())
    deltalake.write_deltalake(tmp_path, pa.table(POSTS))
    deltalake.DeltaTable(tmp_path).delete()
    assert DeltaReader(tmp_path, Options()).names([]) is None
