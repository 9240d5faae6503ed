"""Fits the scale and the offsets of one kind of belief to held-out labels."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

# Standard deviations of the priors on ln scale, on the class prior's exponent, and on each class's
# own offset. They keep a fit to a handful of labels near its starting point.
_SCALE_SPREAD, _EXPONENT_SPREAD, _OFFSET_SPREAD = 1.0, 0.5, 0.25
_MOST_ROWS = 20_000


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
    logits, targets = logits[::stride].astype(float), targets[::stride]
    logits -= logits.max(axis=1, keepdims=True)
    log_prior = np.log(prior) - np.log(prior).mean()
    spreads = np.array([_SCALE_SPREAD, _EXPONENT_SPREAD, *[_OFFSET_SPREAD] * len(prior)])

    def unpack(standard: np.ndarray) -> Calibrated:
        log_scale, exponent, *offsets = standard * spreads
        return Calibrated(usual_scale * np.exp(log_scale), (0.5 + exponent) * log_prior + offsets)

    def cost(standard: np.ndarray) -> tuple[float, np.ndarray]:
        calibrated = unpack(standard)
        log_probabilities = calibrated.log_probabilities(logits)
        errors = np.exp(log_probabilities) - targets
        by_topic = errors.sum(axis=0)
        gradient = [calibrated.scale * np.vdot(errors, logits), by_topic @ log_prior, *by_topic]
        value = standard @ standard / 2 - np.vdot(targets, log_probabilities)
        return value / (1 + len(logits)), (standard + spreads * gradient) / (1 + len(logits))

    bounds = [(-12, 12)] * len(spreads)
    best = minimize(cost, np.zeros(len(spreads)), jac=True, bounds=bounds, options={"maxiter": 50})
    return unpack(best.x)
