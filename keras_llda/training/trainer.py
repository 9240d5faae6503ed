"""From a prepared corpus to a trained, calibrated and checked network.

1. Hold out some documents, with their copies.
2. Choose among a few counted starts.
3. Train from the best one until the held-out documents stop gaining. If they lose, keep the start.
4. Calibrate on them, then repeat the chosen recipe on all documents.
   If very few were held out, the best epoch's weights are kept instead.
5. Diagnose the result, and try again with another setting if it is useless.

Where the corpus is only a sample, steps 2 and 5 use the sample, and the others all documents.
"""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import keras
import numpy as np

from keras_llda.data.corpus import Corpus
from keras_llda.encoders import WordEncoder
from keras_llda.encoders.copies import Copies
from keras_llda.encoders.terms import TermEncoder
from keras_llda.errors import InputError
from keras_llda.evaluation.topics import TopicTable
from keras_llda.limits import MOST_DIMENSIONS
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops.beliefs import Beliefs
from keras_llda.progress import progress_bar
from keras_llda.saving.totals import Totals
from keras_llda.settings import Settings
from keras_llda.training import diagnosis
from keras_llda.training.base import NO_DOCUMENTS, BaseTrainer, Outcome, Watchers
from keras_llda.training.callbacks import Curve, FiniteLoss, HeldOutCurve, Progress
from keras_llda.training.descent import Fitter
from keras_llda.training.excerpts import EvidenceFitter, Excerpts
from keras_llda.training.fitting import Position
from keras_llda.training.folds import Fold, make_folds
from keras_llda.training.held_out import CompletionJudge, Judge, LabelJudge, Verdict
from keras_llda.training.material import Material
from keras_llda.training.partners import calibrate_alone
from keras_llda.training.plan import Plan, label_counts
from keras_llda.training.predictions import Arrays, Predictor
from keras_llda.training.resuming import agreed
from keras_llda.training.start import Start
from keras_llda.training.summary import Summarizer

_MOST_EPOCHS = {"counts": 10, "random": 100, "frozen": 4}
# From random weights, the topics stay alike for many epochs before they part.
_PATIENCE = {"counts": 2, "random": 10, "frozen": 1}
_UNJUDGED_FURTHER_EPOCHS = 3
_MUCH_WORSE = 0.1
_ATTEMPTS = 3
_MANY_ITEMS = 10
_MOST_DIAGNOSED = 5000
# So small a share of the documents is not worth training again for.
_NEGLIGIBLE_SHARE = 0.05


class _Fold(NamedTuple):
    documents: Fold
    prepared: Any  # by the judge
    excerpts: Excerpts | None


class Trainer(BaseTrainer):
    """Trains Logistic LDA or the baseline.

    Args:
        corpus: `material`, prepared for the network's encoder.
        start: None to begin from the weights that the network has.
        continues: Whether it is trained already. It then keeps its calibration, and is not
            diagnosed by new documents, which may well be all of one kind.
        glimpse: As for `CompletionJudge`, to compare numbers of topics.
    """

    _most_folds: int | None = None

    def __init__(
        self,
        network: LogisticLDA,
        material: Material,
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
        super().__init__(network, corpus, settings, verbose)
        self.material, self.plan, self.start, self.continues = material, plan, start, continues
        self.watchers = watchers
        self.notes: list[str] = []
        self._attempt = 1
        self._curves: list[Curve] = []  # one for each run of this attempt that has begun
        self._resumed: Position | None = None  # in the last of them
        self._first_weights = network.encoder.get_weights()
        self._all = np.flatnonzero(corpus.masses > 0)

        # Labels on some topics cannot show whether the others have fallen out of use.
        by_labels = plan.needs_labels or label_counts(corpus, network.num_topics).all()
        self.judge: Judge = CompletionJudge(network, plan.seed, glimpse)
        if by_labels:
            self.judge = LabelJudge(network, corpus, plan.prior, is_calibrated=continues)
        self._evidence = None
        if material.terms is not None and not continues:
            self._evidence = EvidenceFitter(network, material, plan.seed)
        self._split(material.copies)

    def _split(self, copies: Copies | None) -> None:
        by_labels = isinstance(self.judge, LabelJudge)
        folds = make_folds(self.corpus, copies, by_labels, self.plan.seed)[: self._most_folds]
        self._holds_out_copies = copies is not None
        self._folds = []
        for fold in folds:
            excerpts = self._evidence.prepare(fold) if self._evidence else None
            self._folds.append(_Fold(fold, self.judge.prepare(fold.corpus), excerpts))

    def train(self) -> Outcome:
        if not self._resume():
            self._choose_start()
        while True:
            fitter = self._fitter()
            epochs, verdict = self._choose_epochs(fitter)
            if not (epochs and self._holds_out_little()):
                self._run(fitter, len(self._folds), epochs)
            elif self.plan.epochs is None and self._curves[0].best_weights:
                self.network.encoder.set_weights(self._curves[0].best_weights)
            finite = all(curve.finite for curve in self._curves)
            fault = self._diagnose() if finite else diagnosis.NOT_FINITE
            # Otherwise the fault is the start's, as held-out documents would have stopped training.
            by_training = not finite or self.plan.start == "random" or bool(self.plan.epochs)
            remedy = fault.remedy(self.plan, self.settings) if fault and by_training else None
            if not (fault and remedy) or self._attempt == _ATTEMPTS:
                break
            self.plan, change = remedy
            self._attempt, self._curves = self._attempt + 1, []
            self.notes.append(f"{fault.what}, so training began again with {change}.")
        self._calibrate_alone()
        plan = dataclasses.replace(self.plan, epochs=epochs)
        problems = [] if self.continues else self.judge.doubts(verdict)
        # Where training is not to blame, the judge knows better what is.
        if fault and (by_training or not problems):
            problems = [fault.advice(plan, by_training)]
        if self.continues and self.start is None and epochs == 0 and self.plan.epochs is None:
            self.notes.append("Training did not help held-out new documents, so the weights stay.")
        if fault is diagnosis.NOT_FINITE and self._diagnose() is diagnosis.NOT_FINITE:
            raise InputError(problems[0])
        return Outcome(plan, verdict, self.notes, problems)

    def validate(self) -> Outcome:
        """Stops short of training on all documents, to compare settings."""
        self._choose_start()
        epochs, verdict = self._choose_epochs(self._fitter())
        return Outcome(dataclasses.replace(self.plan, epochs=epochs), verdict, self.notes, [])

    def unfinished(self) -> Outcome:
        problem = "Training was interrupted, so the probabilities may be poorly calibrated."
        return Outcome(self.plan, Verdict(np.zeros(0), {}), self.notes, [problem])

    def summarize(self, material: Material) -> tuple[TopicTable, str | None]:
        topics, wins = Summarizer(self.network, material, self.corpus)(self.network.topic_names)
        return topics, diagnosis.dead_topics(wins, self.plan, topics.names)

    def totals(self) -> Totals | None:
        start, encoder = self.start, self.network.encoder
        is_countable = getattr(encoder, "dimensions", 0) <= MOST_DIMENSIONS
        if start is None and is_countable and not self.continues:
            start = Start(encoder, self.corpus, {}, self.plan.seed)
        if start is None:
            return None
        parts = self.documents.parts(self.documents.usable(NO_DOCUMENTS))
        return start.totals((part.corpus for part in parts), self.plan)

    def _fitter(self) -> Fitter:
        return Fitter(self.plan, self.documents, self.network, self.checkpointer.strategy)

    def _state(self, position: Position) -> dict[str, Any]:
        return {
            "plan": vars(self.plan),
            "notes": self.notes,
            "attempt": self._attempt,
            "holds_out_copies": self._holds_out_copies,
            "calibration": self.network.calibration.get_weights(),
            "curves": [vars(curve) for curve in self._curves],
            "position": position._asdict(),
        }

    def _resume(self) -> bool:
        if (state := self.checkpointer.last()) is None:
            return False
        self.plan = Plan(**state["plan"] | {"prior": tuple(state["plan"]["prior"])})
        self.notes, self._attempt = state["notes"], state["attempt"]
        self.network.calibration.take_weights(state["calibration"])
        if not state.get("holds_out_copies"):  # A run of format 1 goes on with its own folds.
            self._split(None)
        self._curves = [Curve(**curve) for curve in state["curves"]]
        self._resumed = Position(**state["position"])
        self._say_resumed(self._resumed.epoch, self._resumed.step)
        return True

    def _reset(self, held_out: np.ndarray, plan: Plan, streamed: bool = False) -> None:
        encoder, parts = self.network.encoder, None
        encoder.set_weights(self._first_weights)
        if self.start is None:
            return
        if streamed:
            usable = self.documents.usable(held_out, plan.unlabelled_weight == 0)
            parts = (part.corpus for part in self.documents.parts(usable))
        encoder.kernel.assign(self.start.kernel(np.setdiff1d(self._all, held_out), plan, parts))

    def _observe(self, fold: _Fold) -> Arrays:
        seen = self.judge.observe(fold.prepared)
        if self._evidence and fold.excerpts:
            by_labels = isinstance(self.judge, LabelJudge)
            seen |= self._evidence.observe(fold.excerpts, fold.documents, by_labels)
        return agreed(self.checkpointer.strategy, seen)

    def _holds_out_little(self) -> bool:
        if len(self._folds) != 1:
            return False
        everything, rest = (
            self.documents.usable(held_out, isinstance(self.judge, LabelJudge)).sum()
            for held_out in (NO_DOCUMENTS, self._folds[0].documents.held_out)
        )
        return everything - rest <= _NEGLIGIBLE_SHARE * everything

    def _choose_start(self) -> None:
        """Leaves the usual start only for one that is clearly better on held-out documents."""
        usual, changes = self.plan, self._other_starts()
        if self.start is None or self.continues or not self._folds or not changes:
            self._calibrate([])
            return
        total = (1 + len(changes)) * len(self._folds)
        with progress_bar("Comparing starts", total, " fits", self.verbose) as bar:

            def observe(plan: Plan) -> list[Arrays]:
                observations = []
                for fold in self._folds:
                    self._reset(fold.documents.held_out, plan)
                    observations.append(self._observe(fold))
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
        if self.settings.encoder is not None and isinstance(self.network.encoder, TermEncoder):
            changes += [{"vector_weight": weight} for weight in (0.4, 2.5)]
        if self.corpus.supervised[self._all].all():
            return changes
        # Counts more even than chance would leave them were chosen, and say nothing of the shares.
        counts = label_counts(self.corpus, self.network.num_topics)
        if self.plan.shares == "estimated" and counts.var() > counts.mean() / 4:
            changes.insert(0, {"shares": "prior"})
        if self.settings.unlabelled_weight is None:
            changes.append({"unlabelled_weight": 0.0})
        return changes

    def _choose_epochs(self, fitter: Fitter) -> tuple[int, Verdict]:
        fixed = self.plan.epochs
        most = _MOST_EPOCHS[self.plan.start] if fixed is None else fixed
        for number in range(len(self._folds)):
            # The first fold shows how far the others need to go.
            most = len(self._run(fitter, number, most).observations) - 1
        if not self._folds:
            unjudged = most if self.plan.start == "random" and not self.continues else 0
            if self.start is None and (self.continues or self.plan.start == "frozen"):
                unjudged = _UNJUDGED_FURTHER_EPOCHS
            return (unjudged if fixed is None else fixed), Verdict(np.zeros(0), {})

        curves = (curve.observations for curve in self._curves[: len(self._folds)])
        by_epoch = list(zip(*curves, strict=False))
        verdicts = [self.judge.verdict(observations) for observations in by_epoch]
        best = len(verdicts) - 1
        if fixed is None:
            # Training is kept unless the start is clearly better.
            best = min(range(1, len(verdicts)), key=lambda epoch: verdicts[epoch].loss, default=0)
            if verdicts[0].beats(verdicts[best]):
                best = 0
            # But what a model knows is not risked for a gain that may be luck.
            if self.continues and not verdicts[best].beats(verdicts[0]):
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
        return (best if fixed is None else fixed), verdicts[best]

    def _run(self, fitter: Fitter, number: int, epochs: int) -> Curve:
        """Trains without the fold of that number, or on everything if there is no such fold."""
        if number < len(self._curves) - 1:  # It ended before the checkpoint.
            return self._curves[number]
        fold = self._folds[number] if number < len(self._folds) else None
        held_out = fold.documents.held_out if fold else NO_DOCUMENTS
        position, self._resumed = self._resumed, None
        if position is None:
            self._curves.append(Curve())
            self._reset(held_out, self.plan, streamed=self.documents.spool is not None)
            encoder = self.network.encoder
            encoder.set_weights(agreed(self.checkpointer.strategy, encoder.get_weights()))
        with self.checkpointer.watching(lambda step: self._state(fitter.position(step))):
            fitter.fit(held_out, epochs, self._callbacks(fitter, number, fold), position)
        return self._curves[number]

    def _callbacks(
        self, fitter: Fitter, number: int, fold: _Fold | None
    ) -> list[keras.callbacks.Callback]:
        curve, callbacks = self._curves[number], []
        is_last = fold is None or self._holds_out_little()
        open_ended = fold is not None and number == 0 and self.plan.epochs is None
        if fold:
            patience = _PATIENCE[self.plan.start] / (2 if is_last else 1)
            observe = functools.partial(self._observe, fold)
            limit = patience if open_ended else math.inf
            callbacks.append(HeldOutCurve(curve, self.judge, observe, limit, is_last))
        name = "Training" if is_last else f"Validating, fold {number + 1} of {len(self._folds)}"
        callbacks += [FiniteLoss(curve), Progress(fitter, name, open_ended, self.verbose)]
        if is_last or number == 0:
            callbacks += self.watchers("training" if is_last else "validation")
        return [*callbacks, self.checkpointer]

    def _calibrate(self, observations: Sequence[Arrays]) -> None:
        if not self.continues:
            self.judge.calibrate(observations)
        if self._evidence:
            self._evidence.calibrate(observations)

    def _calibrate_alone(self) -> None:
        has_labels = isinstance(self.judge, LabelJudge)
        if not (self.continues or has_labels or self.network.encoder.items_are_words):
            calibrate_alone(self.network, self.corpus, self.material, self.plan.seed)

    def _diagnose(self) -> diagnosis.Fault | None:
        sample = self.corpus.subset(self._all[:: 1 + len(self._all) // _MOST_DIAGNOSED])

        def diagnose(level: str) -> diagnosis.Fault | None:
            def probabilities(beliefs: Beliefs, _: Any) -> dict[str, Any]:
                return {level: keras.ops.softmax(getattr(self.network.calibration(beliefs), level))}

            beliefs = Predictor(self.network, probabilities)(sample)[level]
            return diagnosis.diagnose(beliefs, self.plan.prior)

        fault = diagnose("document")
        if fault is None or fault is diagnosis.NOT_FINITE:
            return fault
        if self.continues:
            return None
        # Documents that mix the topics in the same way look alike, however good the topics are.
        return fault if isinstance(self.network.encoder, WordEncoder) else diagnose("item")
