"""Reads and writes model folders. docs/model-folder.md describes the format.

Only the network needs TensorFlow, so a folder's topics and columns can be read at once.
"""

import contextlib
import dataclasses
import hashlib
import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from keras_llda.analysis.topics import TopicTable
from keras_llda.analysis.trained import Description, Trained
from keras_llda.common import folders
from keras_llda.common.errors import InputError
from keras_llda.common.settings import Settings, without_paths
from keras_llda.common.version import __version__
from keras_llda.data.totals import Totals
from keras_llda.tables.columns import Columns

FORMAT_VERSION = 2
_FILES = "model.json", "network.keras", "word_counts.npy", "totals.npz"
_DESCRIPTION, _NETWORK, _WORD_COUNTS, _TOTALS = _FILES


def check_output(path: str | os.PathLike) -> Path:
    """Returns the real path, if a model can be saved there. Call it before long work."""
    return folders.check_replaceable(path, _DESCRIPTION, _FILES)


def holds_model(path: str | os.PathLike) -> bool:
    return (folders.real_path(path) / _DESCRIPTION).exists()


def write_folder(path: str | os.PathLike, trained: Trained) -> None:
    fields = dataclasses.fields(TopicTable)
    topics = {field.name: getattr(trained.topics, field.name) for field in fields}
    topics["before_splits"] = [dict(earlier) for earlier in trained.topics.before_splits]
    for table in (topics, *topics["before_splits"]):
        table.pop("unsaved_examples", None)
    with folders.replacing(path, _DESCRIPTION, _FILES) as draft:
        np.save(draft / _WORD_COUNTS, topics.pop("word_counts"), allow_pickle=False)
        trained.network.save(draft / _NETWORK)
        if trained.totals is not None:
            trained.totals.write(draft / _TOTALS)
        content = {
            "format_version": FORMAT_VERSION,
            "package_version": __version__,
            "sha256": {file.name: _digest(file) for file in sorted(draft.iterdir())},
            "columns": dataclasses.asdict(trained.columns),
            "settings": without_paths(trained.settings),
            "training": trained.training,
            "topics": topics,
        }
        text = json.dumps(content, indent=1, default=lambda value: np.asarray(value).tolist())
        (draft / _DESCRIPTION).write_text(text, encoding="utf-8")


def read_description(path: str | os.PathLike) -> Description:
    with _reading(path, _WORD_COUNTS) as (content, file):
        topics = TopicTable(**content["topics"], word_counts=np.load(file, allow_pickle=False))
        by_topic = (
            topics.names,
            topics.first_names,
            topics.label_counts,
            topics.sizes,
            topics.examples,
        )
        if {(len(topics.words), len(values)) for values in by_topic} != {topics.word_counts.shape}:
            raise ValueError(f"the topics in {_DESCRIPTION} do not match {_WORD_COUNTS}")
        Settings(**content["settings"])  # Refuses one that this version does not have.
        columns = Columns(**content["columns"])
        return Description(content["settings"], columns, topics, content["training"])


def read_model(path: str | os.PathLike) -> Trained:
    """Keras builds only registered classes, so import those first."""
    import keras

    description = read_description(path)
    with _reading(path, _NETWORK) as (content, file):
        try:
            network = keras.saving.load_model(file, compile=False, safe_mode=True)
        except TypeError as error:
            if not (unknown := re.search(r"Could not locate \w+ '(\w+)'", str(error))):
                raise
            raise InputError(
                f"The model in {path} needs your own {unknown[1]}. Import the module that "
                "registers it, or else load the model within keras.saving.custom_object_scope."
            ) from error
        if list(network.topic_names) != content["topics"]["names"]:
            raise ValueError(f"the names in {_DESCRIPTION} were edited; use `keras-llda rename`")
    totals = None
    if _TOTALS in content["sha256"]:
        with _reading(path, _TOTALS) as (_, file):
            totals = Totals.read(file)
    return Trained(**vars(description), network=network, totals=totals)


def pack(trained: Trained) -> dict[str, bytes]:
    """Returns the files of a model folder, by name."""
    with tempfile.TemporaryDirectory() as scratch:
        write_folder(Path(scratch, "model"), trained)
        return {file.name: file.read_bytes() for file in Path(scratch, "model").iterdir()}


def unpack(files: Mapping[str, bytes]) -> Trained:
    """The reverse of `pack`."""
    with tempfile.TemporaryDirectory() as scratch:
        for name in files.keys() & _FILES:
            Path(scratch, name).write_bytes(files[name])
        return read_model(scratch)


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@contextlib.contextmanager
def _reading(path: str | os.PathLike, name: str) -> Iterator[tuple[dict[str, Any], Path]]:
    """Yields the content of model.json, and the file `name` once its checksum has been checked."""
    folder, advice = folders.real_path(path), "Copy or train it again."
    try:
        if not holds_model(folder):
            raise InputError(
                f"{path} is not a model folder: it has no {_DESCRIPTION}. Name a folder that "
                "`keras-llda train` or `TopicModel.save` wrote."
            )
        content = json.loads((folder / _DESCRIPTION).read_text(encoding="utf-8"))
        writer = content["package_version"]
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} was saved by keras-llda {writer} in format {content['format_version']}. "
                f"This is {__version__}, which reads formats up to {FORMAT_VERSION}: upgrade it."
            )
        if _digest(folder / name) != content["sha256"][name]:
            raise ValueError(f"{name} is damaged, or belongs to another model")
        if writer != __version__:
            advice = f"It was saved by keras-llda {writer}, and this is {__version__}."
        yield content, folder / name
    except InputError:
        raise
    except Exception as error:  # Keras, h5py and NumPy each have errors of their own.
        cause = f"{_DESCRIPTION} lacks {error}" if isinstance(error, KeyError) else f"{error}"
        raise InputError(f"The model in {path} cannot be read ({cause:.200}). {advice}") from error
