"""Scores and calibrates a model whose documents may have several labels."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.padding import Arrays
from keras_llda.inference.running import document_logits
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.training.scaling import Calibrated
from keras_llda.training.scorers import Scorer, join
from keras_llda.training.scores import NO_SCORE, Score

# Standard deviations of the priors on ln scale, on the shared offset and on each label's own.
_SCALE_SPREAD, _SHIFT_SPREAD, _OFFSET_SPREAD = 1.0, 3.0, 0.5
_THRESHOLDS = np.linspace(0.05, 0.95, 19)
# Added to a threshold's F1 for being near ½, so that ties and few labels leave it there.
_PULL_TO_HALF = 2.0
_NEAR_GUESSING = 0.95


class LabelSetScorer(Scorer):
    """Scores by the Brier loss of all labels, after calibration."""

    uses_labels = True

    def __init__(self, model: LogisticLDA, whole: Corpus, seed: int = 0) -> None:
        super().__init__(model, whole, seed)
        self.fits_evidence = False  # A text of unknown words gets low probabilities as it is.
        self._rates = whole._label_rates(model.num_topics)

    def observe_beliefs(self, corpus: Corpus, logs: Mapping[str, float]) -> Arrays:
        known = np.flatnonzero((corpus.labels != UNKNOWN) & (corpus.masses > 0))
        return {
            "document": document_logits(self.model, corpus)[known],
            "document_targets": corpus._targets(self.model.num_topics)[known].toarray() > 0,
        }

    def score(self, observations: Sequence[Arrays]) -> Score:
        seen = join(observations)
        targets = seen["document_targets"]
        if not len(targets):
            return NO_SCORE
        if not np.isfinite(seen["document"]).all():
            return Score(np.full(len(targets), np.inf), {})
        scale, offsets = self._fit(seen)
        probabilities = expit(scale * seen["document"] + offsets)
        found = _micro_f1(probabilities, targets, _best_threshold(probabilities, targets))
        return Score(np.square(probabilities - targets).sum(axis=1), {"micro_f1": found})

    def problems(self, score: Score) -> list[str]:
        if not len(score.losses):
            return [
                "Many labels are on a single document, so none could be held out, and the "
                "probabilities and thresholds are not calibrated. Label a few more documents."
            ]
        guessing = _NEAR_GUESSING * self._rates @ (1 - self._rates)
        if score.beats(Score(np.full(len(score.losses), guessing), {})):
            return []
        return [
            "On held-out documents the model is not clearly better than guessing from how common "
            "each label is. Check the columns, or label more documents."
        ]

    def set_default_scales(self) -> None:
        self.model.calibration.set_rates(self._rates)

    def fit_scales(self, observations: Sequence[Arrays]) -> None:
        if not observations:
            return
        seen, calibration = join(observations), self.model.calibration
        scale, offsets = self._fit(seen)
        probabilities = expit(scale * seen["document"] + offsets)
        threshold = _best_threshold(probabilities, seen["document_targets"])
        calibration.scales.assign(np.full(calibration.scales.shape, scale))
        calibration.offsets.assign(np.broadcast_to(offsets, calibration.offsets.shape))
        calibration.thresholds.assign(np.full(len(offsets), threshold))

    def _fit(self, seen: Arrays) -> Calibrated:
        """Platt scaling: the most probable s and b in σ(s · z + b), with b shrunk to its mean."""
        if self.is_calibrated:
            return Calibrated(*(values[0] for values in self.model.calibration.get_weights()[:2]))
        logits, targets = seen["document"].astype(float), seen["document_targets"]
        spreads = np.array([_SCALE_SPREAD, _SHIFT_SPREAD, *[_OFFSET_SPREAD] * logits.shape[1]])

        def unpack(standard: np.ndarray) -> Calibrated:
            log_scale, shift, *offsets = standard * spreads
            return Calibrated(np.exp(log_scale), shift + np.array(offsets))

        def cost(standard: np.ndarray) -> tuple[float, np.ndarray]:
            scale, offsets = unpack(standard)
            calibrated = scale * logits + offsets
            excess = expit(calibrated) - targets
            value = np.logaddexp(0, calibrated).sum() - calibrated[targets].sum()
            gradient = [scale * np.vdot(excess, logits), excess.sum(), *excess.sum(axis=0)]
            return value + standard @ standard / 2, standard + spreads * gradient

        bounds, options = [(-8, 8)] * len(spreads), {"maxiter": 60, "ftol": 1e-6}
        start = np.zeros(len(spreads))
        return unpack(minimize(cost, start, jac=True, bounds=bounds, options=options).x)


def _micro_f1(probabilities: np.ndarray, targets: np.ndarray, threshold: float) -> float:
    chosen = probabilities >= np.minimum(threshold, probabilities.max(axis=1, keepdims=True))
    return float(2 * (chosen & targets).sum() / max(chosen.sum() + targets.sum(), 1))


def _best_threshold(probabilities: np.ndarray, targets: np.ndarray) -> float:
    """For calibrated probabilities, the best micro F1 has one threshold for all labels."""
    scores = np.array([_micro_f1(probabilities, targets, level) for level in _THRESHOLDS])
    scores -= _PULL_TO_HALF * np.abs(_THRESHOLDS - 0.5) / max(targets.sum(), 1) ** 0.75
    return float(_THRESHOLDS[scores.argmax()])
