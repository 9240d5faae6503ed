"""Changes the topics of a trained model, and takes changes back."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from keras_llda.analysis.tree import Dendrogram, Tree
from keras_llda.common.checks import check_count
from keras_llda.estimator.base import Estimator
from keras_llda.procedure.building import seeded
from keras_llda.procedure.splitting import check_split, split_topic, without_split
from keras_llda.procedure.training_data import read_training_data
from keras_llda.procedure.workspace import Workspace
from keras_llda.tables.labels import Name


class _AlsoASetting:
    """A method whose name is that of a setting, which `get_params` and `set_params` still reach."""

    def __init__(self, method: Callable) -> None:
        self.method = method

    def __get__(self, model: object, owner: type) -> Callable:
        return self.method.__get__(model, owner)

    def __set__(self, model: object, value: object) -> None:
        vars(model)[self.method.__name__] = value


class Steering(Estimator):
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Returns the settings, by name."""
        return super().get_params(deep) | self._values

    def tree(self, *levels: int) -> Tree:
        """Returns how the topics nest. Print it for an outline.

        Args:
            levels: The numbers of topics in the levels above the model's own. By default, each
                has a quarter of those below.
        """
        return Dendrogram(self._trained).tree(levels)

    def merge(self, num_topics: int) -> Self:
        """Merges the topics that `tree(num_topics)` shows together. Merged ones get new numbers."""
        self._state = self._trained.with_topics(Dendrogram(self._trained).cut(num_topics))
        return self

    @_AlsoASetting
    def split(  # type: ignore[override]
        self, topic: Name, into: int = 2, *, data: object, verbose: bool = True
    ) -> Self:
        """Divides a topic into new, numbered ones. The others keep their ids and their answers.

        Args:
            topic: Its id or its name.
            data: A table, such as the training one. The new topics are discovered among its rows
                that have this topic.
        """
        old, reader = self._trained, self._reader(self._trained.columns.without_labels())
        number = check_split(old, topic, check_count("into", into, least=2))
        with Workspace("single", None) as workspace, seeded(self.seed):
            source = reader.source(data)
            read = read_training_data(
                source, reader.columns, self, reader.backbone, workspace, verbose
            )
            self._state = split_topic(old, number, into, read, workspace, verbose)
        return self

    def rename(self, names: Mapping[Name, Name]) -> Self:
        """Gives topics new names, from `{old: new}`. Topics that share a name are merged."""
        self._state = self._trained.with_topics(self._trained.topics.renamed(names))
        return self

    def undo(self) -> Self:
        """Takes back the last `rename`, `merge` or `split`, also after saving."""
        topics = self._trained.topics
        if not (topics.was_just_split and topics.before_splits):
            return self.undo_rename()
        self._state = without_split(self._trained)
        return self

    def undo_rename(self) -> Self:
        """Takes back the last `rename` or `merge`, and so parts the topics that it merged."""
        self._state = self._trained.with_topics(self._trained.topics.before_renaming())
        return self
