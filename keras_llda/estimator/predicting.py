"""Topics for new rows, and their scores."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import tensorflow as tf
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

from keras_llda.analysis.evaluation import evaluate, label_columns
from keras_llda.analysis.topic_sheet import TopicSheet
from keras_llda.distribute.strategies import choose_strategy, reporting_lost_workers
from keras_llda.distribute.workers import Workers
from keras_llda.estimator.base import Estimator
from keras_llda.inference.explanations import as_prose
from keras_llda.inference.files import predicting
from keras_llda.inference.predictions import Level, predict
from keras_llda.inference.rows import Output, noting_unanswered
from keras_llda.tables.bare import with_labels
from keras_llda.tables.columns import as_frame
from keras_llda.tables.formats import extension_of
from keras_llda.tables.readers.cells import joined
from keras_llda.tables.shards import Shards
from keras_llda.tables.writing import SPREADSHEETS, check_writable, write_tables

# What `score` returns: the first of these that `evaluate` gives.
_MAIN_SCORES = (
    "document_micro_f1",
    "document_accuracy",
    "item_accuracy",
    "document_nmi",
    "item_nmi",
    "npmi",
)


class Predicting(TransformerMixin, Estimator):
    def predict(
        self,
        table: object,
        *,
        distribution: bool = False,
        interval: float | None = None,
        explain: bool = False,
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
            explain: Whether to add `words_for` and `words_against`, and for a group `items_for`
                and `items_against`. Each is a list of words or items with their `weight`: the log
                odds that the answer loses without it. See docs/explanations.md.
        """
        return self._predict(table, Output("documents", distribution, interval, explain))

    def predict_items(
        self, table: object, *, distribution: bool = False, explain: bool = False
    ) -> pd.DataFrame:
        """As `predict`, for each row, and with `predicted_topic_alone`, its topic without context.

        For ungrouped text it returns a row for each distinct known `word` of each `text_row`; the
        `word` of a short text may be a pair or a stem. A text without any gets one empty row.
        If texts are split, it returns each `part`, with its `start` and `end` in the text.
        `explain` adds an item's words, and `context_weight`, the log odds that its document added.
        """
        return self._predict(table, Output("items", distribution, explain=explain))

    def predict_to_file(
        self,
        table: object,
        output: str | os.PathLike,
        *,
        level: Level = "documents",
        distribution: bool = False,
        interval: float | None = None,
        explain: bool = False,
        strategy: tf.distribute.Strategy | str = "single",
        verbose: bool = True,
    ) -> int:
        """Writes what `predict` or `predict_items` returns, and returns the number of rows.

        Given the path of a file, a folder or a glob, it never holds all the rows in memory.

        Args:
            output: A .csv, .tsv, .jsonl, .xlsx or .parquet file. A workbook has a second sheet,
                of the topics.
            level: "documents" or "items".
            strategy: The workers of a multi-worker one share the files, and the chief writes.
        """
        wanted = Output(level, distribution, interval, explain)
        reader = self._reader(verbose=verbose)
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
                    count = self._write(noting_unanswered(tables), output, wanted)
            return workers.gather(count)[0]

    def _write(
        self, tables: Iterable[pd.DataFrame], path: str | os.PathLike, output: Output
    ) -> int:
        extension, topics = extension_of(Path(path)), TopicSheet(self._trained.topics)
        if output.explain and extension in SPREADSHEETS:
            tables = (as_prose(table, self._trained.columns, output.level) for table in tables)
        if extension == ".xlsx":
            has_sets = self.network.has_label_sets and output.level == "documents"
            tables = topics.counting(tables, "predicted_topics" if has_sets else "predicted_topic")
        return write_tables(tables, path, title="Predictions", sheets={"Topics": topics})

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
