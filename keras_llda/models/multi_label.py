"""A model whose documents may have several labels."""

from typing import Any, NoReturn

import keras
import tensorflow as tf

from keras_llda.common.errors import InputError
from keras_llda.layers.base import Tensors, serializable
from keras_llda.layers.calibration import SetCalibration
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.objectives import LabelSets, Objective
from keras_llda.ops.beliefs import Beliefs, weighted_sum
from keras_llda.ops.evidence import Evidence
from keras_llda.ops.proportions import as_shares

_OVERALL = 0.5  # the weight of what all items say together
# Sums of exponentials then stay within float32.
_LARGEST_LOGIT, _TINY = 60.0, 1e-30


@serializable
class MultiLabelLDA(LogisticLDA):
    """Gives each label its own probability. One item that carries a label is enough for it.

        z_dk = ln Σ_n exp(f_k(x_dn) + b_k) + ½ · the mean of f_k(x_dn),   p_dk = σ(z_dk)

    b_k is `calibration.item_odds`, which `initialize` sets from how common the label is.
    For words, the mean is Σ_n w_dn f_k / ‖w_d‖. An item's probability of a label is p_dk times
    the chance that this item is one that carries it, so a word that carries none has low ones.

    Its arguments and shapes are those of `LogisticLDA`, and its objective is `LabelSets`. The
    outputs also hold `document_topics`, [documents, topics], which marks the most probable label
    and all that reach `calibration.thresholds`. `keras_llda.calibrate` chooses those.

    Examples:
        The first item carries label 0, and the second label 2.

        >>> logits = np.array([[[12.0, -5.0, -5.0], [-5.0, -5.0, 12.0]]])
        >>> beliefs = keras_llda.MultiLabelLDA(keras.layers.Identity(), num_topics=3)(logits)
        >>> print(beliefs["document_topics"].numpy())
        [[ True False  True]]
        >>> print(beliefs["item_probabilities"].numpy().argmax(axis=-1))
        [[0 2]]
    """

    _has_context = _streams = False
    has_label_sets = True

    def __init__(
        self,
        encoder: keras.layers.Layer,
        num_topics: int,
        objective: Objective | None = None,
        **kwargs: Any,
    ) -> None:
        objective = LabelSets() if objective is None else objective
        super().__init__(encoder, num_topics, objective, **kwargs)

    def stream(self, *args: object, **kwargs: object) -> NoReturn:
        raise InputError("A model of several labels reads whole documents, so it has no stream.")

    def _new_calibration(self) -> SetCalibration:
        return SetCalibration(self.num_topics)

    def _infer(self, logits: tf.Tensor, weights: tf.Tensor) -> Beliefs:
        """The items' field is the logarithm of their chance to carry a label that is present."""
        alone = logits + self.calibration.item_odds.value
        present = tf.cast(weights > 0, tf.float32)
        odds = weighted_sum(tf.exp(tf.minimum(alone, _LARGEST_LOGIT)), present)
        squares = tf.reduce_sum(tf.square(weights), axis=1, keepdims=True)
        lengths = tf.sqrt(squares) if self._has_words else squares
        mean = tf.math.divide_no_nan(weighted_sum(logits, weights), lengths)
        of_any = tf.math.log(odds + _TINY)
        carries = tf.minimum(tf.math.log_sigmoid(alone) - tf.math.log_sigmoid(of_any)[:, None], 0)
        return Beliefs(of_any + _OVERALL * mean, carries, alone + _OVERALL * logits)

    def _probabilities(self, logits: tf.Tensor) -> tf.Tensor:
        return self._merged(tf.sigmoid(logits))

    def _merged(self, values: tf.Tensor) -> tf.Tensor:
        """Labels of one name take the largest of their values."""
        columns = self._name_numbers()
        if max(columns) + 1 == self.num_topics:
            return values
        by_topic = tf.math.unsorted_segment_max(tf.transpose(values), columns, max(columns) + 1)
        return tf.transpose(by_topic)

    def _proportions(self, beliefs: Beliefs, evidence: Evidence) -> tf.Tensor:
        items = self._probabilities(self.calibration(beliefs).item)
        return as_shares(weighted_sum(items, evidence.weights))

    def _further_outputs(self, calibrated: Beliefs) -> Tensors:
        logits = calibrated.document
        is_top = tf.one_hot(tf.argmax(logits, axis=-1), self.num_topics) > 0
        is_chosen = is_top | (tf.sigmoid(logits) >= self.calibration.thresholds.value)
        return {"document_topics": self._merged(tf.cast(is_chosen, tf.float32)) > 0}
