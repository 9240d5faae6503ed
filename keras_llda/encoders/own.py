"""Any Keras layer as an encoder."""

import dataclasses
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from keras_llda.common.errors import InputError
from keras_llda.common.plan import Plan
from keras_llda.data.corpus import Corpus
from keras_llda.data.documents import Documents
from keras_llda.encoders.base import Encoder
from keras_llda.encoders.vectors import VectorEncoder
from keras_llda.layers.base import serializable
from keras_llda.layers.head import TopicHead
from keras_llda.models.inputs import encode_each
from keras_llda.text.tokenizer import as_tensor

# It may be a large network.
MOST_ITEMS = 1024


@serializable
class LayerEncoder(Encoder):
    """A user's layer, which maps a flat batch of items to vectors, under a dense layer.

    Args:
        item_shape: Of one item.
        item_dtype: The name of its type.
    """

    most_items = MOST_ITEMS

    def __init__(
        self,
        layer: keras.Layer,
        num_topics: int,
        item_shape: tuple[int, ...],
        item_dtype: str,
        head: TopicHead | None = None,
        **kwargs: object,
    ) -> None:
        super().__init__(**{"autocast": False, **kwargs})
        self.layer, self.num_outputs = layer, num_topics
        self.head = head or TopicHead(num_topics)
        self.supports_jit = False
        self.item_spec = tf.TensorSpec(item_shape, item_dtype)
        self.dimensions = item_shape[-1] if len(item_shape) == 1 else 0
        try:
            self.call(tf.zeros([1, 1, *item_shape], item_dtype), tf.ones([1, 1]))
        except InputError:
            raise
        except (TypeError, ValueError, tf.errors.OpError) as error:
            raise InputError(
                f"The encoder must take a batch of these items, {item_dtype} of shape "
                f"{(None, *item_shape)}. It raised: {error}"
            ) from error
        if not self.trainable_weights:
            raise InputError("The encoder has one output a topic and no weights, so cannot learn.")
        self.built = True

    @classmethod
    def around(
        cls, layer: keras.Layer, corpus: Corpus, num_topics: int, head: TopicHead | None = None
    ) -> Self:
        example = as_items(corpus.items[:1])
        return cls(layer, num_topics, tuple(example.shape[1:]), example.dtype.name, head)

    @property
    def has_closed_form(self) -> bool:  # type: ignore[override]
        """A frozen layer is taken to be pretrained, so its vectors are worth reading."""
        return not self.layer.trainable_weights

    def initialize(self, documents: Documents, plan: Plan) -> None:
        """Sets the dense layer as a `VectorEncoder` of the layer's vectors would be set."""
        vectors = documents.cached(self, lambda: self._embedded(documents.sample))
        linear = VectorEncoder.from_corpus(vectors.sample, self.num_outputs)
        linear.initialize(vectors.without(documents.held_out), plan)
        *slopes, bias = linear.kernel.numpy()
        kernel = linear.scale.numpy()[:, None] * slopes
        self.head.set_weights([kernel, bias - linear.mean.numpy() @ kernel])

    def _embedded(self, corpus: Corpus) -> Documents:
        batches = np.split(corpus.items, range(MOST_ITEMS, len(corpus.items), MOST_ITEMS))
        vectors = np.concatenate([self.layer(as_items(batch)) for batch in batches], dtype="f")
        vectors[corpus.weights == 0] = 0
        return Documents(dataclasses.replace(corpus, items=vectors))

    def call(self, items: tf.Tensor, weights: tf.Tensor, training: bool = False) -> tf.Tensor:
        return self.head(encode_each(self.layer, items, weights, training))

    def get_config(self) -> dict[str, object]:
        return {
            **super().get_config(),
            "layer": keras.saving.serialize_keras_object(self.layer),
            "num_topics": self.num_outputs,
            "item_shape": self.item_spec.shape.as_list(),
            "item_dtype": self.item_spec.dtype.name,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        # Keras would hand the wrapper's own flag down, and so unfreeze the layer.
        config = {name: value for name, value in config.items() if name != "trainable"}
        return cls(**config | {"layer": keras.saving.deserialize_keras_object(config["layer"])})


def as_items(items: np.ndarray) -> tf.Tensor:
    """Returns some items of a corpus as a layer takes them."""
    if items.dtype == object:
        return tf.reshape(as_tensor(items.ravel()), items.shape)
    return tf.constant(items, tf.float32 if items.dtype.kind == "f" else None)
