"""Judges a model on documents that it was not trained on."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from scipy.special import softmax
from sklearn.preprocessing import normalize

from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.training.calibration import Calibrated, fit_calibration
from keras_llda.training.predictions import Arrays, Predictor, SortedBatches

# The scales that held-out documents usually ask for, of ψ(α̂), f + ψ(α̂) and f.
_USUAL_SCALES = {"document": 2.0, "item": 1.0, "item_alone": 2.0}
_MOST_ITEM_CELLS = 400_000
_FEWEST_TO_DOUBT = 20


class Verdict(NamedTuple):
    losses: np.ndarray  # one a held-out document; lower is better
    scores: dict[str, float]  # for people

    @property
    def loss(self) -> float:
        finite = len(self.losses) and np.isfinite(self.losses).all()
        return float(self.losses.mean()) if finite else np.inf

    def beats(self, other: "Verdict") -> bool:
        """Whether it is better by more than one standard error, so not by luck alone."""
        if np.isinf(self.loss) or np.isinf(other.loss):
            return self.loss < other.loss
        gains = other.losses - self.losses
        return bool(len(gains) > 1 and gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains)))


def _join(observations: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([part[name] for part in observations]) for name in observations[0]}


class LabelJudge:
    """Scores by the Brier loss after calibration, which follows accuracy but is less noisy."""

    def __init__(self, model: LogisticLDA, prior: Sequence[float]) -> None:
        self.model, self.prior = model, np.array(prior)
        self._predict = Predictor(self._raw_beliefs)

    def _raw_beliefs(self, x: dict[str, Any]) -> dict[str, tf.Tensor]:
        batch = self.model._encode(x)
        return self.model._infer(batch.logits, batch.weights)._asdict()

    def prepare(self, corpus: Corpus) -> SortedBatches:
        return SortedBatches(corpus)

    def observe(self, batches: SortedBatches) -> Arrays:
        """Returns uncalibrated beliefs beside their targets.

        Where one level has no labels, the other's stand in for them.
        """
        corpus, beliefs = batches.corpus, self._predict(batches)
        one_hot = np.eye(len(self.prior) + 1, dtype=np.float32)[:, :-1]  # row −1 is all zeros
        targets, item_labels = one_hot[corpus.labels], corpus.item_labels
        has_item_labels = (item_labels != UNKNOWN).any()
        if has_item_labels:
            votes = normalize(corpus.membership @ one_hot[item_labels], "l1")
            targets = np.where(corpus.labels[:, None] == UNKNOWN, votes, targets)
        else:
            item_labels = corpus.labels[corpus.item_documents]
        items = np.flatnonzero((item_labels != UNKNOWN) & (corpus.weights > 0))
        items = items[:: 1 + len(items) * len(self.prior) // _MOST_ITEM_CELLS]
        documents = targets.any(axis=1)
        return {
            "document": beliefs["document"][documents],
            "document_targets": targets[documents],
            "item": beliefs["item"][items],
            "item_alone": beliefs["item_alone"][items],
            "item_targets": one_hot[item_labels[items]],
        }

    def verdict(self, observations: Sequence[Arrays]) -> Verdict:
        seen = _join(observations)
        targets = seen["document_targets"]
        if not len(targets) or not np.isfinite(seen["document"]).all():
            return Verdict(np.full(len(targets), np.inf), {})
        probabilities = np.exp(self._fit("document", seen).log_probabilities(seen["document"]))
        accuracy = targets[np.arange(len(targets)), probabilities.argmax(axis=1)].mean()
        losses = np.square(probabilities - targets).sum(axis=1)
        return Verdict(losses, {"accuracy": float(accuracy)})

    def doubts(self, verdict: Verdict) -> list[str]:
        """Says so if the labels could not be learnt."""
        guessing = 1 - self.prior @ self.prior
        if not len(verdict.losses):
            return ["No class has two labelled documents, so nothing could be held out to check."]
        if verdict.beats(Verdict(np.full(len(verdict.losses), guessing), {})):
            return []
        return [
            "On held-out documents the model is not clearly better than guessing from the class "
            "shares. Check the columns, or label more documents."
        ]

    def calibrate(self, observations: Sequence[Arrays]) -> None:
        """Sets the model's calibration. With no observations, it takes the usual values."""
        nothing = np.zeros((0, len(self.prior)))
        seen = dict.fromkeys([*_USUAL_SCALES, "document_targets", "item_targets"], nothing)
        if observations:
            seen = _join(observations)
        fits = [self._fit(kind, seen) for kind in _USUAL_SCALES]
        self.model.calibration.scales.assign(np.array([fit.scale for fit in fits]))
        self.model.calibration.offsets.assign(np.array([fit.offsets for fit in fits]))

    def _fit(self, kind: str, seen: Arrays) -> Calibrated:
        usual, targets = _USUAL_SCALES[kind], seen["item_targets"]
        if kind == "document":
            usual /= self.model.document_beliefs.label_weight
            targets = seen["document_targets"]
        return fit_calibration(seen[kind], targets, self.prior, usual)


class CompletionJudge:
    """Scores without labels, by how well half of a document foretells the other half.

    The gain of an item is ln p(x | document) / p(x) = ln Σ_k π_k p(k | x) / p(k), in nats. That is
    held-out likelihood with no model of x, and it is 0 for collapsed and for uniform beliefs.
    """

    def __init__(self, model: LogisticLDA, seed: int) -> None:
        self.model, self.seed = model, seed
        self._predict = Predictor(self._proportions)

    def _proportions(self, x: dict[str, Any]) -> dict[str, tf.Tensor]:
        batch = self.model._encode(x)
        posterior = self.model.document_beliefs(batch.logits, batch.weights)
        return {"document": posterior, "item": batch.logits}

    def prepare(self, corpus: Corpus) -> tuple[SortedBatches, Corpus]:
        shuffled = np.random.default_rng(self.seed).random(len(corpus.weights))
        shown = np.argsort(np.lexsort([shuffled, corpus.item_documents])) % 2 == 0
        first, second = (
            dataclasses.replace(corpus, weights=corpus.weights * half) for half in (shown, ~shown)
        )
        return SortedBatches(first), second

    def observe(self, halves: tuple[SortedBatches, Corpus]) -> Arrays:
        beliefs, hidden = self._predict(halves[0]), halves[1]
        judged = (hidden.masses > 0) & (halves[0].corpus.masses > 0)
        if not judged.any():
            return {"gains": np.zeros(0)}
        alone = softmax(beliefs["item"], axis=1)
        proportions = beliefs["document"] / beliefs["document"].sum(axis=1, keepdims=True)
        usage = hidden.weights @ alone / hidden.weights.sum() + 1e-12
        gains = np.log((proportions[hidden.item_documents] * alone / usage).sum(axis=1) + 1e-12)
        return {"gains": (hidden.membership @ gains)[judged] / hidden.masses[judged]}

    def verdict(self, observations: Sequence[Arrays]) -> Verdict:
        gains = _join(observations)["gains"]
        return Verdict(-gains, {"context_gain": float(gains.mean())} if len(gains) else {})

    def doubts(self, verdict: Verdict) -> list[str]:
        """Says so if the items of a document have nothing in common."""
        if len(verdict.losses) < _FEWEST_TO_DOUBT or verdict.loss < 0:
            return []
        return [
            "In held-out documents, one half's topics say nothing about the other's, so the topics "
            "may be noise. Check the columns, lower num_topics, or give more documents."
        ]

    def calibrate(self, observations: Sequence[Arrays]) -> None:
        """Without labels there is nothing to calibrate against."""


Judge = LabelJudge | CompletionJudge
