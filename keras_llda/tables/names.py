"""Matches the names that a user types with the names of a table's columns."""

import collections
import itertools
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from keras_llda.common.errors import InputError, MissingColumnError


def find_column(frame: pd.DataFrame, name: str) -> str:
    """The frame's own name for `name`: the same, or else the same but for case and outer spaces."""
    match = match_name(list(frame.columns), name)
    if match is None:
        raise MissingColumnError(no_column(frame.columns, name))
    return match


def match_name(present: list, name: str) -> str | None:
    """As `find_column`, but among names, and None if there is no match."""
    exact = [column for column in present if isinstance(column, str) and column == name]
    matches = exact or [column for column in present if loose(column) == loose(name)]
    if len(matches) > 1:
        raise InputError(
            f"{len(matches)} columns match {name!r}: {listed(matches)}. "
            "Give the exact name, and rename columns that share one."
        )
    return matches[0] if matches else None


def loose(name: object) -> str:
    """The name without regard to letter case, outer spaces and Unicode form."""
    return unicodedata.normalize("NFC", str(name)).strip().casefold()


def no_column(present: Iterable, name: str) -> str:
    return f"There is no column {name!r}. The columns are: {listed(list(present), 50)}."


def listed(names: Sequence[object], most: int = 8, width: int = 80) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return (", ".join(repr(name)[:width] for name in names[:most]) or "none") + rest


def with_occurrence(names: Iterable[str]) -> list[tuple[str, int]]:
    """Tells repeated names apart, which CSV allows: `[("a", 0), ("a", 1)]` for `["a", "a"]`."""
    counters: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)
    return [(name, next(counters[name])) for name in names]
