"""Some whole documents of a table, with a model's predictions for them."""

import dataclasses
from functools import cached_property

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import sparse
from sklearn.preprocessing import normalize

from keras_llda.analysis.keys import content_keys
from keras_llda.analysis.scores import CALIBRATION_BINS
from keras_llda.analysis.topics import TopicTable
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.padding import Arrays
from keras_llda.inference.predictions import (
    Predictions,
    from_arrays,
    items_from_arrays,
    most_probable,
)
from keras_llda.inference.running import run
from keras_llda.layers.base import Tensors
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.evidence import Evidence
from keras_llda.tables.labels import label_sets


@dataclasses.dataclass(eq=False)
class Part:
    """The network runs once, when a prediction is first needed. Items are in the corpus's order."""

    network: LogisticLDA
    topics: TopicTable
    frame: pd.DataFrame  # Its index holds each row's number in the table.
    corpus: Corpus  # prepared
    targets: sparse.csr_array  # marks the documents' labels, [documents, classes]
    with_items: bool

    @cached_property
    def _arrays(self) -> Arrays:
        return run(self.network, self.corpus, _outputs, self.with_items)

    @cached_property
    def documents(self) -> Predictions:
        return from_arrays(self._arrays, self.corpus.masses > 0)

    @cached_property
    def items(self) -> Predictions:
        return items_from_arrays(self._arrays, self.corpus)

    @property
    def alone(self) -> Predictions:
        assert self.items.alone is not None
        return self.items.alone

    @cached_property
    def labels(self) -> np.ndarray:
        """Each document's label. Of several, it is the predicted topic if that is among them."""
        is_right = self.targets.multiply(self._marks(self.documents.topics)).sum(axis=1) > 0
        return np.where(is_right, self.documents.topics, self.corpus.labels)

    @cached_property
    def item_keys(self) -> np.ndarray:
        """A hash of each raw item, which its copies share."""
        raw = self.corpus.raw
        return content_keys(raw.items if raw.has_texts or raw.vectors is None else raw.vectors)

    @cached_property
    def row_documents(self) -> np.ndarray:
        """The document of each row, in the frame's order."""
        raw, documents = self.corpus.raw, np.zeros(len(self.frame), int)
        documents[raw.rows] = raw.item_documents
        return documents

    @cached_property
    def row_topics(self) -> sparse.csr_array:
        """How much of each row is each topic's, [rows, topics]. It is 0 for a row without any.

        A row of a group has its topic in context, and a text that is split has those of its parts.
        """
        raw, found = self.corpus.raw, self.documents
        shape = len(self.frame), len(self.topics.merged_names)
        if found.label_sets is not None:
            return sparse.csr_array(found.label_sets, dtype=float)[self.row_documents]
        if self.network.mixes_topics:
            mixes = self._probabilities(shape[1]) * (found.topics != UNKNOWN)[:, None]
            return sparse.csr_array(mixes, dtype=float)[self.row_documents]
        if raw.spans is None and raw.num_documents == shape[0]:
            return label_sets(raw.rows, found.topics, shape).astype(float)
        weights = (self.items.topics != UNKNOWN) * (raw.spans is None or self.corpus.weights > 0)
        counts = sparse.csr_array((1.0 * weights, (raw.rows, self.items.topics.clip(0))), shape)
        return sparse.csr_array(normalize(counts, "l1"))

    def label_sets(self) -> tuple[sparse.csr_array, sparse.csr_array, sparse.csr_array]:
        """Returns the labelled documents' true and predicted labels, and their probabilities."""
        shape = self.targets.shape
        found = self._marks(self.documents.topics)
        if self.documents.label_sets is not None:
            documents, labels = self.documents.label_sets.nonzero()
            found = label_sets(documents, labels, shape)
        known = np.flatnonzero(self.corpus.labels != UNKNOWN)
        return self.targets[known], found[known], self._probabilities(shape[1])[known]

    def _probabilities(self, width: int) -> sparse.csr_array:
        topics, values = self._arrays["document/likely"], self._arrays["document/likelihoods"]
        starts = np.arange(len(topics) + 1) * topics.shape[1]
        return sparse.csr_array((values.ravel(), topics.ravel(), starts), (len(topics), width))

    def _marks(self, topics: np.ndarray) -> sparse.csr_array:
        return label_sets(np.arange(len(topics)), topics, self.targets.shape)


def _outputs(model: LogisticLDA, beliefs: Beliefs, evidence: Evidence, with_items: bool) -> Tensors:
    outputs = most_probable(model, beliefs, evidence, "documents", distribution=True)
    probabilities = outputs.pop("document/probabilities")
    # Sets are scored on probabilities above the lowest bin. If they sum to 1, only so many can be.
    count = probabilities.shape[-1]
    count = count if model.has_label_sets or model.mixes_topics else min(count, CALIBRATION_BINS)
    outputs["document/likelihoods"], outputs["document/likely"] = tf.math.top_k(
        probabilities, count
    )
    if with_items:
        outputs |= most_probable(model, beliefs, evidence, "items", distribution=False)
    return outputs
