"""Weighs a document's words or items by leaving each out, and asking the model again.

    weight = the answer's log odds with it − the answer's log odds without it

This needs nothing of the encoder. To try every word would take the square of a text's length. So
each word of a long text is first read alone, and only those that lean most are left out.
"""

import numpy as np
import pandas as pd

from keras_llda.inference.odds import log_odds, slopes
from keras_llda.inference.pieces import NO_PIECE, Pieces, in_batches
from keras_llda.models.logistic_lda import LogisticLDA

_MOST_TRIED, _MOST_RETRIED = 24, 6  # of one document's pieces


class LeavingOut:
    """Weighs pieces for `topics`, which has each document's answer. One of little account has 0."""

    def __init__(self, model: LogisticLDA, pieces: Pieces, topics: np.ndarray) -> None:
        self._model, self._pieces, self._topics = model, pieces, topics
        whole = pieces.whole()
        self._odds, self._slopes = log_odds(model, whole, topics), slopes(model, whole, topics)

    def singly(self) -> np.ndarray:
        weights, tried = (
            np.zeros(len(self._pieces.owners)),
            _worth_trying(self._pieces, self._slopes),
        )
        weights[tried] = self._losses(tried[:, None])
        return weights

    def jointly(self) -> np.ndarray:
        """As `singly`, but the three that matter most together share what is lost without them.

        Words that say the same would otherwise hide each other.
        """
        singles, owners = self.singly(), self._pieces.owners
        rest = np.flatnonzero(singles > 0)
        rest = rest[_ranks(singles[rest], owners[rest]) <= _MOST_RETRIED]
        weights = np.minimum(singles, 0)
        weights[rest] = losses = singles[rest]
        trios, lost = np.full((len(self._topics), 3), NO_PIECE), np.zeros(len(self._topics))
        for place in range(3):
            if place:
                losses = self._losses(np.column_stack([rest, trios[owners[rest]]]))
                # A further piece weighs no more than it adds to those that are out.
                weights[rest] = np.clip(losses - lost[owners[rest]], 0, weights[rest])
            is_best = _ranks(losses, owners[rest]) == 1
            best, rest = rest[is_best], rest[~is_best]
            trios[owners[best], place], lost[owners[best]] = best, losses[is_best]
        has_several = trios[:, 1] != NO_PIECE
        trios, lost = trios[has_several], lost[has_several]
        shares = self._shapley_values(trios, np.append(singles, 0)[trios], lost)
        weights[trios[trios != NO_PIECE]] = np.maximum(shares[trios != NO_PIECE], 0)
        return weights

    def _shapley_values(
        self, trios: np.ndarray, singles: np.ndarray, lost: np.ndarray
    ) -> np.ndarray:
        """What each of three pieces adds to the loss, in the mean over their six orders."""
        others = [self._losses(np.delete(trios, place, axis=1)) for place in range(3)]
        as_last = lost[:, None] - np.column_stack(others)
        # Of three, it is the mean of coming first and last, and an equal share of what remains.
        halves = (singles + as_last) / 2
        return halves + (lost - halves.sum(axis=1))[:, None] / 3

    def _losses(self, sets: np.ndarray) -> np.ndarray:
        """The log odds that each row's document loses without that row's pieces."""
        owners, losses = self._pieces.owners[sets[:, 0]], np.zeros(len(sets))
        for some in in_batches(np.arange(len(sets)), self._pieces.costs[owners]):
            logits, own = self._pieces.without(sets[some]), owners[some]
            losses[some] = self._odds[own] - log_odds(self._model, logits, self._topics[own])
        return losses


def _worth_trying(pieces: Pieces, slopes: np.ndarray) -> np.ndarray:
    """All the pieces of a small document. Of a large one, those that lean most each way."""
    owners, leanings = pieces.owners, np.zeros(len(pieces.owners))
    sizes = np.bincount(owners)[owners]
    of_large = np.flatnonzero(sizes > _MOST_TRIED)
    for some in in_batches(of_large, np.full(len(of_large), slopes.shape[1])):
        leanings[some] = np.einsum("nk,nk->n", pieces.alone(some), slopes[owners[some]])
    # The topics' prior is in every piece's logits, and says nothing of the piece.
    leanings -= pd.Series(leanings).groupby(owners).transform("median").to_numpy()
    ranks = _ranks(leanings * (1 + np.log(pieces.counts)), owners)
    from_an_end = np.minimum(ranks, sizes + 1 - ranks)
    return np.flatnonzero(from_an_end <= _MOST_TRIED // 2)


def _ranks(values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """From 1 for each owner's largest."""
    return pd.Series(-values).groupby(owners).rank(method="first").to_numpy()
