"""The folder in which a run keeps its checkpoint. docs/model-folder.md describes the format."""

import contextlib
import io
import json
import os
import re
import shutil
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from keras_llda import folders
from keras_llda.errors import InputError
from keras_llda.files import replacing_file

FORMAT_VERSION = 1
_OWN_NAME = re.compile(r"checkpoint-[0-9a-f]{16}\.npz|spool-\d+|model")
_ARRAY = "__array__"


def encode(state: Any) -> bytes:
    """Packs lists and dictionaries of plain values and arrays. Nothing is pickled."""
    arrays: dict[str, Any] = {}

    def refer(array: Any) -> Any:
        if isinstance(array, np.generic) and array.dtype != np.float32:
            return array.item()
        arrays[name := f"array_{len(arrays)}"] = array
        return {_ARRAY: name}

    text = json.dumps({"format_version": FORMAT_VERSION, "state": state}, default=refer)
    packed = io.BytesIO()
    np.savez(packed, state=np.frombuffer(text.encode(), np.uint8), **arrays)
    return packed.getvalue()


def decode(packed: bytes) -> Any:
    with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
        content = json.loads(
            arrays["state"].tobytes(),
            object_hook=lambda part: arrays[part[_ARRAY]] if _ARRAY in part else part,
        )
    if content["format_version"] > FORMAT_VERSION:
        raise ValueError("a newer version of keras-llda wrote it")
    return content["state"]


class CheckpointFolder:
    """Holds one checkpoint for each fingerprint of data and settings. It is made when needed."""

    def __init__(self, path: str | os.PathLike) -> None:
        self.path = folders.check_writable(path)
        present = {entry.name for entry in self._entries() if not entry.name.startswith(".")}
        if foreign := sorted(n for n in present - folders.LITTER if not _OWN_NAME.fullmatch(n)):
            raise InputError(
                f"{path} holds other files ({', '.join(foreign[:3])}), so checkpoints cannot go "
                "there. Name a new or an empty folder as checkpoint_dir (--checkpoint-dir)."
            )
        self.model = self.path / "model"
        if self.model.exists() and not self.checkpoints():
            raise InputError(f"{path} holds a model and no checkpoint. Name another folder.")

    def checkpoints(self) -> list[Path]:
        return sorted(self.path.glob("checkpoint-*.npz"))

    def read(self, fingerprint: str) -> Any:
        """Returns None if there is no checkpoint."""
        file = self._file(fingerprint)
        try:
            return decode(file.read_bytes()) if file.exists() else None
        except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile) as error:
            raise InputError(
                f"The checkpoint {file} cannot be read ({error!s:.200}). Delete it to start afresh."
            ) from error

    def write(self, fingerprint: str, state: Any) -> None:
        file = self._file(fingerprint)
        with contextlib.suppress(OSError):  # Writing then says why.
            self.path.mkdir(parents=True, exist_ok=True)
        with replacing_file(file, file) as draft:
            draft.write_bytes(encode(state))

    @contextlib.contextmanager
    def spool(self, worker: int) -> Iterator[Path]:
        """Yields an empty folder. Its name is fixed, so a killed run's files do not pile up."""
        folder = self.path / f"spool-{worker}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            self._remove_if_empty()

    def remove(self, fingerprint: str = "*") -> None:
        """Deletes one run's checkpoint, or all. Call it once the finished model is safe."""
        name = self._file(fingerprint).name
        own = list(self.path.glob(name))
        if len(own) == len(self.checkpoints()):
            shutil.rmtree(self.model, ignore_errors=True)
        for file in own:
            file.unlink()
        for draft in list(self.path.glob(f".*/{name}")):
            shutil.rmtree(draft.parent)
        self._remove_if_empty()

    def _remove_if_empty(self) -> None:
        with contextlib.suppress(OSError):
            self.path.rmdir()

    def _entries(self) -> list[Path]:
        return list(self.path.iterdir()) if self.path.exists() else []

    def _file(self, fingerprint: str) -> Path:
        return self.path / f"checkpoint-{fingerprint}.npz"
