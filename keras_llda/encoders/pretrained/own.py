"""A user's network for images, behind the decoding and the cache that pretrained ones have."""

from typing import Any, Self

import keras
import tensorflow as tf

from keras_llda.common.errors import InputError
from keras_llda.encoders.base import copy_layer
from keras_llda.encoders.pretrained.image_backbone import ImageBackbone
from keras_llda.layers.base import serializable


@serializable
class LayerBackbone(ImageBackbone):
    """Hands a network the centre of each image, at its own size, with values from 0 to 255."""

    # Its weights may be random, so they have further to go than a pretrained network's.
    default_learning_rate, most_epochs = 1e-3, 20
    frozen_weights: frozenset[int] = frozenset()

    @classmethod
    def around(cls, network: keras.Layer) -> Self:
        inputs = getattr(network, "inputs", None) or []
        shape: tuple = inputs[0].shape if len(inputs) == 1 else ()
        if len(shape) != 4 or None in shape[1:] or shape[3] != 3:
            raise InputError(
                "An encoder of images must begin with keras.Input((height, width, 3))."
            )
        network = copy_layer(network)
        network = keras.Model(network.inputs[0], network.outputs[0])
        if len(network.output.shape) != 2:
            raise InputError(
                f"The encoder must return one vector an item. Received: {network.output.shape}"
            )
        frozen = frozenset(id(weight) for weight in network.non_trainable_weights)
        backbone = cls(network, shape[1:3], max(shape[1:3]), "bilinear", [1] * 3, [0] * 3)
        backbone.frozen_weights = frozen
        return backbone

    @property
    def can_learn(self) -> bool:  # type: ignore[override]
        return len(self.frozen_weights) < len(self.network.weights)

    @property
    def trainable(self) -> bool:
        return self._trainable

    @trainable.setter
    def trainable(self, value: bool) -> None:
        """What the user froze stays frozen."""
        keras.Layer.trainable.fset(self, value)
        for weight in self.network.weights:
            if id(weight) in self.frozen_weights:
                weight.trainable = False

    def encode(self, prepared: tf.Tensor, training: bool = False) -> tf.Tensor:
        return tf.cast(self.network(prepared, training=training), tf.float32)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config | {"network": keras.saving.deserialize_keras_object(config["network"])})
