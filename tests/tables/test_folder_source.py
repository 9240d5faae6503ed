import os
from pathlib import Path

import pytest

from keras_llda.common.errors import TopicWarning
from keras_llda.tables import chunking
from keras_llda.tables.shards import Shards
from keras_llda.tables.sources import default_columns

ROLES = {"image": "image", "group_by": "board", "label": "label"}


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_a_folder_of_images_is_a_table_that_names_its_columns(tmp_path, monkeypatch, depth):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(chunking, "CHUNK_ROWS", 2)
    folder = Path(*["photos", "fruit", "pears"][:depth]).absolute()
    folder.mkdir(parents=True)
    paths = [folder / name for name in ("2.jpg", "10.png", os.fsdecode(b"caf\xe9.jpg"))]
    for path in paths:
        path.touch()
    shards, roles = Shards(["photos"], ["image"]), dict(list(ROLES.items())[:depth])
    assert default_columns("photos") == roles
    assert list(shards.frame()) == list(roles.values())
    assert shards.frame()["image"].tolist() == list(map(str, paths))
    assert [chunk.first_row for chunk in shards.chunks(["image"])] == [0, 2]


def test_a_table_in_the_folder_comes_first(tmp_path):
    (tmp_path / "1.jpg").touch()
    (tmp_path / "photos.csv").write_text("file\n1.jpg\n")
    with pytest.warns(TopicWarning, match="Skipped"):
        shards = Shards(tmp_path)
    assert list(shards.frame()) == ["file"]
    for source in (tmp_path, tmp_path / "missing", "tfds:mnist", []):
        assert default_columns(source) == {}
