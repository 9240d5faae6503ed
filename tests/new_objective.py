"""All that a new objective takes: the Brier loss of a document's belief, with its defaults."""

import keras
import tensorflow as tf

from keras_llda.objectives import Objective, global_mean


@keras.saving.register_keras_serializable("tests")
class Brier(Objective):
    needs_labels = True
    default_learning_rate = 0.35

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.brier = keras.metrics.Mean(name="brier")

    def call(self, batch, prediction, training=False):
        beliefs = tf.nn.softmax(prediction.document)
        losses = tf.reduce_sum(tf.square(beliefs - tf.one_hot(batch.labels, beliefs.shape[-1])), 1)
        return global_mean(losses, tf.cast(batch.labels >= 0, tf.float32), self.brier), {}
