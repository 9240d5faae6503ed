"""What to try next."""

from collections.abc import Mapping
from typing import Any

import optuna

from keras_llda.common.settings import Settings
from keras_llda.training.defaults import choose_objective

# Appendix E's networks. A first layer over a large vocabulary must fit in _MOST_WEIGHTS.
_NETWORKS = ("128", "256", "512", "1024", "1024 512", "512 256", "256 128", "512 256 128")
_MOST_WEIGHTS = 10_000_000
# Twice as many topics must gain 2**0.2 times as much, which is 15% more.
_TOPIC_COST = 0.2
_NOISE = 0.02


def topics_score(context_gain: float, num_topics: int) -> float:
    return context_gain / num_topics**_TOPIC_COST if context_gain > 0 else -num_topics


def best_num_topics(scores: Mapping[int, float]) -> int:
    """The smallest K that is as good as any, but for noise."""
    top = max(scores.values())
    return min(count for count, score in scores.items() if score >= top - _NOISE * abs(top))


def next_num_topics(scores: Mapping[int, float], least: int, most: int) -> int | None:
    """Doubles K until two steps gain nothing, then halves the gaps beside the best K."""
    if not scores:
        return least
    best = best_num_topics(scores)
    if max(scores) < min(4 * best, most):
        return min(2 * max(scores), most)
    below = max((count for count in scores if count < best), default=best)
    above = min((count for count in scores if count > best), default=best)
    wide = [count for count in (below, above) if abs(count - best) > max(1, best / 10)]
    if not wide:
        return None
    return (best + max(wide, key=lambda count: max(count / best, best / count))) // 2


def draw_settings(
    trial: optuna.Trial,
    given: Settings,
    num_features: int,
    labels_every_topic: bool,
    all_labelled: bool,
    has_label_sets: bool = False,
) -> dict[str, Any]:
    """Draws each setting that the user left open, from Appendix E's range where it has one.

    Args:
        all_labelled: Whether every document has a label.
    """
    drawn: dict[str, Any] = {}
    fixed = given._as_json()
    has_beliefs = given.model == "logistic-lda" and not has_label_sets

    def draw(name: str, low: float, high: float, log: bool = True) -> None:
        if name not in fixed:
            if isinstance(low, int):
                drawn[name] = trial.suggest_int(name, low, int(high), log=log)
            else:
                drawn[name] = float(f"{trial.suggest_float(name, low, high, log=log):.3g}")

    if has_beliefs and labels_every_topic and not {"objective", "balance"} & set(fixed):
        drawn["objective"] = trial.suggest_categorical(
            "objective", ("discriminative", "variational")
        )
    objective = choose_objective(given._with(**drawn), labels_every_topic, has_label_sets)
    networks = [n for n in _NETWORKS if int(n.split()[0]) * num_features <= _MOST_WEIGHTS]
    may_grow = networks and "hidden_units" not in fixed and given._own_encoder is None
    if may_grow and trial.suggest_int("has_network", 0, 1):
        widths = str(trial.suggest_categorical("hidden_units", networks))
        drawn["hidden_units"] = [int(width) for width in widths.split()]
        draw("learning_rate", 0.001, 0.003)
    else:
        # The usual rate depends on the optimiser, so the caller multiplies it by this.
        draw("learning_rate", 0.2, 5.0)
    draw("learning_rate_decay", 0.5, 0.9, log=False)
    draw("batch_size", *((64, 4096) if objective.reads_items else (8, 128)))
    draw("item_dropout", 0.0, 0.5, log=False)
    if given.start == "counts":
        draw("smoothing", 0.05, 5.0)
    if labels_every_topic and not (all_labelled or has_label_sets):
        draw("unlabelled_weight", 0.03, 1.0)
    if has_beliefs:
        draw("concentration", 0.1, 10.0)
        draw("iterations", 1, 20 if objective.needs_labels else 5)
        if not objective.needs_labels:
            draw("balance", 0.1, 1000.0)
            if labels_every_topic:
                draw("label_weight", 10.0, 8000.0)
    return drawn
