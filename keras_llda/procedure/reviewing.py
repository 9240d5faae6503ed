"""Finds the rows of a table that deserve a look, and gives each one reason."""

import dataclasses
from collections.abc import Iterable

import numpy as np
import pandas as pd

from keras_llda.analysis.doubts import by_row
from keras_llda.analysis.drawing import draw_documents
from keras_llda.analysis.labelled import LabelledReader
from keras_llda.analysis.novel import find_candidates
from keras_llda.analysis.part import Part
from keras_llda.analysis.review import Review
from keras_llda.analysis.sample import Sample
from keras_llda.analysis.topics import TopicTable
from keras_llda.analysis.trained import Trained
from keras_llda.inference.tables import TableReader
from keras_llda.procedure.doubting import LabelCheck, spelt_as_in
from keras_llda.procedure.next_labels import next_to_label, suggestions
from keras_llda.tables.columns import Columns
from keras_llda.tables.labels import Name

REASONS = ("wrong_label", "label_next", "novel")


def review(
    reader: TableReader,
    trained: Trained,
    frames: Iterable[pd.DataFrame],
    wanted: Columns,
    count: int,
    seed: int,
    every_label: bool = True,
) -> Review:
    """Checks the labels, and finds `count` documents to label and those that are novel.

    Args:
        frames: The reader's `parts`. If the labels are too many for memory, it reads them twice.
        wanted: Has the columns of labels that suggestions are for, which the table may lack.
        every_label: Or else only those of a sample, which bounds the time.
    """
    trained = _with_own_classes(trained)
    reader = dataclasses.replace(reader, network=trained.network)
    drawn = draw_documents(reader, frames, seed, unlabelled=max(count, 1))
    labels = LabelledReader(reader, trained.topics)
    (sample,) = labels.read([drawn.frame], with_items=wanted.item_label is not None)
    check = LabelCheck(reader, trained, sample, labels.classes, seed)
    if every_label and not drawn.has_every_label:
        for part in labels.read(frames, with_items=False):
            check.add(part)

    doubts = check.doubts()._replace(is_complete=every_label or drawn.has_every_label)
    novel = _novel(sample, trained.topics)
    novel = novel[~novel["document"].isin(doubts.rows["document"])]
    chosen = next_to_label(sample, wanted, count, novel.index, seed)
    names = spelt_as_in(sample.frame, reader.columns, trained.topics, _to_suggest(trained.topics))
    to_label = suggestions(sample, chosen, "documents", names)
    if wanted.item_label is not None:
        to_label["item_suggestion"] = suggestions(sample, chosen, "items", names)["suggestion"]
    return Review(doubts, to_label, novel)


def with_reasons(review: Review, wanted: Columns) -> pd.DataFrame:
    """Returns a `reason`, suggestions and the `document` for some rows, by their numbers."""
    tables = zip(REASONS, (review.doubts.rows, review.to_label, review.novel), strict=True)
    found = pd.concat([table.assign(reason=reason) for reason, table in tables])
    if wanted.label is None:
        found["suggestion"] = found["item_suggestion"].where(
            found["reason"] != "novel", found["suggestion"]
        )
    has_both = wanted.label is not None and wanted.item_label is not None
    return found[["reason", "suggestion", *["item_suggestion"] * has_both, "document"]]


def _with_own_classes(trained: Trained) -> Trained:
    """Parts the classes that `merge` has joined under a number, which is no label to suggest."""
    topics, numbered = trained.topics, set(trained.topics.numbered_topics)
    each = zip(topics.names, topics.first_names, topics.label_counts, strict=True)
    names = [first if count and name in numbered else name for name, first, count in each]
    if names == topics.names:
        return trained
    return trained.with_topics(dataclasses.replace(topics, names=names))


def _novel(sample: Part, topics: TopicTable) -> pd.DataFrame:
    """A document whose label is one of the model's classes needs no new topic."""
    raw, index = sample.corpus.raw, sample.frame.index
    classes = [*topics.class_numbers.values()]
    is_open = sample.targets[:, classes].sum(axis=1) == 0
    is_open[raw.item_documents[np.isin(raw.item_labels, classes)]] = False
    firsts = index[np.minimum.reduceat(raw.rows, raw.offsets[:-1])]
    distinct = Sample()
    if is_open.any():
        distinct.add(sample)
    names = {
        document: name
        for name, documents in find_candidates(distinct)
        for document in firsts.get_indexer(documents["row"])
        if is_open[document]
    }
    return by_row(
        pd.DataFrame({"suggestion": pd.Series(names, dtype=object)}), raw, "documents", index
    )


def _to_suggest(topics: TopicTable) -> list[Name]:
    """A class keeps its type. A discovered topic's number would tell the reader nothing."""
    titled = {n for n in topics.names if isinstance(n, int) and str(n) in topics.written_titles}
    numbered = titled.union(topics.numbered_topics)
    both = zip(topics.merged_names, topics.titles, strict=True)
    return [title if name in numbered else name for name, title in both]
