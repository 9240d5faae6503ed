"""Cuts an epoch into executions: runs of up to `steps_per_execution` steps."""

import dataclasses
import itertools
from collections.abc import Iterator

import tensorflow as tf
from keras.src.backend.tensorflow.trainer import TFEpochIterator


@dataclasses.dataclass
class Execution:
    iterator: tf.data.Iterator
    steps: int
    ran_out: bool = False  # Set by whoever takes the steps.


class Epochs(TFEpochIterator):
    """Keras's epochs, with three differences.

    The last execution stops at `steps_per_epoch`. An epoch of unknown length runs to its own end,
    not to that of the first. And each pass over the data opens one iterator, not two.
    """

    _current_iterator: tf.data.Iterator | None
    _steps_seen: int

    @property
    def element_spec(self) -> object:
        return self._distributed_dataset.element_spec

    def _known_length(self) -> int | None:
        # A dataset that came distributed counts one worker's batches, which are not the steps.
        came_distributed = self._distribute_strategy.num_replicas_in_sync > 1 and (
            getattr(self.data_adapter, "_dataset", None) is self._distributed_dataset
        )
        return None if came_distributed else self.data_adapter.num_batches

    def _enumerate_iterator(self) -> Iterator[tuple[int, int, Execution]]:
        self.data_adapter.on_epoch_begin()
        length = self._known_length()
        used_up = length is not None and self._steps_seen >= length
        if self._current_iterator is None or used_up or not self.steps_per_epoch:
            self._current_iterator, self._steps_seen = iter(self._get_iterator()), 0
        wanted = self.steps_per_epoch or length
        for first in itertools.count(0, self.steps_per_execution):
            steps = self.steps_per_execution
            if wanted is not None:
                steps = min(steps, wanted - first)
            if steps <= 0:
                break
            self._steps_seen += steps
            execution = Execution(self._current_iterator, steps)
            yield first, first + steps - 1, execution
            if execution.ran_out:
                self._interrupted_warning()
                self._current_iterator = None
                break
        self.data_adapter.on_epoch_end()

    def _interrupted_warning(self) -> None:
        if self.steps_per_epoch:
            super()._interrupted_warning()
