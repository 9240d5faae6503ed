"""Keeps chunks on disk for a second pass."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TypeVar

T = TypeVar("T")


class Spool(Generic[T]):
    """A list in a nameless temporary file in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 (`close` closes it)
        self._starts: list[int] = []
        self.close = weakref.finalize(self, self._file.close)

    def append(self, chunk: T) -> None:
        self._starts.append(self._file.seek(0, os.SEEK_END))
        pickle.dump(chunk, self._file, pickle.HIGHEST_PROTOCOL)

    def __iter__(self) -> Iterator[T]:
        for start in self._starts:
            self._file.seek(start)  # Another pass may be under way.
            yield pickle.load(self._file)
