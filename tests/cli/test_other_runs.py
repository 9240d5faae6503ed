"""Runs that meet in one folder, at the same time or one after the other."""

import errno
import fcntl
import json
import shlex
import signal
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import keras_llda
from keras_llda import InputError, TopicModel
from keras_llda.cli.main import main
from keras_llda.common import folders
from keras_llda.procedure import fitting, resuming
from tests import toys
from tests.planted import planted

TRAIN = "train posts.csv --text text --group-by author --label label --epochs 2"
STREAMED = f"{TRAIN} --sample-size 100"
COLUMNS = {"text": "text", "group_by": "author", "label": "label", "verbose": False}

# Holds what a streamed run for `model` does, until it is killed. So does a fork of it, in vain.
HOLDER = """
import os, sys
sys.argv[0] = "keras-llda"  # spares the import of TensorFlow
from pathlib import Path
from keras_llda.common import folders
from keras_llda.common import scratch
from keras_llda.saving.checkpoints import CheckpointFolder

with (
    folders.reserved("model"),
    CheckpointFolder("model.checkpoint") as checkpoints,
    checkpoints.spool() as spool,
    scratch.folder(Path.cwd() / "tmp", "keras-llda-spool-"),
):
    checkpoints.claim("0" * 16)
    (spool / "items").touch()
    if os.fork() == 0:
        sys.exit()  # leaves the block, and must take nothing with it
    os.wait()
    if os.fork() == 0:
        print("ready", flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(resuming, "_LEAST_INTERVAL", -1)
    planted().to_csv("posts.csv", index=False)
    return tmp_path


@pytest.fixture
def run(capsys):
    def run(command, status=0):
        assert main(shlex.split(command)) == status
        return capsys.readouterr().err

    return run


@pytest.fixture
def meanwhile(monkeypatch):
    """Calls a function once, when the next run has taken a checkpoint and some steps."""
    actions, share_of_epoch = [], fitting.Fitter.share_of_epoch

    def acting(fitter, step):
        if actions:
            actions.pop()()
        return share_of_epoch(fitter, step)

    monkeypatch.setattr(fitting.Fitter, "share_of_epoch", acting)
    # The first call comes before any step.
    return lambda action: actions.extend([action, lambda: None])


@pytest.fixture
def interrupt(run, meanwhile):
    def interrupt(command):
        meanwhile(lambda: signal.raise_signal(signal.SIGINT))
        return run(command, status=130)

    return interrupt


@pytest.fixture
def holder(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(keras_llda.__file__).parent.parent))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLDER], **pipes) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process


def names(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def weights(folder):
    return keras_llda.load(folder).network.get_weights()


def test_an_output_in_use_is_refused_however_it_is_spelt(
    planted_model, run, holder, home, monkeypatch
):
    monkeypatch.setenv("HOME", str(home))
    Path("link").symlink_to("model")
    before = contents(home)
    for output in ("model", "./model/", home / "model", "~/model", "link", "tmp/../model"):
        assert "in use by another run" in run(f"{TRAIN} --output {output}", status=2)
    for command in (
        f"{TRAIN} --output model --checkpoint-dir elsewhere",
        "train posts.csv --start-from link --output model",
        "tune posts.csv --text text --output model",
        "rename model birds --to owls",
    ):
        assert "in use by another run" in run(command, status=2)
    with pytest.raises(InputError, match="in use by another run"):
        planted_model.save("model")
    assert contents(home) == before
    assert len(list(home.glob("model.checkpoint/spool-*/items"))) == 1


def test_the_refusal_does_not_wait_for_tensorflow(holder):
    python = [sys.executable, "-X", "importtime", "-m", "keras_llda"]
    result = subprocess.run([*python, *TRAIN.split(), "--output", "model"], capture_output=True)
    assert b"in use by another run" in result.stderr
    assert b" tensorflow" not in result.stderr


@pytest.mark.slow
def test_a_killed_run_blocks_no_one_and_is_cleared_away(run, holder, home, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(home / "tmp"))
    model = TopicModel(epochs=0, sample_size=100)
    model.fit("posts.csv", **COLUMNS)
    assert len(list(home.glob("tmp/keras-llda-spool-*"))) == 1
    holder.kill()  # Its fork lives on.
    holder.wait()
    model.fit("posts.csv", **COLUMNS)
    assert list(home.glob("tmp/*keras-llda*")) == []
    run(f"{TRAIN} --epochs 0 --output model")
    assert names() == ["model", "posts.csv", "tmp"]


def test_a_run_that_fails_leaves_nothing(run):
    run(f"{TRAIN} --label absent --output new/deep/model", status=2)
    assert names() == ["posts.csv"]


@pytest.mark.slow
@pytest.mark.parametrize("other_settings", ["", "--seed 1"])
def test_two_outputs_share_a_checkpoint_folder_at_one_time(run, meanwhile, other_settings):
    def other_run():
        before = contents("shared")
        assert {path.suffix for path in before} >= {".npz", ".arrow"}
        err = run(f"{STREAMED} {other_settings} --checkpoint-dir shared --output second")
        assert "other data or settings" not in err
        assert contents("shared") == before

    meanwhile(other_run)
    run(f"{STREAMED} --checkpoint-dir shared --output first")
    assert names() == ["first", "posts.csv", "second"]
    if not other_settings:
        toys.assert_same_weights(weights("first"), weights("second"))


@pytest.mark.slow
def test_two_like_fits_share_a_checkpoint_folder_at_one_time(meanwhile):
    def fit():
        model = TopicModel(epochs=1, sample_size=100)
        models.append(model.fit("posts.csv", checkpoint_dir="shared", **COLUMNS))

    def other_fit():
        before = contents("shared")
        fit()
        assert contents("shared").items() > before.items()

    models = []
    meanwhile(other_fit)
    fit()
    toys.assert_same_weights(*(model.network.get_weights() for model in models))
    assert {path.suffix for path in Path("shared").iterdir()} == {".npz"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("--output model", "--output model --seed 1"),
        ("--output model --checkpoint-dir shared", "--output other --checkpoint-dir shared"),
    ],
)
def test_an_interrupted_run_outlasts_other_runs(run, interrupt, first, second):
    folder = Path("shared" if "shared" in first else "model.checkpoint")
    assert f"{folder}/model." in interrupt(f"{TRAIN} {first}")
    before = contents(folder)

    assert f"{folder}/model-" in interrupt(f"{TRAIN} {second}")
    assert contents(folder).items() > before.items()
    for path in folder, *folder.iterdir():
        assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO), path
    err = run(f"{TRAIN} {second}")
    assert "Resuming" in err
    assert contents(folder) == before
    (checkpoint,) = folder.glob("*.npz")
    assert (f"{checkpoint.name}, model." in err) == ("--seed" in second)

    assert "Resuming" in run(f"{TRAIN} {first}")
    assert not folder.exists()


@pytest.mark.slow
def test_a_folder_whose_files_name_no_output_or_run_resumes_and_is_cleared(run, interrupt):
    """Format 1 has neither mark, and may have a spool without a lock."""
    interrupt(f"{TRAIN} --output model")
    folder = Path("model.checkpoint").rename("old")
    description = json.loads((folder / "model/model.json").read_text())
    del description["training"]["checkpoint"]
    (folder / "model/model.json").write_text(json.dumps(description))
    before = contents(folder)
    run(f"{TRAIN} --seed 1 --output model --checkpoint-dir old")
    assert contents(folder) == before

    (folder / "spool-0").mkdir()
    assert "Resuming" in run(f"{TRAIN} --output model --checkpoint-dir old")
    assert not folder.exists()


@pytest.mark.parametrize(
    ("cluster", "task", "flags", "is_refused"),
    [
        (["worker"], ("worker", 0), "", True),
        (["worker"], ("worker", 1), "", False),
        (["worker"], ("worker", 1), "--strategy single", True),
        (["chief", "worker"], ("worker", 0), "", False),
        (["chief", "worker"], ("chief", 0), "", True),
    ],
)
def test_only_the_chief_reserves_the_output(run, monkeypatch, cluster, task, flags, is_refused):
    addresses = {"chief": ["127.0.0.1:1"], "worker": ["127.0.0.1:2", "127.0.0.1:3"]}
    config = {
        "cluster": {role: addresses[role] for role in cluster},
        "task": {"type": task[0], "index": task[1]},
    }
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    with folders.reserved("model"):
        # The missing file ends the run before it would connect.
        err = run(f"train absent.csv --text text --output model {flags}", status=2)
    assert ("in use by another run" if is_refused else "no file absent.csv") in err


@pytest.mark.slow
def test_a_file_system_without_locks_trains_and_clears_no_spool(run, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", no_locks)
    Path("model.checkpoint/spool-0").mkdir(parents=True)
    run(f"{STREAMED} --output model")
    assert names() == ["model", "model.checkpoint", "posts.csv"]
    assert names("model.checkpoint") == ["spool-0"]
