"""All the documents that a model trains on, in parts that each fit in memory."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.padding import Part
from keras_llda.streaming.spool import Spool


class Documents:
    """A prepared corpus is one part.

    Args:
        spool: All documents, if `corpus` is only a sample of them.
        numbers: Then, the number in the spool of each document of `corpus`.
    """

    def __init__(
        self, corpus: Corpus, spool: Spool | None = None, numbers: np.ndarray | None = None
    ) -> None:
        # Only calibration needs the evidence, and batches are quicker without it.
        self.corpus, self.spool = dataclasses.replace(corpus, evidence=None), spool
        self._numbers = np.arange(corpus.num_documents) if numbers is None else numbers
        self.num_parts = spool.num_parts if spool else 1
        self.masses = spool.masses if spool else corpus.masses
        self.supervised = spool.census.supervised if spool else corpus.supervised
        self.labels = spool.census.labels if spool else corpus.labels
        self.has_item_labels = bool((corpus.item_labels != UNKNOWN).any())

    def usable(self, held_out: np.ndarray, labelled_only: bool = False) -> np.ndarray:
        """Marks the documents with evidence, less `corpus`'s `held_out` and their copies."""
        usable = (self.masses > 0) & (self.supervised | (not labelled_only))
        usable[self._numbers[held_out]] = False
        if self.spool:
            usable &= ~self.spool.copies_of(held_out)
        return usable

    def parts(self, usable: np.ndarray, order: np.ndarray | None = None) -> Iterator[Part]:
        """Yields what each part has of the `usable` documents, if it has any."""
        for number in range(self.num_parts) if order is None else order:
            part = self.spool.part(number) if self.spool else Part.whole(self.corpus)
            kept = np.flatnonzero(usable[part.ids] & (part.corpus.masses > 0))
            if len(kept):
                yield part.subset(kept)
