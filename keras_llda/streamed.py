"""Applies a trained model to a table in memory, or to shards a chunk at a time."""

import tempfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from keras_llda.data.columns import Columns, as_frame
from keras_llda.data.names import find_column
from keras_llda.data.readers.cells import joined
from keras_llda.data.shards import Shards
from keras_llda.encoders.pretrained import small_images
from keras_llda.errors import TopicWarning
from keras_llda.fitted import Fitted, Question
from keras_llda.progress import progress_bar
from keras_llda.streaming.blocks import Block, Blocks
from keras_llda.training.scattered import Items, ScatteredDocuments, slices


def predictions(
    fitted: Fitted,
    table: Any,
    question: Question,
    folder: Path | None = None,
    verbose: bool = False,
) -> Iterable[pd.DataFrame]:
    """Returns the rows of `predict` or `predict_items`: for files, as many small tables.

    Args:
        folder: Where the logits of grouped items wait between passes. None for the system's.
    """
    source = fitted.source(table)
    # A chain visits each item hundreds of times, so it needs a group's rows together.
    if question.interval is not None and fitted.columns.group_by is not None:
        source = whole_table(fitted, source)
    if isinstance(source, Shards):
        return _Streamed(fitted, source, question, folder, verbose)
    return [fitted.rows(source, fitted.corpus(source, fitted.columns), question)]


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


def whole_table(fitted: Fitted, table: Any, *wanted: str | None) -> pd.DataFrame:
    """Reads all rows, with the columns `wanted`. Of images in files it keeps only small copies."""
    source, column = fitted.source(table, *wanted), fitted.columns.image
    if column is None or not isinstance(source, Shards):
        return as_frame(source)
    blocks = Blocks(source, Columns(image=column), fitted.embedder())
    frames = []
    for block in blocks.read(all_columns=True):
        images = pd.Series(small_images(blocks.corpus(block)), dtype=object)
        frames.append(block.frame.assign(**{find_column(block.frame, column): images}))
    return joined(frames)


class _Streamed:
    def __init__(
        self,
        fitted: Fitted,
        shards: Shards,
        question: Question,
        folder: Path | None,
        verbose: bool,
    ) -> None:
        self.fitted, self.question = fitted, question
        self.by_item, self.distribution = question.by_item, question.distribution
        self.folder, self.verbose = folder, verbose
        columns, dimensions = (
            fitted.columns.without_labels(),
            getattr(fitted.encoder, "dimensions", 0),
        )
        self.blocks = Blocks(shards, columns, fitted.embedder(verbose), dimensions)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        if self.fitted.columns.group_by is None:
            for block in self._read("Predicting", all_columns=True):
                yield self.fitted.rows(block.frame, self.blocks.corpus(block), self.question)
            return
        with tempfile.TemporaryFile(dir=self.folder) as file:
            ids = self._encode(file)
            count = self.blocks.num_documents
            documents = ScatteredDocuments(self.fitted.network, count, lambda: _stored(file))
            yield from (
                self._items(documents, file) if self.by_item else self._documents(documents, ids)
            )

    def _read(self, description: str, all_columns: bool) -> Iterator[Block]:
        with progress_bar(description, None, " rows", self.verbose, delay=1) as bar:
            for block in self.blocks.read(all_columns):
                yield block
                bar.update(len(block.frame))

    def _encode(self, file: IO[bytes]) -> list[pd.DataFrame]:
        """Stores every item's logits, and returns the documents' ids as they first appear."""
        ids, network = [], self.fitted.network
        for block in self._read("Encoding", all_columns=False):
            corpus = self.fitted.encoder.prepare(self.blocks.corpus(block))
            for rows in slices(len(block.frame), network.num_topics):
                some = corpus.subset(np.arange(corpus.num_documents)[rows])
                for array in (*self.fitted.answer.encode_items(some), block.documents[rows]):
                    np.save(file, array)
            if not self.by_item and (block.ranks == 0).any():
                column = find_column(block.frame, str(self.fitted.columns.group_by))
                ids.append(block.frame.loc[block.ranks == 0, [column]].reset_index(drop=True))
        return ids

    def _documents(
        self, documents: ScatteredDocuments, ids: list[pd.DataFrame]
    ) -> Iterator[pd.DataFrame]:
        first = 0
        for frame in ids:
            for rows in slices(len(frame), self.fitted.network.num_topics):
                numbers = first + np.arange(len(frame))[rows]
                answers = self.fitted.answer.from_beliefs(
                    *documents.of_documents(numbers),
                    {"document": documents.masses[numbers] > 0},
                    ("document",) * self.distribution,
                )
                yield self.fitted.beside(frame.iloc[rows], answers["document"])
            first += len(frame)

    def _items(self, documents: ScatteredDocuments, file: IO[bytes]) -> Iterator[pd.DataFrame]:
        stored = _stored(file)
        for chunk in self.blocks.shards.chunks():
            for rows in slices(len(chunk.frame), self.fitted.network.num_topics):
                items = next(stored)
                answers = self.fitted.answer.from_beliefs(
                    *documents.of_items(items),
                    {
                        "item": documents.masses[items.documents] > 0,
                        "item_alone": items.weights > 0,
                    },
                    ("item",) * self.distribution,
                )
                yield self.fitted.beside(chunk.frame.iloc[rows], *answers.values())


def _stored(file: IO[bytes]) -> Iterator[Items]:
    end = file.seek(0, 2)
    file.seek(0)
    while file.tell() < end:
        yield Items(*(np.load(file) for _ in Items._fields))
