"""Reads a table's parts for a trained model, and numbers their labels as one table's."""

import dataclasses
import re
import warnings
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from keras_llda.analysis.part import Part
from keras_llda.analysis.topics import TopicTable
from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.rows import LabelClashError
from keras_llda.inference.tables import TableReader
from keras_llda.tables.labels import Cells, name_key


class LabelledReader:
    """What it knows of the labels is final once `read` has ended."""

    def __init__(self, reader: TableReader, topics: TopicTable) -> None:
        self._reader, self._numbers = reader, topics.class_numbers
        self._topics = topics
        self._training_counts = np.bincount(topics.merged_numbers, topics.label_counts)
        self.classes = list(topics.merged_names)  # the topics' names, then any other labels
        self.topic_labels = self.other_labels = 0  # how many labels name a topic, and do not
        self.has_lists = self._has_several = False
        self._clash: InputError | None = None
        self._notices: dict[tuple[str, int], list[warnings.WarningMessage]] = {}

    def read(self, frames: Iterable[pd.DataFrame], with_items: bool) -> Iterator[Part]:
        """`with_items` says whether the items' topics will be wanted, beside the documents'."""
        for frame in frames:
            corpus = self._corpus(frame)
            targets = corpus._targets(len(self.classes))
            self._count(targets, corpus.item_labels)
            if corpus.label_sets is not None:
                corpus = dataclasses.replace(corpus, labels=self._rarest(targets))
            yield Part(self._reader.network, self._topics, frame, corpus, targets, with_items)
        for notices in self._notices.values():
            warnings.warn(_as_one(notices), notices[0].category, stacklevel=2)
        if self._clash and not self.has_lists:
            raise self._clash
        if self._has_several and not self.topic_labels:
            raise InputError(
                "Documents have several labels, and none names a topic, so they cannot be scored. "
                "Give one label a document, or rename the topics after the labels."
            )

    def _corpus(self, frame: pd.DataFrame) -> Corpus:
        labels, item_labels = self._reader.columns.labels(frame)
        for column in filter(None, (labels, item_labels)):
            for name in column.spellings:
                if self._numbers.setdefault(name_key(name), len(self.classes)) == len(self.classes):
                    self.classes.append(name)
        self.has_lists |= labels is not None and labels.offsets is not None
        try:
            return self._prepare(frame, labels, item_labels)
        except InputError as error:
            if labels is None or not isinstance(error.__context__, LabelClashError):
                raise
            # A document's rows may differ in their labels, should any part turn out to have lists.
            self._clash = self._clash or InputError(*error.args)
        as_lists = labels._replace(offsets=np.arange(len(frame) + 1))
        return self._prepare(frame, as_lists, item_labels)

    def _prepare(self, frame: pd.DataFrame, *columns: Cells | None) -> Corpus:
        """Holds notices back, as every part might give the same."""
        labels = [cells and cells.numbers(self._numbers) for cells in columns]
        with warnings.catch_warnings(record=True, action="always", category=TopicWarning) as given:
            corpus = self._reader.corpus(frame, *labels)
        for notice in given:
            self._notices.setdefault((notice.filename, notice.lineno), []).append(notice)
        return corpus

    def _count(self, targets: sparse.csr_array, item_labels: np.ndarray) -> None:
        labels = np.concatenate([targets.indices, item_labels[item_labels != UNKNOWN]])
        is_topic = labels < len(self._training_counts)
        self.topic_labels += int(is_topic.sum())
        self.other_labels += int((~is_topic).sum())
        self._has_several |= bool(np.diff(targets.indptr).max() > 1)

    def _rarest(self, targets: sparse.csr_array) -> np.ndarray:
        """The label that stands for each set: the rarest in training, which all parts agree on."""
        counts = np.pad(self._training_counts, (0, targets.shape[1] - len(self._training_counts)))
        rarest = np.ravel(sparse.csr_array(targets / (1 + counts)).argmax(axis=1))
        return np.where(np.diff(targets.indptr) > 0, rarest, UNKNOWN)


def _as_one(notices: list[warnings.WarningMessage]) -> str:
    """The first of like notices. If they begin with a number of rows, it gets their sum."""
    texts = [str(notice.message) for notice in notices]
    counts = [int(count) for text in texts for count in re.findall(r"^\d+(?= )", text)]
    return re.sub(r"^\d+(?= )", str(sum(counts)), texts[0])
