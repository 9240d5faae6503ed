"""Topics for a table, with settings that follow the data."""

import dataclasses
import os
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any, Self

import pandas as pd
import tensorflow as tf

from keras_llda.analysis.evaluation import label_columns
from keras_llda.analysis.topics import topics_chosen
from keras_llda.common.checks import check_count, check_number
from keras_llda.common.errors import InputError
from keras_llda.common.folders import check_apart
from keras_llda.common.settings import Settings, without_paths
from keras_llda.distribute.broadcast import broadcast
from keras_llda.distribute.forks import can_unpickle, check_not_forked
from keras_llda.encoders.pretrained import Backbone
from keras_llda.encoders.pretrained.encoder import head_of
from keras_llda.estimator.comparing import Comparing
from keras_llda.estimator.predicting import Predicting
from keras_llda.estimator.reading import Reading
from keras_llda.estimator.reviewing import Reviewing
from keras_llda.estimator.steering import Steering
from keras_llda.inspection.tensorboard import check_log_dir
from keras_llda.procedure.building import classic_job, new_job, seeded
from keras_llda.procedure.capacity import check_capacity
from keras_llda.procedure.continuing import further_job
from keras_llda.procedure.encoder_choice import choose_backbone, with_item_kind, with_split
from keras_llda.procedure.fine_tuning import fine_tuning_job
from keras_llda.procedure.format_1 import as_run_began, as_stream_began
from keras_llda.procedure.growing import known_classes, with_classes
from keras_llda.procedure.job import Job
from keras_llda.procedure.naming import name_topics
from keras_llda.procedure.preparing import table_and_columns, write_prepared
from keras_llda.procedure.runner import train
from keras_llda.procedure.training_data import TrainingData, read_training_data
from keras_llda.procedure.workspace import Workspace
from keras_llda.saving import folder, prepared
from keras_llda.saving.prepared import Prepared
from keras_llda.tables.bare import table_to_fit, with_labels
from keras_llda.tables.columns import Columns, as_source
from keras_llda.tables.labels import Name
from keras_llda.tables.shards import Shards
from keras_llda.text.own_words import rules_for


class TopicModel(Predicting, Reading, Reviewing, Comparing, Steering):
    """Finds a topic for each document and each item of a table, with all labels, a few or none.

    Rows that share a `group_by` value form a document, and each row is an item. Without groups,
    each text is a document and its words are the items.

        topics = TopicModel().fit(frame, text="body", group_by="author", label="community")
        topics.predict_items(new_frame)

    It takes the settings in docs/settings.md as keywords. All of them are optional.
    It is a scikit-learn estimator too, as docs/scikit-learn.md describes.
    """

    _tuned: Mapping[str, object] = MappingProxyType({})

    def fit(
        self,
        table: object,
        y: Collection | None = None,
        *,
        text: str | Sequence[str] | None = None,
        image: str | None = None,
        vector: str | None = None,
        group_by: str | None = None,
        order_by: str | None = None,
        label: str | None = None,
        item_label: str | None = None,
        label_separator: str | None = None,
        log_dir: str | os.PathLike | None = None,
        checkpoint_dir: str | os.PathLike | None = None,
        strategy: tf.distribute.Strategy | str = "auto",
        verbose: bool = True,
    ) -> Self:
        """Trains a new model.

        Args:
            table: A pandas, Polars or Arrow table. Or the path of a file, a folder or a glob,
                which is streamed if it has more than `sample_size` rows. Or a folder of images, a
                `tf.data.Dataset` of dictionaries, or "tfds:NAME". Or a plain list of texts,
                or a 2-D array of vectors. Or a folder from `prepare`, which knows its columns.
            y: In place of `label`, a list of one label a row, with None for unknown.
            text: The column of texts, or a list of columns that are read as one text, or
            image: the column of images, as paths or bytes, or
            vector: the column of lists of numbers.
            group_by: The column that says which document a row belongs to.
            order_by: The column of numbers or dates that puts a document's rows in order.
            label: The column of documents' labels. An empty cell means unknown, and a list gives
                a document several.
            item_label: The column of single rows' labels.
            label_separator: Such as ";", if a cell of `label` is a text that holds several.
            log_dir: A folder for TensorBoard's event files.
            checkpoint_dir: A folder for checkpoints. The same call resumes from the last one.
            strategy: A `tf.distribute.Strategy`, or a name from docs/scaling.md.
            verbose: Whether to show progress on standard error.
        """
        self._check_training(log_dir, checkpoint_dir)
        items = {"text": text, "image": image, "vector": vector}
        groups = {"group_by": group_by, "order_by": order_by}
        labels = {"label": label, "item_label": item_label, "label_separator": label_separator}
        table, columns = table_and_columns(table, y, items | groups | labels)
        with Workspace(strategy, checkpoint_dir) as workspace:
            read = partial(self._read, table, columns, workspace, verbose)
            # In one step, so that the data is freed before the workspace hands memory back.
            self._fit(read(), read, workspace, log_dir, verbose)
        return self

    def prepare(
        self, table: object, output: str | os.PathLike, *, verbose: bool = True, **columns: Any
    ) -> int:
        """Reads and tokenises files once, into a folder that `fit` and `tune` take for the table.

        It holds the texts too, and batches for `prepared_batches`.

        Args:
            columns: `text`, `group_by`, `label` and the others, as for `fit`.

        Returns:
            The number of documents.
        """
        self._check()
        table, named = table_to_fit(table, None, columns)
        source = as_source(table, named.shards)
        if not isinstance(source, Shards) or self.fine_tune:
            raise InputError("prepare takes files or a dataset, and no fine_tune.")
        with prepared.replacing(output) as draft:
            (draft / prepared.STEPS).mkdir(mode=0o700)
            with Workspace("single", None, draft / prepared.STEPS) as workspace:
                data = self._read(source, named, workspace, verbose)
                return write_prepared(self._quiet_job(data), data, draft)

    def tune(
        self,
        table: object,
        y: Collection | None = None,
        *,
        text: str | Sequence[str] | None = None,
        image: str | None = None,
        vector: str | None = None,
        group_by: str | None = None,
        order_by: str | None = None,
        label: str | None = None,
        item_label: str | None = None,
        label_separator: str | None = None,
        minutes: float = 10.0,
        trials: int | None = None,
        journal: str | os.PathLike | None = None,
        log_dir: str | os.PathLike | None = None,
        checkpoint_dir: str | os.PathLike | None = None,
        strategy: tf.distribute.Strategy | str = "auto",
        verbose: bool = True,
    ) -> Self:
        """Searches the settings that are left open, takes on the best, and trains with them.

        Without labels it first picks `num_topics`, unless that is set. The search runs on one
        device and, if the data is streamed, on its sample. The other arguments are those of `fit`.

        Args:
            minutes: The time to search. The final training comes after it.
            trials: Stop at this many trials, those in the journal included.
            journal: A file that keeps the trials. A search of the same data resumes from it.
        """
        from keras_llda.procedure.tuning.search import Search

        self._check_training(log_dir, checkpoint_dir, journal)
        self._check_not_classic("tune")
        check_number("minutes", minutes)
        if trials is not None:
            check_count("trials", trials)
        for name, value in self._tuned.items():
            if getattr(self, name) == value:  # The last search chose it, so it is still open.
                setattr(self, name, getattr(Settings, name))
        if self.fine_tune:
            raise InputError("tune searches with the encoder frozen. Leave fine_tune out.")
        items = {"text": text, "image": image, "vector": vector}
        groups = {"group_by": group_by, "order_by": order_by}
        labels = {"label": label, "item_label": item_label, "label_separator": label_separator}
        table, named = table_and_columns(table, y, items | groups | labels)
        with Workspace(strategy, checkpoint_dir) as workspace:
            read = partial(self._read, table, named, workspace, verbose)
            data, best = read(), {}
            if workspace.is_chief:
                best = Search(data, self, journal, log_dir).run(minutes, trials, verbose)
            self._tuned = broadcast(workspace.strategy, best)
            self.set_params(**self._tuned)
            self._fit(data, read, workspace, log_dir, verbose)
        return self

    def partial_fit(
        self,
        table: object,
        y: Collection | None = None,
        *,
        label: str | None = None,
        item_label: str | None = None,
        log_dir: str | os.PathLike | None = None,
        checkpoint_dir: str | os.PathLike | None = None,
        strategy: tf.distribute.Strategy | str = "auto",
        verbose: bool = True,
    ) -> Self:
        """Trains on with new documents. Topics keep their ids. New words and classes are learned.

        The label columns are by default those that `fit` was given, if the table has them.
        """
        self._check_training(log_dir, checkpoint_dir)
        old, reader = self._trained, self._reader()
        self._check_continues(Settings(**old.settings))
        with Workspace(strategy, checkpoint_dir) as workspace, seeded(self.seed):
            table, label = with_labels(reader.source(table, label, item_label), y, label)
            source = as_source(table, old.columns.shards)
            columns = label_columns(self._trained.columns, source, label, item_label)
            classify = partial(known_classes, old.topics)
            data = read_training_data(
                source, columns, self, reader.backbone, workspace, verbose, classify
            )
            rules = head_of(old.network.encoder).word_rules
            data = data._replace(documents=data.documents.under(rules))
            check_capacity(data, len(data.documents.classes.names or old.topics.names), self)
            old = with_classes(old, data.documents)
            if columns.label is None and columns.item_label is None:
                data = data._replace(stored_columns=old.columns)  # with the earlier label columns
            data = as_stream_began(data, workspace, partial(further_job, old, settings=self))
            job = further_job(old, data, self)
            self._state = train(job, data, workspace, log_dir, verbose, old.topics)
        return self

    def _check_training(
        self,
        log_dir: str | os.PathLike | None,
        checkpoint_dir: str | os.PathLike | None,
        journal: str | os.PathLike | None = None,
    ) -> None:
        self._check()
        check_apart({"checkpoint_dir": checkpoint_dir}, {"log_dir": log_dir, "journal": journal})
        if log_dir is not None:
            check_log_dir(log_dir)

    def _read(
        self,
        table: object,
        columns: Columns,
        workspace: Workspace,
        verbose: bool,
        backbone: Backbone | None = None,
    ) -> TrainingData:
        self._check_columns(vars(columns))
        with seeded(self.seed):
            backbone = backbone or choose_backbone(columns, self)
        source: pd.DataFrame | Shards | Prepared
        if isinstance(table, Prepared):
            source = table
            split = "none" if self._classic else self._values["split"]
            if split not in (None, columns.split or "none"):
                raise InputError(
                    f"{table.folder} was prepared with another split. Prepare the table again, "
                    f"with split (--split) {split}."
                )
        else:
            source = as_source(table, columns.shards)
            columns = with_split(columns, self, source)
        columns = with_item_kind(columns, self, backbone)
        data = read_training_data(source, columns, self, backbone, workspace, verbose)
        return data._replace(documents=data.documents.under(rules_for(self)))

    def _fit(
        self,
        data: TrainingData,
        read: Callable[[Backbone], TrainingData],
        workspace: Workspace,
        log_dir: str | os.PathLike | None,
        verbose: bool,
    ) -> None:
        data = as_run_began(data, self, workspace, read, self._quiet_job)
        names, other_counts = name_topics(data, self)
        if verbose and other_counts is not None:
            print(topics_chosen(len(names), other_counts, "num_topics"), file=sys.stderr)
        with seeded(self.seed):
            job = dataclasses.replace(self._job(data, names, verbose), other_counts=other_counts)
            self._state = train(job, data, workspace, log_dir, verbose)

    def _job(self, data: TrainingData, names: list[Name], verbose: bool) -> Job:
        check_capacity(data, len(names), self)
        if self._classic:
            return classic_job(data, names, self)
        if self.fine_tune or (data.backbone is not None and data.backbone.can_learn):
            return fine_tuning_job(data, names, self, verbose)
        return new_job(data, names, self)

    def _quiet_job(self, data: TrainingData) -> Job:
        with seeded(self.seed):
            return self._job(data, name_topics(data, self).names, verbose=False)

    def __getstate__(self) -> dict[str, object]:
        """Holds a model folder's files, so that a pickle names no private class."""
        if self._state is not None:
            check_not_forked()
        files = self._state and folder.pack(self._state)
        # An untrained model needs its encoder's path, as when a grid search sends it to a worker.
        settings = without_paths(self.get_params()) if files else self.get_params()
        return {"settings": settings, "tuned": dict(self._tuned), "files": files}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Settings.__init__(self, **state["settings"])
        self._tuned = state["tuned"]
        if state["files"] is not None and can_unpickle():
            self._state = folder.unpack(state["files"])


def load(path: str | os.PathLike) -> TopicModel:
    """Opens a folder that `TopicModel.save` or `keras-llda train` wrote."""
    check_not_forked()
    trained = folder.read_model(path)
    model = TopicModel(**trained.settings)
    model._state = trained
    return model
