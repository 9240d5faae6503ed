"""Documents that do not fit in memory."""

import dataclasses
import math
from collections.abc import Callable
from pathlib import Path
from typing import Self

import numpy as np

from keras_llda.common.errors import InputError
from keras_llda.data.documents import Documents, Prepare
from keras_llda.data.fingerprints import fingerprint
from keras_llda.data.padding import Part
from keras_llda.data.streaming.census import Census
from keras_llda.data.streaming.spool import Spool


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True)
class StreamedDocuments(Documents):
    """Prepares every row once, when a part is first needed, and keeps the parts on disk."""

    census: Census
    numbers: np.ndarray  # of the sample's documents, among all
    new_folder: Callable[[], Path]
    part_size: float
    seed: int
    prepare: Prepare = lambda corpus: corpus

    is_streamed = True
    where = "the sample of the texts (raise sample_size)"

    def prepared(self, prepare: Prepare) -> Self:
        return dataclasses.replace(super().prepared(prepare), prepare=prepare)

    @property
    def masses(self) -> np.ndarray:
        return self._spool.masses

    @property
    def labels(self) -> np.ndarray:
        return self.census.labels

    @property
    def size(self) -> int:
        return math.ceil(self.census.costs.sum())

    @property
    def num_parts(self) -> int:
        return self._spool.num_parts

    def label_counts(self, num_topics: int) -> np.ndarray:
        """The sample would overstate rare classes."""
        counts = np.pad(self.census.label_counts, (0, num_topics))[:num_topics]
        return counts * (super().label_counts(num_topics) > 0)

    def represented(self) -> np.ndarray:
        return self.census.represented(self.sample.raw)

    def fingerprint(self, encoder: str, has_images: bool) -> str:
        return fingerprint(self.sample.raw, self.classes, encoder, self.census.fingerprint)

    def _part(self, number: int) -> Part:
        return self._spool.part(number)

    def _supervised(self) -> np.ndarray:
        return self.census.supervised

    def _is_held_out(self) -> np.ndarray:
        is_held_out = self._spool.copies_of(self.held_out)
        is_held_out[self.numbers[self.held_out]] = True
        return is_held_out

    @property
    def _spool(self) -> Spool:
        return self.cached(Spool, self._write_spool)

    def _write_spool(self) -> Spool:
        folder: Path | str = "the temporary folder"
        try:
            spool = self.new_folder()
            folder = spool.parent
            return Spool(
                self.census, self.sample.raw, self.prepare, spool, self.part_size, self.seed
            )
        except OSError as error:
            raise InputError(
                f"Cannot keep the prepared items in {folder}: {error.strerror or error}. Name a "
                "folder with more room as checkpoint_dir (--checkpoint-dir)."
            ) from error
