"""Shares of rows, and their intervals where the rows of a document are not independent."""

import dataclasses
from typing import Self

import numpy as np
from scipy import sparse
from scipy.special import betaincinv

ERROR_RATE = 0.05
Interval = tuple[np.ndarray, np.ndarray]


@dataclasses.dataclass(frozen=True, eq=False)
class Proportions:
    """Sums over documents. Document d has w_d distinct rows, and y_dk of them are topic k's.

    All arrays are [topics], or all are [groups, topics].
    """

    rows: np.ndarray  # copies included
    counts: np.ndarray  # of those rows, the topic's
    w: np.ndarray
    ww: np.ndarray
    y: np.ndarray
    yy: np.ndarray
    wy: np.ndarray

    @classmethod
    def of_counts(cls, counts: np.ndarray, total: float) -> Self:
        """For `total` documents of one row each."""
        rows = np.full(len(counts), float(total))
        return cls(rows, counts, rows, rows, counts, counts, counts)

    @classmethod
    def of_members(cls, members: sparse.csr_array, rows: np.ndarray) -> Self:
        """For documents of so many `rows`, which are wholly in a topic or not at all."""
        y, yy = members @ rows, members @ rows**2
        w, ww = np.full_like(y, rows.sum()), np.full_like(y, rows @ rows)
        return cls(w, y, w, ww, y, yy, yy)

    def __getitem__(self, index: int) -> Self:
        return type(self)(*(values[index] for values in vars(self).values()))

    def joined(self, members: np.ndarray) -> Self:
        """Adds up the topics that each row of `members` marks."""
        rows, w, ww = (np.full(len(members), own[0]) for own in (self.rows, self.w, self.ww))
        # A row that has several labels might count for more than one.
        counts, y = np.minimum(members @ self.counts, rows), np.minimum(members @ self.y, w)
        wy = np.minimum(members @ self.wy, ww)
        # Which topics share documents is not known, so this is a bound.
        yy = np.minimum((members @ np.sqrt(self.yy)) ** 2, wy)
        return type(self)(rows, counts, w, ww, y, yy, wy)

    @property
    def shares(self) -> np.ndarray:
        return self.counts / np.maximum(self.rows, 1)

    @property
    def distinct_shares(self) -> np.ndarray:
        return self.y / np.maximum(self.w, 1)

    def interval(self, error_rate: float = ERROR_RATE) -> Interval:
        """Copies are no evidence, so it holds for the shares both with them and without."""
        low, high = self.distinct_interval(error_rate)
        low, high = widened((low, high), self.shares - self.distinct_shares)
        return low.clip(0, 1), high.clip(0, 1)

    def distinct_interval(self, error_rate: float) -> Interval:
        return self._quantile(0.0, error_rate / 2), self._quantile(1.0, 1 - error_rate / 2)

    def _quantile(self, extreme: float, level: float) -> np.ndarray:
        """Of the Bayesian bootstrap over documents, with one more whose share is `extreme`.

        That is the bound of Gaffke (2005). Here it is a beta distribution with the same mean and
        variance, which for documents of one row and one topic gives Clopper and Pearson's exactly.
        """
        added = np.maximum(self.ww, 1) / np.maximum(self.w, 1)  # the size of a row's document
        w, ww, y = self.w + added, self.ww + added**2, self.y + extreme * added
        yy, wy = self.yy + extreme * added**2, self.wy + extreme * added**2
        mean = np.clip(y / w, 1e-12, 1 - 1e-12)
        variance = (yy - 2 * mean * wy + mean**2 * ww) / (w**2 + ww)
        size = np.maximum(mean * (1 - mean) / np.maximum(variance, 1e-24) - 1, 1)
        quantiles = betaincinv(mean * size, (1 - mean) * size, level)
        return np.where(self.y == extreme * self.w, extreme, quantiles)


def change_interval(before: Proportions, after: Proportions, error_rate: float) -> Interval:
    """Recovers the variances from each share's own interval (Zou and Donner, 2008)."""
    first, second = before.distinct_shares, after.distinct_shares
    first_low, first_high = before.distinct_interval(error_rate)
    second_low, second_high = after.distinct_interval(error_rate)
    low = second - first - np.hypot(second - second_low, first_high - first)
    high = second - first + np.hypot(second_high - second, first - first_low)
    return widened((low, high), (after.shares - before.shares) - (second - first))


def widened(interval: Interval, *shifts: np.ndarray) -> Interval:
    """Covers the interval, and where each of the shifts would move it."""
    moves = np.array([np.zeros_like(interval[0]), *shifts])
    return interval[0] + moves.min(axis=0), interval[1] + moves.max(axis=0)
