"""Where one training takes place: its devices, its checkpoints and its space on disk."""

import contextlib
import os
import tempfile
from pathlib import Path
from typing import Any

import tensorflow as tf

from keras_llda import scratch
from keras_llda.data.fingerprints import fingerprint
from keras_llda.distribute.forks import check_not_forked
from keras_llda.distribute.strategies import choose_strategy, is_chief, reporting_lost_workers
from keras_llda.errors import InputError
from keras_llda.saving.checkpoints import CheckpointFolder
from keras_llda.streaming.spool import Spool
from keras_llda.streaming.table import Table
from keras_llda.training.base import BaseTrainer
from keras_llda.training.documents import Documents
from keras_llda.training.resuming import Checkpointer


class Site(contextlib.ExitStack):
    """Make it before any op runs, as workers must connect first. Leaving it frees the disk.

    Args:
        checkpoint_dir: A path, or a `CheckpointFolder` that the caller holds until it has saved.
    """

    def __init__(self, strategy: Any, checkpoint_dir: str | os.PathLike | None) -> None:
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

    def equip(self, trainer: BaseTrainer, table: Table) -> None:
        """Gives the trainer its checkpoints, and the documents that are not in its sample."""
        encoder, settings = trainer.network.encoder, trainer.settings
        earlier = []
        if trainer.continues:
            earlier = [*encoder.get_weights(), list(getattr(encoder, "terms", ()))]
        identity = fingerprint(
            table.fingerprint(), table.columns.names, settings._as_json(), *earlier
        )
        trainer.checkpointer = Checkpointer(self.folder, identity, self.strategy)
        if table.census is None:
            return
        folder = self.folder.path if self.folder else tempfile.gettempdir()
        try:
            spool = Spool(
                table.census,
                encoder.prepare,
                self._spool(),
                settings.sample_size / 2,
                settings.seed,
            )
        except OSError as error:
            raise InputError(
                f"Cannot keep the prepared items in {folder}: {error.strerror or error}. Name a "
                "folder with more room as checkpoint_dir (--checkpoint-dir)."
            ) from error
        trainer.documents = Documents(trainer.corpus, spool, table.numbers)

    def _spool(self) -> Path:
        if self.folder:
            return self.enter_context(self.folder.spool())
        return self.enter_context(scratch.folder(Path(tempfile.gettempdir()), "keras-llda-spool-"))
