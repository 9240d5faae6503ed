"""The census, the sample and the parts."""

import numpy as np
import pandas as pd
import pytest

from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.common.settings import Settings
from keras_llda.data.reading import read_documents
from keras_llda.data.streaming import arrays
from keras_llda.data.streaming.store import Store
from keras_llda.encoders import TextEncoder, VectorEncoder, WordEncoder
from keras_llda.encoders.pretrained import load_backbone
from keras_llda.procedure.training_data import read_training_data
from keras_llda.procedure.workspace import Workspace
from keras_llda.tables.columns import Columns, as_source
from tests.boards import boards, write_folder
from tests.marks import slow
from tests.planted import few_labels, planted, with_vectors
from tests.presets import save_image_preset

GROUPED = Columns(text="text", group_by="author", label="label", item_label="item_label")


@pytest.fixture
def read(tmp_path_factory):
    def read(source, columns=GROUPED, size=200):
        source, store = as_source(source, columns.shards), Store(tmp_path_factory.mktemp("store"))
        return read_documents(source, columns, Settings(sample_size=size), lambda: store)

    return read


def fingerprint(source, columns, settings, backbone=None):
    source = as_source(source, columns.shards)
    with Workspace("single", None) as workspace:
        return read_training_data(source, columns, settings, backbone, workspace).fingerprint


def test_shards_that_fit_are_read_as_one_table(read, scatter):
    folder, frame = scatter(few_labels(planted()))
    streamed, whole = read(folder, size=360), read(frame)
    assert not streamed.is_streamed
    assert streamed.classes == whole.classes
    for name, values in vars(whole.sample).items():
        np.testing.assert_array_equal(getattr(streamed.sample, name), values)


def test_the_sample_is_bounded_and_holds_whole_documents_and_every_label(read, scatter):
    frame = few_labels(planted((300, 300, 2)))
    # One row is enough to label a document, in whichever shard it lands.
    frame["label"] = frame["label"].where(~frame["author"].duplicated())
    folder, frame = scatter(frame.assign(item_label=np.where(frame.index == 7, "rare", None)))
    table, whole = read(folder), read(frame).sample
    assert 200 <= len(table.sample.rows) <= 210
    assert table.classes.names == ["birds", "cars", "food", "rare"]
    assert table.label_counts(4).tolist() == [2, 2, 2, 1]
    assert np.bincount(table.sample.labels + 1)[1:].tolist() == [2, 2, 2]
    assert (table.sample.item_labels == 3).sum() == 1
    expected = whole.subset(table.numbers)
    assert table.sample.items.tolist() == expected.items.tolist()
    assert table.sample.rows.tolist() == expected.rows.tolist()


def test_a_huge_document_is_thinned_and_leaves_room_for_the_others(read, scatter):
    frame = planted((500, 20))
    frame.loc[frame["label"] == "birds", "author"] = "prolific"
    table = read(scatter(frame)[0], size=400)
    assert table.sample.num_documents == 21
    assert 250 < table.sample.sizes.max() <= 320


def test_long_texts_count_as_several_rows(read, scatter):
    frame = planted((50, 50), items=1, length=500)
    table = read(scatter(frame)[0], Columns(text="text"), size=100)
    assert 100 * 1024 <= sum(map(len, table.sample.items)) < 105 * 1024


@pytest.mark.parametrize("kind", [TextEncoder, WordEncoder, VectorEncoder])
def test_the_parts_hold_each_item_once_and_are_bounded(read, scatter, monkeypatch, kind):
    monkeypatch.setattr(arrays, "_BYTES_A_ROUND", 20_000)
    frame = with_vectors(planted((60, 60, 60)))
    frame["vector"] = [vector.round(2).tolist() for vector in frame["vector"]]
    frame.loc[frame["label"] == "birds", "author"] = "prolific"
    frame.loc[[3, 4], ["text", "vector"]] = None
    folder, frame = scatter(frame)
    columns = {
        TextEncoder: GROUPED,
        WordEncoder: Columns(text="text", label="label"),
        VectorEncoder: Columns(vector="vector", group_by="author", label="label"),
    }[kind]
    table, whole = read(folder, columns, size=320), read(frame, columns).sample
    encoder = kind.from_corpus(whole, 3)
    parts = list(table.prepared(encoder).parts())

    def items(corpus, ids):
        values = corpus.items.toarray() if kind is TextEncoder else corpus.items
        by_document = ids[corpus.item_documents], corpus.labels[corpus.item_documents]
        return np.column_stack([*by_document, corpus.weights, corpus.item_labels, values]).tolist()

    expected = encoder.prepare(whole)
    ids = np.flatnonzero(expected.masses)
    found = [item for part in parts for item in items(part.corpus, part.ids)]
    assert sorted(found) == sorted(items(expected.subset(ids), ids))
    assert len(parts) == 9
    for part in parts:
        assert part.masses == pytest.approx(expected.masses[part.ids])
        assert (part.corpus.num_documents if kind is WordEncoder else len(part.corpus.rows)) <= 90


def test_one_id_may_be_spelt_as_each_format_does(read, scatter):
    frame = pd.DataFrame({"author": [7, 8, None] * 9, "text": "a b"})
    with pytest.warns(TopicWarning, match="9 row.s. have no 'author'") as notices:
        table = read(scatter(frame)[0], Columns(text="text", group_by="author"))
    assert len(notices) == 1
    assert table.sample.num_documents == 9 + 2


def test_mistakes_name_their_file_and_row(read, tmp_path):
    (tmp_path / "a.csv").write_text("author,label,vector\nx,,1 2\ny,cat,1 2\n")
    (tmp_path / "b.csv").write_text("author,label,vector\nx,cat,\nz,,\ny,dog,3 4\n")
    with pytest.raises(InputError, match=r"'y' .* 'cat' in row 2 of .*a.csv and 'dog' in row 3 of"):
        read(tmp_path, Columns(vector="vector", group_by="author", label="label"))
    (tmp_path / "c.csv").write_text("author,label,vector\nx,,\nx,,1 2 3\n")
    with pytest.raises(InputError, match=r"c.csv: Row 2 of column 'vector' has 3 numbers"):
        read(tmp_path, Columns(vector="vector"))


def test_shards_may_begin_without_any_vector(read, tmp_path):
    (tmp_path / "a.csv").write_text("id,vector\n1,\n")
    with pytest.raises(InputError, match="holds no vectors"):
        read(tmp_path, Columns(vector="vector"))
    (tmp_path / "b.csv").write_text("id,vector\n2,1 2\n")
    raw = read(tmp_path, Columns(vector="vector")).sample
    assert (raw.items.tolist(), raw.weights.tolist()) == ([[0, 0], [1, 2]], [0, 1])


@pytest.mark.parametrize("sample_size", [100, slow(1000)])
def test_the_fingerprint_follows_what_the_image_files_hold(tmp_path, sample_size, monkeypatch):
    monkeypatch.setenv("KERAS_LLDA_CACHE", str(tmp_path / "cache"))
    paths = write_folder(boards(each=15), tmp_path / "images")
    pd.DataFrame({"image": list(map(str, paths))}).to_csv(tmp_path / "table.csv")
    backbone = load_backbone(str(save_image_preset(tmp_path / "network")), "image")
    arguments = tmp_path / "table.csv", Columns(image="image"), Settings(sample_size=sample_size)
    before = fingerprint(*arguments, backbone)
    assert fingerprint(*arguments, backbone) == before
    paths[-1].write_bytes(paths[0].read_bytes())
    assert fingerprint(*arguments, backbone) != before


def test_the_fingerprint_follows_what_the_word_vectors_hold(tmp_path):
    found, settings = [], Settings(encoder=str(tmp_path / "vectors.txt"))
    for line in ("a 1 2", "a 1 2", "a 1 3"):
        (tmp_path / "vectors.txt").write_text(line)
        found.append(fingerprint(planted(), GROUPED, settings))
    assert found[0] == found[1] != found[2]
