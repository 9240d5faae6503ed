"""Applies a network to a table in memory, or to files a chunk at a time."""

import dataclasses
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from keras_llda.common.errors import TopicWarning
from keras_llda.common.progress import progress_bar
from keras_llda.data.corpus import Corpus
from keras_llda.data.reading import read_corpus
from keras_llda.data.small_images import small_images
from keras_llda.data.streaming.blocks import Block, Blocks
from keras_llda.distribute.forks import check_not_forked
from keras_llda.encoders.pretrained import Backbone
from keras_llda.encoders.pretrained.encoder import Embedder, head_of
from keras_llda.inference.rows import Output, beside, predict_rows, prediction_columns
from keras_llda.inference.running import encode_singly
from keras_llda.inference.scattered import Items, ScatteredDocuments, slices
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.tables.bare import table_to_predict
from keras_llda.tables.columns import Columns, as_frame, as_source
from keras_llda.tables.labels import Labels
from keras_llda.tables.names import find_column
from keras_llda.tables.readers.cells import joined
from keras_llda.tables.shards import Shards


@dataclasses.dataclass(frozen=True)
class TableReader:
    """Reads tables as a trained network needs them."""

    network: LogisticLDA
    columns: Columns
    skip_broken: bool = False

    def source(self, table: object, *wanted: str | None) -> pd.DataFrame | Shards:
        """Opens a table. Of files it reads the network's columns, and those `wanted`."""
        check_not_forked()
        table = table_to_predict(table, self.columns)
        source = as_source(table, lambda paths: self.columns.shards_to_predict(paths, *wanted))
        if isinstance(source, pd.DataFrame):
            self.columns.check_to_predict(source)
        return source

    def frame(self, table: object, *wanted: str | None) -> pd.DataFrame:
        """Reads all rows. Of images in files it keeps only small copies."""
        source, column = self.source(table, *wanted), self.columns.image
        if column is None or not isinstance(source, Shards):
            return as_frame(source)
        blocks, frames = Blocks(source, Columns(image=column), self.embedder()), []
        for block in blocks.read(all_columns=True):
            images = pd.Series(small_images(blocks.corpus(block)), dtype=object)
            frames.append(block.frame.assign(**{find_column(block.frame, column): images}))
        return joined(frames)

    def corpus(self, frame: pd.DataFrame, *labels: Labels | None) -> Corpus:
        """Returns the prepared documents. `labels` are those of documents, and of items."""
        raw = read_corpus(self.columns, frame, *labels, dimensions=self.dimensions)
        embed = self.embedder()
        return self.prepare(embed(raw) if embed else raw)

    def prepare(self, raw: Corpus) -> Corpus:
        return head_of(self.network.encoder).prepare(raw)

    @property
    def dimensions(self) -> int:
        return head_of(self.network.encoder).dimensions

    @property
    def backbone(self) -> Backbone | None:
        return getattr(self.network.encoder, "backbone", None)

    def embedder(self, verbose: bool = False) -> Embedder | None:
        return None if self.backbone is None else Embedder(self.backbone, self.skip_broken, verbose)


def predict_table(
    reader: TableReader,
    table: object,
    output: Output,
    folder: Path | None = None,
    verbose: bool = False,
) -> Iterator[pd.DataFrame]:
    """Yields the rows of `predict` or `predict_items`: for files, as many small tables.

    Args:
        folder: Where the logits of grouped items wait between passes. None for the system's.
    """
    network, columns, source = reader.network, reader.columns, reader.source(table)
    # A chain visits each item hundreds of times, so it needs a group's rows together.
    if output.interval is not None and columns.group_by is not None:
        source = reader.frame(source)
    if isinstance(source, pd.DataFrame):
        yield predict_rows(network, columns, source, reader.corpus(source), output)
        return
    by_row = dataclasses.replace(columns.without_labels(), split=None)
    blocks = Blocks(source, by_row, reader.embedder(verbose), reader.dimensions)
    if columns.group_by is None:
        for block in _read(blocks, "Predicting", verbose, all_columns=True):
            corpus = reader.prepare(blocks.corpus(block, split=columns.split))
            yield predict_rows(network, columns, block.frame, corpus, output)
        return
    with tempfile.TemporaryFile(dir=folder) as file, tempfile.TemporaryFile(dir=folder) as scratch:
        yield from _predict_groups(reader, blocks, output, file, scratch, verbose)


def _predict_groups(
    reader: TableReader,
    blocks: Blocks,
    output: Output,
    file: IO[bytes],
    scratch: IO[bytes],
    verbose: bool,
) -> Iterator[pd.DataFrame]:
    """A group's rows may be anywhere, so every item's logits are first stored in `file`."""
    network, ids, order = reader.network, [], blocks.order
    for block in _read(blocks, "Encoding", verbose, all_columns=False):
        _store(file, network, reader.prepare(blocks.corpus(block)), block.documents)
        if output.level == "documents" and (is_first := block.ranks == 0).any():
            column = find_column(block.frame, str(reader.columns.group_by))
            ids.append(block.frame.loc[is_first, [column]].reset_index(drop=True))

    documents = ScatteredDocuments(network, blocks.num_documents, lambda: _stored(file))
    is_by_item = output.level == "items"
    if is_by_item or output.distribution:
        documents.gather_context(order, scratch)
    proportions = documents.proportions() if output.distribution and not is_by_item else None
    stored, first = _stored(file), 0
    for frame in (chunk.frame for chunk in blocks.shards.chunks()) if is_by_item else ids:
        for rows in slices(len(frame), network.num_topics):
            if is_by_item:
                found = documents.of_items(next(stored), output.distribution)
            else:
                numbers = first + np.arange(len(frame))[rows]
                found = documents.of_documents(numbers, output.distribution)
                if proportions is not None:
                    found = dataclasses.replace(found, proportions=proportions[numbers])
            yield beside(frame.iloc[rows], prediction_columns(network, found))
        first += len(frame)


def _read(blocks: Blocks, description: str, verbose: bool, all_columns: bool) -> Iterator[Block]:
    with progress_bar(description, None, " rows", verbose, delay=1) as bar:
        for block in blocks.read(all_columns):
            yield block
            bar.update(len(block.frame))


def _store(file: IO[bytes], network: LogisticLDA, corpus: Corpus, documents: np.ndarray) -> None:
    for rows in slices(len(documents), network.num_topics):
        some = corpus.subset(np.arange(len(documents))[rows])
        for array in (*encode_singly(network, some), documents[rows]):
            np.save(file, array)


def _stored(file: IO[bytes]) -> Iterator[Items]:
    end, start = file.seek(0, 2), 0
    file.seek(0)
    while file.tell() < end:
        logits, weights, evidence, documents = (np.load(file) for _ in range(4))
        yield Items(logits, weights, evidence, documents, start + np.arange(len(documents)))
        start += len(documents)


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
