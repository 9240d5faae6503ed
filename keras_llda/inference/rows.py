"""Predictions as the rows of a table, beside the user's own columns."""

import dataclasses
import itertools
import warnings
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from keras_llda.common.checks import check_number
from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.common.limits import BELIEF_BYTES, check_table
from keras_llda.data.corpus import Corpus
from keras_llda.inference.explanations import Cells, explain_documents, explain_items
from keras_llda.inference.intervals import intervals
from keras_llda.inference.predictions import Level, Predictions, check_level, predict
from keras_llda.inference.tables import TableReader
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.tables.labels import name_column
from keras_llda.tables.names import find_column, listed
from keras_llda.text.rules import is_ngram


@dataclasses.dataclass(frozen=True)
class Output:
    """Which rows and columns a table of predictions has."""

    level: Level
    distribution: bool = False
    interval: float | None = None
    explain: bool = False

    def __post_init__(self) -> None:
        check_level(self.level)
        if self.interval is not None:
            check_number("interval", self.interval, below=1)
            if self.level == "items":
                raise InputError("interval (--interval) is for documents. Leave level out.")


def predict_rows(
    reader: TableReader, frame: pd.DataFrame, corpus: Corpus, output: Output
) -> pd.DataFrame:
    """`corpus` holds the documents of `frame`, prepared."""
    network, columns = reader.network, reader.columns
    names, raw = list(dict.fromkeys(network.topic_names)), corpus.raw
    if output.distribution or output.interval is not None:
        count = len(corpus.rows) if output.level == "items" else corpus.num_documents
        advice = "Use predict_to_file on files, which holds few rows at a time."
        check_table(advice, BELIEF_BYTES, rows=count, topics=len(names))
    if output.level == "items" and columns.items_are_words:
        return _word_rows(reader, columns.without_texts(frame), corpus, output)
    added: dict[str, object] = {}
    if output.level == "items" and raw.spans is not None:
        frame = columns.without_texts(frame).iloc[raw.item_documents].reset_index(drop=True)
        added = {"text_row": raw.rows + 1, "start": raw.spans[:, 0], "end": raw.spans[:, 1]}
        added["part"] = pd.array(raw.items, dtype=object)
    if output.level == "documents" and columns.group_by is not None:
        ids = frame[[find_column(frame, columns.group_by)]]
        frame = ids.iloc[np.minimum.reduceat(raw.rows, raw.offsets[:-1])].reset_index(drop=True)
    found = find_answers(network, corpus, output)
    reasons = find_reasons(reader, corpus, found, output)
    return beside(frame, added | prediction_columns(network, found, reasons))


def find_answers(network: LogisticLDA, corpus: Corpus, output: Output) -> Predictions:
    wanted = {"distribution": output.distribution, "proportions": output.distribution}
    found = predict(network, corpus, level=output.level, **wanted)
    if output.interval is None:
        return found
    mean, low, high = intervals(network, corpus, output.interval)
    return dataclasses.replace(found, proportions=mean, _low=low, _high=high)


def find_reasons(
    reader: TableReader,
    corpus: Corpus,
    found: Predictions,
    output: Output,
    rows: np.ndarray | None = None,
) -> Cells:
    """Explains what `find_answers` gave. `rows` has the table's row for each of the corpus's."""
    if not output.explain:
        return {}
    if output.level == "documents":
        in_table = corpus if rows is None else dataclasses.replace(corpus, rows=rows[corpus.rows])
        return explain_documents(reader, in_table, found)
    by_row = np.argsort(corpus.rows, kind="stable")
    cells = explain_items(reader, corpus, found.topics[np.argsort(by_row)])
    return {name: values[by_row] for name, values in cells.items()}


def _word_rows(
    reader: TableReader, frame: pd.DataFrame, corpus: Corpus, output: Output
) -> pd.DataFrame:
    """A text without a known word gets one row too, with an empty word. N-grams get none."""
    network, raw, distribution = reader.network, corpus.raw, output.distribution
    assert raw.terms is not None
    words = predict(network, corpus, level="items", distribution=distribution)
    added = pd.DataFrame({"text_row": corpus.rows + 1, "word": raw.terms.terms[corpus.items]})
    reasons = find_reasons(reader, corpus, words, output)
    added = added.join(pd.DataFrame(prediction_columns(network, words, reasons)))
    is_shown = ~is_ngram(raw.terms.terms)[corpus.items]
    added = added[is_shown]
    if len(wordless := np.flatnonzero(corpus.membership @ is_shown == 0)):
        texts = predict(network, corpus.subset(wordless), distribution=distribution)
        texts = dataclasses.replace(texts, alone=texts, label_sets=None, novelty=None)
        own = prediction_columns(network, texts, {})
        empty = pd.DataFrame({"text_row": raw.rows[wordless] + 1, "word": "", **own})
        added = pd.concat([added, empty]).sort_values("text_row", kind="stable")
    frame = frame.iloc[added["text_row"] - 1].reset_index(drop=True)
    return beside(frame, dict(added.astype({"word": "str"}).reset_index(drop=True)))


def prediction_columns(
    network: LogisticLDA, found: Predictions, reasons: Cells
) -> dict[str, object]:
    names = list(dict.fromkeys(network.topic_names))
    columns = {
        "predicted_topic": name_column(names, found.topics),
        "predicted_name": name_column(network._titles, found.topics),
        "predicted_probability": found.confidences,
    }
    if found.label_sets is not None:
        labels = np.array(name_column(names, np.arange(len(names))).tolist(), object)
        lists = (labels[row].tolist() for row in found.label_sets)
        columns["predicted_topics"] = np.fromiter(lists, object, len(found.label_sets))
    if found.novelty is not None:
        columns["novelty"] = found.novelty
    if found.alone is not None:
        columns["predicted_topic_alone"] = name_column(names, found.alone.topics)
    columns |= reasons
    tables = {"probability": found.probabilities, "proportion": found.proportions}
    tables |= {"low": found._low, "high": found._high}
    for group in (["probability"], ["proportion", "low", "high"]):
        for (topic, name), kind in itertools.product(enumerate(names), group):
            if (table := tables[kind]) is not None:
                columns[f"{kind}_{name}"] = table[:, topic]
    return columns


def beside(frame: pd.DataFrame, columns: Mapping[str, object]) -> pd.DataFrame:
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


def noting_unanswered(tables: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Passes predictions on. Empty topics are easy to miss in a file."""
    count = 0
    for table in tables:
        topics = table["predicted_topic"]
        count += int((topics.isna() | topics.isin([""])).sum())
        yield table
    if count:
        message = f"{count:,} row(s) have no topic: they are empty, or hold no known word."
        warnings.warn(message, TopicWarning, stacklevel=2)
