"""An optimiser for large tables of which each step touches a few rows."""

from collections.abc import Callable

import keras
import tensorflow as tf
from keras.optimizers.schedules import LearningRateSchedule

from keras_llda.common.checks import check_number
from keras_llda.common.plan import Plan
from keras_llda.layers.base import serializable, under_xla

__all__ = ["RowAdagrad"]

_DECAY_STEPS = 2000


@serializable
class RowAdagrad(keras.optimizers.Optimizer):
    """Adagrad with one accumulator a row, which reads and writes only the rows in the batch.

    For row i of a table θ, with the gradient g_i:

        s_i ← s_i + mean(g_i²)
        θ_i ← θ_i − learning_rate · g_i / √(s_i + damping²)

    A row whose gradients so far are small beside `damping` moves as under plain gradient descent.
    Adam would give a word seen once as large a step as any other, and overfit. So this suits a
    table of terms whose weights are nearly right already.

    Args:
        learning_rate: A number, a Keras schedule, or a function without arguments.
        damping: The size of gradient below which steps shrink with the gradient.
        name: The optimiser's name.
        **kwargs: Those of any Keras optimiser, such as `clipnorm`, `weight_decay` and `use_ema`.
            They work on whole tables, so a step then costs as much as a dense one.

    Shapes:
        A weight of [rows, ...] has accumulators of [rows, 1, ...].

    Examples:
        A large gradient moves its row by the learning rate, and a small one by less.

        >>> table = keras.Variable(np.zeros((3, 1), "float32"))
        >>> optimizer = RowAdagrad(learning_rate=0.1)
        >>> optimizer.apply([tf.constant([[-5.0], [-0.001], [0.0]])], [table])
        >>> print(table.numpy().round(2).ravel())
        [0.1  0.01 0.  ]
    """

    def __init__(
        self,
        learning_rate: float | LearningRateSchedule | Callable[[], float] = 0.1,
        damping: float = 0.01,
        name: str = "row_adagrad",
        **kwargs: object,
    ) -> None:
        super().__init__(learning_rate=learning_rate, name=name, **kwargs)
        self.damping = check_number("damping", damping)

    @property
    def sums_repeated_rows(self) -> bool:
        """Whether it takes sparse gradients as they come. These options need dense ones."""
        clips = self.clipnorm or self.global_clipnorm or self.clipvalue
        return not (clips or self.gradient_accumulation_steps or self.loss_scale_factor)

    def build(self, variables: list[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._squares = [
            self.add_variable(_one_a_row(table.shape), name="squares") for table in variables
        ]

    def update_step(
        self,
        gradient: tf.Tensor | tf.IndexedSlices,
        variable: tf.Variable,
        learning_rate: tf.Tensor,
    ) -> None:
        squares = self._squares[self._get_variable_index(variable)]
        within_row = list(range(1, len(variable.shape)))
        if not isinstance(gradient, tf.IndexedSlices):
            self.assign_add(squares, tf.reduce_mean(tf.square(gradient), within_row, keepdims=True))
            steps = learning_rate * tf.math.rsqrt(squares.value + self.damping**2)
            self.assign_sub(variable, steps * gradient)
            return
        rows, positions = _distinct(gradient.indices, variable.shape[0])
        values = tf.math.unsorted_segment_sum(gradient.values, positions, tf.size(rows))
        new_squares = tf.reduce_mean(tf.square(values), within_row, keepdims=True)
        steps = learning_rate * tf.math.rsqrt(
            tf.gather(squares.value, rows) + new_squares + self.damping**2
        )
        self.assign_add(squares, tf.IndexedSlices(new_squares, rows))
        self.assign_sub(variable, tf.IndexedSlices(steps * values, rows))

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "damping": self.damping}


def from_plan(plan: Plan) -> keras.optimizers.Optimizer | None:
    """Returns None for a plan without gradient steps."""
    if plan.optimizer is None:
        return None
    rate = keras.optimizers.schedules.ExponentialDecay(
        plan.learning_rate, _DECAY_STEPS, plan.learning_rate_decay, staircase=True
    )
    return {"adam": keras.optimizers.Adam, "row_adagrad": RowAdagrad}[plan.optimizer](rate)


def _one_a_row(shape: tf.TensorShape) -> tuple[int, ...]:
    return tuple(1 if axis else size for axis, size in enumerate(shape))


def _distinct(indices: tf.Tensor, num_rows: int) -> tuple[tf.Tensor, tf.Tensor]:
    """As `tf.unique`. XLA needs fixed shapes, so there repeats stay, with no position at them."""
    if not under_xla():
        return tf.unique(indices)
    first = tf.math.unsorted_segment_min(tf.range(tf.size(indices)), indices, num_rows)
    return indices, tf.gather(first, indices)
