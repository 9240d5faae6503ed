"""Topics for a table, with settings that follow the data."""

import dataclasses
import math
import os
from collections.abc import Mapping
from functools import partial
from types import MappingProxyType
from typing import Any, Self

import pandas as pd
from sklearn.base import BaseEstimator

from keras_llda.checks import check_count, check_number
from keras_llda.classic.trainer import ClassicTrainer
from keras_llda.data.bare import table_to_fit, with_labels
from keras_llda.data.columns import Columns, as_source
from keras_llda.data.labels import Name
from keras_llda.data.readers.cells import joined
from keras_llda.data.shards import Shards
from keras_llda.data.writing import check_writable, write_tables
from keras_llda.distribute.forks import can_unpickle, check_not_forked
from keras_llda.encoders.pretrained import Embedder
from keras_llda.errors import InputError
from keras_llda.evaluation.topics import TopicTable
from keras_llda.fitted import Fitted, Question
from keras_llda.folders import check_apart
from keras_llda.inspection.report import Report, make_report
from keras_llda.inspection.tensorboard import check_log_dir
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.pretrained import Backbone
from keras_llda.runs import train
from keras_llda.saving import folder
from keras_llda.settings import Settings, without_paths
from keras_llda.streamed import noting_unanswered, predictions, whole_table
from keras_llda.streaming.table import Table, read_training_table
from keras_llda.training.base import BaseTrainer
from keras_llda.training.building import choose_backbone, new_trainer, seeded
from keras_llda.training.capacity import check_capacity
from keras_llda.training.continuing import further_trainer, known_classes
from keras_llda.training.fine_tuning import FineTuner, frozen_settings
from keras_llda.training.fitting import sibling
from keras_llda.training.material import Material
from keras_llda.training.naming import name_topics
from keras_llda.training.resuming import agreed
from keras_llda.training.site import Site


class TopicModel(BaseEstimator, Settings):
    """Finds a topic for each document and each item of a table, with all labels, a few or none.

    Rows that share a `group_by` value form a document, and each row is an item. Without groups,
    each text is a document and its words are the items.

        topics = TopicModel().fit(frame, text="body", group_by="author", label="community")
        topics.predict_items(new_frame)

    It takes the settings in docs/settings.md as keywords. All of them are optional.
    As a scikit-learn estimator it has `get_params` and `set_params`, and can be cloned and pickled.
    """

    _state: Fitted | None = None
    _tuned: Mapping[str, Any] = MappingProxyType({})

    def fit(
        self,
        table: Any,
        y: Any = None,
        *,
        text: str | None = None,
        image: str | None = None,
        vector: str | None = None,
        group_by: str | None = None,
        label: str | None = None,
        item_label: str | None = None,
        log_dir: str | os.PathLike | None = None,
        checkpoint_dir: str | os.PathLike | None = None,
        strategy: Any = "auto",
        verbose: bool = True,
    ) -> Self:
        """Trains a new model.

        Args:
            table: A pandas, Polars or Arrow table. Or the path of a file, a folder or a glob,
                which is streamed if it has more than `sample_size` rows. Or a folder of images, a
                `tf.data.Dataset` of dictionaries, or "tfds:NAME". Or a plain list of texts.
            y: In place of `label`, a list of one label a row, with None for unknown.
            text: The column of texts, or
            image: the column of images, as paths or bytes, or
            vector: the column of lists of numbers.
            group_by: The column that says which document a row belongs to.
            label: The column of documents' labels. An empty cell means unknown.
            item_label: The column of single rows' labels.
            log_dir: A folder for TensorBoard's event files.
            checkpoint_dir: A folder for checkpoints. The same call resumes from the last one.
            strategy: A `tf.distribute.Strategy`, or a name from docs/scaling.md.
            verbose: Whether to show progress on standard error.
        """
        self._check_training(log_dir, checkpoint_dir)
        items = {"text": text, "image": image, "vector": vector}
        others = {"group_by": group_by, "label": label, "item_label": item_label}
        table, columns = table_to_fit(table, y, items | others)
        with Site(strategy, checkpoint_dir) as site:
            self._fit(*self._read(table, columns, verbose), site, log_dir, verbose)
        return self

    def tune(
        self,
        table: Any,
        y: Any = None,
        *,
        text: str | None = None,
        image: str | None = None,
        vector: str | None = None,
        group_by: str | None = None,
        label: str | None = None,
        item_label: str | None = None,
        minutes: float = 10.0,
        trials: int | None = None,
        journal: str | os.PathLike | None = None,
        log_dir: str | os.PathLike | None = None,
        checkpoint_dir: str | os.PathLike | None = None,
        strategy: Any = "auto",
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
        from keras_llda.tuning.search import Search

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
        others = {"group_by": group_by, "label": label, "item_label": item_label}
        table, named = table_to_fit(table, y, items | others)
        with Site(strategy, checkpoint_dir) as site:
            data, backbone = self._read(table, named, verbose)
            best = (
                Search(data, self, journal, log_dir).run(minutes, trials, verbose)
                if site.is_chief
                else {}
            )
            self._tuned = agreed(site.strategy, best)
            self.set_params(**self._tuned)
            self._fit(data, backbone, site, log_dir, verbose)
        return self

    def partial_fit(
        self,
        table: Any,
        y: Any = None,
        *,
        label: str | None = None,
        item_label: str | None = None,
        log_dir: str | os.PathLike | None = None,
        checkpoint_dir: str | os.PathLike | None = None,
        strategy: Any = "auto",
        verbose: bool = True,
    ) -> Self:
        """Trains on with new documents. The topics keep their names, and new words are learnt.

        The label columns are by default those that `fit` was given, if the table has them.
        """
        self._check_training(log_dir, checkpoint_dir)
        old = self._fitted
        self._check_continues(Settings(**old.description.settings))
        with Site(strategy, checkpoint_dir) as site, seeded(self.seed):
            source, label = with_labels(old.source(table, label, item_label), y, label)
            head = next(source.chunks()).frame if isinstance(source, Shards) else source
            columns = old.label_columns(head, label, item_label)
            classify = partial(known_classes, old.topics)
            embed = old.embedder(verbose)
            data = read_training_table(source, columns, self, embed, classify, verbose)
            check_capacity(data, old.network.num_topics, self)
            if columns.label is None and columns.item_label is None:
                columns = old.columns  # whose label columns stay the default
            material = Material.for_further_training(columns, data.raw, old.encoder)
            material = material._replace(census=data.census)
            network = sibling(old.network, encoder=old.encoder)
            trainer = further_trainer(network, material, old.description, self, verbose=verbose)
            backbone = embed.backbone if embed else None
            self._state = train(trainer, material, data, site, log_dir, backbone, old.topics)
        return self

    def _check_training(self, log_dir: Any, checkpoint_dir: Any, journal: Any = None) -> None:
        self._check()
        check_apart({"checkpoint_dir": checkpoint_dir}, {"log_dir": log_dir, "journal": journal})
        if log_dir is not None:
            check_log_dir(log_dir)

    def _read(self, table: Any, columns: Columns, verbose: bool) -> tuple[Table, Backbone | None]:
        self._check_columns(vars(columns))
        source = as_source(table, columns.shards)
        backbone, embed = choose_backbone(columns, self), None
        if backbone is not None:
            embed = Embedder(backbone, self.skip_broken, verbose)
            columns = dataclasses.replace(columns, whole_texts=backbone.kind == "text")
        return read_training_table(source, columns, self, embed, verbose=verbose), backbone

    def _fit(
        self,
        data: Table,
        backbone: Backbone | None,
        site: Site,
        log_dir: str | os.PathLike | None,
        verbose: bool,
    ) -> None:
        names = name_topics(data, self)
        check_capacity(data, len(names), self)
        if self.fine_tune and data.census:
            raise InputError(
                "Fine-tuning cannot stream. Raise sample_size (--sample-size) to at least "
                f"{math.ceil(data.census.costs.sum())}, or give fewer rows."
            )
        material = Material.for_training(data.columns, data.raw, self)
        material = material._replace(census=data.census, embed=data.embed)
        with seeded(self.seed):
            trainer = self._trainer(material, names, backbone, verbose)
            self._state = train(trainer, material, data, site, log_dir, backbone)

    def _trainer(
        self, material: Material, names: list[Name], backbone: Backbone | None, verbose: bool
    ) -> BaseTrainer:
        if self._classic:
            return ClassicTrainer(material, names, self, verbose)
        trainer = new_trainer(material, names, frozen_settings(self), verbose=verbose)
        if self.fine_tune and backbone is not None:
            return FineTuner(trainer, backbone, material.raw, self)
        return trainer

    def predict(
        self, table: Any, *, distribution: bool = False, interval: float | None = None
    ) -> pd.DataFrame:
        """Returns a row for each document, with `predicted_topic` and `predicted_probability`.

        Args:
            distribution: Whether to add a column `probability_<topic>` for each topic.
            interval: Such as 0.9. Adds `proportion_<topic>`, with `low_<topic>` and `high_<topic>`,
                the ends of an interval that holds so much of the posterior. It samples, so it is
                slow, and its figures vary a little with the other rows.
        """
        return self._predict(table, Question(False, distribution, interval))

    def predict_items(self, table: Any, *, distribution: bool = False) -> pd.DataFrame:
        """As `predict`, for each row, and with `predicted_topic_alone`, its topic without context.

        For ungrouped text it returns a row for each distinct known `word` of each `text_row`; the
        `word` of a short text may be a pair or a stem. A text without any gets one empty row.
        """
        return self._predict(table, Question(True, distribution))

    def predict_to_file(
        self,
        table: Any,
        output: str | os.PathLike,
        *,
        level: str = "documents",
        distribution: bool = False,
        interval: float | None = None,
        verbose: bool = True,
    ) -> int:
        """Writes what `predict` or `predict_items` returns, and returns the number of rows.

        Given the path of a file, a folder or a glob, it never holds all the rows in memory.

        Args:
            output: A .csv, .tsv, .jsonl, .xlsx or .parquet file.
            level: "documents" or "items".
        """
        if level not in ("documents", "items"):
            raise InputError(f"level must be documents or items. Received: {level!r}")
        beside = check_writable(output).parent
        source = self._fitted.source(table)
        if isinstance(source, Shards):
            source.check_not_among(output)
        question = Question(level == "items", distribution, interval)
        tables = predictions(self._fitted, source, question, beside, verbose)
        return write_tables(noting_unanswered(tables), output)

    def _predict(self, table: Any, question: Question) -> pd.DataFrame:
        first, *others = predictions(self._fitted, table, question)
        return joined([first, *others]) if others else first

    def evaluate(
        self, table: Any, y: Any = None, *, label: str | None = None, item_label: str | None = None
    ) -> dict[str, float]:
        """Returns the scores in docs/results.md.

        The label columns are by default those that `fit` was given, if the table has them.
        """
        frame, label = with_labels(whole_table(self._fitted, table, label, item_label), y, label)
        return self._fitted.evaluate(frame, self._fitted.label_columns(frame, label, item_label))

    def topics(
        self, top: int = 10, *, ranking: str = "relevance", table: Any = None
    ) -> pd.DataFrame:
        """Returns each `topic`, its `share` of the training documents, `words` and `examples`.

        Args:
            ranking: "relevance", or "probability" for p(topic | word), as in Appendix I.
            table: Where to find the examples. Without it they are from the training data, which a
                model that was saved has only with `keep_examples`.
        """
        topics = self._fitted.topics
        if table is not None:
            examples = self._fitted.examples(whole_table(self._fitted, table))
            topics = dataclasses.replace(topics, examples=examples, unsaved_examples=[])
        return pd.DataFrame(topics.records(top, ranking))

    def report(
        self,
        table: Any,
        *,
        label: str | None = None,
        item_label: str | None = None,
        date: str | None = None,
    ) -> Report:
        """Returns a page about the model and a table, to `save` or to show in a notebook.

        Args:
            date: A column of dates, to show the topics' shares over time.
        """
        frame = whole_table(self._fitted, table, label, item_label, date)
        columns = self._fitted.label_columns(frame, label, item_label)
        return make_report(self._fitted, frame, columns, date)

    def rename(self, names: Mapping[Any, Any]) -> Self:
        """Gives topics new names, from `{old: new}`. Topics that share a name are merged."""
        return self._with_names(self._fitted.topics.renamed(names))

    def undo_rename(self) -> Self:
        """Undoes the last `rename`, and so parts the topics that it merged."""
        return self._with_names(self._fitted.topics.before_renaming())

    def _with_names(self, topics: TopicTable) -> Self:
        network = sibling(self.network, topic_names=topics.names)
        self._state = Fitted(network, self._fitted.description._replace(topics=topics))
        return self

    def save(self, path: str | os.PathLike) -> None:
        """Writes a model folder. It replaces an earlier model there, and nothing else."""
        folder.write_folder(path, self._fitted.description, self.network)

    def export(self, path: str | os.PathLike) -> None:
        """Writes a SavedModel that takes raw items. See docs/serving.md."""
        self.network.export(path)

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def __getstate__(self) -> dict[str, Any]:
        """Holds a model folder's files, so that a pickle names no private class."""
        files = self._state and folder.pack(self._state.description, self.network)
        # An untrained model needs its encoder's path, as when a grid search sends it to a worker.
        settings = without_paths(self.get_params()) if files else self.get_params()
        return {"settings": settings, "tuned": dict(self._tuned), "files": files}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Settings.__init__(self, **state["settings"])
        self._tuned = state["tuned"]
        if state["files"] is not None and can_unpickle():
            description, network = folder.unpack(state["files"])
            self._state = Fitted(network, description)

    @property
    def network(self) -> LogisticLDA:
        """The trained Keras model."""
        check_not_forked()
        return self._fitted.network

    @property
    def _fitted(self) -> Fitted:
        if self._state is None:
            check_not_forked()  # A pool's forked worker receives a model without its state.
            raise InputError("This model is not trained. Call fit, or use keras_llda.load.")
        self._state.skip_broken = self.skip_broken
        return self._state


def load(path: str | os.PathLike) -> TopicModel:
    """Opens a folder that `TopicModel.save` or `keras-llda train` wrote."""
    check_not_forked()
    description, network = folder.read_model(path)
    model = TopicModel(**description.settings)
    model._state = Fitted(network, description)
    return model
