import hashlib
import io
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from keras_llda import TopicModel, TopicWarning
from keras_llda.common.errors import InputError
from keras_llda.datasets import GroupedTable, ImageBoards, Newsgroups, newsgroups
from keras_llda.tables.shards import Shards

MANUAL = Path("prepared/downloads/manual/20news-bydate.tar.gz")
WORDS = {"sci.space": "orbit rocket moon", "rec.autos": "engine wheel brake"}


def make_archive(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz") as archive:
        for split, numbers in {"train": range(20), "test": range(20, 23)}.items():
            for group, words in WORDS.items():
                for number in numbers:
                    post = f"From: a\nSubject: Re: café\n\ttalk\nLines: 3\n\n{words}\n\nFrom: b\n"
                    member = tarfile.TarInfo(f"20news-bydate-{split}/{group}/{number}")
                    member.size = len(post)
                    archive.addfile(member, io.BytesIO(post.encode("latin-1")))
    return path


def photo(name, color="red"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (4, 4), color).save(name)
    return Path(name).read_bytes()


def rows(builder, split="train"):
    builder.download_and_prepare()
    return Shards(f"tfds:{builder.data_dir}:{split}").frame()


def test_newsgroups_trains_a_model_from_the_manual_folder():
    make_archive(MANUAL)
    test = Shards("tfds:newsgroups20:test").frame().set_index("id")
    assert len(test) == 6
    assert test.loc["sci.space/21"].to_dict() == {
        "label": "sci.space",
        "text": "Re: café talk\n\norbit rocket moon\n\nFrom: b\n",
    }
    with pytest.warns(TopicWarning, match="single labelled document"):
        model = TopicModel().fit("tfds:newsgroups20", text="text", label="label", verbose=False)
    assert model.predict("tfds:newsgroups20:test")["predicted_topic"].tolist() == list(
        test["label"]
    )


def test_newsgroups_checks_what_it_downloads(monkeypatch):
    def download(manager, url):
        Path("download").write_bytes(archive)
        return "download"

    archive = make_archive(Path("archive")).read_bytes()
    monkeypatch.setattr(tfds.download.DownloadManager, "download", download)
    with pytest.raises(InputError, match="gave another file"):
        Shards("tfds:newsgroups20").frame()
    monkeypatch.setattr(newsgroups, "SHA256", hashlib.sha256(archive).hexdigest())
    assert len(rows(Newsgroups())) == 40


def test_a_failed_download_says_where_to_put_the_archive(monkeypatch):
    def download(manager, url):
        raise ConnectionError("no route")

    monkeypatch.setattr(tfds.download.DownloadManager, "download", download)
    with pytest.raises(InputError, match=rf"{MANUAL.name}.*no route.*{MANUAL.parent}"):
        Shards("tfds:newsgroups20").frame()


def test_a_table_keeps_its_order_ids_labels_and_gaps():
    Path("train.csv").write_text("Post text,by/id,kind,other\nb,007,02,x\n,7,,x\na,,NA,x\n")
    Path("new.jsonl").write_text('{"Post text": "c", "by/id": 12345678901234567890}\n')
    splits = {"train": "train.csv", "new": "new.jsonl"}
    builder = GroupedTable(splits, text="Post text", group_by="by/id", label="kind")
    assert rows(builder).fillna("gap").to_dict("list") == {
        "Post text": ["b", "", "a"],
        "by/id": ["007", "7", ""],
        "kind": ["02", "gap", "NA"],
    }
    assert rows(builder, "new")["by/id"].tolist() == ["12345678901234567890"]
    assert [row["kind"] for row in builder.as_dataset("train").as_numpy_iterator()] == [0, -1, 1]


def test_a_changed_table_is_prepared_anew():
    folders = []
    for text in "aba":
        Path("posts.csv").write_text(f"text\n{text}\n")
        builder = GroupedTable("posts.csv", text="text")
        assert rows(builder)["text"].tolist() == [text]
        folders.append(builder.data_dir)
    assert folders[0] == folders[2] != folders[1]


def test_vectors_come_from_a_column_or_a_file():
    pd.DataFrame({"v": [[1.0, 2.0], None]}).to_parquet("posts.parquet")
    assert list(map(list, rows(GroupedTable("posts.parquet", vector="v"))["v"])) == [[1, 2], []]
    np.save("posts.npy", np.eye(2))
    builder = GroupedTable("posts.parquet", vector="posts.npy")
    np.testing.assert_array_equal(np.stack(rows(builder)["posts.npy"]), np.eye(2))
    assert builder.info.features["posts.npy"].shape == (2,)


def test_a_table_holds_the_images_that_it_names():
    image = photo("album/1.webp")
    Path("album/photos.csv").write_text("file\n1.webp\n")
    assert rows(GroupedTable("album/photos.csv", image="file"))["file"].tolist() == [image]
    Path("album/1.webp").unlink()
    with pytest.raises(InputError, match=r"1\.webp' does not exist"):
        GroupedTable("album/photos.csv", image="file")


def test_boards_follow_their_folder():
    images = [photo("photos/fruit/pears/1.jpg"), photo("photos/milk/oat/1.png")]
    photo("new/mixed/1.jpg")
    builder = ImageBoards({"train": "photos", "new": "new"})
    assert rows(builder).to_dict("list") == {
        "board": ["fruit/pears", "milk/oat"],
        "image": images,
        "label": ["fruit", "milk"],
    }
    assert rows(builder, "new")["label"].isna().all()
    assert next(iter(builder.as_dataset("train")))["image"].shape == (4, 4, 3)
    changed = photo("photos/milk/oat/1.png", "grey")
    assert rows(ImageBoards({"train": "photos", "new": "new"}))["image"][1] == changed


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: GroupedTable("t.csv", text="text", label="typo"), "column 'typo'"),
        (lambda: GroupedTable("t.csv", text="text", label="lines"), "line break"),
        (lambda: GroupedTable("t.csv", image="gap"), "Row 1 has no image"),
        (lambda: GroupedTable({"all": "t.csv"}, text="text"), "reserves"),
        (lambda: ImageBoards("."), "board/photo.jpg"),
    ],
)
def test_mistakes_are_explained(make, message):
    Path("t.csv").write_text('text,lines,gap\na,"b\nc",\n')
    with pytest.raises(InputError, match=message):
        make()


def test_one_file_of_vectors_cannot_serve_two_splits():
    pd.DataFrame({"id": [1, 2]}).to_csv("posts.csv")
    np.save("posts.npy", np.eye(2))
    with pytest.raises(InputError, match="several splits"):
        GroupedTable({"train": "posts.csv", "test": "posts.csv"}, vector="posts.npy")
