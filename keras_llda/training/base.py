"""What a run needs of a trainer, whichever model that trains."""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_llda.data.corpus import Corpus
from keras_llda.evaluation.topics import TopicTable
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.saving.totals import Totals
from keras_llda.settings import Settings
from keras_llda.training.documents import Documents
from keras_llda.training.held_out import Verdict
from keras_llda.training.material import Material
from keras_llda.training.resuming import Checkpointer

# Makes further callbacks for a run, given its name: "validation" or "training".
Watchers = Callable[[str], list[keras.callbacks.Callback]]
NO_DOCUMENTS = np.zeros(0, int)


class Outcome(NamedTuple):
    plan: Any  # a dataclass of every setting
    verdict: Verdict
    notes: list[str]  # what was decided
    problems: list[str]  # what is wrong with the model


class BaseTrainer:
    """Trains `network` in place. Set `documents` to stream, and `checkpointer` for a strategy."""

    continues = False  # Whether the network is trained already.

    def __init__(
        self, network: LogisticLDA, corpus: Corpus, settings: Settings, verbose: bool
    ) -> None:
        self.network, self.corpus, self.settings, self.verbose = network, corpus, settings, verbose
        self.watchers: Watchers = lambda run: []
        self.documents = Documents(corpus)
        self.checkpointer = Checkpointer(None, "", tf.distribute.get_strategy())

    def train(self) -> Outcome:
        raise NotImplementedError

    def unfinished(self) -> Outcome:
        """Describes the network where training was interrupted."""
        raise NotImplementedError

    def summarize(self, material: Material) -> tuple[TopicTable, str | None]:
        """Describes the topics. Also says if some have fallen out of use."""
        raise NotImplementedError

    def totals(self) -> Totals | None:
        """Returns what further training needs of the data, if the model has a use for any."""
        return None

    def _say_resumed(self, epoch: int, step: int) -> None:
        if self.verbose:
            message = f"Resuming from a checkpoint at step {step} of epoch {epoch + 1}."
            print(message, file=sys.stderr)
