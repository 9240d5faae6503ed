"""The sheet that is corrected and trained on."""

import openpyxl
import pandas as pd
import pytest

import keras_llda
from keras_llda import InputError
from keras_llda.cli.main import main
from keras_llda.tables import review_sheet
from keras_llda.tables.columns import Columns
from keras_llda.tables.review_sheet import ReviewSheet, Table
from keras_llda.tables.shards import Shards
from keras_llda.tables.writers import excel
from tests.planted import planted

COLUMNS = Columns(text="text", group_by="author", label="label")
POSTS = pd.DataFrame(
    {
        "author": ["ann", "bo", "ann", "bo", "cy"],
        "text": ["tea", "=1+1", "cake", "007", "moon"],
        "label": pd.array([1, None, 1, 2, None], "Int64"),
    }
)
FOUND = pd.DataFrame(
    {
        "reason": ["wrong_label", "wrong_label", "novel"],
        "suggestion": [1, 1, "moon landing"],
        "document": [1, 1, 4],
    },
    index=[1, 3, 4],
)


def written(source, path, columns=COLUMNS, found=FOUND):
    ReviewSheet(Table(source), columns, path).write(found)
    return Shards(path).frame()


def cells(column):
    return ["" if pd.isna(cell) else str(cell) for cell in column]


@pytest.mark.parametrize("extension", ["xlsx", "csv", "jsonl", "parquet"])
def test_the_sheet_has_every_row_and_a_doubted_label_once(tmp_path, extension):
    before = POSTS.copy()
    sheet = written(POSTS, tmp_path / f"sheet.{extension}")
    assert list(sheet) == ["reason", "suggestion", "label", "author", "text", "review_row"]
    assert cells(sheet["review_row"]) == ["2", "4", "5", "1", "3"]
    assert cells(sheet["label"]) == ["2", "", "", "1", "1"]
    assert cells(sheet["suggestion"]) == ["1", "", "moon landing", "", ""]
    formula = "'=1+1" if extension == "csv" else "=1+1"
    assert cells(sheet["text"]) == [formula, "007", "moon", "tea", "cake"]
    pd.testing.assert_frame_equal(POSTS, before)


@pytest.mark.parametrize("own", [{}, {"reason": "refund", "suggestion": "none"}])
def test_a_second_round_adds_no_column(tmp_path, own):
    first = written(POSTS.assign(**own), tmp_path / "first.xlsx")
    second = written(Shards(tmp_path / "first.xlsx"), tmp_path / "second.xlsx", found=FOUND[2:])
    assert list(second) == list(first)
    assert cells(second.iloc[:, 0]) == ["novel", "", "", "", ""]
    assert cells(second.iloc[:, -1]) == ["3", "2", "4", "5", "1"]
    assert all((second[name] == value).all() for name, value in own.items())


def test_a_new_label_column_takes_no_name_in_use_and_is_found_again(tmp_path):
    assert Table(POSTS.drop(columns="label")).new_label == "label"
    assert Table(POSTS).new_label == "new_label"
    sheet = written(POSTS, tmp_path / "sheet.csv", Columns(text="text", label="new_label"))
    assert list(sheet)[:3] == ["reason", "suggestion", "new_label"]
    assert cells(sheet["new_label"]) == [""] * 5
    assert Table(sheet).new_label == "new_label"


def test_rows_beyond_those_sorted_are_marked_in_place(tmp_path, monkeypatch):
    monkeypatch.setattr(review_sheet, "MOST_MOVED", 2)
    sheet = written(POSTS, tmp_path / "sheet.csv")
    assert cells(sheet["reason"]) == ["wrong_label", "wrong_label", "", "", "novel"]


@pytest.mark.parametrize(("separator", "typed"), [(";", "a;b"), (None, '["a", "b"]')])
def test_several_labels_are_suggested_as_they_are_typed(tmp_path, separator, typed):
    columns = Columns(text="text", label="tags", label_separator=separator)
    found = FOUND[2:].assign(suggestion=[["a", "b"]])
    sheet = written(POSTS, tmp_path / "sheet.xlsx", columns, found)
    assert sheet["suggestion"][0] == typed
    assert columns.labels(sheet.assign(tags=sheet["suggestion"]))[0].spellings == ["a", "b"]


def test_images_are_found_from_the_sheet(tmp_path):
    (folder := tmp_path / "data").mkdir()
    (folder / "cat.png").touch()
    pd.DataFrame({"image": ["cat.png"] * 5}).to_csv(folder / "pins.csv", index=False)
    source, columns = Shards(folder / "pins.csv"), Columns(image="image", label="label")
    assert set(written(source, folder / "sheet.csv", columns)["image"]) == {"cat.png"}
    assert written(source, tmp_path / "sheet.csv", columns)["image"][0] == str(folder / "cat.png")
    with pytest.raises(InputError, match=r"only \.parquet"):
        ReviewSheet(Table(pd.DataFrame({"image": [b"GIF"]})), columns, tmp_path / "sheet.xlsx")


def test_what_cannot_be_written_is_refused_before_the_review(tmp_path, monkeypatch):
    POSTS.to_csv(tmp_path / "posts.csv", index=False)
    with pytest.raises(InputError, match="among the files to read"):
        ReviewSheet(Table(Shards(tmp_path / "posts.csv")), COLUMNS, tmp_path / "posts.csv")
    with pytest.raises(InputError, match="Row 1 of column 'text'"):
        ReviewSheet(Table(POSTS.assign(text="a" * 40_000)), COLUMNS, tmp_path / "sheet.xlsx")
    monkeypatch.setattr(excel, "MOST_ROWS", 5)
    with pytest.raises(InputError, match="Excel only 4 rows"):
        ReviewSheet(Table(POSTS), COLUMNS, tmp_path / "sheet.xlsx")


@pytest.mark.slow
def test_the_round_trip_through_a_workbook(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    clean = planted(stray=0, signal=0.9).drop(columns="item_label")
    clean["label"] = clean["label"].factorize()[0] * 10
    authors, frame = clean["author"].unique(), clean.astype({"label": "Int64"})
    frame.loc[frame["author"].isin(authors[::15]), "label"] = (frame["label"] + 10) % 30
    frame.loc[frame["author"].isin(authors[1:4]), "label"] = None
    frame.to_csv("posts.csv", index=False)
    train = "--text text --group-by author --label label --epochs 0 --output model"
    assert main(f"train posts.csv {train}".split()) == 0
    assert main(["review", "model", "posts.csv", "--output", "review.xlsx"]) == 0
    counts = [line.split()[:2] for line in capsys.readouterr().out.splitlines()[-6:-3]]
    assert counts == [["wrong_label", "6"], ["label_next", "3"], ["novel", "0"]]

    book = openpyxl.load_workbook("review.xlsx")
    for _, suggestion, label, *_ in book.active.iter_rows(min_row=2):
        if suggestion.value is not None:
            label.value = suggestion.value
    book.save("review.xlsx")
    assert main(f"train review.xlsx {train}".split()) == 0
    assert keras_llda.load("model").topics()["topic"].tolist() == ["0", "10", "20"]
    assert main(["review", "model", "review.xlsx", "--output", "again.xlsx"]) == 0
    again = pd.read_excel("again.xlsx", engine="openpyxl")
    again = again.sort_values("review_row", ignore_index=True)
    assert again["reason"].isna().all()
    again["label"] = again.groupby("author")["label"].transform("first")
    pd.testing.assert_frame_equal(again[list(clean)], clean, check_dtype=False)
