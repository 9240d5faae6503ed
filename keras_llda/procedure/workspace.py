"""Where one training takes place: its devices, its checkpoints and its space on disk."""

import contextlib
import os
import tempfile
from pathlib import Path

import tensorflow as tf

from keras_llda.common import scratch
from keras_llda.common.errors import InputError
from keras_llda.common.ram import release_unused
from keras_llda.distribute.forks import check_not_forked
from keras_llda.distribute.strategies import choose_strategy, is_chief, reporting_lost_workers
from keras_llda.saving.checkpoints import CheckpointFolder


class Workspace(contextlib.ExitStack):
    """Make it before any op runs, as workers must connect first. Leaving frees disk and memory.

    Args:
        checkpoint_dir: A path, or a `CheckpointFolder` that the caller holds until it has saved.
    """

    def __init__(
        self, strategy: tf.distribute.Strategy | str, checkpoint_dir: str | os.PathLike | None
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
        self.folder = checkpoint_dir
        self.strategy = choose_strategy(strategy)
        self.is_chief = is_chief(self.strategy)
        self.enter_context(reporting_lost_workers())
        self.callback(release_unused)

    def new_folder(self) -> Path:
        """Returns an empty folder for the prepared items of a streamed table."""
        if self.folder:
            return self.enter_context(self.folder.spool())
        return self.enter_context(scratch.folder(Path(tempfile.gettempdir()), "keras-llda-spool-"))
