"""The layers that turn beliefs into probabilities that can be taken at their word."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from keras_llda.layers.base import Float32Layer
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.evidence import LEAST_TRUST, Evidence, doubted, strength, trust
from keras_llda.ops.memory import StreamStep

_DOCUMENT, _ITEM, _ALONE = range(3)
# Few of a document's items carry any one of its labels.
_USUAL_LOG_RATE, _LOG_SHARE_OF_ITEMS, _LEAST_RATE = -3.5, -3.5, 1e-4
Update = Callable[[tf.Tensor, tf.Tensor], StreamStep]


class Calibration(Float32Layer):
    """Scales and shifts the logits of each kind of belief. It changes nothing until fitted.

    The shift is where the class prior enters: inside f, n items would count it n times.
    """

    def __init__(self, num_topics: int, **kwargs: object) -> None:
        super().__init__(**kwargs)
        kinds = len(Beliefs._fields)
        self.scales = self.add_statistic("scales", (kinds,), "ones")
        self.offsets = self.add_statistic("offsets", (kinds, num_topics), "zeros")
        self.built = True

    def call(self, beliefs: Beliefs, evidence: Evidence | None = None) -> Beliefs:
        return Beliefs(*(self._scaled(kind, logits) for kind, logits in enumerate(beliefs)))

    def shifted(self, beliefs: Beliefs) -> Beliefs:
        """Adds only the offsets. Sharp scales would leave training no gradient."""
        return Beliefs(*(logits + self.offsets[kind] for kind, logits in enumerate(beliefs)))

    def stream(
        self,
        update: Update,
        logits: tf.Tensor,
        weights: tf.Tensor,
        counts: tf.Tensor,
        evidence: Evidence,
    ) -> StreamStep:
        """Calibrates `update(logits, weights)`, which adds new items to `counts`."""
        step = update(logits, weights)
        document = self._scaled(_DOCUMENT, step.document)
        return step._replace(document=document, item=self._scaled(_ITEM, step.item))

    def take_weights(self, weights: list[np.ndarray]) -> None:
        """Takes those that it has in common with another calibration."""
        for variable, value in zip(self.weights, weights, strict=False):
            variable.assign(value)

    def _scaled(self, kind: int, logits: tf.Tensor) -> tf.Tensor:
        return self.scales[kind] * logits + self.offsets[kind]


class EvidenceCalibration(Calibration):
    """Also follows how much a text says, and how much of that the model knows.

        p = q · softmax(t · scale · logits + offsets) + (1 − q) / K

    t is the `strength` of the evidence and q the `trust` in it. A document of one item has no
    context, so it and its item both get that item's belief alone.

    Args:
        of_words: Whether the items are a text's words, which have no evidence of their own.
    """

    def __init__(self, num_topics: int, of_words: bool, **kwargs: object) -> None:
        super().__init__(num_topics, **kwargs)
        self.of_words = of_words
        self.enough = self.add_statistic("enough", (), "ones")
        self.exponent = self.add_statistic("exponent", (), "zeros")
        self.least_share = self.add_statistic("least_share", (), "zeros")
        self.built = True

    def call(self, beliefs: Beliefs, evidence: Evidence | None = None) -> Beliefs:
        if evidence is None:
            return super().call(beliefs)
        t, q = self._factors(evidence.document)
        q = tf.where(evidence.size[:, None] > 0, q, LEAST_TRUST)
        document = self._tempered(_DOCUMENT, beliefs.document, t, q)
        item = self._tempered(_ITEM, beliefs.item, t[:, None], q[:, None])
        if self.of_words:
            return Beliefs(document, item, self._scaled(_ALONE, beliefs.item_alone))
        is_lone = tf.equal(evidence.size, 1)[:, None]
        lone = self._tempered(_ALONE, evidence.summed_logits, t, q)
        return Beliefs(
            tf.where(is_lone, lone, document),
            tf.where(is_lone[:, None], lone[:, None], item),
            self._tempered(_ALONE, beliefs.item_alone, *self._factors(evidence.item)),
        )

    def stream(
        self,
        update: Update,
        logits: tf.Tensor,
        weights: tf.Tensor,
        counts: tf.Tensor,
        evidence: Evidence,
    ) -> StreamStep:
        """The caller keeps only counts, so a text adds t times its logits, with weight q.

        Answers are then doubted until the counts are worth one trusted text.
        """
        t, q = self._factors(evidence.document[:, None] if self.of_words else evidence.item)
        trusted = q[..., 0] * weights
        step = super().stream(update, t * logits, trusted, counts, evidence)
        before = tf.reduce_sum(counts, axis=1, keepdims=True)
        texts = q[..., 0] * tf.sign(evidence.size)[:, None] if self.of_words else trusted
        by_item = tf.clip_by_value(before + tf.cumsum(texts, axis=1), LEAST_TRUST, 1)
        in_all = tf.clip_by_value(before + tf.reduce_sum(texts, 1, keepdims=True), LEAST_TRUST, 1)
        item = doubted(step.item, by_item[..., None])
        return step._replace(document=doubted(step.document, in_all), item=item)

    def _factors(self, evidence: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        t = strength(evidence, self.enough.value, self.exponent.value)
        return t, trust(evidence, self.least_share.value)

    def _tempered(self, kind: int, logits: tf.Tensor, t: tf.Tensor, q: tf.Tensor) -> tf.Tensor:
        return doubted(self._scaled(kind, t * logits), q)


class SetCalibration(Calibration):
    """For several labels a document. A label is predicted if it reaches its threshold."""

    def __init__(self, num_topics: int, **kwargs: object) -> None:
        super().__init__(num_topics, **kwargs)
        half = keras.initializers.Constant(0.5)
        self.thresholds = self.add_statistic("thresholds", (num_topics,), half)
        rare = keras.initializers.Constant(_USUAL_LOG_RATE + _LOG_SHARE_OF_ITEMS)
        self.item_odds = self.add_statistic("item_odds", (num_topics,), rare)

    def set_rates(self, rates: np.ndarray) -> None:
        """Sets an item's log odds of each label, before it is read, from the documents' rates."""
        self.item_odds.assign(np.log(rates + _LEAST_RATE) + _LOG_SHARE_OF_ITEMS)

    def call(self, beliefs: Beliefs, evidence: Evidence | None = None) -> Beliefs:
        """`beliefs.item` is the log chance that the item carries a label that its document has."""
        document = self._scaled(_DOCUMENT, beliefs.document)
        log_item = tf.minimum(tf.math.log_sigmoid(document)[:, None] + beliefs.item, -1e-7)
        item = log_item - tf.math.log(-tf.math.expm1(log_item))
        return Beliefs(document, item, self._scaled(_ALONE, beliefs.item_alone))

    def shifted(self, beliefs: Beliefs) -> Beliefs:
        """`item_odds` takes the place of the offsets."""
        return beliefs
