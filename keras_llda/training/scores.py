"""How well a model did on a validation set, and which epoch did best."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Score(NamedTuple):
    losses: np.ndarray  # one a document or label; lower is better
    metrics: dict[str, float]  # for people

    @property
    def loss(self) -> float:
        finite = len(self.losses) and np.isfinite(self.losses).all()
        return float(self.losses.mean()) if finite else np.inf

    def beats(self, other: "Score") -> bool:
        """Whether it is better by more than one standard error, so not by luck alone."""
        if np.isinf(self.loss) or np.isinf(other.loss):
            return self.loss < other.loss
        gains = other.losses - self.losses
        return bool(len(gains) > 1 and gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains)))


NO_SCORE = Score(np.zeros(0), {})


def best_epoch(scores: Sequence[Score]) -> int:
    """`scores` begin with the start's. Training is kept unless the start is clearly better."""
    best, lowest = 0, np.inf
    for epoch, score in enumerate(scores[1:], start=1):
        if score.loss < lowest and not scores[0].beats(score):
            best = epoch
        lowest = min(lowest, score.loss)
    return best
