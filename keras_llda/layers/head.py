"""The step from an encoder's vectors to the logits f."""

import tensorflow as tf

from keras_llda.layers.base import Float32Layer


class TopicHead(Float32Layer):
    """A dense layer, unless the vectors already have one entry a topic."""

    def __init__(self, num_topics: int, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.num_topics = num_topics
        self.width: int | None = None

    def build(self, input_shape: tuple[int | None, ...]) -> None:
        self.width = input_shape[-1]
        if self.width != self.num_topics:
            self.kernel = self.add_weight(name="kernel", shape=(self.width, self.num_topics))
            self.bias = self.add_weight(name="bias", shape=(self.num_topics,), initializer="zeros")

    def call(self, vectors: tf.Tensor) -> tf.Tensor:
        vectors = tf.cast(vectors, tf.float32)
        if self.width == self.num_topics:
            return vectors
        return tf.matmul(vectors, self.kernel.value) + self.bias.value
