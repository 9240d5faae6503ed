"""The folder in which a run keeps its checkpoint. docs/model-folder.md describes the format."""

import contextlib
import dataclasses
import hashlib
import itertools
import json
import os
import re
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from keras_llda.analysis.trained import Trained
from keras_llda.common import folders, locks, scratch
from keras_llda.common.errors import InputError
from keras_llda.common.files import replacing_file
from keras_llda.common.packing import pack, unpack
from keras_llda.saving.folder import FORMAT_VERSION, read_description, write_folder

_SPOOL, _ROWS = "spool-", "rows-"  # Only the second outlasts its run.
_RUN = r"[0-9a-f]{16}(-[0-9a-f]{8})?"  # a fingerprint, and a mark among runs that share it
_OWN_NAME = re.compile(rf"checkpoint-{_RUN}\.npz|model(-{_RUN})?|({_SPOOL}|{_ROWS})[0-9a-f]+")
_UNREADABLE = OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile


def encode(state: object) -> bytes:
    return pack({"format_version": FORMAT_VERSION, "state": state})


def decode(packed: bytes) -> Any:
    content = unpack(packed)
    if content["format_version"] > FORMAT_VERSION:
        raise ValueError("a newer version of keras-llda wrote it")
    return content["state"]


class CheckpointFolder(contextlib.ExitStack):
    """One run's share of a folder that other runs, living or dead, may have files in.

    The run takes a name that no living run has, and writes and deletes only under that name.
    Leaving the `with` block gives the name up.

    Args:
        output: Where the run's model is to go, which tells it from runs that are otherwise alike.
    """

    def __init__(self, path: str | os.PathLike, output: Path | None = None) -> None:
        super().__init__()
        self.path = folders.check_writable(path)
        # Relative, so that it stays the same if both are moved.
        self._output = None if output is None else os.path.relpath(output, self.path)
        self._name: str | None = None
        self._model: Path | None = None
        self._keeps_folder = self.path.exists()
        self._check_entries(path)
        self.callback(self._tidy)

    def __fspath__(self) -> str:
        return str(self.path)

    def claim(self, fingerprint: str) -> str:
        """Returns this run's name. The same run gets the same one when it resumes."""
        try:
            self._make()
            self._name = next(filter(self._lock, self._names(fingerprint)))
        except OSError as error:
            raise InputError(
                f"Cannot keep checkpoints in {self.path}: {error.strerror}. Name another folder "
                "as checkpoint_dir (--checkpoint-dir)."
            ) from error
        self._model = next(iter(self._models_of(self._name)), None)
        return self._name

    def read(self, name: str) -> Any:
        """Returns the run's last state, or else that of a run with its fingerprint, or None."""
        for file in (self._file(name), *self._alike(name)):
            try:
                return decode(file.read_bytes())
            except FileNotFoundError:
                continue
            except _UNREADABLE as error:
                raise InputError(
                    f"The checkpoint {file} cannot be read ({error!s:.200}). Delete it to start "
                    "afresh."
                ) from error
        return None

    def begun_in_format_1(self) -> dict[str, Any]:
        """Returns such stopped runs' states, by fingerprint. Only they do not hold out copies."""
        states = {}
        for file in self._checkpoints():
            with contextlib.suppress(*_UNREADABLE):  # `read` says so, if it is this run's.
                if not (state := decode(file.read_bytes())).get("holds_out_copies"):
                    states[_name_of(file).partition("-")[0]] = state
        return states

    def write(self, name: str, state: Any) -> None:
        file = self._file(name)
        with contextlib.suppress(OSError):  # Writing then says why.
            self._make()
        with replacing_file(file, file) as draft:
            draft.touch(mode=0o600)
            draft.write_bytes(encode(state))

    def write_model(self, trained: Trained) -> Path:
        """Saves an interrupted run's model, in place of none but its own, and returns where."""
        if self._model is None:
            self._model = self._new_model_folder()
        training = trained.training | {"checkpoint": self._name}
        try:
            write_folder(self._model, dataclasses.replace(trained, training=training))
        finally:
            folders.remove_if_empty(self._model)
        return self._model

    def unmatched(self, name: str) -> list[Path]:
        """Returns what stopped runs with other data or settings have left."""
        found = []
        for file in self._checkpoints():
            if file not in self._alike(name) and not locks.is_taken(file):
                found += [file, *self._models_of(_name_of(file))]
        return found

    @contextlib.contextmanager
    def spool(self, key: str | None = None, worker: int = 0) -> Iterator[Path]:
        """Yields a folder for the run's rows, and clears away those of runs on other input.

        If the run is stopped, the next with the same `key` gets the folder as it was left.
        """
        self._make()
        scratch.sweep(self.path, _ROWS, sparing=key)
        path, process = self.path / f"{_ROWS}{key}{worker:x}", os.getpid()
        with contextlib.ExitStack() as stack:
            try:
                is_own = key is not None and stack.enter_context(locks.holding(path))
            except locks.LockedError:
                is_own = False
            if not is_own:
                yield stack.enter_context(scratch.folder(self.path, _SPOOL))
                return
            path.mkdir(mode=0o700, exist_ok=True)
            was_begun, is_kept = any(path.iterdir()), False
            try:
                yield path
            except BaseException as error:  # A mistake in the input would only happen again.
                is_kept = was_begun if isinstance(error, InputError) else any(path.iterdir())
                raise
            finally:
                if not is_kept and os.getpid() == process:
                    shutil.rmtree(path, ignore_errors=True)

    def remove(self) -> None:
        """Deletes this run's files. Call it once the finished model is safe."""
        if self._model is not None:
            shutil.rmtree(self._model, ignore_errors=True)
        if self._name is not None:
            self._file(self._name).unlink(missing_ok=True)
        self._keeps_folder = False

    def _check_entries(self, path: str | os.PathLike) -> None:
        present = {entry.name for entry in self.path.glob("[!.]*")} - folders.LITTER
        if foreign := sorted(name for name in present if not _OWN_NAME.fullmatch(name)):
            raise InputError(
                f"{path} holds other files ({', '.join(foreign[:3])}), so checkpoints cannot go "
                "there. Name a new or an empty folder as checkpoint_dir (--checkpoint-dir)."
            )
        if present == {"model"} and self._run_of(self.path / "model") is None:
            raise InputError(
                f"{path} holds a model and no checkpoint. Name another folder as checkpoint_dir "
                "(--checkpoint-dir), or move the model."
            )

    def _names(self, fingerprint: str) -> Iterator[str]:
        """Yields the names that this run may take, the best first."""

        def marked(number: int) -> str:
            digest = hashlib.sha256(json.dumps([self._output, number]).encode())
            return f"{fingerprint}-{digest.hexdigest()[:8]}"

        # A checkpoint that is marked for no output is for any.
        is_left = self._file(fingerprint).exists() and not self._file(marked(0)).exists()
        if self._output is None or is_left:
            yield fingerprint
        yield from map(marked, itertools.count())

    def _lock(self, name: str) -> bool:
        try:
            self.enter_context(locks.holding(self._file(name)))
        except locks.LockedError:
            return False
        return True

    def _new_model_folder(self) -> Path:
        """The first run to be interrupted gets `model`. Only one can make it."""
        try:
            (folder := self.path / "model").mkdir(mode=0o700)
        except FileExistsError:
            (folder := self.path / f"model-{self._name}").mkdir(mode=0o700, exist_ok=True)
        return folder

    def _models_of(self, name: str) -> list[Path]:
        places = (self.path / "model", self.path / f"model-{name}")
        return [model for model in places if model.exists() and self._run_of(model) == name]

    def _run_of(self, model: Path) -> str | None:
        """A model that does not name its run belongs to the only one here, if there is one."""
        with contextlib.suppress(InputError, KeyError):
            return read_description(model).training["checkpoint"]
        files = self._checkpoints()
        return _name_of(files[0]) if len(files) == 1 else None

    def _make(self) -> None:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def _tidy(self) -> None:
        """Clears away the spools, drafts and locks of killed runs, none of which resuming needs."""
        with contextlib.suppress(FileNotFoundError):  # Another worker has removed the folder.
            scratch.sweep(self.path, _SPOOL)
            scratch.sweep(self.path, scratch.DRAFT)
            for path in locks.locked_paths(self.path):
                locks.is_taken(path)  # Asking deletes a dead lock's file.
        if not self._keeps_folder:
            folders.remove_if_empty(self.path)

    def _checkpoints(self) -> list[Path]:
        return sorted(self.path.glob("checkpoint-*.npz"))

    def _alike(self, name: str) -> list[Path]:
        fingerprint = name.partition("-")[0]
        return sorted(self.path.glob(f"checkpoint-{fingerprint}*.npz"))

    def _file(self, name: str) -> Path:
        return self.path / f"checkpoint-{name}.npz"


def _name_of(checkpoint: Path) -> str:
    return checkpoint.stem.removeprefix("checkpoint-")
