"""The folder in which a run keeps what it has made of its input."""

import contextlib
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import duckdb

from keras_llda.common import disk
from keras_llda.common.errors import InputError
from keras_llda.common.ram import release_unused
from keras_llda.distribute.workers import Workers


class Store(NamedTuple):
    """Each step of the work has a folder, which is there whole or not at all.

    Attributes:
        prepared: What `prepare` wrote. Steps are looked for there first, and it is never changed.
        lasts: Whether a later run may use the folder, even after a power cut.
        is_output: Whether the folder is for `prepare`, which writes parts of any table.
    """

    folder: Path
    workers: Workers = Workers()
    prepared: Path | None = None
    lasts: bool = False
    is_output: bool = False
    verbose: bool = False

    def step(self, name: str, write: Callable[[Path], None]) -> Path:
        """Returns the step's folder. If any worker lacks it, all call `write` with an empty one."""
        name = f"_{name}"  # so that its files are never taken for input
        folder = self.folder / name
        if self.prepared is not None and (self.prepared / name).is_dir():
            folder = self.prepared / name
        if all(self.workers.gather(folder.is_dir())):
            return folder
        folder, draft = self.folder / name, self.folder / f"{name}.draft"
        advice = "Name a folder with more room as checkpoint_dir (--checkpoint-dir)."
        with (
            contextlib.nullcontext() if self.is_output else keeping_rows(self.folder.parent, advice)
        ):
            for stale in (folder, draft):
                shutil.rmtree(stale, ignore_errors=True)
            draft.mkdir()
            try:
                release_unused()
                write(draft)
            except BaseException:
                shutil.rmtree(draft, ignore_errors=True)
                raise
            release_unused()
            if self.lasts:
                disk.flush(draft)
            return draft.rename(folder)


@contextlib.contextmanager
def keeping_rows(folder: Path, advice: str) -> Iterator[None]:
    """Turns a full disk into an `InputError`."""
    try:
        yield
    except (OSError, duckdb.IOException, duckdb.OutOfMemoryException) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise InputError(f"Cannot keep the rows in {folder}: {reason}. {advice}") from error
