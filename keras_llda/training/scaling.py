"""Fits the scale and the offsets of one kind of belief to held-out labels."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

# Standard deviations of the priors on ln scale, on the class prior's exponent, and on each class's
# own offset. They keep a fit to a handful of labels near its starting point.
_SCALE_SPREAD, _EXPONENT_SPREAD, _OFFSET_SPREAD = 1.0, 0.5, 0.25
_MOST_ROWS = 20_000
# exp() of less would be a denormal number, which is slow.
_LEAST_LOGIT = -60.0
# Small classes are spared until they get this part of their share, or the held-out labels'
# log-likelihood has fallen by this much.
_KEPT_SHARE, _MOST_COST = 0.7, 10.0
_FACTORS = np.geomspace(1, 2**0.5, 15)


class Calibrated(NamedTuple):
    scale: float
    offsets: np.ndarray

    def log_probabilities(self, logits: np.ndarray) -> np.ndarray:
        return log_softmax(self.scale * logits + self.offsets, axis=-1)


def fit_calibration(
    logits: np.ndarray,
    targets: np.ndarray,
    prior: np.ndarray,
    usual_scale: float,
) -> Calibrated:
    """Finds the most probable s, ρ and b in softmax(s · logits + ρ ln prior + b).

    Args:
        logits: [rows, topics]. With no rows, the result is `usual_scale` and ρ = 1/2.
        targets: The true distribution of each row, [rows, topics].
    """
    stride = 1 + len(logits) // _MOST_ROWS
    logits, targets = logits[::stride], targets[::stride]
    logits = logits - logits.max(axis=1, keepdims=True)
    # The cost depends on the targets only through these sums.
    fit_to_logits, fit_to_offsets = np.vdot(targets, logits.astype(float)), targets.sum(0, float)
    # Topics come first, as NumPy is slow to reduce a short last axis.
    by_topic = np.ascontiguousarray(logits.T, np.float32)
    log_prior = np.log(prior) - np.log(prior).mean()
    spreads = np.array([_SCALE_SPREAD, _EXPONENT_SPREAD, *[_OFFSET_SPREAD] * len(prior)])

    def unpack(standard: np.ndarray) -> Calibrated:
        log_scale, exponent, *offsets = standard * spreads
        return Calibrated(usual_scale * np.exp(log_scale), (0.5 + exponent) * log_prior + offsets)

    def cost(standard: np.ndarray) -> tuple[float, np.ndarray]:
        scale, offsets = unpack(standard)
        beliefs = np.float32(scale) * by_topic + offsets.astype(np.float32)[:, None]
        largest = beliefs.max(axis=0)
        beliefs = np.exp(np.maximum(beliefs - largest, _LEAST_LOGIT))
        totals = beliefs.sum(axis=0)
        beliefs /= totals
        excess = beliefs.sum(axis=1) - fit_to_offsets
        slope = (beliefs * by_topic).sum() - fit_to_logits
        gradient = [scale * slope, excess @ log_prior, *excess]
        normalizers = (np.log(totals) + largest).sum(dtype=float)
        value = standard @ standard / 2 + normalizers
        value -= scale * fit_to_logits + offsets @ fit_to_offsets
        return value / (1 + len(logits)), (standard + spreads * gradient) / (1 + len(logits))

    bounds = [(-12, 12)] * len(spreads)
    options = {"maxiter": 50, "ftol": 1e-6}
    best = minimize(cost, np.zeros(len(spreads)), jac=True, bounds=bounds, options=options)
    return unpack(best.x)


def spare_small_classes(
    fit: Calibrated, logits: np.ndarray, targets: np.ndarray, prior: np.ndarray
) -> Calibrated:
    """Trusts the logits more and the offsets less, while the largest class swallows the others.

    A fold lacks much of a small class's few labels, so it understates what the logits know.
    """
    if not len(logits):
        return fit
    largest, spared = prior.argmax(), fit
    fitted = fit.log_probabilities(logits)
    for factor in _FACTORS:
        rival = Calibrated(fit.scale * factor, fit.offsets / factor)
        beliefs = rival.log_probabilities(logits)
        if np.vdot(targets, fitted - beliefs) > _MOST_COST:
            break
        spared = rival
        if np.mean(beliefs.argmax(axis=1) != largest) >= _KEPT_SHARE * (1 - prior[largest]):
            break
    return spared
