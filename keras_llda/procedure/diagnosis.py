"""Recognises a useless model, and knows which setting to change."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from scipy.special import rel_entr

from keras_llda.common.plan import Plan
from keras_llda.inference.running import run
from keras_llda.layers.base import Tensors
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.evidence import Evidence
from keras_llda.procedure.job import Job
from keras_llda.procedure.resuming import State
from keras_llda.tables.names import listed

# Collapse: one topic takes this much of what the prior leaves to all the others.
_COLLAPSE = 0.9
# Uniform beliefs: a document's topics say less than this about which document it is, in nats.
_LEAST_INFORMATION = 0.01
# A dead topic has less than this share of the documents that the prior expects.
_DEAD = 0.01
_MOST_DIAGNOSED = 5000


class Fault(NamedTuple):
    what: str
    factors: dict[str, float]  # settings to multiply, the most promising first

    def remedy(self, job: Job, state: State) -> tuple[Plan, str] | None:
        """Changes the first setting that applies and that the user left open, if any."""
        for name, factor in self._factors(job).items():
            if getattr(job.settings, name) is None and blames_training(state):
                value = getattr(state.plan, name) * factor
                return dataclasses.replace(state.plan, **{name: value}), f"{name} {value:g}"
        return None

    def advice(self, job: Job, state: State) -> str:
        changes = [
            f"{'raise' if factor > 1 else 'lower'} {name} (now {getattr(state.plan, name):g})"
            for name, factor in self._factors(job).items()
        ]
        if state.plan.start == "random":
            changes.append("leave start at counts")
        if not blames_training(state):
            changes = ["give more varied documents or fewer topics"]
        return f"{self.what}. Try this: {', or '.join(changes)}."

    def _factors(self, job: Job) -> dict[str, float]:
        unused = "balance" if job.objective.needs_labels else None
        return {name: factor for name, factor in self.factors.items() if name != unused}


NOT_FINITE = Fault("The loss or the beliefs stopped being finite", {"learning_rate": 0.1})
COLLAPSED = Fault("Nearly all documents went to one topic", {"balance": 5, "learning_rate": 0.3})
UNIFORM = Fault("The topics are nearly all alike", {"learning_rate": 3, "balance": 0.3})


def diagnose(job: Job, state: State) -> Fault | None:
    """Looks at the beliefs about some of the training documents."""
    if job.network.mixes_topics:  # A topic need not lead in any document.
        return None
    if not all(curve.finite for curve in state.curves):
        return NOT_FINITE
    if job.network.has_label_sets:  # One label may rightly be on every document.
        return None if has_finite_beliefs(job) else NOT_FINITE
    if state.plan.items_alone:  # Context is still to be learned, so only f can be at fault.
        fault = find_fault(_probabilities(job, "item_alone"), state.plan.prior)
        return None if job.continues and fault is not NOT_FINITE else fault
    fault = find_fault(_probabilities(job, "document"), state.plan.prior)
    if fault is None or fault is NOT_FINITE:
        return fault
    if job.continues:
        return None
    if job.network.encoder.items_are_words:
        return fault
    # Documents that mix the topics in the same way look alike, however good the topics are.
    return find_fault(_probabilities(job, "item"), state.plan.prior)


def blames_training(state: State) -> bool:
    """Otherwise a fault is the start's, as held-out documents would have stopped training."""
    is_finite = all(curve.finite for curve in state.curves)
    return not is_finite or state.plan.start == "random" or bool(state.plan.epochs)


def has_finite_beliefs(job: Job) -> bool:
    return bool(np.isfinite(_probabilities(job, "document")).all())


def find_fault(probabilities: np.ndarray, prior: Sequence[float]) -> Fault | None:
    """`probabilities` is [documents, topics]."""
    if not np.isfinite(probabilities).all():
        return NOT_FINITE
    usage = probabilities.mean(axis=0)
    winners = np.bincount(probabilities.argmax(axis=1), minlength=len(usage)) / len(probabilities)
    enough = np.array(prior) + _COLLAPSE * (1 - np.array(prior))
    if (usage > enough).any():
        return COLLAPSED
    if rel_entr(probabilities, usage).sum(axis=1).mean() < _LEAST_INFORMATION * (1 - max(prior)):
        return UNIFORM
    return COLLAPSED if (winners > enough).any() else None


def dead_topics(job: Job, shares: np.ndarray) -> list[str]:
    """Names the topics that nothing uses, given the share of rows that each one wins."""
    if job.continues or job.network.mixes_topics or job.network.has_label_sets:
        return []
    is_dead = shares < _DEAD * np.array(job.plan.prior)
    dead = [job.network.topic_names[topic] for topic in np.flatnonzero(is_dead)]
    advice = (
        "Give them more labels."
        if job.objective.needs_labels
        else "Lower num_topics, or raise balance."
    )
    return (
        [f"Next to nothing belongs to {len(dead)} topic(s): {listed(dead)}. {advice}"]
        if dead
        else []
    )


def _probabilities(job: Job, kind: str) -> np.ndarray:
    documents = job.documents.sampled
    documents = documents[:: 1 + len(documents) // _MOST_DIAGNOSED]
    corpus = dataclasses.replace(job.documents.sample, unprepared=None).subset(documents)
    return run(job.network, corpus, _calibrated, kind)[kind]


def _calibrated(model: LogisticLDA, beliefs: Beliefs, evidence: Evidence, kind: str) -> Tensors:
    return {kind: tf.nn.softmax(getattr(model.calibration(beliefs), kind))}
