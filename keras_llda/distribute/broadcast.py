"""Hands the chief's results to every worker, as other processors may round differently."""

from typing import TypeVar

import tensorflow as tf

from keras_llda.common.packing import pack, unpack
from keras_llda.distribute.strategies import from_chief

Value = TypeVar("Value")


def broadcast(strategy: tf.distribute.Strategy, value: Value) -> Value:
    """Takes lists and dictionaries of plain values and arrays."""
    if strategy.num_replicas_in_sync == 1:
        return value
    return unpack(from_chief(strategy, pack(value)))
