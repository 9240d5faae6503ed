"""A table as training needs it: in memory, or a sample of it if it is too large for that."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from keras_llda.data.columns import Columns, as_source
from keras_llda.data.corpus import Corpus
from keras_llda.data.fingerprints import fingerprint, fingerprint_files
from keras_llda.data.labels import Classes, Spellings, new_classes
from keras_llda.data.shards import Shards
from keras_llda.encoders.pretrained import Embedder
from keras_llda.settings import Settings
from keras_llda.streaming.blocks import Blocks
from keras_llda.streaming.census import Census
from keras_llda.streaming.sample import draw_sample


class Table(NamedTuple):
    columns: Columns
    raw: Corpus
    classes: Classes
    encoder: str  # a fingerprint of the pretrained network or the word vectors
    embed: Embedder | None  # what gave `raw` its vectors
    census: Census | None = None  # of all documents, if `raw` is only a sample
    numbers: np.ndarray | None = None  # then, the number there of each document of `raw`
    vector: str | None = None  # what the model will call `columns.vector`, which may be a path

    def fingerprint(self) -> str:
        if self.census:
            return fingerprint(self.raw, self.classes, self.encoder, self.census.fingerprint)
        images = fingerprint_files(self.raw.items if self.columns.image else ())
        return fingerprint(self.raw, self.classes, self.encoder, images)


def read_training_table(
    data: Any,
    columns: Columns,
    settings: Settings,
    embed: Embedder | None = None,
    classify: Callable[[Spellings], Classes] = new_classes,
    verbose: bool = False,
) -> Table:
    """`data` is a table in memory, a path, or `Shards`."""
    data = as_source(data, columns.shards)
    encoder = embed.backbone.fingerprint() if embed else fingerprint_files([settings._word_vectors])
    if isinstance(data, Shards):
        census = Census(Blocks(data, columns, embed), settings.sample_size, classify, verbose)
        raw, numbers = draw_sample(census, settings.sample_size, settings.seed)
        vector = columns.vector and data.name_to_remember(columns.vector)
        if len(raw.rows) < census.sizes.sum():
            return Table(columns, raw, census.classes, encoder, embed, census, numbers, vector)
        return Table(columns, raw, census.classes, encoder, embed, vector=vector)
    labels = columns.labels(data)
    classes = classify({cells.column: cells.counts() for cells in filter(None, labels)})
    numbers_by_row = (cells and cells.numbers(classes.numbers) for cells in labels)
    raw = columns.corpus(data, *numbers_by_row)
    return Table(columns, embed(raw) if embed else raw, classes, encoder, embed)
