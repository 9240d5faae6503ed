"""From a batch as users pass it to the logits of its items."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from keras_llda.errors import InputError

_X_KEYS = ("items", "weights", "document_id", "document_size")
_Y_KEYS = ("labels", "item_labels")


class Batch(NamedTuple):
    items: Any
    weights: tf.Tensor | None
    labels: tf.Tensor
    item_labels: tf.Tensor | None
    document_ids: tf.Tensor | None
    document_sizes: tf.Tensor | None


class DocumentEncoder(keras.layers.Layer):
    """An encoder that is handed whole documents, where any other gets a flat batch of items.

    That lets it split a text into items, or pack the words of many short texts into one row.
    """

    num_outputs: int

    def preprocess(self, items: Any, weights: tf.Tensor) -> tuple[Any, tf.Tensor]:
        """Turns raw items into what `call` takes, and leaves prepared ones as they are."""
        return items, weights

    def call(self, items: Any, weights: tf.Tensor, training: bool = False) -> tf.Tensor:
        """Returns [documents, items, num_outputs]. `weights` is [documents, items]."""
        raise NotImplementedError


def read_batch(x: Any, y: Any, num_topics: int) -> Batch:
    """Checks a batch's keys and labels, and gives its tensors their types."""
    x = x if isinstance(x, Mapping) else {"items": x}
    y = y if isinstance(y, Mapping) else {"labels": y}
    if "items" not in x or set(x) - set(_X_KEYS) or set(y) - set(_Y_KEYS):
        raise InputError(
            f"x must hold 'items' and may hold {_X_KEYS[1:]}; y may hold {_Y_KEYS}. "
            f"Received: x with {list(x)}, y with {list(y)}"
        )

    def typed(source: Mapping[str, Any], key: str, dtype: tf.DType) -> tf.Tensor | None:
        return None if source.get(key) is None else tf.cast(source[key], dtype)

    items = x["items"]
    if isinstance(items, Mapping):
        items = {name: tf.convert_to_tensor(part) for name, part in items.items()}
    else:
        items = tf.convert_to_tensor(items)
    num_rows = tf.shape(tf.nest.flatten(items)[0])[:1]
    labels, item_labels = (typed(y, key, tf.int32) for key in _Y_KEYS)
    for known in (labels, item_labels):
        if known is not None:
            tf.debugging.assert_less(known, num_topics, "A label must be below num_topics.")
    return Batch(
        items,
        typed(x, "weights", tf.float32),
        tf.fill(num_rows, -1) if labels is None else tf.reshape(labels, num_rows),
        item_labels,
        typed(x, "document_id", tf.int32),
        typed(x, "document_size", tf.float32),
    )


def encode_items(
    encoder: keras.layers.Layer, items: Any, weights: tf.Tensor | None, training: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the encoder's output, [documents, items, width], and the items' weights."""
    first = tf.nest.flatten(items)[0]
    if first.shape.rank is not None and first.shape.rank < 2:
        raise InputError(f"items must be shaped [documents, items, ...]. Received: {first.shape}")
    if weights is None:
        is_text = first.dtype == tf.string and first.shape.rank == 2
        weights = tf.cast(first != "", tf.float32) if is_text else tf.ones(tf.shape(first)[:2])
    if isinstance(encoder, DocumentEncoder):
        items, weights = encoder.preprocess(items, weights)
        return encoder(items, weights=weights, training=training), weights

    outputs = encoder(tf.nest.map_structure(_merge_leading_axes, items), training=training)
    if outputs.shape.rank != 2:
        raise InputError(f"The encoder must return one vector an item. Received: {outputs.shape}")
    shape = tf.shape(weights)
    outputs = tf.reshape(outputs, [shape[0], shape[1], outputs.shape[-1]])
    # An encoder may return NaN for padding, which a weight of 0 would not remove.
    return tf.where(weights[..., None] > 0, outputs, tf.zeros_like(outputs)), weights


def _merge_leading_axes(items: tf.Tensor) -> tf.Tensor:
    shape = tf.shape(items)
    flat = tf.reshape(items, tf.concat([[shape[0] * shape[1]], shape[2:]], axis=0))
    return tf.ensure_shape(flat, [None, *items.shape[2:]])
