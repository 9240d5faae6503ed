"""Compares two models.

Two fits draw their borders differently, even on like data. So a change must also show when one
model reads both sets of documents: those of two tables, or else the training documents, as far as
the models' word counts tell.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_llda.analysis import matching
from keras_llda.analysis.changes import GONE, NEW, changes
from keras_llda.analysis.comparison import candidates, finished
from keras_llda.analysis.profile import Profile, RowSample
from keras_llda.analysis.proportions import Proportions
from keras_llda.analysis.topics import TopicTable
from keras_llda.common.errors import InputError
from keras_llda.data.corpus import UNKNOWN

# Words settle the match of a topic that has no row in the tables.
_WORDS_BESIDE_ROWS = 1e-6
_FOREIGN, _FEWEST_ROWS = 0.9, 10  # a mean novelty, and the rows that it takes to tell
_MATCHES = np.array([["", "", ""], ["", "same", "split"], ["", "merged", "regrouped"]])


class _Side(NamedTuple):
    """One of the models."""

    topics: TopicTable
    shares: Proportions
    overlaps: np.ndarray  # the documents that its topics share with the other model's
    changes: np.ndarray | None  # of its shares, when it reads both sets of documents
    is_own: np.ndarray  # marks the topics that the other model's documents lack


def compare_models(
    old: TopicTable,
    new: TopicTable,
    by_old: Sequence[Profile] = (),
    by_new: Sequence[Profile] = (),
) -> pd.DataFrame:
    """Returns what `TopicModel.compare` does, given each model's profiles of up to two tables."""
    by_label = matching.label_links(old, new)
    forth, back = matching.read_by_words(old, new), matching.read_by_words(new, old)
    before = _side(old, new, by_old, by_new[::-1], by_label, forth, back)
    after = _side(new, old, by_new[::-1], by_old, by_label.T, back, forth)
    olds, news = matching.families(
        by_label | _links(before, after, by_label) | _links(after, before, by_label.T).T
    )

    shares = before.shares.joined(olds), after.shares.joined(news)
    change = shares[1].shares - shares[0].shares
    # Labels fix the borders, so their counts need no check by words, which are less exact.
    is_exact = ~(olds @ ~matching.are_labelled(old) | news @ ~matching.are_labelled(new))
    is_exact &= len(by_new) < 2
    others = [
        np.where(members.any(axis=1) & ~is_exact, sign * (members @ side.changes), change)
        for side, members, sign in ((before, olds, -1), (after, news, 1))
        if side.changes is not None
    ]
    rows = changes(*shares, *others)
    rows.loc[~olds.any(axis=1), "status"] = NEW
    rows.loc[~news.any(axis=1), "status"] = GONE

    old_ids, old_names = _described(olds, before)
    ids, names = _described(news, after)
    rows = rows.assign(
        topic=np.where(news.any(axis=1), (news * (1 + after.shares.shares)).argmax(1), UNKNOWN),
        name=[name or old_name for name, old_name in zip(names, old_names, strict=True)],
        match=_MATCHES[olds.sum(axis=1).clip(max=2), news.sum(axis=1).clip(max=2)],
        old_name=old_names,
        topics=ids,
        old_topics=old_ids,
    )
    if len(by_new) < 2:
        return finished([rows], new)
    return finished([rows, _unshown(by_old, by_new, rows["status"].to_numpy(), olds, news)], new)


def _side(
    own: TopicTable,
    other: TopicTable,
    profiles: Sequence[Profile],
    others: Sequence[Profile],
    by_label: np.ndarray,
    by_words: np.ndarray | None,
    theirs: np.ndarray | None,
) -> _Side:
    """Each model's profiles begin with that of its own table.

    Args:
        by_words: How the other model would divide this one's training documents,
        theirs: and this one the other's.
    """
    trained = Proportions.of_counts(own.merged_sizes, sum(own.sizes))
    shares, is_free = profiles[0].shares if profiles else trained, by_label.sum(axis=1) == 0
    overlaps = np.zeros(by_label.shape) if by_words is None else by_words
    if profiles:
        pairs = zip(profiles, others[::-1], strict=True)
        by_rows = sum((mine.rows.topics.T @ yours.rows.topics).toarray() for mine, yours in pairs)
        overlaps = by_rows + _WORDS_BESIDE_ROWS * overlaps
    elif by_words is None and (is_free & ~_are_classes(own, other)).any():
        raise InputError(
            "The models have no words or labels in common to match their topics by. Also give a "
            "table that both can read."
        )

    found = []  # what the model finds as it reads both sets of documents, the most exact last
    if theirs is not None:
        found.append(changes(Proportions.of_counts(theirs.sum(axis=0), sum(other.sizes)), trained))
    if len(profiles) == 2:
        found.append(changes(profiles[1].shares, shares))
    # A table alone may hide a new topic, as the model may mistake one that has gone for it.
    is_own = np.zeros_like(is_free)
    for rows in found:
        is_own |= (rows["status"] == NEW).to_numpy()
    if theirs is None and profiles:
        is_own |= _are_foreign(profiles[0].rows, others[-1].rows)
    is_own &= is_free
    moves = np.where(is_own, shares.shares, found[-1]["change"]) if found else None
    return _Side(own, shares, overlaps, moves, is_own)


def _are_classes(own: TopicTable, other: TopicTable) -> np.ndarray:
    """Marks the labelled topics, if the two models' labels are of one kind."""
    return matching.are_labelled(own) & matching.label_links(own, other).any()


def _are_foreign(own: RowSample, other: RowSample) -> np.ndarray:
    """Marks the topics whose ordinary rows are novel to the other model."""
    topics = own.topics * (own.novelty < _FOREIGN)[:, None]
    sizes = topics.sum(axis=0)
    return (sizes >= _FEWEST_ROWS) & (other.novelty @ topics > _FOREIGN * sizes)


def _links(side: _Side, other: _Side, by_label: np.ndarray) -> np.ndarray:
    overlaps = side.overlaps * np.outer(~side.is_own, ~other.is_own)
    return matching.best_links(overlaps, by_label, _are_classes(side.topics, other.topics))


def _described(members: np.ndarray, side: _Side) -> tuple[list[list], list[str]]:
    """Returns the ids and the names of each row's topics, the largest first."""
    order = np.argsort(-side.shares.shares, kind="stable")
    ids, titles = side.topics.merged_names, side.topics.titles
    rows = [order[own[order]] for own in members]
    return [[ids[t] for t in row] for row in rows], [
        " + ".join(titles[t] for t in row) for row in rows
    ]


def _unshown(
    by_old: Sequence[Profile],
    by_new: Sequence[Profile],
    statuses: np.ndarray,
    olds: np.ndarray,
    news: np.ndarray,
) -> pd.DataFrame:
    """The candidates that have risen, by the new model's topics, or fallen, by the old one's."""
    new = candidates(by_new[0], by_new[1], statuses[news.argmax(axis=0)])
    gone = candidates(by_old[0], by_old[1], statuses[olds.argmax(axis=0)])
    return pd.concat([new[new["change"] > 0], gone[gone["change"] < 0]])
