"""Scores a trained model on a table, a part at a time."""

import dataclasses
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd

from keras_llda.analysis.labelled import LabelledReader
from keras_llda.analysis.part import Part
from keras_llda.analysis.scores import Agreement, Cooccurrences, SetAgreement, diversity
from keras_llda.analysis.topics import TopicTable
from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.data.corpus import UNKNOWN
from keras_llda.inference.completion import Completion
from keras_llda.inference.tables import TableReader
from keras_llda.tables.columns import Columns
from keras_llda.tables.labels import Name
from keras_llda.tables.names import listed, match_name
from keras_llda.tables.shards import Shards
from keras_llda.text.counting import count_terms


def label_columns(
    columns: Columns, source: pd.DataFrame | Shards, label: str | None, item_label: str | None
) -> Columns:
    """Takes the columns named, or else those from training if the table has them."""

    def remembered(name: str | None) -> str | None:
        if name is None:
            return None
        own = source.spelling(name) if isinstance(source, Shards) else match_name([*source], name)
        return None if own is None else name

    return dataclasses.replace(
        columns,
        label=remembered(columns.label) if label is None else label,
        item_label=remembered(columns.item_label) if item_label is None else item_label,
    )


def evaluate(
    reader: TableReader, topics: TopicTable, parts: Iterable[pd.DataFrame]
) -> dict[str, float]:
    """`parts` hold whole documents, and are read once."""
    columns, sums = reader.columns, Evaluation(reader, topics)
    completion = Completion(reader.network)
    for part in sums.labels.read(parts, with_items=columns.item_label is not None):
        sums.add(part)
        if hasattr(reader.network, "perplexity"):  # Only a generative model has one.
            completion.add(part.corpus)
    if not sums.levels and (columns.text is None or columns.label or columns.item_label):
        raise InputError("There are no labels to score against. Name a column that has some.")
    if sums.labels_are_topics and (new := sums.classes[sums.num_topics :]):
        message = (
            f"The model has no topic for the label(s) {listed(new)}. They count as "
            f"{sums.labels.other_labels:,} error(s), and as {len(new)} class(es) with an F1 of 0."
        )
        warnings.warn(message, TopicWarning, stacklevel=2)

    result: dict[str, float] = {"documents": sums.num_documents, "items": sums.num_items}
    for level in sums.levels:
        result |= {f"{level}_{name}": value for name, value in sums.scores(level).items()}
    if columns.text is not None:
        result["npmi"] = float(sums.word_pairs.coherences().mean())
        result["diversity"] = diversity(sums.word_pairs.top_words)
    if np.isfinite(completion.perplexity):
        result["perplexity"] = completion.perplexity
    return result


class Evaluation:
    """The sums that `evaluate` and the report share. None grows with the rows."""

    def __init__(self, reader: TableReader, topics: TopicTable) -> None:
        self.network, self.columns = reader.network, reader.columns
        self.num_topics = len(topics.merged_names)
        self.labels = LabelledReader(reader, topics)
        self.num_documents = self.num_items = 0
        self._levels = {level: Agreement() for level in ("document", "item", "item_alone")}
        self.label_sets = SetAgreement()
        self.word_pairs = Cooccurrences(topics.top_words())

    def add(self, part: Part) -> None:
        corpus = part.corpus
        self.num_documents += corpus.num_documents
        self.num_items += len(corpus.rows)
        if (corpus.labels != UNKNOWN).any():
            found = part.documents
            self._levels["document"].add(part.labels, found.topics, found.confidences)
            self.label_sets.add(*part.label_sets())  # A later part may be the first with lists.
        if (corpus.item_labels != UNKNOWN).any():
            for level, found in (("item", part.items), ("item_alone", part.alone)):
                self._levels[level].add(corpus.item_labels, found.topics, found.confidences)
        if self.columns.text is not None:
            table = corpus.raw.terms or count_terms(corpus.raw.items)
            self.word_pairs.add(table.terms.tolist(), corpus.raw.membership @ table.counts)

    @property
    def levels(self) -> dict[str, Agreement]:
        """Those that have labels."""
        return {name: level for name, level in self._levels.items() if len(level.pairs.counts)}

    @property
    def classes(self) -> list[Name]:
        return self.labels.classes

    @property
    def labels_are_topics(self) -> bool:
        """Whether some labels name topics, so that an answer can be right or wrong."""
        return self.labels.topic_labels > 0

    @property
    def scores_sets(self) -> bool:
        """Whether documents are scored on their sets of labels."""
        has_sets = self.network.has_label_sets or self.labels.has_lists
        return has_sets and self.labels_are_topics and "document" in self.levels

    def scores(self, level: str) -> dict[str, float]:
        if level == "document" and self.scores_sets:
            return self.label_sets.scores()
        named = self._levels[level].classification_scores() if self.labels_are_topics else {}
        return named | self._levels[level].clustering_scores()
