"""From a table to its documents."""

import dataclasses
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from keras_llda.common.errors import InputError
from keras_llda.common.settings import Settings
from keras_llda.data.corpus import Corpus, Embed
from keras_llda.data.documents import Documents
from keras_llda.data.rows import LabelClashError
from keras_llda.data.streaming.documents import StreamedDocuments
from keras_llda.data.streaming.store import Store
from keras_llda.data.streaming.table import StoredTable, write_table
from keras_llda.tables.columns import Columns, label_clash
from keras_llda.tables.ids import CHECKED, note_alike
from keras_llda.tables.labels import Classes, Labels, Spellings, new_classes
from keras_llda.tables.names import find_column
from keras_llda.tables.shards import Shards


def read_documents(
    source: pd.DataFrame | Shards | None,
    columns: Columns,
    settings: Settings,
    store: Callable[[], Store],
    embed: Embed | None = None,
    classify: Callable[[Spellings], Classes] = new_classes,
) -> Documents:
    """Reads a table to train on. Files of more than `sample_size` rows are streamed.

    Args:
        source: None if the store has been prepared.
        store: Returns the place for the rows of files.
        classify: Numbers the labels, once all have been seen.
    """
    if isinstance(source, pd.DataFrame):
        labels = columns.labels(source)
        classes = classify({cells.column: cells.counts() for cells in filter(None, labels)})
        numbers_by_row = (cells and cells.numbers(classes.numbers) for cells in labels)
        corpus = read_corpus(columns, source, *numbers_by_row)
        return Documents(embed(corpus) if embed else corpus, classes)

    def write(folder: Path) -> None:
        if source is None:
            raise InputError("The prepared folder has lost its rows. Prepare the table again.")
        write_table(source, columns, settings, embed.dimensions if embed else 0, own, folder)

    own = store()
    table = StoredTable(own.step("rows", write), columns, classify, embed)
    sample, numbers = table.sample()
    if table.fits and not own.is_output:
        if source is not None:
            shutil.rmtree(table.folder)
        return Documents(sample, table.classes)
    return StreamedDocuments(sample, table.classes, table=table, store=own, numbers=numbers)


def read_corpus(
    columns: Columns,
    frame: pd.DataFrame,
    labels: Labels | None = None,
    item_labels: Labels | None = None,
    *,
    dimensions: int = 0,
    first_row: int = 0,
    folder: Path | None = None,
) -> Corpus:
    """Returns the table's documents. The labels are topic numbers, one a row.

    Args:
        dimensions: The length of vectors, should no row have one.
        first_row: As for `Columns.items`, and so is `folder`.
    """
    groups = None
    if columns.group_by is not None:
        codes, ids = columns.groups(frame)
        if CHECKED not in frame.attrs:
            note_alike(lambda: ids)
            columns.note_ungrouped(int((codes < 0).sum()))
        groups = np.where(codes < 0, np.nan, codes)
    items, weights = columns.items(frame, first_row, folder)
    if not (items.size or dimensions):
        raise columns.no_vectors()
    items = items if items.size else np.zeros((len(items), dimensions), np.float32)
    try:
        corpus = Corpus.from_rows(items, groups, labels, item_labels, order=columns.order(frame))
    except LabelClashError as clash:
        names = frame[find_column(frame, str(columns.label))].iloc[clash.rows].tolist()
        group = frame[find_column(frame, str(columns.group_by))].iloc[clash.rows].tolist()[0]
        rows = frame.index[clash.rows] if CHECKED in frame.attrs else clash.rows
        places = [f"row {row + 1}" for row in rows]
        raise label_clash(group, names, places) from None
    corpus = dataclasses.replace(corpus, weights=weights[corpus.rows])
    return corpus.in_parts(columns.split) if columns.split else corpus
