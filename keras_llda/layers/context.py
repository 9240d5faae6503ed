"""A layer that learns how far, and in what way, a document bears on its items."""

from collections.abc import Callable

import keras
import tensorflow as tf

from keras_llda.common.checks import check_count
from keras_llda.layers.base import Float32Layer, serializable
from keras_llda.ops.context import BANDS, Surroundings, most_recent, num_positions
from keras_llda.ops.losses import cross_entropy
from keras_llda.ops.memory import StreamStep

# With more topics, no validation set could fill a matrix of [topics, topics].
MOST_TOPICS_TO_MIX = 128


class _Bias(Float32Layer):
    """What an item's surroundings add to its logits, from its neighbours on 0, 1 or 2 sides."""

    def __init__(self, num_topics: int, sides: int, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.sides, count = sides, 1 + sides * len(BANDS)
        only_the_document = keras.initializers.Constant([1.0] + [0.0] * (count - 1))
        self.strengths = self._add("strengths", (count,), only_the_document)
        self.offsets = self._add("offsets", (num_topics,))
        self.mixing = self.positions = None
        if num_topics <= MOST_TOPICS_TO_MIX:
            self.mixing = self._add("mixing", (count, num_topics, num_topics))
        if sides:
            self.positions = self._add("positions", (num_positions(sides), num_topics))
        self.built = True

    def _add(self, name: str, shape: tuple, initializer: object = "zeros") -> keras.Variable:
        return self.add_weight(name=name, shape=shape, initializer=initializer)

    def of(self, around: Surroundings) -> tf.Tensor:
        features, bias = [around.of_document()], self.offsets.value
        if self.positions is not None:
            features += around.of_neighbours()
            bias = bias + tf.matmul(around.of_position(), self.positions.value)
        if self.mixing is None:
            return bias + tf.linalg.matvec(tf.stack(features, axis=-1), self.strengths.value)
        num_topics = self.offsets.shape[0]
        matrices = self.strengths.value[:, None, None] * tf.eye(num_topics) + self.mixing.value
        return bias + tf.matmul(tf.concat(features, -1), tf.reshape(matrices, [-1, num_topics]))


@serializable
class LearnedContext(Float32Layer):
    """Gives each item's logits in a context whose weights are learned. It generalises Eq. 16.

        g_dn = S f(x_dn) + b,   q_dn = softmax(g_dn)
        p̂_dn = softmax(g_dn + c + W ψ(½ + Σ_{m≠n} w_dm q_dm) + Σ_j U_j q_d,n+j + V position_n)

    S, W and each U_j are a multiple of the identity plus a matrix, so that a penalty on the matrix
    leaves "an item is like its neighbours". It starts from S = W = I and U = V = 0, which is close
    to the paper. Beyond 128 topics there are only the multiples.

    Pass it to `LogisticLDA` to train it with the encoder, on item labels. An encoder that can
    memorise its training set makes context look useless, so `keras_llda.learn_context` trains it
    on a validation set instead.

    Args:
        num_topics: K.
        ordered: Whether to add U and V, for the eight items on each side and the item's position.
            A second set of weights then reads only the earlier items, for `stream`.
        **kwargs: Those of any Keras layer, such as `name`.

    Shapes:
        - `logits`: f, [documents, items, topics].
        - `weights`: w, [documents, items], 0 for padding.
        - Output: the logits of p̂, [documents, items, topics].

    Examples:
        With W = −I, an item that says nothing takes the topic that the other lacks.

        >>> layer = keras_llda.layers.LearnedContext(num_topics=2)
        >>> _ = layer.bias.strengths.assign([-1.0])
        >>> logits = layer(np.array([[[20.0, 0.0], [0.0, 0.0]]]), np.ones((1, 2)))
        >>> print(tf.nn.softmax(logits)[0, 1].numpy().round(2))
        [0.12 0.88]
    """

    def __init__(self, num_topics: int, ordered: bool = False, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.num_topics, self.ordered = check_count("num_topics", num_topics, least=2), ordered
        self.log_scale = self.add_weight(name="log_scale", shape=(), initializer="zeros")
        self.offsets = self.add_statistic("offsets", (num_topics,), "zeros")
        self.mixing = None
        if num_topics <= MOST_TOPICS_TO_MIX:
            shape = num_topics, num_topics
            self.mixing = self.add_weight(name="mixing", shape=shape, initializer="zeros")
        self.bias = _Bias(num_topics, sides=2 if ordered else 0, name="bias")
        self.stream_bias = _Bias(num_topics, sides=1, name="stream_bias") if ordered else None
        self.built = True

    def _own_logits(self, logits: tf.Tensor) -> tf.Tensor:
        """g."""
        own = tf.exp(self.log_scale.value) * logits + self.offsets.value
        if self.mixing is None:
            return own
        centred = logits - tf.reduce_mean(logits, axis=-1, keepdims=True)
        return own + tf.matmul(centred, self.mixing.value)

    def _own_beliefs(self, logits: tf.Tensor) -> tf.Tensor:
        """q."""
        return tf.nn.softmax(self._own_logits(logits))

    def _in_context(self, logits: tf.Tensor, around: Surroundings) -> tf.Tensor:
        """As `call`, for items whose surroundings have been gathered elsewhere."""
        bias = self.bias if around.after is not None else self.stream_bias or self.bias
        return self._own_logits(logits) + bias.of(around)

    def call(self, logits: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        return self._in_context(
            logits, Surroundings.in_documents(self._own_beliefs(logits), weights)
        )

    def _stream(
        self,
        update: Callable[..., StreamStep],
        logits: tf.Tensor,
        weights: tf.Tensor,
        recent: tf.Tensor,
    ) -> StreamStep:
        """`update` is Algorithm 2 on given counts."""
        beliefs = self._own_beliefs(logits)

        def in_context(counts: tf.Tensor) -> tf.Tensor:
            return self._in_context(
                logits, Surroundings.in_stream(beliefs, weights, counts, recent)
            )

        step = update(self._own_logits(logits), weights, in_context=in_context)
        return step._replace(recent=most_recent(beliefs, weights, recent)) if self.ordered else step

    def _stream_losses(self, logits: tf.Tensor, weights: tf.Tensor, full: tf.Tensor) -> tf.Tensor:
        """Teaches `stream_bias` to foresee `full`, this layer's output, so it needs no labels."""
        if self.stream_bias is None:
            return tf.zeros_like(weights)
        own = tf.stop_gradient(self._own_logits(logits))
        beliefs = tf.nn.softmax(own)
        counts = tf.cumsum(beliefs * weights[..., None], axis=1, exclusive=True)
        bias = self.stream_bias.of(Surroundings.in_stream(beliefs, weights, counts, None))
        return cross_entropy(tf.nn.softmax(full), tf.nn.log_softmax(own + bias))

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "num_topics": self.num_topics, "ordered": self.ordered}
