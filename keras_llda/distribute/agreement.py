"""Lets workers take one decision. All of them must call this function in the same turn."""

import tensorflow as tf


def on_any_worker(strategy: tf.distribute.Strategy, condition: bool) -> bool:
    if not strategy.extended._in_multi_worker_mode():
        return condition
    with tf.device("CPU:0"):
        return bool(strategy.reduce("SUM", tf.identity([int(condition)]), axis=None)[0])
