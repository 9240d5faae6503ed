"""Lets Keras join the predictions of batches whose rows differ in width."""

import numpy as np
import tensorflow as tf

_WIDTHS = "row_widths"


def flatten_items(outputs: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    """Gives each item a row of its own, in the outputs whose names start with "item"."""
    shape = tf.shape(outputs["item_weights"])
    flat = {
        name: tf.reshape(values, [-1, *values.shape[2:]]) if name.startswith("item") else values
        for name, values in outputs.items()
    }
    return {**flat, _WIDTHS: tf.fill(shape[:1], shape[1])}


def pad_items(flat: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Undoes `flatten_items` for any number of batches, padding with zeros to the widest row."""
    outputs = dict(flat)
    widths = outputs.pop(_WIDTHS)
    filled = np.arange(widths.max(initial=0)) < widths[:, None]
    for name, values in outputs.items():
        if name.startswith("item"):
            outputs[name] = np.zeros(filled.shape + values.shape[1:], values.dtype)
            outputs[name][filled] = values
    return outputs
