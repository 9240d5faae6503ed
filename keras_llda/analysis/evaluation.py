"""Scores a trained model on a table."""

import dataclasses
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_llda.analysis import scores
from keras_llda.analysis.topics import TopicTable
from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.inference.predictions import Predictions, predict
from keras_llda.inference.tables import TableReader
from keras_llda.tables.columns import Columns
from keras_llda.tables.labels import Name, name_key
from keras_llda.tables.names import listed
from keras_llda.text.counting import count_terms


class Labelled(NamedTuple):
    """A table as a model reads it."""

    corpus: Corpus  # prepared, with labels that are positions in `classes`
    classes: list[Name]  # the topics' names, then any other labels
    names_topics: bool  # Some labels do, so an answer can be right or wrong.


def label_columns(
    columns: Columns, frame: pd.DataFrame, label: str | None, item_label: str | None
) -> Columns:
    """Takes the columns named, or else those from training if the table has them."""
    present = {str(name).strip().casefold() for name in frame.columns}

    def remembered(name: str | None) -> str | None:
        return name if name is not None and str(name).strip().casefold() in present else None

    return dataclasses.replace(
        columns,
        label=remembered(columns.label) if label is None else label,
        item_label=remembered(columns.item_label) if item_label is None else item_label,
    )


def read_labelled(reader: TableReader, topics: TopicTable, frame: pd.DataFrame) -> Labelled:
    cells, numbers = reader.columns.labels(frame), topics.class_numbers
    classes = list(topics.merged_names)
    for column in filter(None, cells):
        for name in column.spellings:
            if numbers.setdefault(name_key(name), len(classes)) == len(classes):
                classes.append(name)
    corpus = reader.corpus(frame, *(column and column.numbers(numbers) for column in cells))
    labels = np.concatenate([corpus._targets(len(classes)).indices, corpus.item_labels])
    is_topic = (labels != UNKNOWN) & (labels < len(topics.merged_names))
    has_several = corpus.label_sets is not None and corpus.label_sets.sum(axis=1).max() > 1
    if has_several and not is_topic.any():
        raise InputError(
            "Documents have several labels, and none names a topic, so they cannot be scored. "
            "Give one label a document, or rename the topics after the labels."
        )
    return Labelled(corpus, classes, bool(is_topic.any()))


def evaluate(
    reader: TableReader, topics: TopicTable, parts: list[pd.DataFrame]
) -> dict[str, float]:
    (frame,) = parts
    network, columns, num_topics = reader.network, reader.columns, len(topics.merged_names)
    corpus, classes, names_topics = read_labelled(reader, topics, frame)
    labels = np.concatenate([corpus._targets(len(classes)).indices, corpus.item_labels])
    if (labels == UNKNOWN).all() and (columns.text is None or columns.label or columns.item_label):
        raise InputError("There are no labels to score against. Name a column that has some.")
    if names_topics and (new := classes[num_topics:]):
        message = (
            f"The model has no topic for the label(s) {listed(new)}. They count as "
            f"{(labels >= num_topics).sum():,} error(s), and as {len(new)} class(es) with an F1 "
            "of 0."
        )
        warnings.warn(message, TopicWarning, stacklevel=2)

    def score(level: str, labels: np.ndarray, found: Predictions) -> dict[str, float]:
        known = np.flatnonzero(labels != UNKNOWN)
        truth, found = labels[known], found.take(known)
        own = scores.clustering_scores(truth, found.topics)
        if names_topics:
            own = scores.classification_scores(truth, found.topics, found.confidences) | own
        return {f"{level}_{name}": value for name, value in own.items()}

    result: dict[str, float] = {"documents": corpus.num_documents, "items": len(corpus.rows)}
    has_labels = (corpus.labels != UNKNOWN).any()
    if has_labels and names_topics and (network.has_label_sets or corpus.label_sets is not None):
        sets = compare_label_sets(corpus, predict(network, corpus, distribution=True), len(classes))
        result |= {f"document_{name}": v for name, v in scores.label_set_scores(*sets).items()}
    elif has_labels:
        result |= score("document", corpus.labels, predict(network, corpus))
    if (corpus.item_labels != UNKNOWN).any():
        items = predict(network, corpus, level="items", in_row_order=False)
        assert items.alone is not None
        result |= score("item", corpus.item_labels, items)
        result |= score("item_alone", corpus.item_labels, items.alone)
    if columns.text is not None:
        result["npmi"] = float(coherences(topics, corpus.raw).mean())
        result["diversity"] = scores.diversity(topics.top_words())
    perplexity = getattr(network, "perplexity", None)  # Only a generative model has one.
    if perplexity and np.isfinite(value := perplexity(corpus)):
        result["perplexity"] = value
    return result


def compare_label_sets(
    corpus: Corpus, found: Predictions, num_classes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the labelled documents' true and predicted labels, and their probabilities."""
    known = np.flatnonzero(corpus.labels != UNKNOWN)
    found = found.take(known)
    assert found.probabilities is not None
    width, sets = found.probabilities.shape[1], found.label_sets
    sets = found.topics[:, None] == np.arange(width) if sets is None else sets
    padding = [(0, 0), (0, num_classes - width)]
    labels = corpus._targets(num_classes)[known].toarray() > 0
    return labels, np.pad(sets, padding), np.pad(found.probabilities, padding)


def coherences(topics: TopicTable, texts: Corpus) -> np.ndarray:
    """The NPMI of each topic's ten top words, within the documents of a corpus of raw texts."""
    table = texts.terms or count_terms(texts.items)
    counts = texts.membership @ table.counts
    return scores.coherences(topics.top_words(), table.terms.tolist(), counts)
