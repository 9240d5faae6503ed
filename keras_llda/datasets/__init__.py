"""Builders for TensorFlow Datasets, which is imported only once one of them is used."""

import importlib
from typing import TYPE_CHECKING

from keras_llda.tables import catalog

if TYPE_CHECKING:
    from keras_llda.datasets.grouped_table import GroupedTable, ImageBoards
    from keras_llda.datasets.newsgroups import Newsgroups

__all__ = ["GroupedTable", "ImageBoards", "Newsgroups"]

_MODULES = {
    "GroupedTable": "grouped_table",
    "ImageBoards": "grouped_table",
    "Newsgroups": "newsgroups",
}


def __getattr__(name: str) -> type:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


catalog.BUILDER_LOADERS.append(lambda: __getattr__("Newsgroups"))  # for "tfds:newsgroups20"
