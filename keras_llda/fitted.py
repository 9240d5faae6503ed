"""Applies a trained model to tables."""

import dataclasses
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from keras_llda.checks import check_number
from keras_llda.classic.model import LDA
from keras_llda.data.bare import table_to_answer
from keras_llda.data.columns import Columns, as_source
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.labels import Name, name_column, name_key
from keras_llda.data.names import find_column, listed
from keras_llda.data.shards import Shards
from keras_llda.distribute.forks import check_not_forked
from keras_llda.encoders.pretrained import Embedder, head_of
from keras_llda.errors import InputError, TopicWarning
from keras_llda.evaluation import scores
from keras_llda.limits import BELIEF_BYTES, check_table
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.saving.folder import Description
from keras_llda.training.answers import Answerer, Answers
from keras_llda.training.fitting import sibling
from keras_llda.training.material import Material
from keras_llda.training.summary import Summarizer


@dataclasses.dataclass(frozen=True)
class Question:
    """What a prediction is to hold."""

    by_item: bool
    distribution: bool
    interval: float | None = None

    def __post_init__(self) -> None:
        if self.interval is not None:
            check_number("interval", self.interval, below=1)
            if self.by_item:
                raise InputError("interval (--interval) is for documents. Leave level out.")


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
        self.encoder = head_of(network.encoder)  # what reads a prepared corpus
        self.skip_broken = False

    def embedder(self, verbose: bool = False) -> Embedder | None:
        backbone = getattr(self.network.encoder, "backbone", None)
        return None if backbone is None else Embedder(backbone, self.skip_broken, verbose)

    def corpus(self, frame: pd.DataFrame, columns: Columns, *labels: Any) -> Corpus:
        dimensions = getattr(self.encoder, "dimensions", 0)
        raw, embed = columns.corpus(frame, *labels, dimensions=dimensions), self.embedder()
        return embed(raw) if embed else raw

    def source(self, table: Any, *wanted: str | None) -> pd.DataFrame | Shards:
        check_not_forked()
        table = table_to_answer(table, self.columns)
        source = as_source(table, lambda paths: self.columns.shards_to_answer(paths, *wanted))
        if isinstance(source, pd.DataFrame):
            self.columns.check_to_answer(source)
        return source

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
        numbers = self._class_numbers()
        for cells in filter(None, labels):
            for name in cells.spellings:
                if numbers.setdefault(name_key(name), len(classes)) == len(classes):
                    classes.append(name)
        raw = self.corpus(frame, columns, *(cells and cells.numbers(numbers) for cells in labels))
        material = Material.for_encoder(columns, raw, self.encoder)
        return Reading(material, material.prepared(self.encoder), classes)

    def _class_numbers(self) -> dict[str, int]:
        """The topic that each `name_key` names. A discovered topic's number is no class."""
        topics, numbers = self.topics, {}
        for names in (topics.first_names, topics.names):
            for name, count, number in zip(
                names, topics.label_counts, topics.merged_numbers.tolist(), strict=True
            ):
                if count > 0 or isinstance(name, str):
                    numbers[name_key(name)] = number
        return numbers

    def rows(self, frame: pd.DataFrame, raw: Corpus, question: Question) -> pd.DataFrame:
        """`raw` holds the documents of `frame`."""
        material = Material.for_encoder(self.columns, raw, self.encoder)
        corpus = material.prepared(self.encoder)
        if question.distribution or question.interval is not None:
            count = len(corpus.rows) if question.by_item else corpus.num_documents
            advice = "Use predict_to_file on files, which holds few rows at a time."
            check_table(advice, BELIEF_BYTES, rows=count, topics=len(self.names))
        if question.by_item:
            return self._item_rows(frame, material, corpus, question.distribution)
        rows = self._document_rows(frame, raw, corpus, question.distribution)
        if question.interval is None:
            return rows
        found = self.answer.intervals(corpus, question.interval)
        columns = {
            f"{kind}_{name}": values[:, topic]
            for topic, name in enumerate(self.names)
            for kind, values in zip(("proportion", "low", "high"), found, strict=True)
        }
        return _beside(rows, columns)

    def _document_rows(
        self, frame: pd.DataFrame, raw: Corpus, corpus: Corpus, distribution: bool
    ) -> pd.DataFrame:
        answers = self.answer(corpus, ("document",), ("document",) * distribution)["document"]
        if self.columns.group_by is not None:
            ids = frame[[find_column(frame, self.columns.group_by)]]
            frame = ids.iloc[raw.rows[raw.offsets[:-1]]].reset_index(drop=True)
        return self.beside(frame, answers)

    def _item_rows(
        self, frame: pd.DataFrame, material: Material, corpus: Corpus, distribution: bool
    ) -> pd.DataFrame:
        if self.columns.items_are_words:
            return self._word_rows(frame, material, corpus, distribution)
        answers = self.answer(corpus, ("item", "item_alone"), ("item",) * distribution)
        order = np.argsort(corpus.rows, kind="stable")
        return self.beside(frame, *(level.take(order) for level in answers.values()))

    def _word_rows(
        self, frame: pd.DataFrame, material: Material, corpus: Corpus, distribution: bool
    ) -> pd.DataFrame:
        """A text without a known word gets one row too, with an empty word and topic."""
        raw = material.raw
        levels = "document", "item", "item_alone"
        documents, *items = self.answer(corpus, levels, levels[:2] * distribution).values()
        wordless = np.flatnonzero(corpus.sizes == 0)
        rows = np.concatenate([corpus.rows, raw.rows[wordless]])
        words = np.concatenate([material.words(corpus.items), [""] * len(wordless)])
        order = np.argsort(rows, kind="stable")
        answers = (level.followed_by(documents.take(wordless)).take(order) for level in items)
        frame = frame.drop(columns=find_column(frame, str(self.columns.text)))
        # A chunk of a larger table does not begin at row 0.
        frame = frame.iloc[rows[order] - raw.rows[0]].reset_index(drop=True)
        return self.beside(frame, *answers, text_row=rows[order] + 1, word=words[order])

    def beside(
        self, frame: pd.DataFrame, answers: Answers, alone: Answers | None = None, **first: Any
    ) -> pd.DataFrame:
        """Adds the columns `first`, then those of the answers, which have a row each."""
        columns = {
            **first,
            "predicted_topic": name_column(self.names, answers.topics),
            "predicted_probability": answers.confidences,
        }
        if alone is not None:
            columns["predicted_topic_alone"] = name_column(self.names, alone.topics)
        if answers.probabilities is not None:
            for name, values in zip(self.names, answers.probabilities.T, strict=True):
                columns[f"probability_{name}"] = values
        return _beside(frame, columns)

    def examples(self, frame: pd.DataFrame) -> list[list[str]]:
        """Returns the rows that are most typical of each topic, before any merging."""
        material, corpus, _ = self.read(frame, self.columns.without_labels())
        network = sibling(self.network, encoder=self.encoder)
        return Summarizer(network, material, corpus)(self.topics.names)[0].examples

    def knows_classes(self, reading: Reading) -> bool:
        """Whether the labels name the model's topics, so that an answer can be right or wrong."""
        labels = np.concatenate([reading.corpus.labels, reading.corpus.item_labels])
        return bool(((labels != UNKNOWN) & (labels < len(self.names))).any())

    def evaluate(self, frame: pd.DataFrame, columns: Columns) -> dict[str, float]:
        reading = material, corpus, classes = self.read(frame, columns)
        labels = {"document": corpus.labels, "item": corpus.item_labels}
        levels = tuple(level for level in labels if (labels[level] != UNKNOWN).any())
        if not levels and (material.terms is None or columns.label or columns.item_label):
            raise InputError("There are no labels to score against. Name a column that has some.")
        comparable = self.knows_classes(reading)
        if comparable and (new := classes[len(self.names) :]):
            count = sum(int((cells >= len(self.names)).sum()) for cells in labels.values())
            message = (
                f"The model has no topic for the label(s) {listed(new)}. They count as {count:,} "
                f"error(s), and as {len(new)} class(es) with an F1 of 0."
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
        if isinstance(self.network, LDA) and np.isfinite(value := self.network.perplexity(corpus)):
            result["perplexity"] = value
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
