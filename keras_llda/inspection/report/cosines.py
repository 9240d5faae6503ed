"""The coherence of topics of vectors or images."""

import itertools
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from keras_llda.analysis.part import Part
from keras_llda.common.errors import TopicWarning
from keras_llda.data.corpus import UNKNOWN
from keras_llda.inference.tables import TableReader


class Cosines:
    """Vectors are centred on the whole table's mean, so all parts but the last are read again."""

    def __init__(self, num_topics: int) -> None:
        self._num_topics = num_topics
        self._topics: list[np.ndarray] = []  # of each part's items, in a byte or two each
        self._total: np.ndarray | float = 0.0
        self._last = np.zeros((0, 0))

    def add(self, part: Part) -> None:
        present = part.alone.topics != UNKNOWN
        topics = np.where(present, part.items.topics, UNKNOWN)
        self._topics.append(topics.astype(np.min_scalar_type(-self._num_topics)))
        self._total += part.corpus.items.sum(axis=0, dtype=float, where=present[:, None])
        self._last = part.corpus.items

    def means(self, reader: TableReader, frames: Iterable[pd.DataFrame]) -> np.ndarray:
        """The mean cosine over all pairs of each topic's vectors, from the length of their sum."""
        count = self._num_topics
        sizes = np.sum([np.bincount(own[own >= 0], minlength=count) for own in self._topics], 0)
        mean = np.float32(self._total / max(sizes.sum(), 1))
        earlier = itertools.islice(frames, len(self._topics) - 1)
        parts = itertools.chain((reader.corpus(frame).items for frame in earlier), [self._last])
        sums = np.zeros((count, self._last.shape[1]))
        with warnings.catch_warnings(action="ignore", category=TopicWarning):  # given already
            for topics, vectors in zip(self._topics, parts, strict=True):
                if (present := topics != UNKNOWN).any():
                    members = sparse.eye_array(count, dtype=np.float32, format="csc")
                    sums += members[:, topics[present]] @ normalize(
                        vectors[present] - mean, copy=False
                    )
        pairs = np.where(sizes > 1, sizes * (sizes - 1), np.nan)
        return np.clip((np.square(sums).sum(axis=1) - sizes) / pairs, -1, 1)
