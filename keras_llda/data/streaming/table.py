"""A table to train on, on disk: its labels, a sample, and parts that each fit in memory."""

import dataclasses
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from keras_llda.common.packing import pack, unpack
from keras_llda.common.settings import Settings
from keras_llda.common.threads import THREADS
from keras_llda.data.corpus import Corpus, Embed
from keras_llda.data.small_images import small_images
from keras_llda.data.streaming import arrays
from keras_llda.data.streaming.cells import items_of
from keras_llda.data.streaming.census import Census, labels_by_role
from keras_llda.data.streaming.grouping import GroupedRows, describe_row
from keras_llda.data.streaming.sample import Sampler, Shuffler
from keras_llda.data.streaming.store import Store
from keras_llda.tables.columns import Columns
from keras_llda.tables.labels import UNKNOWN, Classes, Spellings, label_sets, rarest
from keras_llda.tables.shards import Shards

_CENSUS, _SAMPLE = "census.npz", "sample.arrow"


def write_table(
    shards: Shards, columns: Columns, settings: Settings, embedded: int, store: Store, folder: Path
) -> None:
    """Reads the shards, for the only time. `embedded` is as for `Census`."""
    labels = labels_by_role(columns)
    rows = GroupedRows(shards, columns, labels, folder / "read", store.workers, store.verbose)
    census = Census(rows, embedded)
    sampler = Sampler(census, settings.sample_size, settings.seed)
    shuffler = Shuffler(census, settings.sample_size / (2 * THREADS), settings.seed)

    def tables() -> Iterator[pa.Table]:
        for table in rows.read("Shuffling"):
            item_labels = pa.array(census.item_labels(table), pa.int32())
            table = table.drop_columns([*{*labels, "id", "order"} & {*table.column_names}])
            table = table.append_column("item_label", item_labels)
            arrays.append(folder / _SAMPLE, table.filter(sampler.marks(table)))
            if store.is_output or not sampler.takes_all:
                yield table.append_column("part", pa.array(shuffler.parts(table)))

    arrays.deal(tables(), folder)
    rows.delete()
    kept = "labels", "filled", "supervised", "fingerprint"
    content = {name: getattr(census, name) for name in kept} | {
        "pairs": None if census.label_sets is None else census.label_sets.nonzero(),
        "keys": list(census.numbers),
        "spellings": {name: [*counts.items()] for name, counts in census.spellings.items()},
        "item_counts": [census.item_counts[number] for number in census.numbers.values()],
        "size": math.ceil(census.costs.sum()),
        "num_parts": shuffler.num_parts,
        "fits": sampler.takes_all,
        "sources": rows.sources,
        "dimensions": rows.dimensions,
    }
    (folder / _CENSUS).write_bytes(pack(content))


class StoredTable:
    """Opens what `write_table` wrote. Its arrays have an entry a document.

    Args:
        classify: Numbers the labels.
        embed: Gives items their vectors, if a pretrained network reads them.

    Attributes:
        fits: Whether the sample is the whole table. The parts may then not have been written.
        size: In the unit of `sample_size`.
    """

    def __init__(
        self,
        folder: Path,
        columns: Columns,
        classify: Callable[[Spellings], Classes],
        embed: Embed | None,
    ) -> None:
        self.folder, self.columns, self.embed = folder, columns, embed
        census = unpack((folder / _CENSUS).read_bytes())
        self.size, self.num_parts, self.fits = census["size"], census["num_parts"], census["fits"]
        self.supervised, self.fingerprint = census["supervised"], census["fingerprint"]
        self._sources, self._dimensions = census["sources"], census["dimensions"]

        spellings = census["spellings"].items()
        self.classes = classify({name: Counter(dict(counts)) for name, counts in spellings})
        count = len(self.classes.names)
        numbers = [*map(self.classes.numbers.get, census["keys"]), UNKNOWN]
        self._numbers = np.array(numbers, np.int32)
        self.labels, self.label_sets = self._numbers[census["labels"]], None
        known = self.labels[census["filled"] & (self.labels != UNKNOWN)]
        if census["pairs"] is not None:
            documents, labels = census["pairs"]
            shape = len(self.labels), count
            self.label_sets = label_sets(documents, self._numbers[labels], shape)
            self.labels, known = rarest(self.label_sets), self.label_sets[census["filled"]].indices
        of_documents = np.bincount(known, minlength=count)
        of_items = np.bincount(self._numbers[:-1], census["item_counts"], count).astype(int)
        self.label_counts = np.where(of_documents > 0, of_documents, of_items)

    def sample(self) -> tuple[Corpus, np.ndarray]:
        """Returns raw documents, and their numbers in the table."""
        return self._corpus(arrays.read_pieces(self.folder / _SAMPLE), self.embed)

    def part(self, number: int, embeds: bool = False) -> tuple[Corpus, np.ndarray, np.ndarray]:
        """As `sample`. Also marks the documents that begin here: a large one has other pieces."""
        table = arrays.read_table(self.folder / f"{number}.arrow")
        table = table.sort_by([("document", "ascending"), ("rank", "ascending")])
        corpus, ids = self._corpus([table], self.embed if embeds else None, shrinks_images=False)
        return corpus, ids, np.isin(ids, table["document"].filter(pc.equal(table["rank"], 0)))

    def with_labels(self, corpus: Corpus, ids: np.ndarray) -> Corpus:
        sets = None if self.label_sets is None else self.label_sets[ids]
        return dataclasses.replace(corpus, labels=self.labels[ids], label_sets=sets)

    def _corpus(
        self, tables: Iterable[pa.Table], embed: Embed | None, shrinks_images: bool = True
    ) -> tuple[Corpus, np.ndarray]:
        pieces, places = [], []
        for table in filter(len, tables):
            piece = self._singles(table)
            if embed and self.columns.image is not None and shrinks_images:
                piece = embed(piece, self._place)
                piece = dataclasses.replace(piece, items=small_images(piece))
            pieces.append(piece)
            places.append(table.select(["document", "rank"]))
        by_item = {
            name: np.concatenate([getattr(piece, name) for piece in pieces])
            for name in ("items", "weights", "item_labels", "rows", "vectors")
            if getattr(pieces[0], name) is not None
        }
        place = arrays.as_arrays(pa.concat_tables(places))
        documents, ids = pd.factorize(place["document"])
        order = np.lexsort([place["rank"], documents])
        offsets = np.concatenate([[0], np.cumsum(np.bincount(documents))])
        singles = dataclasses.replace(pieces[0], **by_item)  # type: ignore[arg-type]
        corpus = self.with_labels(singles._of_items(order, offsets, 0 * ids), ids)
        corpus = corpus.in_parts(self.columns.split) if self.columns.split else corpus
        return embed(corpus, self._place) if embed and corpus.vectors is None else corpus, ids

    def _singles(self, table: pa.Table) -> Corpus:
        """Makes each row a document, without a label."""
        items, weights = items_of(table, self._dimensions)
        offsets, unknown = np.arange(len(table) + 1), np.full(len(table), UNKNOWN, np.int32)
        item_labels = self._numbers[table["item_label"].to_numpy()]
        return Corpus(items, weights, offsets, unknown, item_labels, table["row"].to_numpy())

    def _place(self, row: int) -> str:
        return describe_row(self._sources, row)
