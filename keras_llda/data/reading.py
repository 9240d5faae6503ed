"""From a table to its documents."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from keras_llda.common.settings import Settings
from keras_llda.data.corpus import Corpus, Embed
from keras_llda.data.documents import Documents
from keras_llda.data.rows import LabelClashError
from keras_llda.data.streaming.blocks import Blocks
from keras_llda.data.streaming.census import Census
from keras_llda.data.streaming.documents import StreamedDocuments
from keras_llda.data.streaming.sample import draw_sample
from keras_llda.tables.columns import Columns, label_clash
from keras_llda.tables.ids import note_alike
from keras_llda.tables.labels import Classes, Labels, Spellings, new_classes
from keras_llda.tables.names import find_column
from keras_llda.tables.shards import Shards


def read_documents(
    source: pd.DataFrame | Shards,
    columns: Columns,
    settings: Settings,
    new_folder: Callable[[], Path],
    embed: Embed | None = None,
    classify: Callable[[Spellings], Classes] = new_classes,
    verbose: bool = False,
) -> Documents:
    """Reads a table to train on. Files of more than `sample_size` rows are streamed.

    Args:
        new_folder: Returns an empty folder, should the documents be streamed.
        classify: Numbers the labels, once all have been seen.
    """
    if isinstance(source, pd.DataFrame):
        labels = columns.labels(source)
        classes = classify({cells.column: cells.counts() for cells in filter(None, labels)})
        numbers_by_row = (cells and cells.numbers(classes.numbers) for cells in labels)
        corpus = read_corpus(columns, source, *numbers_by_row)
        return Documents(embed(corpus) if embed else corpus, classes)
    census = Census(Blocks(source, columns, embed), settings.sample_size, classify, verbose)
    sample, numbers = draw_sample(census, settings.sample_size, settings.seed)
    if len(sample.rows) == census.sizes.sum():
        return Documents(sample, census.classes)
    return StreamedDocuments(
        sample,
        census.classes,
        census=census,
        numbers=numbers,
        new_folder=new_folder,
        part_size=settings.sample_size / 2,
        seed=settings.seed,
    )


def read_corpus(
    columns: Columns,
    frame: pd.DataFrame,
    labels: Labels | None = None,
    item_labels: Labels | None = None,
    *,
    dimensions: int = 0,
) -> Corpus:
    """Returns the table's documents. The labels are topic numbers, one a row.

    Args:
        dimensions: The length of vectors, should no row have one.
    """
    groups = None
    if columns.group_by is not None:
        codes, ids = columns.groups(frame)
        note_alike(ids)
        columns.note_ungrouped(int((codes < 0).sum()))
        groups = np.where(codes < 0, np.nan, codes)
    items, weights = columns.items(frame)
    if not (items.size or dimensions):
        raise columns.no_vectors()
    items = items if items.size else np.zeros((len(items), dimensions), np.float32)
    try:
        corpus = Corpus.from_rows(items, groups, labels, item_labels, order=columns.order(frame))
    except LabelClashError as clash:
        names = frame[find_column(frame, str(columns.label))].iloc[clash.rows].tolist()
        group = frame[find_column(frame, str(columns.group_by))].iloc[clash.rows].tolist()[0]
        raise label_clash(group, names, [f"row {row + 1}" for row in clash.rows]) from None
    corpus = dataclasses.replace(corpus, weights=weights[corpus.rows])
    return corpus.in_parts(columns.split) if columns.split else corpus
