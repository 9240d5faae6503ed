"""Takes checkpoints while a run trains, and on Ctrl-C, and hands the last one to every worker."""

import contextlib
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf

from keras_llda.distribute.agreement import on_any_worker
from keras_llda.distribute.strategies import from_chief, is_chief
from keras_llda.errors import InputError, TopicWarning
from keras_llda.saving.checkpoints import CheckpointFolder, decode, encode

# Checkpoints are this many seconds apart, or more if they would take over a twentieth of the time.
_LEAST_INTERVAL, _COST_FACTOR = 10.0, 20


def agreed(strategy: tf.distribute.Strategy, value: Any) -> Any:
    """Returns the chief's value on every worker: other processors may round differently."""
    if strategy.num_replicas_in_sync == 1:
        return value
    return decode(from_chief(strategy, encode(value)))


class Checkpointer(keras.callbacks.Callback):
    """Only the chief reads and writes, so workers need no shared disk.

    Args:
        folder: None to keep no checkpoints.
        fingerprint: Of the data and the settings.
    """

    def __init__(
        self, folder: CheckpointFolder | None, fingerprint: str, strategy: tf.distribute.Strategy
    ) -> None:
        super().__init__()
        self.folder, self.strategy = folder, strategy
        self._writes = folder is not None and is_chief(strategy)
        self._due = time.monotonic() + _LEAST_INTERVAL
        self._signal: int | None = None
        self.saved_on_signal = False
        if on_any_worker(strategy, agreed(strategy, fingerprint) != fingerprint):
            raise InputError("The workers differ in their data or settings. Give all the same.")
        self._name = folder.claim(fingerprint) if folder and self._writes else ""

    def last(self) -> Any:
        """Returns the state that an earlier run saved, or None."""
        state = None
        if self.folder and self._writes:
            state = self.folder.read(self._name)
            if others := self.folder.unmatched(self._name):
                message = (
                    f"{self.folder.path} holds files for other data or settings: "
                    f"{', '.join(path.name for path in others)}. This run neither uses nor "
                    "deletes them. Repeat their run to resume it, or delete them."
                )
                warnings.warn(message, TopicWarning, stacklevel=2)
        return agreed(self.strategy, state)

    @contextlib.contextmanager
    def watching(self, state: Callable[[int], Any]) -> Iterator[None]:
        """Wraps a run, whose `state` before a step of the present epoch is saved when due."""
        self._state, self._handlers = state, {}
        if self.folder and threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):
                    self._handlers[number] = signal.signal(number, self._note_signal)
        try:
            yield
        finally:
            self._restore_handlers()
        if self._signal:  # It came after the last step began.
            self._pass_on_signal()

    def on_train_batch_begin(self, batch: int, logs: dict[str, Any] | None = None) -> None:
        stops = on_any_worker(self.strategy, self._signal is not None)
        if self._writes and (stops or time.monotonic() > self._due):
            self._save(batch)
            self.saved_on_signal = stops and self._writes
        if stops:
            self._pass_on_signal()

    def _save(self, step: int) -> None:
        assert self.folder is not None
        began = time.monotonic()
        try:
            self.folder.write(self._name, self._state(step))
        except InputError as error:  # A full disk must not cost the user the run itself.
            self._writes = False
            warnings.warn(f"Checkpoints have stopped. {error}", TopicWarning, stacklevel=2)
        now = time.monotonic()
        self._due = now + max(_LEAST_INTERVAL, _COST_FACTOR * (now - began))

    def _note_signal(self, number: int, _: Any) -> None:
        # A second Ctrl-C then stops at once.
        self._restore_handlers()
        self._signal = number

    def _restore_handlers(self) -> None:
        while self._handlers:
            signal.signal(*self._handlers.popitem())

    def _pass_on_signal(self) -> None:
        number, self._signal = self._signal or signal.SIGINT, None
        self._restore_handlers()
        signal.raise_signal(number)
