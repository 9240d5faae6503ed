"""What a model keeps of its training data, so that further training adds to it."""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np


class Totals(NamedTuple):
    """All that the counted start needs. It holds sums over documents, and no text."""

    sums: np.ndarray  # of each topic's documents' features, [features, topics]
    covariance: np.ndarray  # of the vectors, [dimensions, dimensions]; empty for terms alone
    smoothing: float
    vector_weight: float

    def plus(self, other: "Totals") -> Self:
        covariance = self.covariance
        if other.covariance.size:
            # The feature after a vector's entries is a constant, so it counts the documents.
            masses = [totals.sums[len(covariance)].sum() + 1e-9 for totals in (self, other)]
            covariance = np.average([covariance, other.covariance], axis=0, weights=masses)
        return self._replace(sums=self.sums + other.sums, covariance=covariance)

    def write(self, file: Path) -> None:
        np.savez_compressed(file, **self._asdict())

    @classmethod
    def read(cls, file: Path) -> Self:
        with np.load(file, allow_pickle=False) as stored:
            settings = float(stored["smoothing"]), float(stored["vector_weight"])
            return cls(stored["sums"], stored["covariance"], *settings)
