import os
import signal

import numpy as np
import pytest

import keras_llda
from keras_llda import InputError, TopicModel, TopicWarning
from keras_llda.procedure import fitting, loop, resuming
from keras_llda.saving import checkpoints
from keras_llda.saving.checkpoints import CheckpointFolder
from tests import toys
from tests.planted import few_labels, planted

COLUMNS = {"text": "text", "group_by": "author", "label": "label", "verbose": False}


class Killed(BaseException):
    pass


@pytest.fixture
def saves(monkeypatch):
    """Makes a run save every four steps, and lists the states. Set `after[n]` to act after one."""
    monkeypatch.setattr(resuming, "_LEAST_INTERVAL", -1)
    monkeypatch.setattr(resuming, "_COST_FACTOR", -1)
    monkeypatch.setattr(fitting, "_STEPS_PER_EXECUTION", 4)
    write = CheckpointFolder.write

    class Saves(list):
        pass

    states = Saves()
    states.after = {}

    def noting(folder, fingerprint, state):
        write(folder, fingerprint, state)
        states.append(folder.read(fingerprint))
        states.after.pop(len(states), lambda: None)()

    monkeypatch.setattr(CheckpointFolder, "write", noting)
    return states


def kill():
    raise Killed


def place(state):
    return len(state["curves"]), state["position"]["epoch"], state["position"]["step"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "labels", "streamed"),
    [
        ({"objective": "online", "epochs": 2}, 10, False),
        ({"hidden_units": [4], "item_dropout": 0.3}, 40, False),
        ({"objective": "online", "start": "random", "sample_size": 200, "epochs": 2}, 40, True),
    ],
)
def test_a_run_killed_again_and_again_ends_as_an_unbroken_one(
    tmp_path, monkeypatch, saves, settings, labels, streamed
):
    data = few_labels(planted((40, 40, 40), signal=0.3), labels)
    if streamed:
        monkeypatch.setattr(loop, "_NEGLIGIBLE_SHARE", 0.5)
        data.to_csv(data := tmp_path / "posts.csv")

    def fit(folder):
        return TopicModel(**settings).fit(data, checkpoint_dir=tmp_path / folder, **COLUMNS)

    unbroken, states = fit("unbroken"), list(saves)
    saves.clear()
    # A resumed run begins by saving where it stands, which is one more save each time.
    saves.after.update({3: kill, len(states) - 1: kill})
    for _ in range(2):
        with pytest.raises(Killed):
            fit("broken")
    resumed = fit("broken")

    assert place(saves[2])[2] > 0
    assert list(dict.fromkeys(map(place, saves))) == list(map(place, states))
    assert len(saves) == len(states) + 2
    # These hold the per-document counts and the optimiser's state.
    toys.assert_same_weights(
        saves[-1]["position"]["variables"], states[-1]["position"]["variables"]
    )
    toys.assert_same_weights(resumed.network.get_weights(), unbroken.network.get_weights())
    assert resumed._trained.training == unbroken._trained.training


def test_ctrl_c_leaves_a_checkpoint_and_a_model(tmp_path, monkeypatch, saves):
    def press_ctrl_c():
        monkeypatch.setattr(resuming, "_LEAST_INTERVAL", 1e9)
        os.kill(os.getpid(), signal.SIGINT)

    saves.after[2] = press_ctrl_c
    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt) as interruption:
        TopicModel(epochs=2).fit(planted(), checkpoint_dir=tmp_path, **COLUMNS)
    assert signal.getsignal(signal.SIGINT) is handler
    assert [place(state) for state in saves] == [(1, 0, 0), (1, 0, 4), (1, 0, 8)]
    assert "resume" in interruption.value.__notes__[0]
    so_far = keras_llda.load(tmp_path / "model")
    assert so_far.evaluate(planted(seed=1))["document_accuracy"] > 0.95

    (file,) = tmp_path.glob("*.npz")
    with pytest.warns(TopicWarning, match=f"for other data or settings: {file.name}, model"):
        TopicModel(epochs=0).fit(planted(), checkpoint_dir=tmp_path, **COLUMNS)
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(InputError, match="Delete it to start afresh"):
        TopicModel(epochs=2).fit(planted(), checkpoint_dir=tmp_path, **COLUMNS)


@pytest.mark.slow
def test_a_full_disk_stops_the_checkpoints_and_not_the_run(tmp_path, monkeypatch, saves):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.warns(TopicWarning, match="Checkpoints have stopped.*No space"):
        model = TopicModel(epochs=1).fit(planted(), checkpoint_dir=tmp_path, **COLUMNS)
    assert len(model.topics()) == 3
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["notes.txt", "model"])
def test_a_folder_with_other_files_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="Name a"):
        TopicModel().fit(planted(), checkpoint_dir=tmp_path, **COLUMNS)


def test_a_state_survives_packing_and_a_newer_format_is_refused(monkeypatch):
    state = {"a": [np.arange(3), {"b": np.float64("inf")}], "c": None, "d": np.float32(0.1)}
    packed = checkpoints.encode(state)
    np.testing.assert_equal(checkpoints.decode(packed), state)
    monkeypatch.setattr(checkpoints, "FORMAT_VERSION", 0)
    with pytest.raises(ValueError, match="newer"):
        checkpoints.decode(packed)


def test_logs_may_not_lie_where_they_would_block_resuming(tmp_path):
    with pytest.raises(InputError, match="log_dir must lie outside"):
        TopicModel().fit(planted(), checkpoint_dir=tmp_path, log_dir=tmp_path / "logs", **COLUMNS)
