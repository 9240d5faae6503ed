import errno
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from keras_llda.common import disk
from keras_llda.common.errors import InputError
from keras_llda.common.folders import check_replaceable, replacing

KIND = ("marker", {"marker", "weights"})


def contents(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}


def write(path, meanwhile=lambda: None):
    with replacing(path, *KIND) as draft:
        (draft / "marker").write_text("new")
        meanwhile()


def fail(error):
    raise error


@pytest.fixture
def old(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "marker").write_text("old")
    (folder / "weights").write_text("old")
    return folder


def test_a_new_folder_gets_its_parents_and_the_usual_permissions(tmp_path):
    write(tmp_path / "a" / "b")
    assert contents(tmp_path) == {"a/b/marker": "new"}
    assert (tmp_path / "a" / "b").stat().st_mode == (tmp_path / "a").stat().st_mode


def test_a_folder_of_the_same_kind_is_replaced_whole(old, tmp_path):
    (old / ".DS_Store").touch()
    write(old)
    assert contents(old) == {"marker": "new"}
    assert list(tmp_path.iterdir()) == [old]


def test_a_link_is_followed_and_kept(old, tmp_path):
    (tmp_path / "link").symlink_to(old)
    write(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert contents(old) == {"marker": "new"}


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert check_replaceable("~/model", *KIND) == tmp_path.resolve() / "model"


@pytest.mark.parametrize(
    ("error", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), InputError)],
)
def test_a_failure_leaves_the_old_folder_as_it_was(old, tmp_path, error, raised):
    with pytest.raises(raised):
        write(old, lambda: fail(error))
    assert contents(tmp_path) == {"model/marker": "old", "model/weights": "old"}
    assert list(tmp_path.iterdir()) == [old]


def test_a_private_folder_stays_private(old):
    old.chmod(0o700)
    write(old)
    assert old.stat().st_mode & 0o777 == 0o700


# Kills a fork of itself before each line of the writing in turn, and prints what that left.
KILLING = """
import itertools, os, pathlib, shutil, signal, sys
sys.argv[0] = "keras-llda"  # spares the import of TensorFlow
from keras_llda.common import folders

for fatal in itertools.count():
    shutil.rmtree("model", ignore_errors=True)
    os.mkdir("model")
    for name in ("marker", "weights"):
        pathlib.Path("model", name).write_text("old")
    if os.fork() == 0:
        lines = itertools.count()

        def trace(frame, event, _):
            if frame.f_code.co_name in ("replacing", "_put_in_place", "exchange"):
                if next(lines) == fatal:
                    os.kill(os.getpid(), signal.SIGKILL)
                return trace

        sys.settrace(trace)
        with folders.replacing("model", "marker", {"marker", "weights"}) as draft:
            for name in ("marker", "weights"):
                (draft / name).write_text("new")
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.wait()[1])
    print(status, *(file.read_text() for file in pathlib.Path("model").glob("*")))
    if status != -signal.SIGKILL:
        break
"""


def test_a_kill_at_any_line_leaves_the_old_folder_or_the_new(tmp_path):
    run = subprocess.run([sys.executable, "-c", KILLING], cwd=tmp_path, capture_output=True)
    killed = -signal.SIGKILL
    outcomes = set(run.stdout.decode().splitlines())
    assert outcomes == {f"{killed} old old", f"{killed} new new", "0 new new"}, run.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_two_renames_serve_where_folders_cannot_be_exchanged(old, tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "exchange", lambda *_: False)
    write(old)
    assert contents(tmp_path) == {"model/marker": "new"}


def test_a_failed_swap_puts_the_old_folder_back(old, monkeypatch):
    monkeypatch.setattr(disk, "exchange", lambda *_: False)
    rename = Path.rename
    monkeypatch.setattr(
        Path, "rename", lambda a, b: fail(OSError("busy")) if a.name == "new" else rename(a, b)
    )
    with pytest.raises(InputError, match="busy"):
        write(old)
    assert contents(old) == {"marker": "old", "weights": "old"}


@pytest.mark.parametrize("names", [["notes"], ["marker", "notes"], ["weights"]])
def test_someone_elses_files_are_never_replaced(tmp_path, names):
    for name in names:
        (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=names[-1]):
        write(tmp_path)
    assert contents(tmp_path) == dict.fromkeys(names, "mine")


def test_a_file_that_arrives_during_the_writing_is_kept(old):
    with pytest.raises(InputError, match="notes"):
        write(old, lambda: (old / "notes").write_text("mine"))
    assert contents(old) == {"marker": "old", "weights": "old", "notes": "mine"}


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("marker", "is a file"),
        ("marker/model", "Cannot write"),
        (".", "working folder"),
        ("scheme://bucket/model", "is a URL"),
    ],
)
def test_an_unusable_place_is_refused_before_any_work(old, monkeypatch, path, message):
    monkeypatch.chdir(old)
    with pytest.raises(InputError, match=message):
        check_replaceable(path, *KIND)


def test_a_mount_point_is_refused_before_any_work(old, monkeypatch):
    monkeypatch.setattr(os.path, "ismount", lambda path: Path(path).name == old.name)
    with pytest.raises(InputError, match="inside it"):
        check_replaceable(old, *KIND)
