"""The one training loop: `initialize`, `model.fit`, `calibrate` and `learn_context`.

1. Hold out some documents, with their copies, and choose among a few starts.
2. Train until the held-out documents stop gaining. If they lose, keep the start.
3. Train again on all documents, for that many epochs.
4. Calibrate on what the held-out documents showed.
5. Diagnose the result, and try again with another setting if it is useless.
6. Learn the context, from the held-out documents' logits.
"""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from keras.callbacks import Callback

from keras_llda.common.errors import InputError
from keras_llda.common.plan import Plan
from keras_llda.common.ram import release_unused
from keras_llda.data.splits import with_copies, with_unlabelled
from keras_llda.distribute.broadcast import broadcast
from keras_llda.procedure import diagnosis
from keras_llda.procedure.fitting import FiniteLoss, Fitter, Progress
from keras_llda.procedure.job import Job, Stopping
from keras_llda.procedure.resuming import Checkpointer, State
from keras_llda.procedure.starts import choose_start
from keras_llda.training.calibration import calibrate
from keras_llda.training.callbacks import Validation
from keras_llda.training.context import ContextChoice, choose_context
from keras_llda.training.scores import NO_SCORE, Score, best_epoch

_ATTEMPTS = 3
_MUCH_WORSE = 0.1
# So small a share of the documents is not worth training again for.
_NEGLIGIBLE_SHARE = 0.05
_LARGEST_SHARE = 0.2  # that one fold holds out
# Every fold goes through all the unlabelled documents, and a second epoch adds next to nothing.
_WITH_NEIGHBOURS = Stopping(most_epochs=1, patience=1, unvalidated_epochs=1)


class Result(NamedTuple):
    plan: Plan
    score: Score  # on the held-out documents
    notes: list[str]  # what was decided
    problems: list[str]  # what is wrong with the model


def _joined_if_small(folds: list[np.ndarray], families: np.ndarray, job: Job) -> list[np.ndarray]:
    """Each fold would take a training on the whole stream, which can spare them all at once."""
    documents = job.documents
    if len(folds) < 2 or not (job.network.encoder.has_closed_form and documents.is_labelled):
        return folds
    joined = np.sort(np.concatenate(folds))
    left = documents.without(with_copies(joined, families)).wanted.sum()
    return [joined] if left >= (1 - _LARGEST_SHARE) * documents.wanted.sum() else folds


class Training:
    """Trains a job's network in place, or goes on from the checkpointer's last state.

    Args:
        callbacks: Further ones, for the runs "validation" and "training".
    """

    def __init__(
        self,
        job: Job,
        checkpointer: Checkpointer | None = None,
        callbacks: Mapping[str, Sequence[Callback]] | None = None,
        verbose: bool = False,
    ) -> None:
        self.job, self.callbacks, self.verbose = job, callbacks or {}, verbose
        self.checkpointer = checkpointer or Checkpointer()
        self.state = self.checkpointer.resume(job, verbose) or State(job.plan, list(job.notes))
        self._first_weights = job.network.encoder.get_weights()

        corpus = job.documents.sample
        release_unused()
        copies = corpus.copies if self.state.holds_out_copies else None
        if copies and not job.documents.is_streamed:  # A stream's parts may still need it.
            copies.drop_index()
        families = copies.documents if copies else None
        folds = job.scorer.folds(families)[: job.most_folds]
        job.scorer.can_score = bool(folds)
        if job.documents.is_streamed and copies:  # A run of format 1 goes on with its own folds.
            folds = _joined_if_small(folds, copies.documents, job)
        if job.objective.reads_neighbours:  # It learns from unlabelled documents, and knows them.
            folds = with_unlabelled(folds, corpus, job.plan.seed, families)
        self._validation_sets = [corpus._validation_set(fold, copies) for fold in folds]

    def run(self) -> Result:
        while True:
            epochs, score = self.validate()
            if not (epochs and self._skips_refit()):
                self.train_once(epochs)
            self.calibrate(score)
            fault = diagnosis.diagnose(self.job, self.state)
            if not (fault and self._try_again(fault)):
                result = self._result(epochs, score, fault)
                return result if self.job.continues else self._with_context(result)

    def validate(self) -> tuple[int, Score]:
        """Trains without each fold in turn. Returns the best number of epochs, and its score."""
        job, state = self.job, self.state
        if job.scorer.can_score and not state.curves and state.attempt == 1:
            state.plan, notes = choose_start(
                job, self._validation_sets, self.checkpointer.strategy, self.verbose
            )
            state.notes += notes
        self.fitter = Fitter(job, state.plan, self.checkpointer.strategy)

        fixed, last_epochs = self._fixed_epochs, state.plan.last_epochs
        epochs = self._stopping.most_epochs if fixed is None else fixed - last_epochs
        self._folds = self._new_folds()
        for fold in self._folds:
            self.train_once(epochs, fold)
            epochs = len(fold.curve.losses) - 1  # The first fold shows how far the others must go.
        if not self._folds:
            return epochs + last_epochs, NO_SCORE

        by_epoch = zip(*(fold.curve.observations for fold in self._folds), strict=False)
        scores = [job.scorer.score(observations) for observations in by_epoch]
        best = self._best_epoch(scores)
        for fold in self._folds:
            fold.best_epoch = best
        return (best + last_epochs if fixed is None else fixed), scores[best]

    def train_once(self, epochs: int, fold: Validation | None = None) -> None:
        """Starts the encoder and trains it, on all documents but those of `fold`."""
        state, fitter = self.state, self.fitter
        curve, is_done = state.next_run()
        if fold:
            fold.curve = curve
        if is_done:
            return
        held_out = fold._held_out if fold else np.zeros(0, int)
        position, state.position = state.position, None
        if position is None and fold is None and state.plan.last_epochs:
            position = fitter.position(0)  # It goes on from the validated run, without a start.
        if position is None:
            self.start(held_out)

        callbacks: list[Callback] = [fold] if fold else []
        callbacks += [FiniteLoss(curve), *self._watchers(fold), self.checkpointer]
        with self.checkpointer.watching(state, fitter):
            fitter.fit(held_out, epochs, callbacks, position)

    def train_without(self, held_out: np.ndarray, epochs: int) -> None:
        """After `validate`, trains the encoder anew, with no callback and no checkpoint."""
        self.start(held_out)
        self.fitter.fit(held_out, epochs, callbacks=[])

    def start(self, held_out: np.ndarray) -> None:
        job, encoder = self.job, self.job.network.encoder
        encoder.set_weights(self._first_weights)
        job.initialize(encoder, job.documents.without(held_out), plan=self.state.plan)
        encoder.set_weights(broadcast(self.checkpointer.strategy, encoder.get_weights()))

    def calibrate(self, score: Score) -> None:
        if self.job.continues:
            return
        if self._folds and (math.isfinite(score.loss) or not self.job.scorer.can_score):
            calibrate(self.job.network, self._folds)
        else:
            self.job.scorer.calibrate([])

    def _with_context(self, result: Result) -> Result:
        job, choice = self.job, ContextChoice("paper")
        is_ordered, trains = job.orders_rows or bool(job.network.split), job.settings.epochs != 0
        if job.scorer.fits_context and math.isfinite(result.score.loss):
            choice = choose_context(job.network, self._folds, is_ordered, trains, result.plan.seed)
        if job.orders_rows and trains and choice.kind != "learned":
            result.notes.append(
                "The order is not used: it did not help held-out items, or they were too few."
            )
        if choice.item_accuracy is not None:
            result.score.metrics["item_accuracy"] = choice.item_accuracy
        return result._replace(plan=dataclasses.replace(result.plan, context=choice.kind))

    @property
    def _stopping(self) -> Stopping:
        has_neighbours = self.job.objective.reads_neighbours and self.state.plan.unlabelled_weight
        return _WITH_NEIGHBOURS if has_neighbours else self.job.stopping

    @property
    def _fixed_epochs(self) -> int | None:
        """None if the validation sets are to choose."""
        if self.state.plan.epochs is None and not self.job.scorer.can_score:
            return self._stopping.unvalidated_epochs
        return self.state.plan.epochs

    def _new_folds(self) -> list[Validation]:
        stopping, chooses_epochs = self._stopping, self._fixed_epochs is None
        skips_refit = self._skips_refit()
        patience = math.ceil(stopping.patience / 2) if skips_refit else stopping.patience
        folds = []
        for number, validation in enumerate(self._validation_sets):
            fold = Validation(
                validation,
                patience=patience if chooses_epochs and number == 0 else None,
                start_from_epoch=stopping.fewest_epochs,
                restore_best_weights=chooses_epochs and skips_refit,
            )
            fold.scorer = self.job.scorer
            folds.append(fold)
        return folds

    def _skips_refit(self) -> bool:
        """Whether so few documents are held out that no run on all of them follows."""
        if len(self._validation_sets) != 1 or self.state.plan.last_epochs:
            return False
        scorer = self.job.scorer
        documents = self.job.documents.only_labelled(scorer.uses_labels and scorer.can_score)
        trained = documents.without(self._validation_sets[0]._split.held_out)
        return trained.wanted.sum() >= (1 - _NEGLIGIBLE_SHARE) * documents.wanted.sum()

    def _best_epoch(self, scores: list[Score]) -> int:
        plan, start, last = self.state.plan, scores[0], scores[-1]
        if plan.last_epochs:
            return len(scores) - 1
        if self._fixed_epochs is None:
            best = best_epoch(scores)
            # What a model knows is not risked for a gain that may be luck.
            return 0 if self.job.continues and not scores[best].beats(start) else best
        if start.beats(last) and last.loss > start.loss + _MUCH_WORSE:
            self.state.notes.append(
                "Held-out results were much better before training than after it. Lower "
                "learning_rate, or leave epochs out."
            )
        return len(scores) - 1

    def _watchers(self, fold: Validation | None) -> list[Callback]:
        """The progress bar, and the caller's callbacks."""
        has_last_epochs = bool(self.state.plan.last_epochs)
        if fold is None:
            name, run = "Finishing" if has_last_epochs else "Training", "training"
        elif has_last_epochs or self._skips_refit():
            name, run = "Training", "training"
        else:
            name = f"Validating, fold {self.state.runs} of {len(self._folds)}"
            run = "validation" if self.state.runs == 1 else ""
        may_stop = fold is not None and math.isfinite(fold.patience)
        return [Progress(self.fitter, name, may_stop, self.verbose), *self.callbacks.get(run, ())]

    def _try_again(self, fault: diagnosis.Fault) -> bool:
        state = self.state
        remedy = fault.remedy(self.job, state)
        if remedy is None or state.attempt == _ATTEMPTS:
            return False
        plan, change = remedy
        state.notes.append(f"{fault.what}, so training began again with {change}.")
        state.begin_again(plan)
        return True

    def _result(self, epochs: int, score: Score, fault: diagnosis.Fault | None) -> Result:
        job, state = self.job, self.state
        problems = [] if job.continues else job.scorer.problems(score)
        # Where training is not to blame, the scorer knows better what is.
        if fault and (diagnosis.blames_training(state) or not problems):
            problems = [fault.advice(job, state)]
        if fault is diagnosis.NOT_FINITE and not diagnosis.has_finite_beliefs(job):
            raise InputError(problems[0])
        if (
            job.continues
            and epochs == 0
            and state.plan.epochs is None
            and self._has_first_weights()
        ):
            state.notes.append("Training did not help held-out new documents, so the weights stay.")
        return Result(dataclasses.replace(state.plan, epochs=epochs), score, state.notes, problems)

    def _has_first_weights(self) -> bool:
        return all(map(np.array_equal, self._first_weights, self.job.network.encoder.get_weights()))
