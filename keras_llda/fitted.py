"""Applies a trained model to tables."""

import dataclasses
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_llda.data.columns import Columns
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.labels import Name, listed, name_column, name_key
from keras_llda.data.tables import find_column
from keras_llda.errors import InputError, TopicWarning
from keras_llda.evaluation import scores
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.saving.folder import Description
from keras_llda.training.answers import Answerer, Answers
from keras_llda.training.building import Material


class Reading(NamedTuple):
    """A table as a model reads it. Labels are positions in `classes`."""

    material: Material
    corpus: Corpus  # prepared for the encoder
    classes: list[Name]  # the topics' names, then any other labels


class Fitted:
    """A network, with the columns that it reads and the topics that it names."""

    def __init__(self, network: LogisticLDA, description: Description) -> None:
        self.network, self.description = network, description
        self.columns, self.topics = description.columns, description.topics
        self.names = self.topics.merged_names
        self.answer = Answerer(network)

    def label_columns(
        self, frame: pd.DataFrame, label: str | None, item_label: str | None
    ) -> Columns:
        """Takes the columns named, or else those from training if the table has them."""
        present = {str(name).strip().casefold() for name in frame.columns}

        def remembered(name: str | None) -> str | None:
            return name if name is not None and str(name).strip().casefold() in present else None

        return dataclasses.replace(
            self.columns,
            label=remembered(self.columns.label) if label is None else label,
            item_label=remembered(self.columns.item_label) if item_label is None else item_label,
        )

    def read(self, frame: pd.DataFrame, columns: Columns) -> Reading:
        labels, classes = columns.labels(frame), list(self.names)
        merged = self.topics.merged_numbers
        numbers = {key: int(merged[topic]) for key, topic in self.topics.numbers.items()}
        for cells in filter(None, labels):
            for name in cells.spellings:
                if numbers.setdefault(name_key(name), len(classes)) == len(classes):
                    classes.append(name)
        raw = columns.corpus(frame, *(cells and cells.numbers(numbers) for cells in labels))
        material = Material.for_encoder(columns, raw, self.network.encoder)
        return Reading(material, material.prepared(self.network.encoder), classes)

    def predict_documents(self, frame: pd.DataFrame, distribution: bool) -> pd.DataFrame:
        material, corpus, _ = self.read(frame, self.columns.without_labels())
        answers = self.answer(corpus, ("document",), ("document",) * distribution)["document"]
        if self.columns.group_by is not None:
            first_rows = material.raw.rows[material.raw.offsets[:-1]]
            ids = frame[[find_column(frame, self.columns.group_by)]]
            frame = ids.iloc[first_rows].reset_index(drop=True)
        return _beside(frame, self._columns(answers, slice(None)))

    def predict_items(self, frame: pd.DataFrame, distribution: bool) -> pd.DataFrame:
        corpus = self.read(frame, self.columns.without_labels()).corpus
        answers = self.answer(corpus, ("item", "item_alone"), ("item",) * distribution)
        order, added = np.argsort(corpus.rows, kind="stable"), {}
        if self.columns.items_are_words:
            text = find_column(frame, str(self.columns.text))
            frame = frame.drop(columns=text).iloc[corpus.rows].reset_index(drop=True)
            added = {"text_row": corpus.rows + 1, "word": self.network.encoder.terms[corpus.items]}
        alone = name_column(self.names, answers["item_alone"].topics[order])
        columns = self._columns(answers["item"], order, predicted_topic_alone=alone)
        return _beside(frame, added | columns)

    def _columns(self, answers: Answers, order: Any, **others: Any) -> dict[str, Any]:
        columns = {
            "predicted_topic": name_column(self.names, answers.topics[order]),
            "predicted_probability": answers.confidences[order],
            **others,
        }
        if answers.probabilities is not None:
            for name, values in zip(self.names, answers.probabilities[order].T, strict=True):
                columns[f"probability_{name}"] = values
        return columns

    def knows_classes(self, reading: Reading) -> bool:
        """Whether the labels name the model's topics, so that an answer can be right or wrong."""
        topics = self.topics
        named = [
            count > 0 or isinstance(name, str)
            for count, name in zip(topics.label_counts, topics.names, strict=True)
        ]
        labels = np.concatenate([reading.corpus.labels, reading.corpus.item_labels])
        return bool(np.isin(labels, topics.merged_numbers[named]).any())

    def evaluate(self, frame: pd.DataFrame, columns: Columns) -> dict[str, float]:
        reading = material, corpus, classes = self.read(frame, columns)
        labels = {"document": corpus.labels, "item": corpus.item_labels}
        levels = tuple(level for level in labels if (labels[level] != UNKNOWN).any())
        if not levels and (material.terms is None or columns.label or columns.item_label):
            raise InputError("There are no labels to score against. Name a column that has some.")
        comparable = self.knows_classes(reading)
        if comparable and (new := classes[len(self.names) :]):
            message = (
                f"The model has no topic for the label(s) {listed(new)}. They count as errors."
            )
            warnings.warn(message, TopicWarning, stacklevel=2)
        if "item" in levels:
            labels["item_alone"], levels = labels["item"], (*levels, "item_alone")

        result: dict[str, float] = {"documents": corpus.num_documents, "items": len(corpus.rows)}
        for level, answers in (self.answer(corpus, levels) if levels else {}).items():
            known = labels[level] != UNKNOWN
            truth, topics = labels[level][known], answers.topics[known]
            found = scores.clustering_scores(truth, topics)
            if comparable:
                confidences = answers.confidences[known]
                found = scores.classification_scores(truth, topics, confidences) | found
            result |= {f"{level}_{name}": value for name, value in found.items()}
        if material.terms is not None:
            result["npmi"] = float(self.coherences(material).mean())
            result["diversity"] = scores.diversity(self.topics.top_words())
        return result

    def coherences(self, material: Material) -> np.ndarray:
        """The NPMI of each topic's ten top words, within the documents of a table of texts."""
        assert material.terms is not None
        counts = material.raw.membership @ material.terms.counts
        return scores.coherences(self.topics.top_words(), material.terms.terms.tolist(), counts)


def _beside(frame: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """Adds columns. One of the user's that has the same name stays, under another."""
    taken, renamed = {*frame.columns, *columns}, {}
    for name in filter(frame.columns.__contains__, columns):
        renamed[name] = name
        while renamed[name] in taken:
            renamed[name] += "_input"
    if renamed:
        message = f"Predictions take the names of some columns, now {listed([*renamed.values()])}."
        warnings.warn(message, TopicWarning, stacklevel=2)
    added = pd.DataFrame(columns).set_axis(frame.index)
    return pd.concat([frame.rename(columns=renamed), added], axis="columns")
