"""Shares work among the processes of a cluster, which need no common disk."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from keras_llda.common.errors import InputError
from keras_llda.common.packing import pack, unpack
from keras_llda.common.threads import map_parts
from keras_llda.distribute.strategies import from_worker, place_among_workers

_BYTES_AT_ONCE = 2**26


@dataclasses.dataclass(frozen=True)
class Workers:
    """All of them must call the same methods in the same order. By default there is only one."""

    strategy: tf.distribute.Strategy | None = None

    @property
    def index(self) -> int:
        """The chief's is 0."""
        return place_among_workers(self.strategy)[0]

    @property
    def count(self) -> int:
        return place_among_workers(self.strategy)[1]

    def own(self, sizes: Sequence[float]) -> list[int]:
        """Returns this worker's tasks, of those with these sizes. The least busy takes the next."""
        loads, own = np.zeros(self.count), []
        for task in np.argsort(np.negative(sizes), kind="stable").tolist():
            worker = loads.argmin()
            loads[worker] += sizes[task] + 1
            if worker == self.index:
                own.append(task)
        return sorted(own)

    def gather(self, value: Any) -> list:
        """Returns every worker's value: lists and dictionaries of plain values and arrays."""
        if self.count == 1:
            return [value]
        packed = pack(value)
        return [unpack(self._from(sender, packed)) for sender in range(self.count)]

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """Waits for the others, and stops all at a mistake in the input that only one has seen."""
        try:
            yield
        except InputError as error:
            self.gather(str(error))
            raise
        if message := next(filter(None, self.gather(None)), None):
            raise InputError(message)

    def share(
        self,
        folder: Path,
        sizes: Sequence[float],
        write: Callable[[int], None],
        description: str = "",
        verbose: bool = False,
        threads: int = 1,
    ) -> None:
        """Does this worker's tasks, which write into an empty folder, and fetches the others'."""
        with self.together():
            list(map_parts(write, self.own(sizes), description, verbose, threads))
        own = {file.name: file.stat().st_size for file in folder.iterdir()}
        for sender, files in enumerate(self.gather(own) if self.count > 1 else ()):
            for name, size in files.items():
                self._copy(sender, folder / Path(name).name, size)

    def _copy(self, sender: int, file: Path, size: int) -> None:
        is_own = sender == self.index
        with file.open("rb" if is_own else "wb") as stream:
            for _ in range(0, size, _BYTES_AT_ONCE):
                piece = self._from(sender, stream.read(_BYTES_AT_ONCE) if is_own else b"")
                if not is_own:
                    stream.write(piece)

    def _from(self, sender: int, payload: bytes) -> bytes:
        return from_worker(self.strategy, payload, is_sender=sender == self.index)
