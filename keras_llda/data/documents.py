"""All the documents that a model trains on, whether they are in memory or streamed."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Protocol, Self, TypeVar, cast

import numpy as np

from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.fingerprints import fingerprint, fingerprint_files
from keras_llda.data.padding import Part
from keras_llda.tables.labels import Classes
from keras_llda.text.rules import WordRules

Value = TypeVar("Value")


class Preparer(Protocol):
    """An encoder."""

    terms: np.ndarray | None

    def prepare(self, corpus: Corpus) -> Corpus: ...


@dataclasses.dataclass(frozen=True, eq=False)
class Documents:
    """A sample in memory, and `parts()` that between them hold every document.

    Here the sample is everything, and the only part. `StreamedDocuments` has its parts on disk.
    """

    sample: Corpus
    classes: Classes = dataclasses.field(default_factory=lambda: Classes([], {}))
    # `parts()` leaves out these documents of the sample, and perhaps all without a label.
    held_out: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, int))
    labelled_only: bool = False
    _cache: dict[object, object] = dataclasses.field(default_factory=dict)

    is_streamed = False

    def with_all_terms(self) -> Self:
        """Makes the sample's `terms` know how widespread each is in all documents."""
        return self

    def prepared(self, encoder: Preparer) -> Self:
        return dataclasses.replace(self, sample=encoder.prepare(self.sample), _cache={})

    def alone(self) -> Self:
        """Returns documents that this process goes through without the other workers."""
        return self

    def under(self, rules: WordRules) -> Self:
        """Returns raw documents whose texts are to be read by other rules."""
        sample = dataclasses.replace(self.sample, word_rules=rules)
        return dataclasses.replace(self, sample=sample, _cache={})

    def without(self, held_out: np.ndarray) -> Self:
        return dataclasses.replace(self, held_out=held_out)

    def only_labelled(self, labelled_only: bool = True) -> Self:
        return dataclasses.replace(self, labelled_only=labelled_only)

    def only_sample(self) -> "Documents":
        return Documents(self.sample, self.classes, self.held_out, self.labelled_only, self._cache)

    def cached(self, key: object, make: Callable[[], Value]) -> Value:
        """Keeps work that every fold of these documents would otherwise repeat."""
        if key not in self._cache:
            self._cache[key] = make()
        return cast(Value, self._cache[key])

    @property
    def sampled(self) -> np.ndarray:
        """The numbers of the sample's documents that have evidence and are not held out."""
        return np.setdiff1d(np.flatnonzero(self.sample.masses > 0), self.held_out)

    @property
    def masses(self) -> np.ndarray:
        """N_d of every document."""
        return self.sample.masses

    @property
    def labels(self) -> np.ndarray:
        return self.sample.labels

    @property
    def is_labelled(self) -> bool:
        """Whether every document with evidence has a label of its own."""
        return bool((self.labels[self.masses > 0] != UNKNOWN).all())

    @property
    def wanted(self) -> np.ndarray:
        """Marks the documents that `parts()` gives."""
        wanted = (self.masses > 0) & ~self._is_held_out()
        return wanted & self._supervised() if self.labelled_only else wanted

    @property
    def size(self) -> int:
        """In the unit of `sample_size`."""
        return len(self.sample.raw.rows)

    @property
    def num_parts(self) -> int:
        return 1

    def parts(self) -> Iterator[Part]:
        """Yields whole documents, or pieces of one that is too large, a few at a time."""
        wanted = self.wanted
        for number in range(self.num_parts):
            yield from self.wanted_of(number, wanted)

    def reduce(
        self,
        count: Callable[[Part], Value],
        add: Callable[[Value, Value], Value],
        description: str,
        whole: bool = False,
    ) -> Value | None:
        """Adds up a count of each part, or returns None if there is none. Workers share the parts.

        Args:
            count: Returns lists and dictionaries of plain values and arrays.
            description: For a progress bar.
            whole: Whether a part has all its documents, wanted or not, and their raw items too.
        """
        return next(map(count, [Part.whole(self.sample)] if whole else self.parts()), None)

    def label_counts(self, num_topics: int) -> np.ndarray:
        """As `Corpus.label_counts`, in all documents."""
        return self.sample.label_counts(num_topics)

    def fingerprint(self, encoder: str, has_images: bool) -> str:
        """`encoder` is that of the pretrained network or of the word vectors."""
        raw = self.sample.raw
        images = fingerprint_files(raw.items if has_images else ())
        return fingerprint(raw, self.classes, encoder, images)

    def wanted_of(self, number: int, wanted: np.ndarray) -> list[Part]:
        """Returns the part's wanted documents, unless it has none."""
        part = self._part(number)
        kept = np.flatnonzero(wanted[part.ids] & (part.corpus.masses > 0))
        return [part if len(kept) == len(part.ids) else part.subset(kept)] if len(kept) else []

    def _part(self, number: int) -> Part:
        # Only calibration needs these, and batches are quicker without them.
        return Part.whole(dataclasses.replace(self.sample, evidence=None, unprepared=None))

    def _supervised(self) -> np.ndarray:
        return self.sample.supervised

    def _is_held_out(self) -> np.ndarray:
        return np.isin(np.arange(self.sample.num_documents), self.held_out)
