"""Finds the neighbours of items whose rows are scattered over files."""

from typing import IO

import numpy as np
import tensorflow as tf

from keras_llda.ops.context import Surroundings


class Neighbours:
    """Keeps the items' beliefs in a file, in their documents' order, and a few numbers a row.

    Args:
        documents: Each row's document.
        order: Numbers that sort the rows. None keeps their order.
        present: Whether each row has weight. The others are no one's neighbour.
    """

    def __init__(
        self,
        documents: np.ndarray,
        order: np.ndarray | None,
        present: np.ndarray,
        num_topics: int,
        file: IO[bytes],
    ) -> None:
        self._documents, self._present = documents, present
        rows = np.lexsort([documents] if order is None else [order, documents])
        self._places = np.empty(len(rows), np.int64)  # how many rows with weight come earlier
        self._places[rows] = np.cumsum(present[rows]) - present[rows]
        sizes = np.bincount(documents[present], minlength=documents.max() + 1)
        self._offsets = np.concatenate([[0], np.cumsum(sizes)])
        self._beliefs = np.memmap(file, np.float32, "w+", shape=(sizes.sum() + 1, num_topics))

    def store(self, rows: np.ndarray, beliefs: np.ndarray) -> None:
        present = self._present[rows]
        self._beliefs[self._places[rows[present]]] = beliefs[present]

    def around(self, rows: np.ndarray, counts: tf.Tensor) -> Surroundings:
        places, documents = self._places[rows], self._documents[rows]
        first, end = self._offsets[documents], self._offsets[documents + 1]
        following = places + self._present[rows]

        def neighbour(j: int) -> tf.Tensor:
            wanted = following + j - 1 if j > 0 else places + j
            # The last row is all zeros.
            return tf.constant(
                self._beliefs[np.where((wanted >= first) & (wanted < end), wanted, -1)]
            )

        before, after = (tf.cast(n, tf.float32) for n in (places - first, end - following))
        return Surroundings(counts, neighbour, before, after)
