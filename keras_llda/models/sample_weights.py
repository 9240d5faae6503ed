"""Keras's `sample_weight` and `class_weight`, as one weight for each row of a batch.

Keras's own handling assumes that `y` is one array, with a label for every row.
"""

from collections.abc import Mapping

import keras
import tensorflow as tf

from keras_llda.common.checks import check_count, check_number
from keras_llda.common.errors import InputError
from keras_llda.layers.base import Tensors, require
from keras_llda.models.inputs import Inputs, read_numbers, read_weights


def read_class_weight(
    class_weight: Mapping[int, float] | None, num_topics: int
) -> tuple[float, ...]:
    """Returns each topic's weight, which is 1 if it is not given."""
    if not isinstance(class_weight, Mapping | None):
        raise InputError(f"class_weight must be a dict like {{0: 2.5}}. Received: {class_weight!r}")
    weights = [1.0] * num_topics
    for topic, weight in (class_weight or {}).items():
        if check_count("A key of class_weight", topic, least=0) >= num_topics:
            raise InputError(f"A key of class_weight must be below num_topics. Received: {topic}")
        weights[topic] = check_number("A value of class_weight", weight, zero=True)
    return tuple(weights)


def read_sample_weight(sample_weight: Inputs | None, labels: tf.Tensor) -> tf.Tensor:
    """Returns a weight for each of `labels`, which is 1 if none is given."""
    if sample_weight is None:
        return tf.ones(tf.shape(labels))
    # Where y is a dictionary, Keras repeats the weights under each of its keys.
    copies = sample_weight.values() if isinstance(sample_weight, Mapping) else [sample_weight]
    first, *others = (read_weights("sample_weight", copy, labels.shape) for copy in copies)
    for other in others:
        require(other == first, "sample_weight must be one weight a document, for all of y.")
    return first


def weights_of_classes(class_weights: tuple[float, ...], labels: tf.Tensor) -> tf.Tensor:
    """Returns the weight of each label. An unknown one, −1, weighs 1."""
    # A lookup would fail on a label out of range, before the check that explains it.
    is_class = tf.one_hot(labels, len(class_weights))
    return tf.where(labels >= 0, tf.linalg.matvec(is_class, tf.constant(class_weights)), 1.0)


def with_sample_weight(batches: tf.data.Dataset, sample_weight: Inputs) -> tf.data.Dataset:
    """Adds to each batch the weights of its rows' documents, by their `document_id`."""
    x_spec, _, own_weights = keras.utils.unpack_x_y_sample_weight(batches.element_spec)
    has_ids = isinstance(x_spec, Mapping) and "document_id" in x_spec
    if own_weights is not None or not has_ids:
        raise InputError(
            "With a dataset, sample_weight needs batches of (x, y) with a 'document_id', as "
            "document_batches makes them. Or yield (x, y, sample_weight) instead."
        )
    vector = tf.TensorShape([None])
    weights = read_weights("sample_weight", sample_weight, vector)

    def add_weights(x: Tensors, y: Inputs | None = None) -> tuple[Inputs | None, ...]:
        ids = read_numbers("document_id", x["document_id"], tf.int32, vector)
        known = (ids >= 0) & (ids < tf.size(weights))
        with tf.control_dependencies(require(known, "sample_weight needs a weight a document.")):
            return x, y, tf.gather(weights, ids)

    return batches.map(add_weights)
