"""From a prepared corpus to a trained, calibrated and checked network.

1. Hold out some documents.
2. Choose among a few counted starts.
3. Train from the best one until the held-out documents stop gaining. If they lose, keep the start.
4. Calibrate on them, then repeat the chosen recipe on all documents.
5. Diagnose the result, and try again with another setting if it is useless.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np

from keras_llda.data.corpus import Corpus
from keras_llda.data.splits import completion_folds, label_folds
from keras_llda.encoders import WordEncoder
from keras_llda.errors import InputError
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.progress import progress_bar
from keras_llda.settings import Settings
from keras_llda.training import diagnosis
from keras_llda.training.callbacks import FiniteLoss, HeldOutCurve, Progress
from keras_llda.training.fitting import Fitter
from keras_llda.training.held_out import CompletionJudge, Judge, LabelJudge, Verdict
from keras_llda.training.plan import Plan, label_counts
from keras_llda.training.predictions import Arrays, Predictor, SortedBatches
from keras_llda.training.start import Start

_MOST_EPOCHS = {"counts": 10, "random": 100}
# From random weights, the topics stay alike for many epochs before they part.
_PATIENCE = {"counts": 2, "random": 10}
_UNJUDGED_FURTHER_EPOCHS = 3
_MUCH_WORSE = 0.1
_ATTEMPTS = 3
_MANY_ITEMS = 10
_MOST_DIAGNOSED = 5000

# Makes further callbacks for a run, given its name: "validation" or "training".
Watchers = Callable[[str], list[keras.callbacks.Callback]]


class Outcome(NamedTuple):
    plan: Plan
    verdict: Verdict
    notes: list[str]  # what was decided
    problems: list[str]  # what is wrong with the model


class _Fold(NamedTuple):
    training: np.ndarray
    held_out: Any  # as the judge has prepared it


class Trainer:
    """Trains `network` in place.

    Args:
        start: None to begin from the weights that the network has.
        continues: Whether it is trained already. It then keeps its calibration, and is not
            diagnosed by new documents, which may well be all of one kind.
        glimpse: As for `CompletionJudge`, to compare numbers of topics.
    """

    def __init__(
        self,
        network: LogisticLDA,
        corpus: Corpus,
        settings: Settings,
        plan: Plan,
        start: Start | None,
        *,
        continues: bool = False,
        glimpse: bool = False,
        watchers: Watchers = lambda run: [],
        verbose: bool = False,
    ) -> None:
        self.network, self.corpus, self.settings, self.plan = network, corpus, settings, plan
        self.start, self.continues = start, continues
        self.watchers, self.verbose = watchers, verbose
        self.notes: list[str] = []
        self._first_weights = network.encoder.get_weights()
        self._all = np.flatnonzero(corpus.masses > 0)

        # Labels on some topics cannot show whether the others have fallen out of use.
        by_labels = plan.needs_labels or label_counts(corpus, network.num_topics).all()
        self.judge: Judge = CompletionJudge(network, plan.seed, glimpse)
        if by_labels:
            self.judge = LabelJudge(network, corpus, plan.prior)
        self._folds = [
            _Fold(np.setdiff1d(self._all, fold), self.judge.prepare(corpus.subset(fold)))
            for fold in (label_folds if by_labels else completion_folds)(corpus, plan.seed)
        ]

    def train(self) -> Outcome:
        self._choose_start()
        for attempt in range(1, _ATTEMPTS + 1):
            fitter = Fitter(self.plan, self.corpus, self.network)
            epochs, verdict, finite = self._choose_epochs(fitter)
            self._reset(self._all, self.plan)
            finite &= self._fit(fitter, self._all, epochs, "training", [])
            fault = self._diagnose() if finite else diagnosis.NOT_FINITE
            # Otherwise the fault is the start's, as held-out documents would have stopped training.
            by_training = not finite or self.plan.start == "random" or bool(self.plan.epochs)
            remedy = fault.remedy(self.plan, self.settings) if fault and by_training else None
            if not (fault and remedy) or attempt == _ATTEMPTS:
                break
            self.plan, change = remedy
            self.notes.append(f"{fault.what}, so training began again with {change}.")
        plan = dataclasses.replace(self.plan, epochs=epochs)
        problems = [] if self.continues else self.judge.doubts(verdict)
        # Where training is not to blame, the judge knows better what is.
        if fault and (by_training or not problems):
            problems = [fault.advice(plan, by_training)]
        if self.continues and epochs == 0 and self.plan.epochs is None:
            self.notes.append("Training made held-out new documents worse, so the weights stay.")
        if fault is diagnosis.NOT_FINITE and self._diagnose() is diagnosis.NOT_FINITE:
            raise InputError(problems[0])
        return Outcome(plan, verdict, self.notes, problems)

    def validate(self) -> Outcome:
        """Stops short of training on all documents, to compare settings."""
        self._choose_start()
        epochs, verdict, _ = self._choose_epochs(Fitter(self.plan, self.corpus, self.network))
        return Outcome(dataclasses.replace(self.plan, epochs=epochs), verdict, self.notes, [])

    def _reset(self, documents: np.ndarray, plan: Plan) -> None:
        encoder = self.network.encoder
        encoder.set_weights(self._first_weights)
        if self.start is not None:
            encoder.kernel.assign(self.start.kernel(documents, plan))

    def _choose_start(self) -> None:
        """Leaves the usual start only for one that is clearly better on held-out documents."""
        usual, changes = self.plan, self._other_starts()
        if self.start is None or not self._folds or not changes:
            self._calibrate([])
            return
        total = (1 + len(changes)) * len(self._folds)
        with progress_bar("Comparing starts", total, " fits", self.verbose) as bar:

            def observe(plan: Plan) -> list[Arrays]:
                observations = []
                for fold in self._folds:
                    self._reset(fold.training, plan)
                    observations.append(self.judge.observe(fold.held_out))
                    bar.update()
                return observations

            best = observe(usual)
            for change in changes:
                plan = dataclasses.replace(self.plan, **change)
                seen = observe(plan)
                verdict, rival = self.judge.verdict(seen), self.judge.verdict(best)
                if verdict.beats(rival):
                    self.plan, best = plan, seen
        if self.plan.unlabelled_weight == 0 < usual.unlabelled_weight:
            self.notes.append(
                "The unlabelled documents made held-out results worse, so the model learnt from "
                "the labelled ones alone."
            )
        self._calibrate(best)

    def _other_starts(self) -> list[dict[str, Any]]:
        changes: list[dict[str, Any]] = []
        if isinstance(self.judge, CompletionJudge):
            # Documents that each mix many topics make poor clusters.
            could_mix = self.plan.discovers_in_groups and self.corpus.sizes.mean() >= _MANY_ITEMS
            return [{"clusters": "items"}] if could_mix and self.plan.clusters != "items" else []
        if self.settings.smoothing is None:
            changes += [{"smoothing": self.plan.smoothing * factor} for factor in (0.25, 4)]
        if self.corpus.supervised[self._all].all():
            return changes
        # Counts more even than chance would leave them were chosen, and say nothing of the shares.
        counts = label_counts(self.corpus, self.network.num_topics)
        if self.plan.shares == "estimated" and counts.var() > counts.mean() / 4:
            changes.insert(0, {"shares": "prior"})
        if self.settings.unlabelled_weight is None:
            changes.append({"unlabelled_weight": 0.0})
        return changes

    def _choose_epochs(self, fitter: Fitter) -> tuple[int, Verdict, bool]:
        """Returns the number of epochs, their verdict, and whether the loss stayed finite."""
        fixed = self.plan.epochs
        most = _MOST_EPOCHS[self.plan.start] if fixed is None else fixed
        curves, finite = [], True
        for number, fold in enumerate(self._folds):
            # The first fold shows how far the others need to go.
            patience = _PATIENCE[self.plan.start] if number == 0 and fixed is None else math.inf
            curve = HeldOutCurve(self.judge, fold.held_out, patience)
            self._reset(fold.training, self.plan)
            finite &= self._fit(fitter, fold.training, most, "validation", [curve], number)
            curves.append(curve.observations)
            most = len(curve.observations) - 1
        if not curves:
            unjudged = most if self.plan.start == "random" else 0
            if self.continues:
                unjudged = _UNJUDGED_FURTHER_EPOCHS
            return (unjudged if fixed is None else fixed), Verdict(np.zeros(0), {}), finite

        by_epoch = list(zip(*curves, strict=False))
        verdicts = [self.judge.verdict(observations) for observations in by_epoch]
        best = len(verdicts) - 1
        if fixed is None:
            # Training is kept unless the start is clearly better.
            best = min(range(1, len(verdicts)), key=lambda epoch: verdicts[epoch].loss, default=0)
            if verdicts[0].beats(verdicts[best]):
                best = 0
        elif (
            verdicts[0].beats(verdicts[best])
            and verdicts[best].loss > verdicts[0].loss + _MUCH_WORSE
        ):
            self.notes.append(
                "Held-out results were much better before training than after it. Lower "
                "learning_rate, or leave epochs out."
            )
        if math.isfinite(verdicts[best].loss):
            self._calibrate(by_epoch[best])
        return (best if fixed is None else fixed), verdicts[best], finite

    def _fit(
        self,
        fitter: Fitter,
        documents: np.ndarray,
        epochs: int,
        run: str,
        callbacks: list[keras.callbacks.Callback],
        fold: int = 0,
    ) -> bool:
        """Returns whether the loss stayed finite."""
        description = "Training"
        if run == "validation":
            description = f"Validating, fold {fold + 1} of {len(self._folds)}"
        open_ended = run == "validation" and fold == 0 and self.plan.epochs is None
        guard, progress = FiniteLoss(), Progress(description, open_ended, self.verbose)
        watchers = self.watchers(run) if fold == 0 else []
        fitter.fit(documents, epochs, [*callbacks, guard, progress, *watchers])
        return not guard.failed

    def _calibrate(self, observations: Sequence[Arrays]) -> None:
        if not self.continues:
            self.judge.calibrate(observations)

    def _diagnose(self) -> diagnosis.Fault | None:
        sample = self.corpus.subset(self._all[:: 1 + len(self._all) // _MOST_DIAGNOSED])

        def diagnose(level: str) -> diagnosis.Fault | None:
            def probabilities(x: dict[str, Any]) -> dict[str, Any]:
                beliefs = self.network.calibration(self.network._raw_beliefs(x))
                return {level: keras.ops.softmax(getattr(beliefs, level))}

            beliefs = Predictor(probabilities)(SortedBatches(sample))[level]
            return diagnosis.diagnose(beliefs, self.plan.prior)

        fault = diagnose("document")
        if fault is None or fault is diagnosis.NOT_FINITE:
            return fault
        if self.continues:
            return None
        # Documents that mix the topics in the same way look alike, however good the topics are.
        return fault if isinstance(self.network.encoder, WordEncoder) else diagnose("item")
