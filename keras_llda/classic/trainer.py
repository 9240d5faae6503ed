"""From a table of texts to a trained LDA.

It first trains without a few documents, to measure perplexity on them, until the bound settles or
the burn-in ends. The last epochs see all documents.
"""

import dataclasses
import math
from typing import Any

import keras
import numpy as np
import pandas as pd

from keras_llda.classic.encoder import CountEncoder
from keras_llda.classic.fitting import ClassicFitter, make_classic_plan
from keras_llda.classic.model import LDA
from keras_llda.classic.perplexity import Completion
from keras_llda.classic.start import clustered_counts
from keras_llda.data.labels import Name
from keras_llda.data.splits import originals, with_copies
from keras_llda.evaluation.topics import TopicTable
from keras_llda.settings import Settings
from keras_llda.training.base import NO_DOCUMENTS, BaseTrainer, Outcome
from keras_llda.training.building import check_vocabulary
from keras_llda.training.callbacks import Progress
from keras_llda.training.capacity import check_training
from keras_llda.training.fitting import Position
from keras_llda.training.held_out import Verdict
from keras_llda.training.material import Material
from keras_llda.training.resuming import agreed
from keras_llda.training.summary import Summarizer

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.05, 1000
_MOST_EPOCHS = 100
# EM stops when an epoch raises the bound per word by less than this.
_LEAST_GAIN = 0.005
_FEWEST_EPOCHS = {"counts": 3, "random": 15}
_SWEEPS_A_LOOK = 8


class ClassicTrainer(BaseTrainer):
    network: LDA

    def __init__(
        self, material: Material, names: list[Name], settings: Settings, verbose: bool
    ) -> None:
        assert material.terms is not None
        check_vocabulary(material, settings)
        count = len(material.census.sizes) if material.census else material.raw.num_documents
        self.plan = plan = make_classic_plan(settings, count)
        encoder = CountEncoder._from_terms(
            material.raw,
            material.terms,
            len(names),
            settings.vocabulary,
            (),
            smoothing=plan.smoothing,
        )
        network = LDA(encoder, iterations=plan.iterations, topic_names=names)
        super().__init__(network, material.prepared(encoder), settings, verbose)
        check_training(encoder, self.corpus)
        self._progress = _Progress(holds_out_copies=True)
        self._split(material.families)

    def _split(self, families: np.ndarray) -> None:
        filled = originals(np.flatnonzero(self.corpus.masses > 1), families)
        size = min(int(_HELD_OUT_SHARE * len(filled)), _MOST_HELD_OUT)
        self._scored = np.sort(np.random.default_rng(self.plan.seed).choice(filled, size, False))
        self._held_out = with_copies(self._scored, families)

    def train(self) -> Outcome:
        plan, position = self.plan, self._resume()
        if position is None:
            self._start()
        fitter = ClassicFitter(plan, self.documents, self.network, self.checkpointer.strategy)
        watchers = self.watchers("training")
        every = _SWEEPS_A_LOOK if plan.objective == "gibbs" else 1
        for watcher in watchers:
            watcher._every = every

        def run(held_out: np.ndarray, epochs: int, name: str, *first: Any) -> None:
            bar = Progress(fitter, name, bool(first) and plan.epochs is None, self.verbose)
            with self.checkpointer.watching(lambda step: self._state(fitter.position(step))):
                fitter.fit(held_out, epochs, [*first, bar, *watchers, self.checkpointer], position)

        progress = self._progress
        if progress.held_out_epochs is None:
            most = _MOST_EPOCHS if plan.epochs is None else plan.epochs - plan.last_epochs
            run(self._held_out, most, "Training", _Monitor(self, every))
            progress.held_out_epochs, position = fitter.epoch, fitter.position(0)
        epochs = progress.held_out_epochs + plan.last_epochs
        if plan.last_epochs:
            run(NO_DOCUMENTS, epochs, "Finishing")
        return self._outcome(epochs, [])

    def unfinished(self) -> Outcome:
        return self._outcome(self.plan.epochs, ["Training was interrupted."])

    def summarize(self, material: Material) -> tuple[TopicTable, str | None]:
        """A topic's words are its own counts. One that leads in no document is no fault here."""
        encoder = self.network.encoder
        summarize = Summarizer(self.network, material, self.corpus, mixes=True)
        topics, _ = summarize(self.network.topic_names)
        counts = encoder.counts.numpy()[pd.Index(encoder.terms).get_indexer(topics.words)]
        problem = None
        if (num_words := len(encoder.terms)) < len(topics.names):
            problem = f"There are more topics than words ({num_words}). Lower num_topics."
        return dataclasses.replace(topics, word_counts=counts.astype(np.float32)), problem

    def _start(self) -> None:
        encoder, corpus = self.network.encoder, self.corpus
        counts = encoder.counts.numpy()
        if self.plan.start == "counts":
            kept = np.setdiff1d(np.flatnonzero(corpus.masses > 0), self._held_out)
            counts = clustered_counts(encoder, corpus.subset(kept), self.plan.seed)
            counts *= self.documents.masses.sum() / corpus.masses.sum()  # if that is a sample
        encoder.set_parameters(agreed(self.checkpointer.strategy, counts), self.plan.concentration)

    def _state(self, position: Position) -> dict[str, Any]:
        return {"progress": vars(self._progress), "position": position._asdict()}

    def _resume(self) -> Position | None:
        if (state := self.checkpointer.last()) is None:
            return None
        self._progress, position = _Progress(**state["progress"]), Position(**state["position"])
        if not self._progress.holds_out_copies:
            self._split(np.arange(self.corpus.num_documents))
        self._say_resumed(position.epoch, position.step)
        return position

    def _outcome(self, epochs: int | None, problems: list[str]) -> Outcome:
        progress = self._progress
        scores = {"perplexity": progress.perplexity, "bound": progress.bound}
        found = {name: value for name, value in scores.items() if math.isfinite(value)}
        verdict = Verdict(np.zeros(len(self._scored)), found)
        return Outcome(dataclasses.replace(self.plan, epochs=epochs), verdict, [], problems)


@dataclasses.dataclass
class _Progress:
    bound: float = -math.inf
    perplexity: float = math.nan
    held_out_epochs: int | None = None  # known once they are over
    holds_out_copies: bool = False  # A run of format 1 goes on with its own split.


class _Monitor(keras.callbacks.Callback):
    """Scores the held-out documents, and stops EM when the bound has settled."""

    def __init__(self, trainer: ClassicTrainer, every: int) -> None:
        super().__init__()
        self.trainer, self.every, self.progress = trainer, every, trainer._progress
        held_out = trainer.corpus.subset(trainer._scored)
        self.completion = Completion(trainer.network, held_out) if held_out.num_documents else None

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        logs, plan = {} if logs is None else logs, self.trainer.plan
        if self.completion and (epoch + 1) % self.every == 0:
            logs["val_perplexity"] = self.completion.perplexity()
        if "bound" in logs:
            bound = agreed(self.trainer.checkpointer.strategy, logs["bound"])
            has_settled = bound < self.progress.bound + _LEAST_GAIN
            may_stop = plan.epochs is None and epoch + 1 >= _FEWEST_EPOCHS[plan.start]
            self.progress.bound, self.model.stop_training = bound, has_settled and may_stop

    def on_train_end(self, logs: dict[str, Any] | None = None) -> None:
        if self.completion:
            self.progress.perplexity = self.completion.perplexity()
