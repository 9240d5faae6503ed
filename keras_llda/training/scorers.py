"""Scores a model on documents that it was not trained on, and calibrates it on them."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.preprocessing import normalize

from keras_llda.data import splits
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.padding import Arrays
from keras_llda.inference.running import document_logits, run
from keras_llda.layers.base import Tensors
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.evidence import Evidence
from keras_llda.text.rules import is_ngram
from keras_llda.training.agreement import SCALES, best_agreement, calibrate_alone
from keras_llda.training.excerpts import EvidenceFitter
from keras_llda.training.held_out import is_small, observe_items
from keras_llda.training.novelty import calibrate_novelty, observe_affinity
from keras_llda.training.scaling import Calibrated, fit_calibration, spare_small_classes
from keras_llda.training.scores import NO_SCORE, Score

NOTHING_TO_SCORE = (
    "The validation set cannot be scored. It needs labels for every topic or, without them, "
    "documents of two items or more."
)
# The scales that validation sets usually ask for, of ψ(α̂), f + ψ(α̂) and f.
_USUAL_SCALES = {"document": 3.2, "item": 1.0, "item_alone": 2.0}
_MOST_ITEM_CELLS = 400_000
_FEWEST_TO_DOUBT = 20
# A context has many more weights to learn from item labels than a calibration has.
_DOCUMENTS_FOR_CONTEXT = 1600
_NEAR_GUESSING = 0.95
_STRAY_SHARE = 0.1
_FEW_LABELLED = 1 / 3  # of the documents
_FEW_ITEMS, _DRAWS = 4, 4


class Scorer:
    """Observes a model's beliefs on validation sets, so that those of several folds can be pooled.

    Args:
        whole: The prepared corpus that the validation sets come from.
    """

    uses_labels = False
    can_score = True  # If not, the validation set only shows how novel ordinary documents look.
    every = 1  # epochs between observations
    least_progress = 0.001  # A smaller fall of the loss is none.
    prior: np.ndarray  # if it uses labels: the shares that the calibrated model should expect
    shares: np.ndarray  # and those of the labels
    items_alone = False  # whether to score labelled items without their context
    is_calibrated = False  # whether to score with the model's own calibration, and fit none
    # Whether each half of a document has only a few. They tell which topic it has but not how it
    # mixes several, so topics that are mere mixtures of others gain nothing.
    shows_few_items = False

    def __init__(self, model: LogisticLDA, whole: Corpus, seed: int = 0) -> None:
        self.model, self.whole, self.seed = model, whole, seed
        self.fits_evidence = getattr(model.encoder, "terms", None) is not None
        self.fits_evidence &= whole.raw.has_texts
        self.fits_context = model._can_learn_context and model.context is None

    def folds(self, families: np.ndarray | None) -> list[np.ndarray]:
        """Chooses the documents to score. `families` has a number that copies share."""
        if not self.uses_labels:
            return splits.completion_folds(self.whole, self.seed, families)
        enough = _DOCUMENTS_FOR_CONTEXT if self.items_alone and self.fits_context else None
        return splits.label_folds(self.whole, self.seed, families, enough)

    def observe(self, validation: Corpus, logs: Mapping[str, float]) -> Arrays:
        """Returns all that `score` and `calibrate` need of the model as it is now."""
        seen = self.observe_beliefs(validation, logs) | observe_affinity(self.model, validation)
        if self.fits_evidence and self.can_score:
            seen |= self._evidence.observe(validation, self.uses_labels)
        if self.fits_context:
            # A few documents cannot show what is usual, and without labels none can be memorised.
            takes_all = not self.uses_labels and is_small(validation)
            seen |= observe_items(self.model, self.whole if takes_all else validation, self.seed)
        return seen

    def observe_beliefs(self, corpus: Corpus, logs: Mapping[str, float]) -> Arrays:
        """Returns all that `score` and `fit_scales` need."""
        raise NotImplementedError

    def score(self, observations: Sequence[Arrays]) -> Score:
        raise NotImplementedError

    def stopping_loss(self, score: Score) -> float:
        """What must keep falling for training to go on."""
        return score.loss

    def problems(self, score: Score) -> list[str]:
        """Says so if nothing was learned."""
        return []

    def fit_scales(self, observations: Sequence[Arrays]) -> None:
        """Sets the model's scales and offsets. With no observations, to their usual values."""

    def set_default_scales(self) -> None:
        """For when nothing has been observed."""
        self.fit_scales([])

    def calibrate(self, observations: Sequence[Arrays]) -> None:
        """Also sets how the probabilities follow a text's evidence, and the scale of novelty."""
        self.fit_scales(observations)
        calibrate_novelty(self.model, observations, self.whole, self.seed)
        if self.fits_evidence:
            self._evidence.calibrate(observations)

    @functools.cached_property
    def _evidence(self) -> EvidenceFitter:
        return EvidenceFitter(self.model, self.whole.raw, self.seed)

    def _usual_document_scale(self) -> float:
        """A larger α flattens ψ(α̂), and so do single words, which are weak evidence."""
        if self.model.one_topic:
            return _USUAL_SCALES["item_alone"]
        beliefs = self.model.document_beliefs
        scale = _USUAL_SCALES["document"] * (2 if self.model._has_words else 1)
        return scale * beliefs.concentration**0.75 / beliefs.label_weight


class LabelScorer(Scorer):
    """Scores by the Brier loss after calibration, which follows accuracy but is less noisy."""

    uses_labels = True

    def __init__(self, model: LogisticLDA, whole: Corpus, seed: int = 0) -> None:
        super().__init__(model, whole, seed)
        self._has_item_labels = (whole.item_labels != UNKNOWN).any()
        self.items_alone = getattr(model.objective, "items_alone", False)
        counts = whole.label_counts(model.num_topics)
        # Of a class that a separate validation set lacks, nothing is known. It is an average one.
        self._present = (counts > 0) | ~counts.any()
        counts = np.where(counts > 0, counts, max(counts[self._present].mean(), 1))
        self.shares = self.prior = counts / counts.sum()

    def observe_beliefs(self, corpus: Corpus, logs: Mapping[str, float]) -> Arrays:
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
        beliefs = run(self.model, corpus, _raw_beliefs, items=items)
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

    def score(self, observations: Sequence[Arrays]) -> Score:
        """Has a loss for each document and each item with a label of its own."""
        seen, losses, metrics = join(observations), [np.zeros(0)], {}
        for level, name in (("document", "accuracy"), ("item", "item_accuracy")):
            own = seen[f"{level}_is_own"]
            if not np.isfinite(seen[level]).all():
                losses.append(np.full(own.sum(), np.inf))
            elif own.any():
                targets = seen[f"{level}_targets"][own]
                kind = "item_alone" if level == "item" and self.items_alone else level
                probabilities = np.exp(self._fit(kind, seen).log_probabilities(seen[kind][own]))
                losses.append(np.square(probabilities - targets).sum(axis=1))
                metrics[name] = float(np.mean(probabilities.argmax(1) == targets.argmax(1)))
        return Score(np.concatenate(losses), metrics)

    def problems(self, score: Score) -> list[str]:
        if not len(score.losses):
            return [
                "Many classes have a single labelled document, or only copies of one, so accuracy "
                "could not be checked and the probabilities are not calibrated. Label a few more "
                "of each class, or check that the column holds labels and not ids."
            ]
        guessing = 1 - self.shares @ self.shares
        if score.beats(Score(np.full(len(score.losses), _NEAR_GUESSING * guessing), {})):
            return []
        return [
            "On held-out documents the model is not clearly better than guessing from the class "
            "shares. Check the columns, or label more documents."
        ]

    def fit_scales(self, observations: Sequence[Arrays]) -> None:
        nothing = np.zeros((0, len(self.shares)))
        seen = dict.fromkeys([*_USUAL_SCALES, "document_targets", "item_targets"], nothing)
        if observations:
            seen = join(observations)
        fits = [self._fit(kind, seen) for kind in _USUAL_SCALES]
        if self.whole.supervised.mean() < _FEW_LABELLED and not self.is_calibrated:
            targets = seen["document_targets"], seen["item_targets"], seen["item_targets"]
            fits = [
                spare_small_classes(fit, seen[kind], known, self.shares)
                for fit, kind, known in zip(fits, _USUAL_SCALES, targets, strict=True)
            ]
        self.model.calibration.scales.assign(np.array([fit.scale for fit in fits]))
        shift = np.log(self.prior / self.shares)
        self.model.calibration.offsets.assign(np.array([fit.offsets + shift for fit in fits]))

    def _fit(self, kind: str, seen: Arrays) -> Calibrated:
        if self.is_calibrated:
            weights = self.model.calibration.get_weights()[:2]
            return Calibrated(*(values[Beliefs._fields.index(kind)] for values in weights))
        usual, targets = _USUAL_SCALES[kind], seen["item_targets"]
        if kind == "document":
            usual = self._usual_document_scale()
            targets = seen["document_targets"]
        elif kind == "item" and len(targets) and self.model._has_context:
            # Some items stray from their document's label, and then only they tell their topic.
            alone = np.exp(self._fit("item_alone", seen).log_probabilities(seen["item_alone"]))
            stray = _STRAY_SHARE * seen["item_may_stray"][:, None]
            targets = (1 - stray) * targets + stray * alone
        present = self._present
        fit = fit_calibration(
            seen[kind][:, present], targets[:, present], self.shares[present], usual
        )
        offsets = np.full(len(present), fit.offsets.mean())
        offsets[present] = fit.offsets
        return Calibrated(fit.scale, offsets)


class CompletionScorer(Scorer):
    """Scores without labels, by how well one half of a document predicts the other.

    If both halves, a and b, have the document's topic, then p(b | a) / p(b) is
    Σ_k p(k | a) p(k | b) / p(k). Its logarithm, the context gain, is held-out likelihood with no
    model of the items. It is 0 for collapsed and for uniform beliefs, and at most ln K on average.
    """

    def observe_beliefs(self, corpus: Corpus, logs: Mapping[str, float]) -> Arrays:
        if self.shows_few_items:
            corpus = corpus.subset(np.repeat(np.arange(corpus.num_documents), _DRAWS))
        if self.model.one_topic and self.model._has_words:
            # A word's n-grams in one half would give away the word in the other.
            is_word = ~is_ngram(self.model.encoder.terms)[corpus.items]
            corpus = dataclasses.replace(corpus, weights=corpus.weights * is_word)
        shuffled = np.random.default_rng(self.seed).random(len(corpus.weights))
        order = np.lexsort([shuffled, corpus.weights == 0, corpus.item_documents])
        ranks = np.argsort(order) - corpus.offsets[corpus.item_documents]
        weights = corpus.weights * (ranks < (2 * _FEW_ITEMS if self.shows_few_items else np.inf))
        halves = [dataclasses.replace(corpus, weights=weights * (ranks % 2 == n)) for n in (0, 1)]
        logits = np.stack([document_logits(self.model, half) for half in halves], axis=1)
        return {"halves": logits[(halves[0].masses > 0) & (halves[1].masses > 0)].astype(float)}

    def _best_gains(self, observations: Sequence[Arrays]) -> tuple[float, np.ndarray]:
        scales = SCALES / self.model.document_beliefs.label_weight
        return best_agreement(join(observations)["halves"], scales)

    def score(self, observations: Sequence[Arrays]) -> Score:
        if not any(len(seen["halves"]) for seen in observations):
            return NO_SCORE
        gains = self._best_gains(observations)[1]
        return Score(-gains, {"context_gain": float(gains.mean())})

    def problems(self, score: Score) -> list[str]:
        if len(score.losses) < _FEWEST_TO_DOUBT or score.beats(Score(0 * score.losses, {})):
            return []
        return [
            "In held-out documents, one half's topics say nothing about the other's, so the topics "
            "may be noise. Check the columns, lower num_topics, or give more documents."
        ]

    def fit_scales(self, observations: Sequence[Arrays]) -> None:
        """Makes a document's probability as sure as its halves' agreement warrants."""
        scale = self._usual_document_scale()
        if sum(len(seen["halves"]) for seen in observations) >= _FEWEST_TO_DOUBT:
            scale = self._best_gains(observations)[0]
        self.model.calibration.scales.assign(np.array([scale, 1, 1]))

    def calibrate(self, observations: Sequence[Arrays]) -> None:
        super().calibrate(observations)
        if self.model.one_topic or not self.model._has_words:
            calibrate_alone(self.model, self.whole, self.seed)


def _raw_beliefs(model: LogisticLDA, beliefs: Beliefs, evidence: Evidence) -> Tensors:
    return beliefs._asdict()


def join(observations: Sequence[Arrays]) -> Arrays:
    names = set.intersection(*map(set, observations))
    return {name: np.concatenate([part[name] for part in observations]) for name in names}
