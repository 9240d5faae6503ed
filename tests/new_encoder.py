"""All that a new encoder takes: a nearest-centroid one, with its closed form and defaults."""

import keras
import numpy as np
import tensorflow as tf

from keras_llda.encoders import Defaults, Encoder


@keras.saving.register_keras_serializable("tests")
class Centroids(Encoder):
    """f_k(x) = −‖x − c_k‖²."""

    has_closed_form = True
    defaults_with_labels = Defaults(smoothing=1.0, concentration=0.75, iterations=2)

    def __init__(self, dimensions, num_topics, **kwargs):
        super().__init__(**kwargs)
        self.dimensions, self.num_outputs = dimensions, num_topics
        self.item_spec = tf.TensorSpec([dimensions])
        self.centres = self.add_weight((num_topics, dimensions), "zeros")

    @classmethod
    def from_corpus(cls, corpus, num_topics):
        return cls(corpus.items.shape[1], num_topics)

    def initialize(self, documents, plan):
        corpus = documents.sample.subset(documents.sampled)
        labels = corpus.labels[corpus.item_documents]
        means = [corpus.items[labels == topic].mean(axis=0) for topic in range(self.num_outputs)]
        self.centres.assign(np.array(means))

    def call(self, items, weights, training=False):
        distances = tf.cast(items, tf.float32)[..., None, :] - self.centres
        return -tf.reduce_sum(tf.square(distances), axis=-1)

    def get_config(self):
        own = {"dimensions": self.dimensions, "num_topics": self.num_outputs}
        return super().get_config() | own
