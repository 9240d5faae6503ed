import datetime
import gzip
import zipfile

import openpyxl
import pandas as pd
import pytest

from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.tables import chunking
from keras_llda.tables.readers import workbook
from keras_llda.tables.shards import Shards

POSTS = [["id", "text"], ["007", "café"], ["8", "NA"]]
CLEAN = {"id": ["007", "8"], "text": ["café", "NA"]}


def book_of(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    return book


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.xlsx"


@pytest.fixture
def read(path):
    """Saves a workbook or rows, makes `edits` to the XML as other programs would, and reads it."""

    def read(book, columns=("text",), edits=(), **options):
        (book_of(Posts=book) if isinstance(book, list) else book).save(path)
        with zipfile.ZipFile(path) as archive:
            parts = {name: archive.read(name).decode() for name in archive.namelist()}
        for old, new in edits:
            assert any(old in part for part in parts.values())
            parts = {name: part.replace(old, new) for name, part in parts.items()}
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, part in parts.items():
                archive.writestr(name, part)
        frame = Shards(path, columns, **options).frame()
        return frame.astype(object).where(frame.notna(), None).to_dict("list")

    return read


def test_cells_keep_their_types(read, monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK_ROWS", 2)
    day, time = datetime.date(2024, 1, 2), datetime.datetime(2024, 1, 2, 3, 4)
    table = {
        "text": ["007", " null ", "1e3"],
        "label": [1, None, 999_999_999_999_999],
        "share": [0.5, 2, None],
        "seen": [True, None, False],
        "day": [day, None, day],
        "time": [time, time, day],
    }
    found = read([list(table), *zip(*table.values(), strict=True)])
    assert found == table | {"time": [time, time, datetime.datetime(2024, 1, 2)]}
    assert type(found["label"][0]) is int


def test_margins_and_empty_rows_are_skipped(read):
    rows = [[], [None, "id", None, "text"], [None, "007", None, "café"], [" "], [], []]
    assert read([*rows, [None, "8", None, "NA"]]) == CLEAN


def test_a_column_without_a_name_gets_its_letter(read):
    assert read([[None, "text"], [0, "a", "note"]]) == {
        "column A": [0],
        "text": ["a"],
        "column C": ["note"],
    }


@pytest.mark.parametrize("columns", [(), ["TEXT"]])
def test_a_title_is_skipped_with_a_notice(read, columns):
    book = book_of(Posts=[["Posts of May"], [], [], *POSTS])
    book.active.merge_cells("A1:D2")
    with pytest.warns(TopicWarning, match="sheet 'Posts', from row 1: skipped 1 row"):
        assert read(book, columns) == CLEAN


def test_without_a_header_columns_have_the_numbers_of_their_letters(read):
    rows = [[None, *row] for row in POSTS[1:]]
    assert read(rows, ["3"], has_header=False) == {"2": CLEAN["id"], "3": CLEAN["text"]}


def test_a_day_before_1900_is_not_taken_for_a_time(read):
    rows = [["text", "day", "loss"], ["a", datetime.date(1850, 1, 2), -1.5]]
    with pytest.raises(InputError, match=r"cell B2.*before 1900"):
        read(rows, ["day"])
    with pytest.warns(TopicWarning, match="before 1900"):
        assert read(rows) == {"text": ["a"], "day": [None], "loss": [-1.5]}


def test_merged_cells_fill_downwards_only(read):
    rows = [["author", "text", "label"], ["Ann", "a", "x"], [None, "b"], [None, "c"], []]
    book = book_of(Posts=[*rows, [None, "d"]])
    for cells in ("A2:A4", "B4:C5"):
        book.active.merge_cells(cells)
    assert read(book) == {
        "author": ["Ann", "Ann", "Ann", None],
        "text": ["a", "b", "c", "d"],
        "label": ["x", None, None, None],
    }


def test_a_header_of_two_merged_rows(read):
    book = book_of(Posts=[["id", "text", "votes"], [None, None, "up", "down"], ["1", "a", 2, 3]])
    for cells in ("A1:A2", "B1:B2", "C1:D1"):
        book.active.merge_cells(cells)
    with pytest.warns(TopicWarning, match="skipped 1 row"):
        assert read(book, ["id", "text"]) == {"id": ["1"], "text": ["a"], "up": [2], "down": [3]}


def test_leading_zeros_are_read_as_shown(read):
    book = book_of(Posts=[["text", "id"], ["a", 7], ["b", 7], ["c", 7]])
    book.active["B2"].number_format, book.active["B3"].number_format = "000", "0.00"
    assert read(book)["id"] == ["007", 7, 7]


def test_long_numbers(read):
    rows = [["text", "id"], ["a", 424242]]
    for stored in ("1.23456789012345E+18", "1234567890123450000"):
        with pytest.raises(InputError, match=r"cell B2.*'id'.*over 15 digits.*as Text"):
            read(rows, ["text", "id"], [("424242", stored)])
    with pytest.warns(TopicWarning, match="over 15 digits"):
        assert read(rows, edits=[("424242", "1E+18")])["id"] == [1e18]
    whole = 1234567890123456789
    assert read(rows, ["text", "id"], [("424242", str(whole))])["id"] == [whole]


def test_formulas(read):
    rows, formula = [["text", "label"], ["a", "=1+1"]], "<f>1+1</f><v />"
    zero, computed = (formula, "<f>1+1</f><v>0</v>"), ('fullCalcOnLoad="1"', "")
    assert read(rows, ["label"], [(formula, "<f>1+1</f><v>2</v>")])["label"] == [2]
    assert read(rows, ["label"], [zero, computed])["label"] == [0]
    assert read(rows, ["label"], [('r="B2"', 'r="B2" t="str"')])["label"] == [None]
    for edits in ([], [zero]):
        with pytest.raises(InputError, match=r"cell B2.*no saved result"):
            read(rows, ["label"], edits)
    with pytest.warns(TopicWarning, match="no saved result"):
        assert read(rows)["label"] == [None]


def test_an_error_is_no_label(read):
    rows = [["text", "label", "ratio"], ["a", "#N/A", "#DIV/0!"]]
    with pytest.warns(TopicWarning, match="cell B2: 1 cell.*'label'.*error"):
        assert read(rows, ["label"]) == {"text": ["a"], "label": [None], "ratio": ["#DIV/0!"]}


def test_escaped_characters(read):
    assert read([["text"], ["a_x000D_\nb _xD83D__xDE42_"]]) == {"text": ["a\r\nb 🙂"]}


def test_the_only_sheet_with_the_columns_is_read(read):
    notes = [["column", "meaning"], ["text", "what was posted"]]
    book = book_of(Notes=notes, Posts=POSTS, Blank=[], Old=POSTS)
    book["Old"].sheet_state = "hidden"
    with pytest.warns(TopicWarning, match="read the sheet 'Posts', and not 'Notes'\\."):
        assert read(book) == CLEAN
    assert read(book_of(Blank=[], Posts=POSTS)) == CLEAN


def test_several_sheets_need_a_choice(read):
    book = book_of(Train=POSTS, New=[["text"], ["b"]], **{"1": [["text"], ["c"]]})
    # A model's label column, which prediction does without, must not decide.
    with pytest.raises(InputError, match=r"3 sheets with.*'Train', 'New', '1'.*--sheet"):
        read(book, hints=["text", "id"])
    with pytest.raises(InputError, match=r"none has the column.*'body'.*'Train', 'New'"):
        read(book, ["body"])
    for sheet, text in [("new", "b"), (2, "b"), ("2", "b"), ("1", "c"), (1, "café")]:
        assert read(book, sheet=sheet)["text"][0] == text
    for sheet in ("Test", 0, 4):
        with pytest.raises(InputError, match=r"no sheet.*1 to 3.*'Train'"):
            read(book, sheet=sheet)


@pytest.mark.parametrize("declared", ["A1:A1", "A1:XFD1048576"])
def test_the_declared_size_is_ignored(read, declared):
    assert read(POSTS, edits=[('ref="A1:B3"', f'ref="{declared}"')]) == CLEAN


def test_a_far_cell_counts_only_if_it_has_a_value(read):
    book = book_of(Posts=POSTS)
    book.active["XFD1048576"].number_format = "0"
    assert read(book) == CLEAN
    book.active["XFD1048576"] = "stray"
    with pytest.raises(InputError, match="'Posts' spans over 100 million cells"):
        read(book)


def test_a_decompression_bomb_is_refused(read, monkeypatch):
    monkeypatch.setattr(workbook, "_SMALL_BYTES", 1000)
    with pytest.raises(InputError, match="would unpack to"):
        read(POSTS, edits=[("<sheetData>", "<sheetData>" + " " * 5_000_000)])


def test_a_damaged_sheet(read):
    with pytest.raises(InputError, match="damaged"):
        read(POSTS, edits=[("</sheetData>", "")])


@pytest.mark.parametrize("rows", [[], POSTS[:1]])
def test_a_sheet_without_rows(read, rows):
    with pytest.raises(InputError, match="no rows"):
        read(rows)


def test_workbooks_are_shards_like_any_other(path):
    book_of(Posts=POSTS).save(path)
    path.with_name("b.XLSM.gz").write_bytes(gzip.compress(path.read_bytes()))
    path.with_name("c.csv").write_text("ID,Text\n007,café\n8,NA\n", encoding="utf-8")
    expected = pd.concat([pd.DataFrame(CLEAN)] * 3, ignore_index=True)
    pd.testing.assert_frame_equal(Shards(path.parent, ["id", "text"]).frame(), expected)
