"""Finds the fields within cells that are records, which are named as in `post.body`."""

from collections.abc import Iterable, Iterator

import pandas as pd

from keras_llda.tables.names import match_name
from keras_llda.tables.readers.cells import typed


def splits(name: str) -> Iterator[tuple[str, str]]:
    """Each way to cut the name at a dot, since a key may hold dots too. Longest start first."""
    return ((name[:i], name[i + 1 :]) for i in reversed(range(len(name))) if name[i] == ".")


def keys_to(record: object, name: str) -> list[str] | None:
    """The keys that lead to the field, which match as the names of columns do."""
    if not isinstance(record, dict):
        return None
    if (key := match_name(list(record), name)) is not None:
        return [key]
    for start, rest in splits(name):
        key = match_name(list(record), start)
        if key is not None and (keys := keys_to(record[key], rest)):
            return [key, *keys]
    return None


def find_keys(chunks: Iterable[pd.Series], name: str) -> list[str] | None:
    """The keys in the first cell that has the field. It stops at a cell that is no record."""
    for cells in chunks:
        for cell in cells.dropna():
            if (keys := keys_to(cell, name)) or not isinstance(cell, dict):
                return keys
    return None


def field(cells: pd.Series, keys: list[str]) -> pd.Series:
    values = cells.tolist()
    for key in keys:
        values = [value.get(key) if isinstance(value, dict) else None for value in values]
    return typed(values)
