"""Imports the libraries that only some formats need."""

import importlib
from pathlib import Path
from types import ModuleType

from keras_llda.common.errors import InputError


def import_extra(module: str, extra: str, path: Path) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"Reading {path} needs {module}. "
            f'In the folder of keras_llda\'s source, run: pip install ".[{extra}]"'
        ) from error
