"""What a comparison needs to know of one table, as one model reads it."""

import functools

import numpy as np
import pandas as pd
from scipy import sparse

from keras_llda.analysis.part import Part
from keras_llda.analysis.proportions import Proportions
from keras_llda.analysis.sample import Sample
from keras_llda.analysis.shares import GroupShares
from keras_llda.analysis.topics import TopicTable
from keras_llda.common.errors import InputError

_MOST_ROWS = 50_000


class RowSample:
    """The answers for rows that are chosen by their numbers, so the same for any model."""

    def __init__(self, num_topics: int) -> None:
        self._keys = np.zeros(0, np.uint64)
        self.topics, self.novelty = sparse.csr_array((0, num_topics)), np.zeros(0)

    def add(self, part: Part) -> None:
        keys = np.concatenate([self._keys, pd.util.hash_array(part.frame.index.to_numpy(np.int64))])
        kept, novelty = np.argsort(keys)[:_MOST_ROWS], part.documents.novelty
        novelty = np.full(len(part.frame), 0.5) if novelty is None else novelty[part.row_documents]
        self._keys = keys[kept]
        self.topics = sparse.vstack([self.topics, part.row_topics], format="csr")[kept]
        self.novelty = np.concatenate([self.novelty, novelty])[kept]


class Profile:
    """Takes a table's parts, as `GroupShares` does."""

    def __init__(self, topics: TopicTable) -> None:
        self.topics, self._shares = topics, GroupShares(topics)
        self.sample, self.rows = Sample(), RowSample(len(topics.merged_names))

    def add(self, part: Part) -> None:
        for sums in (self._shares, self.sample, self.rows):
            sums.add(part)

    @functools.cached_property
    def shares(self) -> Proportions:
        if self.sample.documents.empty:
            raise InputError("A table to compare has only empty rows. Give one with contents.")
        return self._shares.whole()
