"""Compares topics between tables, groups and models."""

import os
from collections.abc import Iterator

import pandas as pd

from keras_llda.analysis.comparison import compare_tables
from keras_llda.analysis.labelled import LabelledReader
from keras_llda.analysis.part import Part
from keras_llda.analysis.profile import Profile
from keras_llda.analysis.shares import GroupShares
from keras_llda.analysis.two_models import compare_models
from keras_llda.common.errors import InputError
from keras_llda.estimator.base import Estimator
from keras_llda.saving.folder import holds_model
from keras_llda.tables.shards import Shards


class Comparing(Estimator):
    def compare(self, other: object, *tables: object, verbose: bool = False) -> pd.DataFrame:
        """Lists the topics that are new, gone, grown, shrunk or unchanged.

            topics.compare(january, february)  # one model on two tables
            old.compare(new)  # two models, on what they were trained on
            old.compare(new, table)  # two models on one table
            old.compare(new, january, february)  # each model on its own table

        Each row has a `status`, the `topic` and its `name`, its share of the rows `before` and
        `after`, and the `change`, with an interval from `low` to `high` that allows for documents,
        copies and the number of topics. Given two tables, a row without a `topic` may be a cluster
        of documents that only one has. It has `examples`, and also counts `within` a topic.

        For two models, a row holds the `topics` of the new one that `match` some `old_topics`.

        Args:
            other: The earlier table, or the later model.
        """
        if isinstance(other, str | os.PathLike) and holds_model(other):
            raise InputError(f"{other} is a model's folder. Open it with keras_llda.load first.")
        has_models = isinstance(other, Comparing)
        if len(tables) not in ((0, 1, 2) if has_models else (1,)) or any(
            isinstance(table, Estimator) for table in tables
        ):
            raise InputError("compare takes two tables; or a second model, and up to two tables.")
        if not isinstance(other, Comparing):
            return compare_tables(*self._profiles([other, *tables], verbose))
        old, new = self._trained.topics, other._trained.topics
        by_old, by_new = (model._profiles([*tables], verbose) for model in (self, other))
        return compare_models(old, new, by_old, by_new)

    def shares(self, table: object, by: str, *, verbose: bool = False) -> pd.DataFrame:
        """Returns each `topic`'s `share` of the rows of each `group`, the largest group first.

        `low` and `high` are the ends of a 95% interval, which allows for documents and copies.
        `rows` and `documents` are the group's.

        Args:
            by: The column whose values are the groups, such as a party or a product. Its empty
                cells are the last group.
        """
        if not isinstance(by, str):
            raise InputError(f"by must be the name of one column. Received: {by!r:.80}")
        shares = GroupShares(self._trained.topics, by)
        for part in self._parts(self._reader().source(table, by), verbose, by):
            shares.add(part)
        return shares.frame()

    def _profiles(self, tables: list[object], verbose: bool) -> list[Profile]:
        # All are opened first, so that a mistake in the last shows at once.
        sources = [self._reader().source(table) for table in tables]
        profiles = [Profile(self._trained.topics) for _ in sources]
        for source, profile in zip(sources, profiles, strict=True):
            for part in self._parts(source, verbose):
                profile.add(part)
        return profiles

    def _parts(self, source: pd.DataFrame | Shards, verbose: bool, *further: str) -> Iterator[Part]:
        reader = self._reader(self._trained.columns.without_labels(), verbose)
        with reader.parts(source, *further) as frames:
            labelled = LabelledReader(reader, self._trained.topics)
            yield from labelled.read(frames, with_items=reader.columns.has_groups)
