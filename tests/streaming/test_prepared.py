"""`prepare`, and runs that go on without reading their input again."""

import shutil

import keras
import pytest

import keras_llda
from keras_llda import InputError, TopicModel
from keras_llda.cli.main import main
from keras_llda.data.streaming import documents
from keras_llda.procedure import fitting
from keras_llda.tables.shards import Shards
from tests import toys
from tests.planted import planted

COLUMNS = {"text": "text", "group_by": "author", "label": "label"}
FLAGS = ["--text", "text", "--group-by", "author", "--label", "label"]


def never(*_, **__):
    raise AssertionError("This was done before.")


def weights(model):
    return model.network.encoder.get_weights()


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("table") / "posts.csv"
    planted((60,) * 3, signal=0.3).to_csv(path)
    return path


@pytest.fixture(scope="module")
def prepared(table):
    folder = table.with_name("prepared")
    command = ["prepare", str(table), *FLAGS, "--sample-size", "400", "--output", str(folder)]
    assert main(command) == 0
    return folder


def test_a_prepared_folder_trains_the_same_model_without_tokenising(table, prepared, monkeypatch):
    expected = TopicModel(sample_size=400, epochs=1).fit(table, **COLUMNS)
    before = sorted(prepared.rglob("*"))
    monkeypatch.setattr(Shards, "chunks", never)
    monkeypatch.setattr(documents.StreamedDocuments, "_raw", never)
    monkeypatch.setattr("keras_llda.data.records.write_batches", never)
    model = TopicModel(epochs=1).fit(prepared)
    toys.assert_same_weights(weights(model), weights(expected), atol=1e-6)
    assert model._trained.columns == expected._trained.columns
    assert sorted(prepared.rglob("*")) == before


def test_other_words_are_counted_from_the_prepared_texts(prepared, tmp_path):
    word = TopicModel(epochs=0).fit(prepared).topics()["words"][0][0]
    command = ["train", str(prepared), "--epochs", "0", "--output", str(tmp_path / "model")]
    (tmp_path / "stop.txt").write_text(word)
    assert main([*command, "--stop-words", str(tmp_path / "stop.txt")]) == 0
    assert word not in keras_llda.load(tmp_path / "model").network.encoder.terms


@pytest.mark.slow
def test_tune_takes_a_prepared_folder(prepared):
    model = TopicModel().tune(prepared, trials=1, verbose=False)
    assert model._trained.topics.label_counts == [60] * 3


def test_plain_keras_reads_the_batches_with_ops_alone(prepared):
    batches = keras_llda.prepared_batches(prepared)
    assert b"PyFunc" not in batches._as_serialized_graph().numpy()
    ids = [x["document_id"].numpy()[y >= 0].tolist() for x, y in batches]
    assert sorted(number for own in ids for number in own) == list(range(180))
    network = keras.saving.load_model(prepared / "network.keras")
    network.compile(keras_llda.optimizers.RowAdagrad())
    losses = network.fit(batches, epochs=2, shuffle=False, verbose=0).history["loss"]
    assert losses[1] < losses[0]


def test_a_table_that_fits_is_prepared_too(table, tmp_path):
    assert TopicModel().prepare(table, tmp_path / "prepared", **COLUMNS) == 180
    model, expected = (
        TopicModel(epochs=0).fit(source, **COLUMNS) for source in (tmp_path / "prepared", table)
    )
    toys.assert_same_weights(weights(model), weights(expected), atol=0)


def test_mistakes_with_a_prepared_folder(table, prepared, tmp_path):
    with pytest.raises(InputError, match="prepared with label='label'"):
        TopicModel().fit(prepared, label="item_label")
    with pytest.raises(InputError, match="holds other files"):
        TopicModel().prepare(table, table.parent, **COLUMNS)
    with pytest.raises(InputError, match="no folder that"):
        keras_llda.prepared_batches(tmp_path)
    old = shutil.copytree(prepared, tmp_path / "old") / "_prepared.json"
    old.write_text(old.read_text().replace(keras_llda.__version__, "0.0.1"))
    with pytest.raises(InputError, match=r"version 0.0.1 .* Prepare the table again"):
        TopicModel().fit(old.parent)


@pytest.mark.parametrize("is_changed", [False, True])
def test_a_stopped_run_reads_its_input_again_only_if_that_changed(
    table, tmp_path, monkeypatch, is_changed
):
    table, folder = shutil.copy(table, tmp_path), tmp_path / "checkpoints"

    def fit():
        return TopicModel(sample_size=400, epochs=0).fit(table, **COLUMNS, checkpoint_dir=folder)

    def stop(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(fitting.Fitter, "fit", stop)
        with pytest.raises(KeyboardInterrupt):
            fit()
    (kept,) = folder.iterdir()
    assert kept.stat().st_mode & 0o077 == 0
    if is_changed:
        planted((70,) * 3).to_csv(table)
    else:
        monkeypatch.setattr(Shards, "chunks", never)
    assert fit()._trained.topics.label_counts == [70 if is_changed else 60] * 3
    assert not folder.exists() or not any(folder.iterdir())


def test_a_full_disk_is_named_and_leaves_nothing(table, planted_model, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("keras_llda.data.streaming.arrays.append", full)
    with pytest.raises(InputError, match=r"Cannot keep the rows in .* No space left"):
        TopicModel(sample_size=400).fit(table, **COLUMNS, checkpoint_dir=tmp_path / "checkpoints")
    with pytest.raises(InputError, match=r"Cannot keep the rows in .* No space left"):
        planted_model.predict_to_file(table, tmp_path / "topics.csv")
    with pytest.raises(InputError, match=r"Cannot write .* No space left"):
        TopicModel().prepare(table, tmp_path / "prepared", **COLUMNS)
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
def test_classic_lda_takes_a_folder_of_whole_texts_only(table, tmp_path):
    model = TopicModel(model="variational-lda", num_topics=3, epochs=1, sample_size=400)
    model.prepare(table, tmp_path / "whole", text="text")
    assert len(model.fit(tmp_path / "whole").topics()) == 3
    TopicModel(num_topics=3, split="sentences").prepare(table, tmp_path / "split", text="text")
    with pytest.raises(InputError, match=r"with split .--split. none"):
        model.fit(tmp_path / "split")
