import io

import pytest
from PIL import Image

from keras_llda.common.errors import InputError
from keras_llda.tables.bare import table_to_fit
from keras_llda.tables.columns import Columns, as_frame


@pytest.fixture
def datasets(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    import datasets

    return datasets


@pytest.fixture
def posts(datasets):
    topic = datasets.ClassLabel(names=["food", "007"])
    rows = {"text": ["a", "b", "c"], "id": [2**62 + 1, None, 3]}
    rows |= {"label": [1, -1, 0], "tags": [[0, 1], [], None]}
    dataset = datasets.Dataset.from_dict(rows)
    return dataset.cast_column("label", topic).cast_column("tags", datasets.List(topic))


@pytest.mark.parametrize("form", [None, "numpy"])
def test_classes_have_their_names_and_rows_their_order(posts, form):
    frame = as_frame(posts.select([2, 1, 0]).with_format(form))
    assert frame["text"].tolist() == ["c", "b", "a"]
    assert frame["id"].tolist() == [3, None, 2**62 + 1]
    assert frame["label"].fillna("").tolist() == ["food", "", "007"]
    assert frame["tags"][0] is None
    assert list(map(list, frame["tags"][1:])) == [[], ["food", "007"]]


def test_a_column_is_a_list_of_texts(posts):
    frame, columns = table_to_fit(posts["text"], posts["id"], {})
    assert frame[columns.text].tolist() == ["a", "b", "c"]
    assert frame[columns.label].tolist() == [2**62 + 1, None, 3]


def test_images_are_bytes_or_paths(datasets, tmp_path):
    Image.new("RGB", (2, 3)).save(path := tmp_path / "a.png")
    features = datasets.Features({"photo": datasets.Image()})
    rows = {"photo": [Image.new("RGB", (4, 5)), str(path), None]}
    frame = as_frame(datasets.Dataset.from_dict(rows, features))
    (data, name, gap), _ = Columns(image="photo").items(frame)
    assert (Image.open(io.BytesIO(data)).size, name, gap) == ((4, 5), str(path), "")


def test_what_is_no_table_yet(datasets, posts):
    for table, message in [
        (datasets.DatasetDict(train=posts, test=posts), "splits.*'train', 'test'"),
        (posts.to_iterable_dataset(), "without streaming"),
        (posts.with_transform(dict), "dataset.map"),
    ]:
        with pytest.raises(InputError, match=message):
            as_frame(table_to_fit(table, None, {"text": "text"})[0])
