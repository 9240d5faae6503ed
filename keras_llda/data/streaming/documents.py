"""Documents that are larger than memory."""

import dataclasses
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy import sparse

from keras_llda.common.packing import pack, unpack
from keras_llda.common.threads import THREADS, map_parts
from keras_llda.data.corpus import Corpus
from keras_llda.data.documents import Documents, Preparer, Value
from keras_llda.data.fingerprints import fingerprint
from keras_llda.data.noise import pools_texts, surplus_of
from keras_llda.data.padding import Part
from keras_llda.data.streaming import frequencies
from keras_llda.data.streaming.store import Store
from keras_llda.data.streaming.table import StoredTable
from keras_llda.data.streaming.tokenised import read_part, write_part
from keras_llda.distribute.workers import Workers
from keras_llda.text.counting import TermCounts

# So many of a document's items tell whether it copies another.
_PROBES = 3
# If a smaller share of the documents have a copy, they cannot sway a validation score.
_FEW_COPIES = 0.02


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class StreamedDocuments(Documents):
    """Prepares every row once, when a part is first needed, and keeps the parts on disk."""

    table: StoredTable
    store: Store
    numbers: np.ndarray  # of the sample's documents, among all
    encoder: Preparer | None = None

    is_streamed = True

    def with_all_terms(self) -> Self:
        terms, by_text = self.sample.terms, pools_texts(self.sample)
        assert terms is not None
        find_pairs = frequencies.pair_finder(terms, self.size)

        def write(number: int, folder: Path) -> None:
            part, _, is_first = self._raw(number)
            file = folder / f"{number}.arrow"
            frequencies.write_frequencies(part, is_first, terms.rules, find_pairs, by_text, file)

        identity = terms.rules.get_config(), terms.rules.ngrams, find_pairs is None
        folder = self.step("terms", identity, "Counting terms", write, frequencies.add_up)
        sample = dataclasses.replace(self.sample, terms=frequencies.widened(terms, folder))
        return dataclasses.replace(self, sample=sample)

    def prepared(self, encoder: Preparer) -> Self:
        return dataclasses.replace(super().prepared(encoder), encoder=encoder)

    def alone(self) -> Self:
        return dataclasses.replace(self, store=self.store._replace(workers=Workers()))

    @property
    def masses(self) -> np.ndarray:
        return self._index[0]

    @property
    def labels(self) -> np.ndarray:
        return self.table.labels

    @property
    def size(self) -> int:
        return self.table.size

    @property
    def num_parts(self) -> int:
        return self.table.num_parts

    def label_counts(self, num_topics: int) -> np.ndarray:
        """The sample would overstate rare classes."""
        counts = np.pad(self.table.label_counts, (0, num_topics))[:num_topics]
        return counts * (super().label_counts(num_topics) > 0)

    def fingerprint(self, encoder: str, has_images: bool) -> str:
        return fingerprint(self.sample.raw, self.classes, encoder, self.table.fingerprint)

    def reduce(
        self,
        count: Callable[[Part], Value],
        add: Callable[[Value, Value], Value],
        description: str,
        whole: bool = False,
    ) -> Value | None:
        wanted, workers = self.wanted, self.store.workers

        def of_part(number: int) -> list[Value]:
            parts = [self._whole_part(number)] if whole else self.wanted_of(number, wanted)
            return list(map(count, parts))

        own, total = workers.own([1] * self.num_parts), list[Any]()
        for values in map_parts(of_part, own, description, self.store.verbose):
            total = [functools.reduce(add, total + values)] if values else total
        totals = [value for values in workers.gather(total) for value in values]
        return functools.reduce(add, totals) if totals else None

    def step(
        self,
        kind: str,
        identity: object,
        description: str,
        write: Callable[[int, Path], None],
        finish: Callable[[Path], None] = lambda folder: None,
    ) -> Path:
        """Returns the folder that `write` has filled, a part at a time, in this run or before."""

        def write_all(folder: Path) -> None:
            self.store.workers.share(
                folder,
                [1] * self.num_parts,
                lambda number: write(number, folder),
                description,
                self.store.verbose,
                1 if self.table.embed else THREADS,  # A pretrained network takes every core.
            )
            finish(folder)

        key = fingerprint(self.table.fingerprint, self.numbers, self.classes, identity)
        return self.store.step(f"{kind}-{key}", write_all)

    @property
    def tokenised(self) -> Path:
        return self.cached("tokenised", self._tokenise)

    def _tokenise(self) -> Path:
        encoder, sample = self.encoder, self.sample
        assert encoder is not None
        has_copies = self._share_with_copies() > _FEW_COPIES
        if not has_copies:
            sample.raw.copies.drop_index()

        def write(number: int, folder: Path) -> None:
            raw, ids, _ = self._raw(number, embeds=True)
            corpus = encoder.prepare(raw)
            write_part(folder / f"{number}.arrow", corpus, ids=ids, raw_weights=raw.weights)
            copied = self._copies(raw, ids) if has_copies else (ids[:0], ids[:0])
            index = [ids, corpus.masses, np.minimum(raw.sizes, _PROBES), *copied]
            (folder / f"{number}.npz").write_bytes(pack(index))

        # The sample shows how the encoder prepares, whatever its class.
        items = sample.items.data if sparse.issparse(sample.items) else sample.items
        identity = fingerprint(items, sample.weights, sample.vectors, sample.prepared_for)
        folder = self.step("tokenised", identity, "Preparing", write)
        sample.raw.copies.drop_index()
        return folder

    def _share_with_copies(self) -> float:
        """A high estimate. A sampled document's copy is sampled as rarely as any other is."""
        families = self.sample.raw.copies.documents
        seen = np.count_nonzero(np.bincount(families)[families] > 1)
        return (seen + 1) / len(families) * len(self.labels) / len(families)

    def _copies(self, raw: Corpus, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the document of each probe that is a copy, and the original's in the sample."""
        documents = raw.item_documents
        probes = np.flatnonzero(np.arange(len(documents)) - raw.offsets[documents] < _PROBES)
        copies, sources = self.sample.raw.copies.sources(raw._singles(probes))
        return ids[documents[probes[copies]]], sources.astype(np.int32)

    @property
    def _index(self) -> tuple[np.ndarray, np.ndarray]:
        """Each document's mass, and its number of probes."""

        def add_up() -> tuple[np.ndarray, np.ndarray]:
            masses, probes = np.zeros(len(self.labels)), np.zeros(len(self.labels), np.int32)
            for ids, own_masses, own_probes, _, _ in self._indexes():
                masses[ids] += own_masses
                probes[ids] += own_probes
            return masses, probes

        return self.cached("index", add_up)

    def _indexes(self) -> Iterator[list[np.ndarray]]:
        for number in range(self.num_parts):
            yield unpack((self.tokenised / f"{number}.npz").read_bytes())

    def _is_held_out(self) -> np.ndarray:
        """Also marks the documents most of whose probes copy those that are held out."""

        def find() -> np.ndarray:
            found = [self.numbers[:0]]
            for *_, documents, sources in self._indexes() if len(self.held_out) else ():
                found.append(documents[np.isin(sources, self.held_out)])
            documents, counts = np.unique(np.concatenate(found), return_counts=True)
            return np.union1d(documents[2 * counts > self._index[1][documents]], held_out)

        held_out, is_held_out = self.numbers[self.held_out], np.zeros(len(self.labels), bool)
        is_held_out[self.cached(("held out", held_out.tobytes()), find)] = True
        return is_held_out

    def _supervised(self) -> np.ndarray:
        return self.table.supervised

    def _raw(self, number: int, embeds: bool = False) -> tuple[Corpus, np.ndarray, np.ndarray]:
        """Of a family of copies without labels, only those count that do in the sample."""
        raw, ids, is_first = self.table.part(number, embeds)
        sample, is_unlabelled = self.sample.raw, ~self.table.supervised[ids][raw.item_documents]
        is_surplus = surplus_of(raw, is_unlabelled, sample, sample.weights > 0)
        return dataclasses.replace(raw, weights=raw.weights * ~is_surplus), ids, is_first

    def _part(self, number: int) -> Part:
        corpus, others = self._read(number)
        ids = others["ids"]
        return Part(dataclasses.replace(corpus, evidence=None), ids, self.masses[ids])

    def _whole_part(self, number: int) -> Part:
        (corpus, others), (whole, ids, _) = self._read(number), self.table.part(number)
        sample = self.sample.raw
        assert self.encoder is not None
        if whole.items.dtype == object:  # It has not been through the pretrained network again.
            vectors = corpus.items if self.table.columns.image else corpus.vectors
            whole = dataclasses.replace(whole, vectors=vectors)
        raw = dataclasses.replace(
            whole,
            weights=others["raw_weights"],
            terms=self._known_terms(corpus, self.encoder.terms),
            word_rules=(sample.terms.rules if sample.terms else sample.word_rules),
            unthinned=whole if self.table.columns.text else None,
        )
        return Part(dataclasses.replace(corpus, unprepared=raw), ids, self.masses[ids])

    def _read(self, number: int) -> tuple[Corpus, dict[str, np.ndarray]]:
        corpus, others = read_part(self.tokenised / f"{number}.arrow", self.sample)
        return self.table.with_labels(corpus, others["ids"]), others

    def _known_terms(self, corpus: Corpus, terms: np.ndarray | None) -> TermCounts | None:
        """Which terms each row has, if the prepared items show that."""
        if terms is None:
            return None
        if not self.table.columns.items_are_words:
            return TermCounts(terms, corpus.items) if sparse.issparse(corpus.items) else None
        shape = corpus.num_documents, len(terms)
        weights = sparse.csr_array((corpus.weights, corpus.items, corpus.offsets), shape)
        return TermCounts(terms, weights)
