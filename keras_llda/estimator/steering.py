"""Changes the topics of a trained model, and takes changes back."""

from collections.abc import Mapping
from typing import Self

from keras_llda.analysis.topics import TopicTable
from keras_llda.estimator.base import Estimator
from keras_llda.tables.labels import Name


class Steering(Estimator):
    def rename(self, names: Mapping[Name, Name]) -> Self:
        """Gives topics new names, from `{old: new}`. Topics that share a name are merged."""
        return self._with_names(self._trained.topics.renamed(names))

    def undo_rename(self) -> Self:
        """Undoes the last `rename`, and so parts the topics that it merged."""
        return self._with_names(self._trained.topics.before_renaming())

    def _with_names(self, topics: TopicTable) -> Self:
        self._state = self._trained.with_topics(topics)
        return self
