"""A stopped run of format 1 is found by its sentence encoder's fingerprint, among other things."""

import json
import zipfile
from pathlib import Path

import pytest

import keras_llda
from keras_llda import topic_model
from keras_llda.encoders.pretrained.backbone import without_names
from keras_llda.encoders.pretrained.sources import Source
from keras_llda.encoders.pretrained.text_loading import load_as_in_format_1
from keras_llda.procedure import resuming
from keras_llda.saving.checkpoints import CheckpointFolder
from keras_llda.text.rules import FORMAT_1_RULES
from tests import presets
from tests.formats import make

STORED = Path(__file__).with_name("1")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_LLDA_CACHE", str(tmp_path / "cache"))


def test_the_fingerprint_has_the_settings_that_format_1_stored(tmp_path):
    with zipfile.ZipFile(STORED / "sentences" / "network.keras") as archive:
        model = json.loads(archive.read("config.json"))["config"]
    stored = without_names(model["encoder"]["config"]["backbone"]["config"])
    saved = keras_llda.load(STORED / "sentences").network.encoder.backbone
    fresh = load_as_in_format_1(Source(presets.save_text_preset(tmp_path / "bert"), "text"))
    for backbone in (saved, fresh):
        settings = backbone._settings()
        assert settings.keys() == stored.keys()
        assert all(
            settings[name] == stored[name] for name in stored.keys() - {"network", "tokenizer"}
        )


def stop_in_format_1(monkeypatch, encoder, folder):
    write = CheckpointFolder.write

    def write_early(self, name, state):
        if len(state["curves"]) == 1:
            write(self, name, state | {"holds_out_copies": False})

    backbone = load_as_in_format_1(Source(encoder, "text"))
    with monkeypatch.context() as patch:
        patch.setattr(topic_model, "choose_backbone", lambda *_: backbone)
        patch.setattr(topic_model, "rules_for", lambda _: FORMAT_1_RULES)
        patch.setattr(resuming, "_LEAST_INTERVAL", -1)
        patch.setattr(resuming, "_COST_FACTOR", -1)
        patch.setattr(CheckpointFolder, "write", write_early)
        fit(encoder, folder)


def fit(encoder, folder, epochs=2):
    model = keras_llda.TopicModel(encoder=encoder, epochs=epochs)
    return model.fit(make.table(0), text="text", **make.GROUPED, checkpoint_dir=folder)


@pytest.mark.slow
def test_only_the_stopped_run_reads_texts_as_format_1_did(tmp_path, monkeypatch, capsys):
    encoder, folder = tmp_path / "e5-small", tmp_path / "checkpoint"
    presets.save_sentence_transformer(encoder)
    stop_in_format_1(monkeypatch, encoder, folder)
    # On a slow machine, the other run would leave a checkpoint of its own.
    monkeypatch.setattr(resuming, "_LEAST_INTERVAL", float("inf"))

    with pytest.warns(keras_llda.TopicWarning, match="other data or settings"):
        other = fit(encoder, folder, epochs=1).network.encoder.backbone
    assert "Resuming" not in capsys.readouterr().err
    assert (other.prompt, other.truncate) == ("query: ", False)

    resumed = fit(encoder, folder).network.encoder.backbone
    assert "Resuming" in capsys.readouterr().err
    assert (resumed.prompt, resumed.truncate) == ("", True)
