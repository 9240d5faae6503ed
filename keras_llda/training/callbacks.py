"""The Keras callbacks that `Trainer` steers `model.fit` with."""

import math
from typing import Any

import keras

from keras_llda.progress import progress_bar
from keras_llda.training.held_out import Judge
from keras_llda.training.predictions import Arrays

# A smaller fall of the held-out loss is no progress.
_LEAST_PROGRESS = 0.001


class HeldOutCurve(keras.callbacks.Callback):
    """Judges the model before training and after each epoch, and stops when it stalls."""

    def __init__(self, judge: Judge, held_out: Any, patience: float) -> None:
        super().__init__()
        self.judge, self.held_out, self.patience = judge, held_out, patience
        self.observations: list[Arrays] = []
        self._best_loss, self._best_epoch = math.inf, 0

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        self.on_epoch_end(-1, logs)

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        self.observations.append(self.judge.observe(self.held_out))
        verdict = self.judge.verdict(self.observations[-1:])
        if logs is not None:
            logs.update({f"val_{name}": value for name, value in verdict.scores.items()})
        if verdict.loss + _LEAST_PROGRESS < self._best_loss:
            self._best_loss, self._best_epoch = verdict.loss, epoch
        if epoch - self._best_epoch >= self.patience:
            self.model.stop_training = True


class FiniteLoss(keras.callbacks.Callback):
    """Stops at the end of an epoch whose loss is not finite."""

    failed = False

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        if logs and not math.isfinite(logs["loss"]):
            self.failed = self.model.stop_training = True


class Progress(keras.callbacks.Callback):
    """One bar for a run. With `open_ended`, the number of epochs is only an upper limit."""

    def __init__(self, description: str, open_ended: bool, show: bool) -> None:
        super().__init__()
        self.description, self.open_ended, self.show = description, open_ended, show

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        epochs = self.params["epochs"]
        total = None if self.open_ended else epochs
        self._bar = progress_bar(self.description, total, " epochs", self.show and epochs > 0)

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        shown = {k: v for k, v in (logs or {}).items() if k == "loss" or k.startswith("val_")}
        self._bar.set_postfix(shown, refresh=False)
        self._bar.update()

    def on_train_end(self, logs: dict[str, Any] | None = None) -> None:
        self._bar.close()
