"""Where one training takes place: its devices, its checkpoints and its space on disk."""

import contextlib
import os
import tempfile
from pathlib import Path

import tensorflow as tf

from keras_llda.common import scratch
from keras_llda.common.errors import InputError
from keras_llda.common.ram import release_unused
from keras_llda.common.version import __version__
from keras_llda.data.fingerprints import fingerprint
from keras_llda.data.streaming.store import Store, keeping_rows
from keras_llda.distribute.forks import check_not_forked
from keras_llda.distribute.strategies import choose_strategy, is_chief, reporting_lost_workers
from keras_llda.distribute.workers import Workers
from keras_llda.saving.checkpoints import CheckpointFolder


class Workspace(contextlib.ExitStack):
    """Make it before any op runs, as workers must connect first. Leaving frees disk and memory.

    Args:
        checkpoint_dir: A path, or a `CheckpointFolder` that the caller holds until it has saved.
        output: An empty folder in which to leave the prepared rows.
    """

    def __init__(
        self,
        strategy: tf.distribute.Strategy | str,
        checkpoint_dir: str | os.PathLike | None,
        output: Path | None = None,
    ) -> None:
        super().__init__()
        check_not_forked()
        if tf.distribute.has_strategy():
            raise InputError(
                "TopicModel opens a strategy's scope itself. Leave yours, and pass the strategy to "
                "fit as strategy."
            )
        if not isinstance(checkpoint_dir, CheckpointFolder | None):
            checkpoint_dir = self.enter_context(CheckpointFolder(checkpoint_dir))
        self.folder, self.output = checkpoint_dir, output
        self.strategy = choose_strategy(strategy)
        self.is_chief = is_chief(self.strategy)
        self.enter_context(reporting_lost_workers())
        self.callback(release_unused)

    def store(self, identity: object, prepared: Path | None, verbose: bool) -> Store:
        """Returns the place for the rows of files.

        Args:
            identity: Of the input, by which a later run finds what this one has made of it, if it
                is stopped. None if there is no telling.
            prepared: As for `Store`.
        """
        workers = Workers(self.strategy)
        if self.output is not None:
            return Store(self.output, workers, prepared, is_output=True, verbose=verbose)
        lasts = self.folder is not None and identity is not None
        key = fingerprint(__version__, identity) if lasts else None
        parent = self.folder.path if self.folder else Path(tempfile.gettempdir())
        with keeping_rows(parent, "Name another folder as checkpoint_dir (--checkpoint-dir)."):
            if self.folder:
                folder = self.enter_context(self.folder.spool(key, workers.index))
            else:
                folder = self.enter_context(scratch.folder(parent, "keras-llda-spool-"))
        return Store(folder, workers, prepared, lasts, verbose=verbose)
