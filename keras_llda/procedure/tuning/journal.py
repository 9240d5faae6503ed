"""Keeps trials in a file, so that a search can resume."""

import contextlib
import json
import os
from collections.abc import Iterator
from typing import IO, Any

import optuna
from optuna.storages.journal import BaseJournalBackend

from keras_llda.common import locks
from keras_llda.common.errors import InputError
from keras_llda.common.folders import real_path
from keras_llda.common.settings import Settings
from keras_llda.common.version import __version__
from keras_llda.data.fingerprints import fingerprint

_START = b'{"op_code":'  # of every entry


def open_study(
    path: str | os.PathLike | None, data_fingerprint: str, settings: Settings
) -> optuna.Study:
    """Trials on other data or under other settings stay in the file, and are not used."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    storage = None if path is None else optuna.storages.JournalStorage(_Journal(path))
    name = fingerprint(__version__, settings._as_json(), data_fingerprint)
    return optuna.create_study(storage=storage, study_name=name, load_if_exists=True)


class _Journal(BaseJournalBackend):
    """Optuna's file of one entry a line, which several searches may share and a kill cannot spoil.

    Optuna's own backend fails on a torn line, and its lock outlives a killed process.
    """

    def __init__(self, path: str | os.PathLike) -> None:
        self._path, self._file = path, real_path(path)
        self._entries: list[dict[str, Any]] = []
        self._end = 0  # of the last whole line that was read
        with self._opened() as stream:
            stream.seek(0)
            torn_start = stream.read(2 * len(_START)).partition(_START)[0]
            if not _START.startswith(torn_start):
                raise InputError(
                    f"{path} is not a journal of trials, and is left as it is. Name another."
                )
            optuna_lock = self._file.with_name(f"{self._file.name}.lock")
            if optuna_lock.is_symlink():
                optuna_lock.unlink()

    def read_logs(self, log_number_from: int) -> list[dict[str, Any]]:
        with self._opened() as stream:
            self._catch_up(stream)
        return self._entries[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        lines = [json.dumps(log, separators=(",", ":")) + "\n" for log in logs]
        with self._opened() as stream:
            self._catch_up(stream)
            # No one else is writing, so an unfinished line is a killed search's.
            stream.truncate(self._end)
            stream.write("".join(lines).encode())
            stream.flush()
            os.fsync(stream.fileno())

    def _catch_up(self, stream: IO[bytes]) -> None:
        if stream.seek(0, os.SEEK_END) < self._end:
            raise InputError(f"{self._path} was deleted or cut during the search. Run it again.")
        stream.seek(self._end)
        for line in stream:
            if not line.endswith(b"\n"):
                break
            self._end += len(line)
            # A torn entry never took effect, but a whole one may follow it on its line.
            with contextlib.suppress(ValueError):
                self._entries.append(json.loads(_START + line.rpartition(_START)[2]))

    @contextlib.contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with locks.holding(self._file, wait=True), self._file.open("a+b") as stream:
                yield stream
        except OSError as error:
            raise InputError(f"Cannot keep trials in {self._path}: {error.strerror}.") from error
