"""Takes checkpoints while a run trains, and on Ctrl-C, and hands the last one to every worker."""

import contextlib
import dataclasses
import math
import signal
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.common.plan import Plan
from keras_llda.distribute.broadcast import broadcast
from keras_llda.distribute.strategies import is_chief, on_any_worker
from keras_llda.procedure.fitting import Fitter, Position
from keras_llda.procedure.job import Job
from keras_llda.saving.checkpoints import CheckpointFolder
from keras_llda.training.callbacks import Curve, Logs

# Checkpoints are this many seconds apart, or more if they would take over a twentieth of the time.
_LEAST_INTERVAL, _COST_FACTOR = 10.0, 20


@dataclasses.dataclass
class State:
    """How far a training has come. With the variables, it is all that a checkpoint holds."""

    plan: Plan
    notes: list[str]
    attempt: int = 1
    curves: list[Curve] = dataclasses.field(default_factory=list)  # of this attempt's runs so far
    position: Position | None = None  # in the last of those runs, until it has resumed
    holds_out_copies: bool = True
    runs: int = 0  # how many this process has begun, or passed over as they are done

    def next_run(self) -> tuple[Curve, bool]:
        """Returns the next run's curve, and whether the run ended before the checkpoint."""
        self.runs += 1
        if self.runs > len(self.curves):
            self.curves.append(Curve())
        return self.curves[self.runs - 1], self.runs < len(self.curves)

    def begin_again(self, plan: Plan) -> None:
        self.plan, self.attempt, self.curves, self.runs = plan, self.attempt + 1, [], 0


class Checkpointer(keras.callbacks.Callback):
    """Only the chief reads and writes, so workers need no shared disk.

    Args:
        folder: None to keep no checkpoints.
        fingerprint: Of the data and the settings.
    """

    def __init__(
        self,
        folder: CheckpointFolder | None = None,
        fingerprint: str = "",
        strategy: tf.distribute.Strategy | None = None,
    ) -> None:
        super().__init__()
        strategy = strategy or tf.distribute.get_strategy()
        self.folder, self.strategy = folder, strategy
        self._writes = folder is not None and is_chief(strategy)
        self._due = time.monotonic() + _LEAST_INTERVAL
        self._signal: int | None = None
        self.saved_on_signal = False
        if on_any_worker(strategy, broadcast(strategy, fingerprint) != fingerprint):
            raise InputError("The workers differ in their data or settings. Give all the same.")
        self._name = folder.claim(fingerprint) if folder and self._writes else ""

    def resume(self, job: Job, verbose: bool) -> State | None:
        """Returns the state that an earlier run of the job saved, if any."""
        if (saved := self._last()) is None:
            return None
        if "progress" in saved:
            saved = _from_classic_format_1(saved, job.plan)
        else:
            job.network.calibration.take_weights(saved["calibration"])
        position = Position(**saved["position"])
        if verbose:
            where = f"step {position.step} of epoch {position.epoch + 1}"
            print(f"Resuming from a checkpoint at {where}.", file=sys.stderr)
        return State(
            Plan.from_json(vars(job.plan) | saved["plan"]),
            saved["notes"],
            saved["attempt"],
            [Curve(**curve) for curve in saved["curves"]],
            position,
            saved.get("holds_out_copies", False),  # A run of format 1 goes on with its own folds.
        )

    def _last(self) -> dict[str, Any] | None:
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
        return broadcast(self.strategy, state)

    @contextlib.contextmanager
    def watching(self, state: State, fitter: Fitter) -> Iterator[None]:
        """Wraps a run, which is saved between two steps when that is due."""
        self._state, self._fitter, self._handlers = state, fitter, {}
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

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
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
            self.folder.write(self._name, self._saved(step))
        except InputError as error:  # A full disk must not cost the user the run itself.
            self._writes = False
            warnings.warn(f"Checkpoints have stopped. {error}", TopicWarning, stacklevel=2)
        now = time.monotonic()
        self._due = now + max(_LEAST_INTERVAL, _COST_FACTOR * (now - began))

    def _saved(self, step: int) -> dict[str, object]:
        names = "notes", "attempt", "holds_out_copies"
        return {name: getattr(self._state, name) for name in names} | {
            "plan": vars(self._state.plan),
            "curves": [vars(curve) for curve in self._state.curves],
            "position": self._fitter.position(step)._asdict(),
            "calibration": self._fitter.network.calibration.get_weights(),
        }

    def _note_signal(self, number: int, _: object) -> None:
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


def _from_classic_format_1(saved: dict[str, Any], plan: Plan) -> dict[str, Any]:
    """There, classic LDA kept its last scores in place of a curve."""
    progress, position = saved["progress"], saved["position"]
    is_validated = progress["held_out_epochs"] is not None
    epochs = progress["held_out_epochs"] if is_validated else position["epoch"]
    seen = {name: np.array([progress[name]]) for name in ("bound", "perplexity")}
    curve = {
        "observations": [seen] * (epochs + 1),
        "losses": [math.inf] * epochs + [-progress["bound"]],
    }
    curves = [curve, {}] if is_validated else [curve]
    return {"plan": vars(plan), "notes": [], "attempt": 1, "curves": curves, "position": position}
