"""Recognises a useless model, and knows which setting to change."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import rel_entr

from keras_llda.data.names import listed
from keras_llda.settings import Settings
from keras_llda.training.plan import Plan

# Collapse: one topic takes this much of what the prior leaves to all the others.
_COLLAPSE = 0.9
# Uniform beliefs: a document's topics say less than this about which document it is, in nats.
_LEAST_INFORMATION = 0.01
# A dead topic has less than this share of the documents that the prior expects.
_DEAD = 0.01


class Fault(NamedTuple):
    what: str
    factors: dict[str, float]  # settings to multiply, the most promising first

    def remedy(self, plan: Plan, settings: Settings) -> tuple[Plan, str] | None:
        """Changes the first setting that applies and that the user left open, if any."""
        for name, factor in self._factors(plan).items():
            if getattr(settings, name) is None:
                value = getattr(plan, name) * factor
                changes: dict[str, Any] = {name: value}
                return dataclasses.replace(plan, **changes), f"{name} {value:g}"
        return None

    def advice(self, plan: Plan, by_training: bool) -> str:
        changes = [
            f"{'raise' if factor > 1 else 'lower'} {name} (now {getattr(plan, name):g})"
            for name, factor in self._factors(plan).items()
        ]
        if plan.start == "random":
            changes.append("leave start at counts")
        if not by_training:
            changes = ["give more varied documents or fewer topics"]
        return f"{self.what}. Try this: {', or '.join(changes)}."

    def _factors(self, plan: Plan) -> dict[str, float]:
        return {n: f for n, f in self.factors.items() if n != "balance" or not plan.needs_labels}


NOT_FINITE = Fault("The loss or the beliefs stopped being finite", {"learning_rate": 0.1})
COLLAPSED = Fault("Nearly all documents went to one topic", {"balance": 5, "learning_rate": 0.3})
UNIFORM = Fault("The topics are nearly all alike", {"learning_rate": 3, "balance": 0.3})


def diagnose(probabilities: np.ndarray, prior: Sequence[float]) -> Fault | None:
    """Looks at the beliefs about training documents, [documents, topics]."""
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


def dead_topics(shares: np.ndarray, plan: Plan, names: Sequence[Any]) -> str | None:
    """Names the topics that nothing uses, given the share of rows that each one wins."""
    dead = [name for name, s, p in zip(names, shares, plan.prior, strict=True) if s < _DEAD * p]
    if not dead:
        return None
    advice = (
        "Give them more labels." if plan.needs_labels else "Lower num_topics, or raise balance."
    )
    return f"Next to nothing belongs to {len(dead)} topic(s): {listed(dead)}. {advice}"
