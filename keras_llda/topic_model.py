"""Topics for a table, with settings that follow the data."""

import dataclasses
import os
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import Any, Self

import numpy as np
import pandas as pd
import tensorflow as tf
from numpy.typing import ArrayLike
from sklearn import exceptions
from sklearn.base import BaseEstimator, TransformerMixin

from keras_llda.analysis.evaluation import evaluate, label_columns
from keras_llda.analysis.summary import find_examples
from keras_llda.analysis.topics import TopicTable, topics_chosen
from keras_llda.analysis.trained import Trained
from keras_llda.common.checks import check_count, check_number
from keras_llda.common.errors import InputError
from keras_llda.common.folders import check_apart
from keras_llda.common.plan import Plan
from keras_llda.common.settings import Settings, without_paths
from keras_llda.distribute.broadcast import broadcast
from keras_llda.distribute.forks import can_unpickle, check_not_forked
from keras_llda.distribute.strategies import choose_strategy, reporting_lost_workers
from keras_llda.distribute.workers import Workers
from keras_llda.encoders.pretrained import Backbone
from keras_llda.encoders.pretrained.encoder import head_of
from keras_llda.inference.files import predicting
from keras_llda.inference.predictions import Level, predict
from keras_llda.inference.rows import Output, noting_unanswered
from keras_llda.inference.tables import TableReader
from keras_llda.inspection.report import Report, make_report
from keras_llda.inspection.tensorboard import check_log_dir
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.procedure.building import classic_job, new_job, seeded
from keras_llda.procedure.capacity import check_capacity
from keras_llda.procedure.continuing import further_job, known_classes
from keras_llda.procedure.encoder_choice import choose_backbone, with_item_kind, with_split
from keras_llda.procedure.fine_tuning import fine_tuning_job
from keras_llda.procedure.format_1 import as_run_began, as_stream_began
from keras_llda.procedure.job import Job
from keras_llda.procedure.naming import name_topics
from keras_llda.procedure.preparing import table_and_columns, write_prepared
from keras_llda.procedure.runner import train
from keras_llda.procedure.training_data import TrainingData, read_training_data
from keras_llda.procedure.workspace import Workspace
from keras_llda.saving import folder, prepared
from keras_llda.saving.prepared import Prepared
from keras_llda.tables.bare import table_to_fit, with_labels
from keras_llda.tables.columns import Columns, as_frame, as_source
from keras_llda.tables.labels import Name
from keras_llda.tables.readers.cells import joined
from keras_llda.tables.shards import Shards
from keras_llda.tables.writing import check_writable, write_tables
from keras_llda.text.own_words import rules_for

# What `score` returns: the first of these that `evaluate` gives.
_MAIN_SCORES = (
    "document_micro_f1",
    "document_accuracy",
    "item_accuracy",
    "document_nmi",
    "item_nmi",
    "npmi",
)


class NotFittedError(InputError, exceptions.NotFittedError):
    """A model was used before `fit`."""


class TopicModel(TransformerMixin, BaseEstimator, Settings):
    """Finds a topic for each document and each item of a table, with all labels, a few or none.

    Rows that share a `group_by` value form a document, and each row is an item. Without groups,
    each text is a document and its words are the items.

        topics = TopicModel().fit(frame, text="body", group_by="author", label="community")
        topics.predict_items(new_frame)

    It takes the settings in docs/settings.md as keywords. All of them are optional.
    It is a scikit-learn estimator too, as docs/scikit-learn.md describes.
    """

    _state: Trained | None = None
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
        """Trains on with new documents. The topics keep their names, and new words are learnt.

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
            check_capacity(data, old.network.num_topics, self)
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
            split = "none" if self._classic else self.split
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

    def predict(
        self, table: object, *, distribution: bool = False, interval: float | None = None
    ) -> pd.DataFrame:
        """Returns a row for each document, with `predicted_topic` and `predicted_probability`.

        `novelty`, from 0 to 1, says how unlike every topic the document is.
        A model of several labels a document adds `predicted_topics`, a list.

        Args:
            distribution: Whether to add two columns for each topic: `probability_<topic>`, the
                chance that it is the document's, and `proportion_<topic>`, its share of the mix.
            interval: Such as 0.9. Samples `proportion_<topic>`, and adds `low_<topic>` and
                `high_<topic>`, the ends of an interval that holds so much of the posterior. It is
                slow, and its figures vary a little with the other rows.
        """
        return self._predict(table, Output("documents", distribution, interval))

    def predict_items(self, table: object, *, distribution: bool = False) -> pd.DataFrame:
        """As `predict`, for each row, and with `predicted_topic_alone`, its topic without context.

        For ungrouped text it returns a row for each distinct known `word` of each `text_row`; the
        `word` of a short text may be a pair or a stem. A text without any gets one empty row.
        If texts are split, it returns each `part`, with its `start` and `end` in the text.
        """
        return self._predict(table, Output("items", distribution))

    def predict_to_file(
        self,
        table: object,
        output: str | os.PathLike,
        *,
        level: Level = "documents",
        distribution: bool = False,
        interval: float | None = None,
        strategy: tf.distribute.Strategy | str = "single",
        verbose: bool = True,
    ) -> int:
        """Writes what `predict` or `predict_items` returns, and returns the number of rows.

        Given the path of a file, a folder or a glob, it never holds all the rows in memory.

        Args:
            output: A .csv, .tsv, .jsonl, .xlsx or .parquet file.
            level: "documents" or "items".
            strategy: The workers of a multi-worker one share the files, and the chief writes.
        """
        wanted, reader = Output(level, distribution, interval), self._reader(verbose=verbose)
        workers, target = Workers(choose_strategy(strategy)), check_writable(output)
        source, count = reader.source(table), 0
        if isinstance(source, Shards):
            source.check_not_among(output)
        with (
            reporting_lost_workers(),
            predicting(reader, source, wanted, workers, target) as tables,
        ):
            with workers.together():
                if workers.index == 0:
                    count = write_tables(noting_unanswered(tables), output)
            return workers.gather(count)[0]

    def _predict(self, table: object, output: Output) -> pd.DataFrame:
        reader = self._reader()
        with predicting(reader, reader.source(table), output, Workers()) as tables:
            first, *others = tables
        return joined([first, *others]) if others else first

    def transform(self, table: object) -> np.ndarray:
        """Returns each row's mix of topics, [rows, topics], as features for a pipeline.

        A row of a group gets its probabilities in that context. With several labels a document,
        each label has its own probability. `get_feature_names_out` names the columns.
        """
        return self._by_row(table, self._transforms_to)

    def _by_row(self, table: object, kind: str) -> np.ndarray:
        """Returns each row's "probability" or "proportion" of each topic."""
        reader, is_mix = self._reader(self._trained.columns.without_labels()), kind == "proportion"
        level: Level = "documents" if reader.columns.group_by is None else "items"
        corpus = reader.corpus(reader.frame(reader.source(table)))
        found = predict(
            self.network, corpus, level=level, distribution=not is_mix, proportions=is_mix
        )
        return np.asarray(found.proportions if is_mix else found.probabilities)

    @property
    def _transforms_to(self) -> str:
        is_mix = self._trained.columns.group_by is None and not self.network.has_label_sets
        return "proportion" if is_mix else "probability"

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Names the columns of `transform`."""
        names = self._trained.topics.merged_names
        return np.array([f"{self._transforms_to}_{name}" for name in names], object)

    def score(self, table: object, y: Collection | None = None) -> float:
        """Returns one score of `evaluate`, where higher is better.

        It is the accuracy if the labels name topics, NMI for other labels, and NPMI without any.
        With several labels a document, it is the micro F1.
        """
        scores = self.evaluate(table, y)
        return next(scores[name] for name in _MAIN_SCORES if name in scores)

    def evaluate(
        self,
        table: object,
        y: Collection | None = None,
        *,
        label: str | None = None,
        item_label: str | None = None,
        verbose: bool = False,
    ) -> dict[str, float]:
        """Returns the scores in docs/results.md.

        The label columns are by default those that `fit` was given, if the table has them.
        """
        source = self._reader().source(table, label, item_label)
        source, label = with_labels(source if y is None else as_frame(source), y, label)
        reader = self._reader(
            label_columns(self._trained.columns, source, label, item_label), verbose
        )
        with reader.parts(source) as parts:
            return evaluate(reader, self._trained.topics, parts)

    def topics(
        self, top: int = 10, *, ranking: str = "relevance", table: object = None
    ) -> pd.DataFrame:
        """Returns each `topic`, its `share` of the training documents, `words` and `examples`.

        Args:
            ranking: "relevance", or "probability" for p(topic | word), as in Appendix I.
            table: Where to find the examples. Without it they are from the training data, which a
                model that was saved has only with `keep_examples`.
        """
        topics = self._trained.topics
        if table is not None:
            reader = self._reader(self._trained.columns.without_labels())
            with reader.parts(reader.source(table)) as parts:
                examples = find_examples(self.network, map(reader.in_table, parts), reader.columns)
            topics = dataclasses.replace(topics, examples=examples, unsaved_examples=[])
        return pd.DataFrame(topics.records(top, ranking))

    def report(
        self,
        table: object,
        *,
        label: str | None = None,
        item_label: str | None = None,
        date: str | None = None,
        verbose: bool = False,
    ) -> Report:
        """Returns a page about the model and a table, to `save` or to show in a notebook.

        Args:
            date: A column of dates, to show the topics' shares over time.
        """
        source = self._reader().source(table, label, item_label, date)
        reader = self._reader(
            label_columns(self._trained.columns, source, label, item_label), verbose
        )
        with reader.parts(source, date) as parts:
            return make_report(reader, self._trained.topics, parts, date)

    def rename(self, names: Mapping[Name, Name]) -> Self:
        """Gives topics new names, from `{old: new}`. Topics that share a name are merged."""
        return self._with_names(self._trained.topics.renamed(names))

    def undo_rename(self) -> Self:
        """Undoes the last `rename`, and so parts the topics that it merged."""
        return self._with_names(self._trained.topics.before_renaming())

    def _with_names(self, topics: TopicTable) -> Self:
        network = self.network._variant(topic_names=topics.names)
        self._state = dataclasses.replace(self._trained, network=network, topics=topics)
        return self

    def save(self, path: str | os.PathLike) -> None:
        """Writes a model folder. It replaces an earlier model there, and nothing else."""
        check_not_forked()
        folder.write_folder(path, self._trained)

    def export(self, path: str | os.PathLike) -> None:
        """Writes a SavedModel that takes raw items. See docs/serving.md."""
        self.network.export(path)

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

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

    @property
    def network(self) -> LogisticLDA:
        """The trained Keras model."""
        check_not_forked()
        return self._trained.network

    @property
    def plan(self) -> Plan:
        """Every setting that the last training ran with, those that it chose included."""
        return Plan.from_json(self._trained.training["settings"])

    @property
    def _trained(self) -> Trained:
        if self._state is None:
            check_not_forked()  # A pool's forked worker receives a model without its state.
            raise NotFittedError("This model is not trained. Call fit, or use keras_llda.load.")
        return self._state

    def _reader(self, columns: Columns | None = None, verbose: bool = False) -> TableReader:
        return TableReader(
            self.network, columns or self._trained.columns, self.skip_broken, verbose
        )


def load(path: str | os.PathLike) -> TopicModel:
    """Opens a folder that `TopicModel.save` or `keras-llda train` wrote."""
    check_not_forked()
    trained = folder.read_model(path)
    model = TopicModel(**trained.settings)
    model._state = trained
    return model
