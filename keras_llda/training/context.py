"""Decides on a validation set how a document bears on its items."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax
from sklearn.preprocessing import normalize

from keras_llda.common.checks import check_seed
from keras_llda.common.errors import InputError
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.inference.running import check_model
from keras_llda.layers import LearnedContext
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops.beliefs import Beliefs
from keras_llda.training.calibration import observed
from keras_llda.training.callbacks import Validation
from keras_llda.training.context_fitting import ContextModel
from keras_llda.training.held_out import HeldOut
from keras_llda.training.scorers import join
from keras_llda.training.scores import Score

_ITEM, _ALONE = map(Beliefs._fields.index, ("item", "item_alone"))
# Less than this cannot show that anything is better than the paper's form.
_FEWEST_ITEM_LABELS, _FEWEST_ITEMS, _FEWEST_ORDERED_ITEMS = 30, 200, 30
# One document in so many judges the context, before it is trained on all.
_JUDGE_ONE_IN = 4
# Documents' labels flatter context, so its changes must mend this much more often than they harm.
_LEAST_BENEFIT = 0.3
# Documents are of one topic if their context gains this share of the most that it can, ln K.
_PURE = 0.45
_PURITIES = 0.2, 0.35, 0.5, 0.65, 0.8, 0.95


class ContextChoice(NamedTuple):
    kind: str
    item_accuracy: float | None = None  # of held-out items in that context, if they have labels


def learn_context(
    model: LogisticLDA,
    validation: Corpus | Validation | Sequence[Validation],
    *,
    ordered: bool = False,
    train: bool = True,
    seed: int = 0,
) -> str:
    """Trains a `LearnedContext` on held-out documents, and keeps it if it proves best.

    Call it after `calibrate`. It learns from the items' labels if they have any, and else from how
    well a document predicts each of its items. It sets `model.context`, which is saved and
    exported with the model.

    Args:
        validation: As for `calibrate`.
        ordered: Whether the order of a document's items counts.
        train: With False, it only chooses between Eq. 16 and no context.

    Returns:
        What the model now uses: "learned", "paper" for Eq. 16, or "none".
    """
    check_model(model)
    if not model._can_learn_context:
        raise InputError("Context is learned by a LogisticLDA whose items are not words.")
    if model.context is not None:
        raise InputError("This model has a learned context already.")
    return choose_context(model, validation, ordered, train, check_seed(seed)).kind


def choose_context(
    model: LogisticLDA,
    validation: Corpus | Validation | Sequence[Validation],
    ordered: bool,
    train: bool,
    seed: int,
) -> ContextChoice:
    scorer, observations = observed(model, validation)
    observations = [seen for seen in observations if "held_logits" in seen]
    if not observations:
        return ContextChoice("paper")
    held_out = HeldOut.from_arrays(join(observations))
    if not np.isfinite(held_out.paper).all():
        return ContextChoice("paper")
    shift = np.log(scorer.prior / scorer.shares) if scorer.uses_labels else 0.0
    choice = _Choice(model, held_out, shift, ordered, train, seed)
    kind = choice.by_labels() if scorer.uses_labels else choice.without_labels()
    if kind != "paper":
        _use_context(model, choice.context if kind == "learned" else choice.no_context, shift)
    return ContextChoice(kind, choice.accuracies.get(kind))


def _use_context(model: LogisticLDA, fitted: LearnedContext, shift: np.ndarray | float) -> None:
    """Its output is calibrated already, but for `shift`, which leads to the wanted prior."""
    with model._own_scope():
        context = LearnedContext(model.num_topics, fitted.ordered)
    context.set_weights(fitted.get_weights())
    model._replace_layer("context", context)
    scales, offsets = model.calibration.get_weights()[:2]
    scales[_ITEM], offsets[_ITEM] = 1, shift
    model.calibration.take_weights([scales, offsets])


class _Choice:
    """Compares Eq. 16, no context and a learned one, which it leaves in `context`."""

    def __init__(
        self,
        model: LogisticLDA,
        held_out: HeldOut,
        shift: np.ndarray | float,
        ordered: bool,
        train: bool,
        seed: int,
    ) -> None:
        self.corpus, self.ordered, self.seed = held_out.corpus, ordered, seed
        scales, offsets = model.calibration.get_weights()[:2]
        self.paper = scales[_ITEM] * held_out.paper + offsets[_ITEM] - shift
        self.alone = scales[_ALONE] * self.corpus.items + offsets[_ALONE] - shift

        self.context = LearnedContext(model.num_topics, ordered)
        self.no_context = LearnedContext(model.num_topics)
        self.no_context.bias.strengths.assign([0.0])
        for context in (self.context, self.no_context):
            context.log_scale.assign(np.log(scales[_ALONE]))
            context.offsets.assign(offsets[_ALONE] - shift)

        self.accuracies: dict[str, float] = {}  # of the items with labels
        self.present = self.corpus.weights > 0
        self.is_judge = self.corpus.item_documents % _JUDGE_ONE_IN == 0
        fewest = _FEWEST_ORDERED_ITEMS if ordered else _FEWEST_ITEMS
        self._has_enough = self.present.sum() >= fewest
        self._can_train = train and self.corpus.num_documents > 1

    def by_labels(self) -> str:
        known = self.present & (self.corpus.item_labels != UNKNOWN)
        if known.sum() >= _FEWEST_ITEM_LABELS:
            return self._by_item_labels(known)
        return self._by_document_labels()

    def without_labels(self) -> str:
        """Eq. 16 has no such likelihood. It stays where documents prove to be of one topic."""
        if not (self._can_train and self._has_enough):
            return "paper"
        kind = "none"

        def is_better(logits: np.ndarray, losses: np.ndarray) -> bool:
            nonlocal kind
            gain = -losses[self.is_judge & self.present].mean()
            if not self.ordered and gain > _PURE * math.log(logits.shape[1]):
                kind = "paper"
            return gain > 0 and kind != "paper"

        return "learned" if self._learn(False, is_better) else kind

    def _by_item_labels(self, known: np.ndarray) -> str:
        def brier(logits: np.ndarray, items: np.ndarray) -> float:
            errors = softmax(logits[items], axis=1)
            errors[np.arange(len(errors)), self.corpus.item_labels[items]] -= 1
            return np.square(errors).sum()

        def accuracy(logits: np.ndarray, items: np.ndarray) -> float:
            return float(np.mean(logits[items].argmax(axis=1) == self.corpus.item_labels[items]))

        fixed = {"paper": self.paper, "none": self.alone}
        kind = min(fixed, key=lambda name: brier(fixed[name], known))
        self.accuracies[kind], judges = accuracy(fixed[kind], known), known & self.is_judge

        def is_better(logits: np.ndarray, losses: np.ndarray) -> bool:
            self.accuracies["learned"] = accuracy(logits, judges)
            return brier(logits, judges) < brier(fixed[kind], judges)

        can_train = self._can_train and judges.any() and (known & ~judges).any()
        return "learned" if can_train and self._learn(True, is_better) else kind

    def _by_document_labels(self) -> str:
        labels = self.corpus.labels[self.corpus.item_documents]
        items = np.flatnonzero(self.present & (labels != UNKNOWN))
        if not (self._has_enough and len(items)):
            return "paper"
        alone = self.alone[items].argmax(axis=1)
        topics = _likely_topics(self.alone[items], labels[items])

        def helps(logits: np.ndarray, losses: np.ndarray | None = None) -> bool:
            """Unless its changes are clearly of too little use."""
            found = logits[items].argmax(axis=1)
            changed = np.flatnonzero(found != alone)
            benefits = topics[changed, found[changed]] - topics[changed, alone[changed]]
            return not Score(benefits, {}).beats(Score(np.full(len(changed), _LEAST_BENEFIT), {}))

        kind = "paper" if helps(self.paper) else "none"
        if self._can_train and (self.ordered or kind == "none") and self._learn(False, helps):
            return "learned"
        return kind

    def _learn(self, by_labels: bool, is_better: Callable[[np.ndarray, np.ndarray], bool]) -> bool:
        """Trains without the judges and, if the result `is_better`, goes on with them."""
        model = ContextModel(self.context, self.corpus, by_labels)
        documents = np.arange(self.corpus.num_documents)
        model.train(documents[documents % _JUDGE_ONE_IN > 0], self.seed)
        logits, losses = model.judge()
        if not (np.isfinite(logits).all() and is_better(logits, losses)):
            return False
        model.train(documents, self.seed)
        return True


def _likely_topics(alone: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Returns each item's probable topic, given its own logits and its document's label y.

    Suppose that y is the item's topic with probability ρ, and else any label, with the shares π:

        p(y | x) = ρ softmax(s · logits)_y + (1 − ρ) π_y

    Items that are sure of themselves and still differ from their document show that ρ is low. That
    is weak evidence, so the result is a mean over ρ's posterior, with the best s for each ρ.
    """
    rows = np.arange(len(labels))
    shares = (np.bincount(labels, minlength=alone.shape[1]) + 1) / (len(labels) + alone.shape[1])
    log_shares = np.log(shares, dtype=np.float32)
    evidence = alone.astype(np.float32) - log_shares

    def joint(log_scale: float, purity: float) -> np.ndarray:
        own = softmax(math.exp(log_scale) * evidence + log_shares, axis=1)
        found = own * (1 - purity) * shares[labels, None].astype(np.float32)
        found[rows, labels] += purity * own[rows, labels]
        return found

    def cost(log_scale: float, purity: float) -> float:
        return -np.log(joint(log_scale, purity).sum(axis=1)).sum(dtype=float)

    options = {"xatol": 0.03}
    fits = [minimize_scalar(cost, bounds=(-1, 3), args=(p,), options=options) for p in _PURITIES]
    topics = [normalize(joint(fit.x, p), "l1") for fit, p in zip(fits, _PURITIES, strict=True)]
    return np.average(topics, axis=0, weights=softmax([-fit.fun for fit in fits]))
