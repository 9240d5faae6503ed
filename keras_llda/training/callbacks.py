"""Keras callbacks for `LogisticLDA`."""

import dataclasses
import math

import keras
import numpy as np

from keras_llda.common.checks import check_count
from keras_llda.common.errors import InputError
from keras_llda.data.corpus import Corpus
from keras_llda.data.padding import Arrays
from keras_llda.distribute.broadcast import broadcast
from keras_llda.encoders.base import prepare
from keras_llda.inference.running import check_model
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.training.label_sets import LabelSetScorer
from keras_llda.training.scorers import NOTHING_TO_SCORE, CompletionScorer, LabelScorer, Scorer
from keras_llda.training.scores import Score, best_epoch

__all__ = ["Validation"]

Logs = dict[str, float] | None


@dataclasses.dataclass
class Curve:
    """What a validation set showed before training and after each epoch. Checkpoints hold it."""

    observations: list[Arrays] = dataclasses.field(default_factory=list)
    losses: list[float] = dataclasses.field(default_factory=list)
    best_weights: list[np.ndarray] = dataclasses.field(default_factory=list)
    finite: bool = True  # whether the training loss stayed so

    def epochs_without_progress(self, least: float) -> int:
        best = 0
        for epoch, loss in enumerate(self.losses):
            if loss + least < self.losses[best]:
                best = epoch
        return len(self.losses) - 1 - best


class Validation(keras.callbacks.Callback):
    """Scores the start and each epoch on a validation set, stops early, and keeps the best.

    With labels for every topic, the loss is the Brier loss after calibration, and it logs
    `val_accuracy` and `val_item_accuracy`. Without, it logs `val_context_gain`: how well one half
    of a document predicts the other. Unlike Keras's `EarlyStopping`, it goes back to the start if
    that is clearly better than every epoch.

    Args:
        validation: A corpus that the model is not trained on, raw or prepared.
        patience: Stop after this many epochs without progress. None never stops.
        start_from_epoch: Never stop before this many epochs.
        restore_best_weights: Whether the encoder ends with the weights of `best_epoch`.

    Attributes:
        best_epoch: How many epochs were best, from 0 for the start. Refit with that many.
    """

    def __init__(
        self,
        validation: Corpus,
        *,
        patience: int | None = 2,
        start_from_epoch: int = 0,
        restore_best_weights: bool = True,
    ) -> None:
        super().__init__()
        if not isinstance(validation, Corpus):
            raise InputError(f"validation must be a Corpus. Received: {type(validation).__name__}")
        self.validation, self.restore_best_weights = validation, restore_best_weights
        self.patience = math.inf if patience is None else check_count("patience", patience)
        self.start_from_epoch = check_count("start_from_epoch", start_from_epoch, least=0)
        self.best_epoch, self.curve = 0, Curve()
        self.scorer: Scorer | None = None  # Folds may share one.
        self._scores: list[Score] = []
        self._was_used = False

    @property
    def _held_out(self) -> np.ndarray:
        """The documents that training must leave out, of the corpus that was split."""
        return self.validation._split.held_out

    def on_train_begin(self, logs: Logs = None) -> None:
        check_model(self.model)
        if self._was_used:
            self.curve, self.scorer = Curve(), None
        self._was_used = True
        self._prepared = prepare(self.model.encoder, self.validation)
        is_own = self.scorer is None
        self.scorer = self.scorer or scorer_for(self.model, self._prepared)
        self._scores = [self.scorer.score([seen]) for seen in self.curve.observations]
        self.best_epoch = best_epoch(self._scores)
        if not self._scores:
            self._observe(logs)
        if is_own and not len(self._scores[0].losses):
            raise InputError(NOTHING_TO_SCORE)

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        assert self.scorer is not None
        if (epoch + 1) % self.scorer.every and epoch + 1 < self.params["epochs"]:
            return
        self._observe(logs)
        stalled = self.curve.epochs_without_progress(self.scorer.least_progress)
        if stalled >= self.patience and epoch + 1 >= self.start_from_epoch:
            self.model.stop_training = True

    def on_train_end(self, logs: Logs = None) -> None:
        if self.restore_best_weights and self.curve.best_weights:
            for variable, value in zip(self._weights(), self.curve.best_weights, strict=True):
                variable.assign(value)

    def _observe(self, logs: Logs) -> None:
        assert self.scorer is not None
        seen = self.scorer.observe(self._prepared, logs or {})
        seen = broadcast(self.model.distribute_strategy, seen)
        score = self.scorer.score([seen])
        self.curve.observations.append(seen)
        self.curve.losses.append(self.scorer.stopping_loss(score))
        self._scores.append(score)
        self.best_epoch = best_epoch(self._scores)
        if self.restore_best_weights and self.best_epoch == len(self._scores) - 1:
            self.curve.best_weights = [variable.numpy() for variable in self._weights()]
        if logs is not None:
            logs |= {
                f"val_{name}": value for name, value in score.metrics.items() if name not in logs
            }

    def _weights(self) -> list[keras.Variable]:
        layers = self.model.encoder, self.model.head, self.model.context
        return [weight for layer in layers if layer is not None for weight in layer.weights]


def scorer_for(model: LogisticLDA, validation: Corpus) -> Scorer:
    whole = validation._split.whole
    if own := model.scorer_class:
        return own(model, whole)
    if model.has_label_sets:
        return LabelSetScorer(model, whole)
    counts = whole.label_counts(model.num_topics)
    if len(counts) > model.num_topics:
        raise InputError(f"A label must be below num_topics. Received: {len(counts) - 1}")
    # Labels on some topics cannot show whether the others have fallen out of use. But a separate
    # validation set may lack a rare class.
    has_all = counts.all() or (validation.split_from is None and validation.supervised.all())
    by_labels = has_all or (model.objective.needs_labels and counts.any())
    if by_labels and np.count_nonzero(counts) < 2:
        raise InputError("A validation set needs the labels of two classes or more.")
    return (LabelScorer if by_labels else CompletionScorer)(model, whole)
