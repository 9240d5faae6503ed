"""What surrounds an item: its document's other items, its neighbours and its position."""

from collections.abc import Callable
from typing import NamedTuple, Self

import tensorflow as tf

from keras_llda.ops.special import digamma

# Neighbours at these distances share their weights, on each side of the item.
BANDS = ((1,), (2,), (3, 4), (5, 6, 7, 8))
REACH = BANDS[-1][-1]
_CONCENTRATION = 0.5
# Brings a neighbour's belief to about the size of the other features.
_NEIGHBOUR_SCALE = 2.0
_PLACES_FROM_AN_END, _FRACTIONS = 3, 5


class Surroundings(NamedTuple):
    """For items of any shape. An item without weight is no one's neighbour, and has no place."""

    counts: tf.Tensor  # the other items' beliefs, summed, [..., K]
    # The belief of the j-th next item, or an earlier one if j < 0. It is 0 where there is none.
    neighbour: Callable[[int], tf.Tensor] = lambda j: 0.0
    before: tf.Tensor = 0.0  # the number of earlier items, [...]
    after: tf.Tensor | None = None  # None in a stream, where they are still to come

    @classmethod
    def in_documents(cls, beliefs: tf.Tensor, weights: tf.Tensor) -> Self:
        """`beliefs` is [D, N, K], and `weights` is [D, N]."""
        own = beliefs * weights[..., None]
        others = tf.nn.relu(tf.reduce_sum(own, axis=1, keepdims=True) - own)
        present = tf.cast(weights > 0, tf.float32)
        before = tf.cumsum(present, axis=1, exclusive=True)
        after = tf.cumsum(present, axis=1, exclusive=True, reverse=True)
        return cls(others, _look_up(_sequence(beliefs, weights), weights), before, after)

    @classmethod
    def in_stream(
        cls, beliefs: tf.Tensor, weights: tf.Tensor, counts: tf.Tensor, recent: tf.Tensor | None
    ) -> Self:
        """`counts` is what each item finds, [D, N, K], and `recent` is [D, REACH, K]."""
        neighbour = _look_up(_sequence(beliefs, weights, recent), weights)
        return cls(counts, neighbour, tf.reduce_sum(counts, axis=-1), None)

    def of_document(self) -> tf.Tensor:
        """ψ(α + the others' counts): Eq. 16's term, without the item's own belief."""
        expected = digamma(_CONCENTRATION + self.counts)
        return expected - tf.reduce_mean(expected, axis=-1, keepdims=True)

    def of_neighbours(self) -> list[tf.Tensor]:
        """A sum of beliefs for each band before the item, and then for each one after it."""
        sides = (-1,) if self.after is None else (-1, 1)
        return [
            tf.add_n([self.neighbour(side * j) for j in band]) * _NEIGHBOUR_SCALE / len(band) ** 0.5
            for side in sides
            for band in BANDS
        ]

    def of_position(self) -> tf.Tensor:
        """Marks the first and last places, and how far through its document the item is."""
        if self.after is None:
            doublings = tf.minimum(tf.math.log1p(self.before) / tf.math.log(2.0), _FRACTIONS - 1)
            parts = [_hats(self.before, _PLACES_FROM_AN_END), _hats(doublings, _FRACTIONS)]
            return tf.concat(parts, axis=-1)
        fraction = (self.before + 0.5) / (self.before + self.after + 1)
        parts = [_hats(count, _PLACES_FROM_AN_END) for count in (self.before, self.after)]
        return tf.concat([*parts, _hats(fraction * (_FRACTIONS - 1), _FRACTIONS)], axis=-1)


def num_positions(sides: int) -> int:
    """The width of `of_position`."""
    return sides * _PLACES_FROM_AN_END + _FRACTIONS


def most_recent(beliefs: tf.Tensor, weights: tf.Tensor, recent: tf.Tensor) -> tf.Tensor:
    """Returns the beliefs of the last REACH items, once these have followed `recent`."""
    count = tf.reduce_sum(tf.cast(weights > 0, tf.int32), axis=1, keepdims=True)
    return tf.gather(_sequence(beliefs, weights, recent), count + tf.range(REACH), batch_dims=1)


def _sequence(beliefs: tf.Tensor, weights: tf.Tensor, recent: tf.Tensor | None = None) -> tf.Tensor:
    """Closes the gaps between the items that have weight, and adds REACH places at each end."""
    present = tf.cast(weights > 0, tf.float32)
    order = tf.argsort(1 - present, axis=1, stable=True)
    closed = tf.gather(beliefs * present[..., None], order, batch_dims=1)
    if recent is None:
        return tf.pad(closed, [[0, 0], [REACH, REACH], [0, 0]])
    return tf.pad(tf.concat([recent, closed], axis=1), [[0, 0], [0, REACH], [0, 0]])


def _look_up(sequence: tf.Tensor, weights: tf.Tensor) -> Callable[[int], tf.Tensor]:
    present = tf.cast(weights > 0, tf.int32)
    next_place = REACH + tf.cumsum(present, axis=1)

    def neighbour(j: int) -> tf.Tensor:
        places = next_place + j - (1 if j > 0 else present)
        return tf.gather(sequence, places, batch_dims=1)

    return neighbour


def _hats(values: tf.Tensor, count: int) -> tf.Tensor:
    """One-hot at the whole numbers below `count`, and linear between them."""
    return tf.nn.relu(1 - tf.abs(values[..., None] - tf.range(count, dtype=tf.float32)))
