"""Reads and writes model folders. docs/model-folder.md describes the format.

Only the network needs TensorFlow, so a folder's topics and columns can be read at once.
"""

import contextlib
import dataclasses
import json
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from keras_llda import folders
from keras_llda.data.columns import Columns
from keras_llda.errors import InputError
from keras_llda.evaluation.topics import TopicTable
from keras_llda.version import __version__

FORMAT_VERSION = 1
_DESCRIPTION, _NETWORK, _WORD_COUNTS = _FILES = ("model.json", "network.keras", "word_counts.npy")


class Description(NamedTuple):
    """All of a model but its network."""

    settings: dict[str, Any]  # as the user gave them
    columns: Columns
    topics: TopicTable
    training: dict[str, Any]  # the settings chosen, the held-out scores and any notes


def check_output(path: str | os.PathLike) -> Path:
    """Returns the real path, if a model can be saved there. Call it before long work."""
    return folders.check_replaceable(path, _DESCRIPTION, _FILES)


def write_folder(path: str | os.PathLike, description: Description, network: Any) -> None:
    topics = dict(vars(description.topics))
    word_counts = topics.pop("word_counts")
    content = {
        "format_version": FORMAT_VERSION,
        "package_version": __version__,
        "columns": dataclasses.asdict(description.columns),
        "settings": description.settings,
        "training": description.training,
        "topics": topics,
    }
    with folders.replacing(path, _DESCRIPTION, _FILES) as draft:
        text = json.dumps(content, indent=1, default=lambda value: np.asarray(value).tolist())
        (draft / _DESCRIPTION).write_text(text, encoding="utf-8")
        np.save(draft / _WORD_COUNTS, word_counts, allow_pickle=False)
        network.save(draft / _NETWORK)


def read_description(path: str | os.PathLike) -> Description:
    with _reading(path) as folder:
        content = json.loads((folder / _DESCRIPTION).read_text(encoding="utf-8"))
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} was saved by keras-llda {content['package_version']} in format "
                f"{content['format_version']}. This is {__version__}, which reads formats up to "
                f"{FORMAT_VERSION}: upgrade it."
            )
        word_counts = np.load(folder / _WORD_COUNTS, allow_pickle=False)
        topics = TopicTable(**content["topics"], word_counts=word_counts)
        if word_counts.shape != (len(topics.words), len(topics.names)):
            raise ValueError(f"{_WORD_COUNTS} belongs to another model")
        columns = Columns(**content["columns"])
        return Description(content["settings"], columns, topics, content["training"])


def read_network(path: str | os.PathLike) -> Any:
    """Keras builds only the classes that are registered, so import those first."""
    import keras

    with _reading(path) as folder:
        return keras.saving.load_model(folder / _NETWORK, compile=False, safe_mode=True)


@contextlib.contextmanager
def _reading(path: str | os.PathLike) -> Iterator[Path]:
    folder = Path(os.path.expanduser(path)).absolute()  # noqa: PTH111
    try:
        if not (folder / _DESCRIPTION).exists():
            raise InputError(
                f"{path} is not a model folder: it has no {_DESCRIPTION}. Name a folder that "
                "`keras-llda train` or `TopicModel.save` wrote."
            )
        yield folder
    except InputError:
        raise
    except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile) as error:
        raise InputError(
            f"The model in {path} cannot be read ({error!s:.200}). Copy or train it again."
        ) from error
