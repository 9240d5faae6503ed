import io
import os
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.tables.folder_files import IMAGES, count_files
from keras_llda.tables.images import image_problem, read_image, thumbnail
from keras_llda.tables.readers.folders import ImageFolderReader
from tests.drawings import FORMS, HEIC, HUGE, TRUNCATED, as_pillow_sees, draw, encode, turned


def image_folder(path):
    (frame,) = ImageFolderReader(path).frames(None)
    return frame


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def within(root, frame):
    return [Path(path).relative_to(root).as_posix() for path in frame["image"]]


def test_a_cell_holds_a_path_or_bytes(tmp_path):
    data, path = FORMS["png"], tmp_path / "a.png"
    path.write_bytes(data)
    cells = [data, bytearray(data), path, str(path), {"bytes": data, "path": "elsewhere.png"}]
    assert {read_image(cell) for cell in [*cells, {"bytes": None, "path": str(path)}]} == {data}
    with pytest.raises(InputError, match=r"b\.png' does not exist"):
        read_image(tmp_path / "b.png")


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        *((cell, "is empty") for cell in (None, np.nan, pd.NA, "", b"")),
        (7, "is int, not a path or bytes"),
        ([1, 2], "is list, not a path or bytes"),
        ("no such.jpg", "does not exist"),
        (".", "is not a file"),
        ("x" * 5000, "cannot be read"),
        ("https://example.invalid/a.jpg", "is a URL"),
        (HEIC, "is HEIC, not JPEG"),
        (encode(draw(), "TIFF"), "is TIFF, not JPEG"),
        (b"<!DOCTYPE html><title>404</title>", "is HTML, not JPEG"),
        (b"plain words", "is not JPEG"),
        *((data, "is truncated") for data in TRUNCATED.values()),
        *((data, "has over 80,000,000 pixels") for data in HUGE.values()),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_says_why_an_image_is_broken(cell, problem):
    assert image_problem(cell).startswith(problem)


TURNED = {f"{kind} {n}": turned(kind, n) for kind in ("JPEG", "PNG", "WEBP") for n in range(2, 9)}


@pytest.mark.parametrize("form", FORMS | TURNED)
def test_a_thumbnail_is_upright_and_on_white(form):
    data = (FORMS | TURNED)[form]
    assert image_problem(data) is None
    small = Image.open(io.BytesIO(thumbnail(data, 100)))
    assert (small.format, dict(small.getexif())) == ("JPEG", {})
    assert np.abs(np.asarray(small) - as_pillow_sees(data)).mean() < 12


def test_a_thumbnail_fits_its_square():
    data = encode(draw(size=(400, 800)), "JPEG")
    assert Image.open(io.BytesIO(thumbnail(data, 50))).size == (25, 50)
    with pytest.raises(InputError, match="truncated"):
        thumbnail(data[:-200], 50)


def test_boards_come_in_natural_order(tmp_path):
    names = ["b2/1.png", "b2/2.JPG", "b2/10.WebP", "B10/a.gif", "B10/B.jpeg"]
    hidden = ["b2/.x.jpg", ".git/x.jpg", "__MACOSX/b2/x.jpg", "b2/Thumbs.db"]
    with warnings.catch_warnings(action="error"):
        frame = image_folder(make(tmp_path, *reversed(names), *hidden))
    assert within(tmp_path, frame) == names
    assert frame.drop(columns="image").to_dict("list") == {"board": ["b2"] * 3 + ["B10"] * 2}


def test_boards_of_one_name_under_two_labels_stay_apart(tmp_path):
    frame = image_folder(make(tmp_path, "cats/best/1.jpg", "cats/best/2.jpg", "dogs/best/1.jpg"))
    assert list(frame["label"]) == ["cats", "cats", "dogs"]
    assert list(frame["board"]) == ["cats/best", "cats/best", "dogs/best"]


def test_a_flat_folder_gives_absolute_paths_and_one_warning(tmp_path, monkeypatch):
    monkeypatch.chdir(make(tmp_path, "a.jpg", "b.heic", "notes/c.txt"))
    with pytest.warns(TopicWarning, match=r"Left out 2 .* b\.heic, notes/c\.txt") as caught:
        frame = image_folder(".")
    assert len(caught) == 1
    assert frame.to_dict("list") == {"image": [str(tmp_path / "a.jpg")]}


def test_links_are_followed_but_not_in_a_circle(tmp_path):
    make(tmp_path, "elsewhere/1.jpg", "root/a/1.jpg")
    (tmp_path / "root/b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "root/a/up").symlink_to(tmp_path / "root")
    assert list(image_folder(tmp_path / "root")["board"]) == ["a", "b"]


def test_names_need_not_be_utf8(tmp_path):
    frame = image_folder(make(tmp_path, os.fsdecode(b"caf\xe9/1.jpg")))
    assert Path(frame["image"][0]).exists()
    assert frame["board"][0] == r"caf\xe9"


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a/1.jpg", "cover.jpg"], r"different depths: cover\.jpg, a/1\.jpg"),
        (["a/b/c/1.jpg"], r"too deep: a/b/c/1\.jpg"),
        (["a/1.heic"], r"holds no JPEG.*only a/1\.heic"),
    ],
)
def test_refuses_other_layouts(tmp_path, names, message):
    with pytest.raises(InputError, match=message):
        image_folder(make(tmp_path, *names))


def test_tells_image_folders_from_other_paths(tmp_path):
    make(tmp_path, "yes/label/board/1.PNG", "no/table.csv", "no/.hidden.jpg")
    assert count_files(tmp_path / "yes", IMAGES)
    assert not any(
        count_files(tmp_path / name, IMAGES) for name in ("no", "no/table.csv", "absent")
    )
    with pytest.raises(InputError, match="Cannot read the folder"):
        image_folder(tmp_path / "absent")
