"""Runs trials on held-out documents until the time is up."""

import dataclasses
import math
import os
import time
import warnings
from typing import Any

import keras
import numpy as np
import optuna

from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.common.progress import progress_bar
from keras_llda.common.settings import Settings
from keras_llda.inspection.tensorboard import log_trial
from keras_llda.procedure.building import new_job, seeded
from keras_llda.procedure.loop import Training
from keras_llda.procedure.naming import name_topics
from keras_llda.procedure.training_data import TrainingData
from keras_llda.procedure.tuning import space
from keras_llda.procedure.tuning.journal import open_study
from keras_llda.training.scores import Score

_MOST_TOPICS = 200
_DOCUMENTS_A_TOPIC = 10

Record = dict[str, Any]  # as JSON holds it


class _OutOfTime(Exception):
    pass


class Search:
    """First picks the number of topics, if that is open. Then tries the defaults, then at random.

    Each trial keeps all that later ones need, so a search resumes from its journal alone.
    """

    def __init__(
        self,
        data: TrainingData,
        settings: Settings,
        journal: str | os.PathLike | None,
        log_dir: str | os.PathLike | None,
    ) -> None:
        name_topics(data, settings)
        self.data = data._replace(documents=data.documents.only_sample())
        self.settings, self.log_dir, raw = settings._with(), log_dir, data.documents.sample
        self.study = open_study(journal, data.fingerprint, settings)
        self._picks_topics = settings.num_topics is None and not (
            raw.supervised.any() or settings._descriptions or isinstance(settings.prior, dict)
        )

    def run(self, minutes: float, trials: int | None, verbose: bool) -> Record:
        """Returns the best changes to the settings."""
        deadline = time.monotonic() + 60 * minutes
        with progress_bar("Tuning", trials, " trials", verbose) as bar:
            bar.update(len(self._done()))
            while len(self._done()) < (trials or math.inf):
                # The first trial always ends, or there would be nothing to choose from.
                limit = deadline if self._done() else math.inf
                if time.monotonic() > limit or not self._try_next(limit):
                    break
                bar.update()
        if self._next_num_topics() is not None:
            message = "The search ended before it had settled num_topics. Run it again to go on."
            warnings.warn(message, TopicWarning, stacklevel=3)
        return self._best()

    def _done(self, *kinds: str) -> list[Record]:
        trials = self.study.get_trials(deepcopy=False, states=[optuna.trial.TrialState.COMPLETE])
        records = [trial.user_attrs["record"] for trial in trials]
        return [record for record in records if not kinds or record["kind"] in kinds]

    def _topic_scores(self) -> dict[int, float]:
        counts = {r["changes"]["num_topics"]: r["scores"] for r in self._done("topics")}
        return {k: space.topics_score(scores["context_gain"], k) for k, scores in counts.items()}

    def _next_num_topics(self) -> int | None:
        if not self._picks_topics:
            return None
        least = max(2, len(self.settings.seed_words or ()))
        most = np.clip(
            self.data.documents.sample.num_documents // _DOCUMENTS_A_TOPIC, least, _MOST_TOPICS
        )
        return space.next_num_topics(self._topic_scores(), least, int(most))

    def _chosen_topics(self) -> Record:
        scores = self._topic_scores()
        return {"num_topics": space.best_num_topics(scores)} if scores else {}

    def _try_next(self, deadline: float) -> bool:
        """Returns whether the trial ended in time."""
        # A resumed search must not draw the same settings again.
        seed = np.random.SeedSequence([self.settings.seed, len(self._done())]).generate_state(1)
        self.study.sampler = optuna.samplers.RandomSampler(int(seed[0]))
        trial = self.study.ask()
        kind, changes = self._propose(trial)
        try:
            record = self._measure(changes, deadline, compares_topics=kind == "topics")
        except _OutOfTime:
            self.study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            return False
        trial.set_user_attr("record", {"kind": kind, "changes": changes, **record})
        self.study.tell(trial, _score(record).loss)
        if self.log_dir is not None:
            log_trial(self.log_dir, trial.number, record["used"], record["scores"])
        return True

    def _propose(self, trial: optuna.Trial) -> tuple[str, Record]:
        if (count := self._next_num_topics()) is not None:
            # The counted start is enough to compare numbers of topics, and far quicker.
            quick = {"epochs": 0} if self.settings.start == "counts" else {}
            return "topics", {"num_topics": count, **quick}
        if not self._done("defaults"):
            return "defaults", self._chosen_topics()
        usual = self._done("defaults")[0]
        drawn = space.draw_settings(trial, self.settings, **usual["data"])
        if "learning_rate" in drawn and "hidden_units" not in drawn:
            drawn["learning_rate"] *= usual["used"]["learning_rate"]
            drawn["learning_rate"] = float(f"{drawn['learning_rate']:.3g}")
        return "random", self._chosen_topics() | drawn

    def _measure(self, changes: Record, deadline: float, compares_topics: bool) -> Record:
        def check_time(*_: object) -> None:
            if time.monotonic() > deadline:
                raise _OutOfTime

        settings = dataclasses.replace(self.settings, **changes)
        timer = keras.callbacks.LambdaCallback(on_epoch_end=check_time)
        # The final training repeats any notes about the data.
        with seeded(settings.seed), warnings.catch_warnings(action="ignore", category=TopicWarning):
            names = name_topics(self.data, settings).names
            job = new_job(self.data, names, settings)
            if compares_topics and job.plan.clusters == "neighbours":
                # The start depends on the number of topics, and two starts' gains do not compare.
                plan = dataclasses.replace(job.plan, clusters="documents")
                job = dataclasses.replace(job, plan=plan)
            job.scorer.shows_few_items, job.scorer.fits_evidence = compares_topics, False
            job.scorer.fits_context = False
            training = Training(job, callbacks={"validation": [timer], "training": [timer]})
            epochs, score = training.validate()
        plan = dataclasses.replace(training.state.plan, epochs=epochs)
        if not len(score.losses):
            raise InputError(
                "Nothing can be held out to compare settings on. Tuning needs several labels for "
                "each class or, without labels, documents of two items or more. Use train."
            )
        searched = (field.name for field in dataclasses.fields(Settings))
        used = {name: getattr(plan, name) for name in searched if hasattr(plan, name)}
        del used["prior"], used["seed_words"]
        return {
            "used": used | {"num_topics": len(names), "hidden_units": list(settings.hidden_units)},
            "losses": score.losses.round(5).tolist(),
            "scores": score.metrics,
            "data": {
                "num_features": job.network.encoder.num_features,
                "labels_every_topic": job.scorer.uses_labels,
                "all_labelled": bool(job.documents.sample.supervised.all()),
                "has_label_sets": job.network.has_label_sets,
            },
        }

    def _best(self) -> Record:
        """The best of many noisy trials flatters itself, so it must clearly beat the defaults."""
        records = self._done("defaults", "random")
        if not records:
            return self._chosen_topics()
        best = min(records, key=lambda record: _score(record).loss)
        return dict((best if _score(best).beats(_score(records[0])) else records[0])["changes"])


def _score(record: Record) -> Score:
    return Score(np.array(record["losses"]), record["scores"])
