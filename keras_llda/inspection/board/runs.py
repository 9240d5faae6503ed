"""A log folder's runs, and their event files."""

import itertools
import os
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import tensorflow as tf
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary

from keras_llda.common.errors import InputError

WRITE_ERRORS = (OSError, tf.errors.OpError)


def local_path(path: str | os.PathLike) -> Path:
    """Returns an absolute path, which TensorFlow cannot mistake for one in cloud storage."""
    if not isinstance(path, str | os.PathLike) or path == "":
        raise InputError(f"log_dir must name a folder. Received: {path!r}")
    # pathlib turns gs://bucket into gs:/bucket.
    scheme, slash, _ = str(path).partition(":/")
    if "://" in str(path) or (slash and len(scheme) > 1 and scheme.isalnum()):
        raise InputError(f"{path} is a URL. Log to a local folder, and copy that.")
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111


def check_log_dir(path: str | os.PathLike) -> Path:
    """Returns the absolute path, if logs can be written there. It creates nothing."""
    folder = local_path(path)
    try:
        nearest = next(place for place in (folder, *folder.parents) if os.path.lexists(place))
        if not nearest.is_dir():
            raise InputError(f"Cannot log to {path}: {nearest} is a file. Name a folder.")
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"Cannot log to {path}: {error.strerror}. Name another folder.") from error
    return folder


def new_run(log_dir: Path, name: str) -> Path:
    """Makes the folder `name`, or else `name-2` and so on, as runs in one folder share a curve."""
    log_dir.mkdir(parents=True, exist_ok=True)
    run = log_dir / name
    numbers = itertools.count(2)
    while True:
        try:
            run.mkdir()
        except FileExistsError:
            run = log_dir / f"{name}-{next(numbers)}"
        else:
            return run


class EventFile:
    """Unlike `tf.summary`, it runs no op, starts no thread, and ignores global settings."""

    def __init__(self, run: Path) -> None:
        self._records = tf.io.TFRecordWriter(str(run / f"events.out.tfevents.{time.time():.6f}"))
        self._append(Event(file_version="brain.Event:2"))

    def write(self, summaries: Iterable[Summary], step: int) -> None:
        values = [value for summary in summaries for value in summary.value]
        self._append(Event(step=step, summary=Summary(value=values)))

    def _append(self, event: Event) -> None:
        event.wall_time = time.time()
        self._records.write(event.SerializeToString())
        self._records.flush()

    def close(self) -> None:
        self._records.close()
