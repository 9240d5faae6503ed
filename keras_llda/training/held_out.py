"""Judges a model on documents that it was not trained on."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.preprocessing import normalize

from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.encoders import WordEncoder
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops.beliefs import Beliefs
from keras_llda.training.calibration import Calibrated, fit_calibration
from keras_llda.training.plan import label_counts
from keras_llda.training.predictions import Arrays, Predictor

# The scales that held-out documents usually ask for, of ψ(α̂), f + ψ(α̂) and f.
_USUAL_SCALES = {"document": 3.2, "item": 1.0, "item_alone": 2.0}
_MOST_ITEM_CELLS = 400_000
_FEWEST_TO_DOUBT = 20
_NEAR_GUESSING = 0.95
_STRAY_SHARE = 0.1
_GLIMPSE_ITEMS, _GLIMPSES = 4, 4
_SCALES = np.geomspace(0.25, 32, 22)
# The share of documents whose halves are taken to be unrelated, so that none can cost much.
_UNRELATED = 0.01


class Verdict(NamedTuple):
    losses: np.ndarray  # one a held-out document or label; lower is better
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
    names = set.intersection(*map(set, observations))
    return {name: np.concatenate([part[name] for part in observations]) for name in names}


def _usual_document_scale(model: LogisticLDA) -> float:
    """A larger α flattens ψ(α̂), and so do single words, which are weak evidence."""
    beliefs = model.document_beliefs
    factor = 2 if isinstance(model.encoder, WordEncoder) else 1
    return factor * _USUAL_SCALES["document"] * beliefs.concentration**0.75 / beliefs.label_weight


class LabelJudge:
    """Scores by the Brier loss after calibration, which follows accuracy but is less noisy.

    Args:
        corpus: All the documents, held out or not.
        prior: The shares that the calibrated model should expect. The labels' may differ.
        is_calibrated: Whether to score with the model's own calibration, and fit none.
    """

    def __init__(
        self, model: LogisticLDA, corpus: Corpus, prior: Sequence[float], is_calibrated: bool
    ) -> None:
        self._is_calibrated = is_calibrated
        self._has_item_labels = (corpus.item_labels != UNKNOWN).any()
        counts = np.maximum(label_counts(corpus, model.num_topics), 0.5)
        self.model, self.shares = model, counts / counts.sum()
        self._prior_shift = np.log(prior / self.shares)
        self._predict = Predictor(model, lambda beliefs, _: beliefs._asdict())

    def prepare(self, corpus: Corpus) -> Corpus:
        return corpus

    def observe(self, corpus: Corpus) -> Arrays:
        """Returns uncalibrated beliefs beside their targets.

        Where one level has no labels, the other's stand in for them.
        """
        one_hot = np.eye(len(self.shares) + 1, dtype=np.float32)[:, :-1]  # row −1 is all zeros
        targets, item_labels = one_hot[corpus.labels], corpus.item_labels
        documents = corpus.labels != UNKNOWN
        is_own = {"document": documents, "item": item_labels != UNKNOWN}
        if self._has_item_labels:
            votes = normalize(corpus.membership @ one_hot[item_labels], "l1")
            targets = np.where(documents[:, None], targets, votes)
        else:
            item_labels = corpus.labels[corpus.item_documents]
        items = np.flatnonzero((item_labels != UNKNOWN) & (corpus.weights > 0))
        items = items[:: 1 + len(items) * len(self.shares) // _MOST_ITEM_CELLS]
        beliefs = self._predict(corpus, items)
        documents = targets.any(axis=1) & (corpus.masses > 0)
        return {
            "document": beliefs["document"][documents],
            "document_targets": targets[documents],
            "document_is_own": is_own["document"][documents],
            "item": beliefs["item"],
            "item_alone": beliefs["item_alone"],
            "item_targets": one_hot[item_labels[items]],
            "item_is_own": is_own["item"][items],
            "item_may_stray": (~is_own["item"] & (corpus.sizes > 1)[corpus.item_documents])[items],
        }

    def verdict(self, observations: Sequence[Arrays]) -> Verdict:
        """Has a loss for each document and each item with a label of its own."""
        seen, losses, scores = _join(observations), [np.zeros(0)], {}
        for level, score in (("document", "accuracy"), ("item", "item_accuracy")):
            own = seen[f"{level}_is_own"]
            if not np.isfinite(seen[level]).all():
                losses.append(np.full(own.sum(), np.inf))
            elif own.any():
                targets = seen[f"{level}_targets"][own]
                probabilities = np.exp(self._fit(level, seen).log_probabilities(seen[level][own]))
                losses.append(np.square(probabilities - targets).sum(axis=1))
                scores[score] = float(np.mean(probabilities.argmax(1) == targets.argmax(1)))
        return Verdict(np.concatenate(losses), scores)

    def doubts(self, verdict: Verdict) -> list[str]:
        """Says so if the labels could not be learnt."""
        if not len(verdict.losses):
            return [
                "Many classes have a single labelled document, or only copies of one, so accuracy "
                "could not be checked and the probabilities are not calibrated. Label a few more "
                "of each class, or check that the column holds labels and not ids."
            ]
        guessing = 1 - self.shares @ self.shares
        if verdict.beats(Verdict(np.full(len(verdict.losses), _NEAR_GUESSING * guessing), {})):
            return []
        return [
            "On held-out documents the model is not clearly better than guessing from the class "
            "shares. Check the columns, or label more documents."
        ]

    def calibrate(self, observations: Sequence[Arrays]) -> None:
        """Sets the model's calibration. With no observations, it takes the usual values."""
        nothing = np.zeros((0, len(self.shares)))
        seen = dict.fromkeys([*_USUAL_SCALES, "document_targets", "item_targets"], nothing)
        if observations:
            seen = _join(observations)
        fits = [self._fit(kind, seen) for kind in _USUAL_SCALES]
        self.model.calibration.scales.assign(np.array([fit.scale for fit in fits]))
        self.model.calibration.offsets.assign(
            np.array([fit.offsets + self._prior_shift for fit in fits])
        )

    def _fit(self, kind: str, seen: Arrays) -> Calibrated:
        if self._is_calibrated:
            weights = self.model.calibration.get_weights()[:2]
            return Calibrated(*(values[Beliefs._fields.index(kind)] for values in weights))
        usual, targets = _USUAL_SCALES[kind], seen["item_targets"]
        if kind == "document":
            usual = _usual_document_scale(self.model)
            targets = seen["document_targets"]
        elif kind == "item" and len(targets) and self.model._has_context:
            # Some items stray from their document's label, and then only they tell their topic.
            alone = np.exp(self._fit("item_alone", seen).log_probabilities(seen["item_alone"]))
            stray = _STRAY_SHARE * seen["item_may_stray"][:, None]
            targets = (1 - stray) * targets + stray * alone
        return fit_calibration(seen[kind], targets, self.shares, usual)


def best_agreement(pairs: np.ndarray, scales: np.ndarray = _SCALES) -> tuple[float, np.ndarray]:
    """Returns the scale at which pairs of logits, [pairs, 2, K], foretell each other best.

    Also returns each pair's context gain at that scale.
    """

    def gains(scale: float) -> np.ndarray:
        beliefs = softmax(scale * pairs, axis=-1)
        usage = beliefs.mean(axis=(0, 1)) + 1e-12
        ratios = (beliefs[:, 0] * beliefs[:, 1] / usage).sum(axis=1)
        return np.log(_UNRELATED + (1 - _UNRELATED) * ratios)

    best = max(scales, key=lambda scale: gains(scale).mean())
    return best, gains(best)


class CompletionJudge:
    """Scores without labels, by how well one half of a document foretells the other.

    If both halves, a and b, have the document's topic, then p(b | a) / p(b) is
    Σ_k p(k | a) p(k | b) / p(k). Its logarithm, the context gain, is held-out likelihood with no
    model of the items. It is 0 for collapsed and for uniform beliefs, and at most ln K on average.

    Args:
        glimpse: Show only a few items of each half. They tell which topic a document has but not
            how it mixes several, so topics that are mere mixtures of others gain nothing.
    """

    def __init__(self, model: LogisticLDA, seed: int, glimpse: bool = False) -> None:
        self.model, self.seed, self.glimpse = model, seed, glimpse
        self._predict = Predictor(model, lambda beliefs, _: {"document": beliefs.document})

    def prepare(self, corpus: Corpus) -> list[Corpus]:
        if self.glimpse:
            corpus = corpus.subset(np.repeat(np.arange(corpus.num_documents), _GLIMPSES))
        shuffled = np.random.default_rng(self.seed).random(len(corpus.weights))
        order = np.lexsort([shuffled, corpus.weights == 0, corpus.item_documents])
        ranks = np.argsort(order) - corpus.offsets[corpus.item_documents]
        weights = corpus.weights * (ranks < (2 * _GLIMPSE_ITEMS if self.glimpse else np.inf))
        return [
            dataclasses.replace(corpus, weights=weights * (ranks % 2 == half)) for half in (0, 1)
        ]

    def observe(self, halves: list[Corpus]) -> Arrays:
        judged = (halves[0].masses > 0) & (halves[1].masses > 0)
        logits = np.stack([self._predict(half)["document"] for half in halves], axis=1)
        return {"halves": logits[judged].astype(float)}

    def _best_gains(self, observations: Sequence[Arrays]) -> tuple[float, np.ndarray]:
        scales = _SCALES / self.model.document_beliefs.label_weight
        return best_agreement(_join(observations)["halves"], scales)

    def verdict(self, observations: Sequence[Arrays]) -> Verdict:
        if not any(len(seen["halves"]) for seen in observations):
            return Verdict(np.zeros(0), {})
        gains = self._best_gains(observations)[1]
        return Verdict(-gains, {"context_gain": float(gains.mean())})

    def doubts(self, verdict: Verdict) -> list[str]:
        """Says so if the items of a document have nothing in common."""
        if len(verdict.losses) < _FEWEST_TO_DOUBT or verdict.beats(Verdict(0 * verdict.losses, {})):
            return []
        return [
            "In held-out documents, one half's topics say nothing about the other's, so the topics "
            "may be noise. Check the columns, lower num_topics, or give more documents."
        ]

    def calibrate(self, observations: Sequence[Arrays]) -> None:
        """Makes a document's probability as sure as its halves' agreement warrants."""
        scale = _usual_document_scale(self.model)
        if sum(len(seen["halves"]) for seen in observations) >= _FEWEST_TO_DOUBT:
            scale = self._best_gains(observations)[0]
        self.model.calibration.scales.assign(np.array([scale, 1, 1]))


Judge = LabelJudge | CompletionJudge
