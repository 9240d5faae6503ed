"""An optimiser for large tables of which each step touches a few rows."""

from typing import Any

import keras
import tensorflow as tf


class RowAdagrad(keras.optimizers.Optimizer):
    """Adagrad with one accumulator a row, which reads and writes only the rows in the batch.

    A row whose gradients so far are small beside `damping` moves as under plain gradient descent.
    Adam would give a word seen once as large a step as any other, and overfit.
    """

    def __init__(self, learning_rate: Any, damping: float = 0.01) -> None:
        super().__init__(learning_rate=learning_rate, name="row_adagrad")
        self.damping = damping

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        self._squares = [
            self.add_variable((table.shape[0], 1), name="squares") for table in variables
        ]

    def update_step(self, gradient: tf.IndexedSlices, variable: Any, learning_rate: Any) -> None:
        squares = self._squares[self._get_variable_index(variable)]
        rows, positions = tf.unique(gradient.indices)
        values = tf.math.unsorted_segment_sum(gradient.values, positions, tf.size(rows))
        new_squares = tf.reduce_mean(tf.square(values), axis=1, keepdims=True)
        steps = learning_rate * tf.math.rsqrt(
            tf.gather(squares.value, rows) + new_squares + self.damping**2
        )
        self.assign_add(squares, tf.IndexedSlices(new_squares, rows))
        self.assign_sub(variable, tf.IndexedSlices(steps * values, rows))
