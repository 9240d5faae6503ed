"""Trains a network with `model.fit`, in an order that can be taken up again at any step."""

from collections.abc import Iterator, Sequence
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import keras
import numpy as np
import tensorflow as tf

from keras_llda.data.batches import as_dataset, batch_spec
from keras_llda.data.padding import Batch, Part, ShuffledBatches
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.training.documents import Documents

_STEPS_PER_EXECUTION = 32


class _Seeded(Protocol):
    @property
    def seed(self) -> int: ...


AnyPlan = TypeVar("AnyPlan", bound=_Seeded)


class Position(NamedTuple):
    """All that a run needs to go on."""

    epoch: int
    step: int
    variables: list[np.ndarray]  # weights, statistics, the optimiser's and dropout's state


def sibling(network: LogisticLDA, **changes: Any) -> LogisticLDA:
    """Returns a model with the same encoder, a copy of the calibration, and other arguments."""
    model = type(network)(**network._shared_arguments() | changes)
    model.calibration.take_weights(network.calibration.get_weights())
    return model


class BaseFitter(keras.callbacks.Callback, Generic[AnyPlan]):
    """Trains the encoder of `network`, which itself gets no objective's or optimiser's state.

    Tracing takes longer than a small fold's training, so every fold shares one compiled model.
    Under a strategy that model has a copy of the encoder, so `network` stays on one device.
    """

    def __init__(
        self,
        plan: AnyPlan,
        documents: Documents,
        network: LogisticLDA,
        strategy: tf.distribute.Strategy,
    ) -> None:
        super().__init__()
        self.plan, self.documents, self.network = plan, documents, network
        self._replicas = strategy.num_replicas_in_sync
        self.epoch, self._skipped, self._steps = 0, 0, 1
        everything = self._usable(np.zeros(0, int))
        batches = self._batches(next(documents.parts(everything)))
        self._dataset = as_dataset(self._epoch_batches, batch_spec(batches))
        self._steps_a_document = len(batches) / batches.part.corpus.num_documents
        self.steps_per_execution = _STEPS_PER_EXECUTION
        with strategy.scope():
            encoder = network.encoder
            if tf.distribute.has_strategy():
                encoder = type(encoder).from_config(encoder.get_config())
            self.set_model(self._compiled(encoder, batches))
        state = [*self.model.objective.weights, *self._optimizer_state()]
        # Zeros that are never written take no memory, however large the table of counts.
        self._first_state = [
            (
                variable,
                variable.numpy()
                if keras.ops.any(variable)
                else np.zeros(variable.shape, variable.dtype),
            )
            for variable in state
        ]

    def _compiled(self, encoder: keras.layers.Layer, first: ShuffledBatches) -> LogisticLDA:
        """Returns the model to train. `first` holds the batches of the first part."""
        raise NotImplementedError

    def _usable(self, held_out: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _batches(self, part: Part) -> ShuffledBatches:
        raise NotImplementedError

    def _prime(self) -> None:
        """Sets the objective's state before a run's first step."""

    def fit(
        self,
        held_out: np.ndarray,
        epochs: int,
        callbacks: Sequence[keras.callbacks.Callback],
        position: Position | None = None,
    ) -> None:
        """Goes on from `position`, or else from the encoder's weights, with all else new."""
        self._wanted = self._usable(held_out)
        self._steps = round(self._steps_a_document * self._wanted.sum())
        self._set_up(position)
        if epochs == 0 or not self._wanted.any():
            watchers = keras.callbacks.CallbackList(list(callbacks), model=self.model, epochs=0)
            watchers.on_train_begin()
            watchers.on_train_end()
            return
        if position is None:
            self._prime()
        self.model.fit(
            self._dataset,
            initial_epoch=self.epoch,
            epochs=epochs,
            callbacks=[self, *callbacks],
            shuffle=False,
            verbose=0,
        )

    def position(self, step: int) -> Position:
        """Returns the state before a step of this epoch, as Keras numbers it."""
        self._share_weights()
        values = [variable.numpy() for variable in self._variables()]
        return Position(self.epoch, self._skipped + step, values)

    def share_of_epoch(self, step: int) -> float:
        """An estimate, as the parts that are yet to come have not been cut into batches."""
        return min((self._skipped + step) / max(self._steps, 1), 1.0)

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        self._share_weights()
        self.epoch, self._skipped = epoch + 1, 0

    def _set_up(self, position: Position | None) -> None:
        self.epoch, self._skipped = position[:2] if position else (0, 0)
        state = zip(self._variables(), position.variables, strict=True) if position else None
        if self.model.encoder is not self.network.encoder:
            self.model.encoder.set_weights(self.network.encoder.get_weights())
        for variable, value in state or self._first_state:
            # A checkpoint of format 1 may have more terms than `most_terms`, the rarest last.
            variable.assign(value[: variable.shape[0]] if np.ndim(value) else value)
        self._share_weights()

    def _variables(self) -> list[keras.Variable]:
        return [*self.model.variables, *self._optimizer_state()]

    def _optimizer_state(self) -> list[keras.Variable]:
        return self.model.optimizer.variables if self.model.optimizer else []

    def _share_weights(self) -> None:
        if self.model.encoder is not self.network.encoder:
            self.network.encoder.set_weights(self.model.encoder.get_weights())

    def _epoch_batches(self) -> Iterator[Batch]:
        """The order depends on the seed and the epoch alone, so a run can resume at any step."""
        epoch, skip, seed = self.epoch, self._skipped, self.plan.seed
        order = np.random.default_rng([seed, epoch]).permutation(self.documents.num_parts)
        for number, part in enumerate(self.documents.parts(self._wanted, order), start=1):
            batches = self._batches(part)
            yield from batches.epoch(np.random.default_rng([seed, epoch, number]), skip)
            skip = max(skip - len(batches), 0)
