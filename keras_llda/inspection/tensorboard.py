"""Shows training, topics and tuning in TensorBoard. See docs/tensorboard.md."""

import contextlib
import dataclasses
import math
import os
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import keras
import numpy as np
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.scalar.summary_v2 import scalar_pb

from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.data.corpus import Corpus
from keras_llda.inspection.board import summaries
from keras_llda.inspection.board.beliefs import SamplePredictor
from keras_llda.inspection.board.images import image_summaries, images_are_due
from keras_llda.inspection.board.projector import write_projector
from keras_llda.inspection.board.runs import (
    WRITE_ERRORS,
    EventFile,
    check_log_dir,
    local_path,
    new_run,
)
from keras_llda.inspection.board.sample import draw_sample, is_fine_tuned
from keras_llda.inspection.board.speed import CorpusSize, rows_seen, speed
from keras_llda.inspection.board.table import topic_summaries
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.text.counting import TermCounts

__all__ = ["TopicBoard", "boards", "check_log_dir", "log_trial"]

Logs = dict[str, float]


@dataclasses.dataclass
class _LoggedCorpus:
    """A corpus to log. Callbacks that share one share its sample and its traced function."""

    raw: Corpus
    captions: np.ndarray | None = None
    terms: TermCounts | None = None
    prepared: Corpus | None = None
    size: CorpusSize | None = None
    _predictor: SamplePredictor | None = None
    _drawn_for: tuple[keras.Layer, bool] | None = None

    def predictor(self, model: LogisticLDA) -> SamplePredictor:
        # An encoder that is being fine-tuned takes raw items, where a frozen one took vectors.
        needed = model.encoder, is_fine_tuned(model.encoder)
        if self._predictor is None or self._drawn_for != needed:
            sample = draw_sample(self.raw, model.encoder, self.captions, self.terms, self.prepared)
            self.size = CorpusSize.of(self.raw, self.prepared, sample)
            self._drawn_for = needed
            self._predictor = SamplePredictor(sample, model)
        elif self._predictor.model is not model:
            self._predictor = SamplePredictor(self._predictor.sample, model)
        return self._predictor


class TopicBoard(keras.callbacks.Callback):
    """Logs a `LogisticLDA`'s losses, beliefs and topics for TensorBoard.

        model.fit(batches, epochs=10, callbacks=[TopicBoard("logs", corpus)])

    Step n is the state after n epochs, from 0. Each `fit` makes a new run in `log_dir`: `training`,
    `training-2` and so on. Under a distribution strategy, only the chief writes.

    Args:
        log_dir: A local folder, which need not exist.
        corpus: The training documents as `Corpus.from_rows` gives them, before any `prepare`. A
            fixed sample of them gives the beliefs, the topics' table and images, and the projector.
        captions: What to call each row that `corpus` was made from. By default a text is shown as
            it is, an image's path by its end, and any other item by its row number.
    """

    # The batch hook only notes the time, so Keras need not wait for a step's results to call it.
    async_safe = True

    def __init__(
        self,
        log_dir: str | os.PathLike,
        corpus: Corpus | None = None,
        *,
        captions: Sequence[object] | None = None,
    ) -> None:
        super().__init__()
        self._log_dir = local_path(log_dir)
        if not isinstance(corpus, Corpus | None):
            raise InputError(f"corpus must be a Corpus. Received: {type(corpus).__name__}")
        self._corpus: _LoggedCorpus | None = None
        if corpus is not None:
            self._corpus = _LoggedCorpus(corpus, _captions(captions, corpus))
        elif captions is not None:
            raise InputError("captions name the rows of a corpus. Pass that corpus too.")
        self._name = "training"
        self._run: Path | None = None
        self._events: EventFile | None = None
        self._step = -1
        self._every = 1  # epochs between logged steps; more for a Gibbs sampler's many sweeps

    def on_train_begin(self, logs: Logs | None = None) -> None:
        if not isinstance(self.model, LogisticLDA):
            raise InputError(
                f"TopicBoard needs a LogisticLDA. Received: {type(self.model).__name__}"
            )
        self._writes = self.model.distribute_strategy.extended.should_save_summary
        if self._writes:
            check_log_dir(self._log_dir)
        self._first_logs, self._opened = dict(logs or {}), False
        self._rows: float | None = None

    def on_epoch_begin(self, epoch: int, logs: Logs | None = None) -> None:
        # The first epoch's number is unknown until now, and backups are not yet restored.
        self._open(epoch)
        self._rows = None
        self._began = self._ended = time.perf_counter()

    def on_train_batch_end(self, batch: int, logs: Logs | None = None) -> None:
        self._ended = time.perf_counter()

    def on_test_begin(self, logs: Logs | None = None) -> None:
        # Validation is about to reset the count.
        if isinstance(self.model, LogisticLDA):
            self._rows = rows_seen(self.model)

    def on_epoch_end(self, epoch: int, logs: Logs | None = None) -> None:
        if (epoch + 1) % self._every and epoch + 1 < self.params["epochs"]:
            return
        rows = rows_seen(self.model) if self._rows is None else self._rows
        seconds = self._ended - self._began
        scalars = list(summaries.from_logs(logs or {}))
        if rows and seconds > 0:
            size = self._corpus.size if self._corpus else None
            is_online = self.model.objective.reads_items
            scalars.append(scalar_pb(*speed(rows, seconds, size, is_online)))
        self._log(epoch + 1, scalars)

    def on_train_end(self, logs: Logs | None = None) -> None:
        self._open(0)
        if not (self._writes and self._run and self._events):
            return
        predictor = self._corpus.predictor(self.model) if self._corpus else None
        with self._writing():
            # The last step always gets its images.
            if predictor and predictor.sample.thumbnails and not images_are_due(self._step):
                beliefs, names = predictor(), self.model.topic_names
                images = image_summaries(predictor.sample, beliefs, names) if beliefs else ()
                self._events.write(images, self._step)
            self._events.close()
            if predictor and self._name == "training":
                write_projector(self._run, predictor)

    def _open(self, step: int) -> None:
        """Begins a run, or carries on with the last one if training resumes where that ended."""
        if self._opened or not self._writes:
            return
        self._opened = True
        if self._corpus:  # A corpus that does not suit the model should leave no empty run.
            self._corpus.predictor(self.model)
        resumes = step > 0 and step == self._step
        with self._writing():
            if self._run is None or not resumes:
                self._run = new_run(self._log_dir, self._name)
            self._events = EventFile(self._run)
        if not resumes:
            self._log(step, summaries.from_logs(self._first_logs))

    def _log(self, step: int, scalars: Iterable[Summary]) -> None:
        if not (self._writes and self._events):
            return
        found = [*scalars, *summaries.from_variables(self.model, with_usage=self._corpus is None)]
        predictor = self._corpus.predictor(self.model) if self._corpus else None
        if predictor and (beliefs := predictor()):
            found += summaries.from_beliefs(self.model, predictor.sample, beliefs)
            found += topic_summaries(predictor.sample, beliefs, self.model.topic_names)
            if images_are_due(step):
                found += image_summaries(predictor.sample, beliefs, self.model.topic_names)
        with self._writing():
            self._events.write(found, step)
        self._step = step

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        """Stops logging on a write error, such as a full disk, so that training goes on."""
        try:
            yield
        except WRITE_ERRORS as error:
            self._writes = False
            message = f"Cannot write to {self._log_dir}, so logging has stopped: {error}"
            warnings.warn(message, TopicWarning, stacklevel=2)


def _captions(captions: Sequence[object] | None, corpus: Corpus) -> np.ndarray | None:
    if captions is None:
        return None
    rows = corpus.rows.max(initial=-1) + 1
    is_list = hasattr(captions, "__len__") and not isinstance(captions, str | bytes)
    if not is_list or len(captions) < rows:
        received = len(captions) if is_list else type(captions).__name__
        raise InputError(f"captions must have one for each of {rows} rows. Received: {received}")
    return np.fromiter(captions, dtype=object, count=len(captions))


def boards(log_dir: str | os.PathLike, corpus: Corpus, every: int) -> dict[str, list[TopicBoard]]:
    """Returns the callbacks of the runs "validation" and "training", on a prepared corpus."""
    logged, callbacks = _LoggedCorpus(corpus.raw, terms=corpus.raw.terms, prepared=corpus), {}
    for run in ("validation", "training"):
        board = TopicBoard(check_log_dir(log_dir))
        board._corpus, board._name, board._every = logged, run, every
        callbacks[run] = [board]
    return callbacks


def log_trial(
    log_dir: str | os.PathLike, number: int, settings: Mapping[str, object], scores: Logs
) -> None:
    """Writes the run `trial-<number>` for the HParams tab."""
    folder = check_log_dir(log_dir)
    values = {name: _hparam(value) for name, value in settings.items()}
    try:
        run = new_run(folder, f"trial-{number:03d}")
        with contextlib.closing(EventFile(run)) as events:
            events.write([hparams_pb(values, trial_id=run.name)], step=0)
            events.write([scalar_pb(name, float(score)) for name, score in scores.items()], step=0)
    except WRITE_ERRORS as error:
        warnings.warn(f"Cannot log trial {number} to {folder}: {error}", TopicWarning, stacklevel=2)


def _hparam(value: object) -> bool | float | str:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, int | float) and math.isfinite(value):
        return value
    return "auto" if value is None else str(value).encode(errors="replace").decode()
