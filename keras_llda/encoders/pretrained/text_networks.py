"""Builds the network of a text model that transformers, or a library on top of it, has saved."""

from collections.abc import Callable

import keras
import numpy as np

from keras_llda.encoders.pretrained.mpnet import MPNet
from keras_llda.encoders.pretrained.sources import STATIC, Source, import_extra
from keras_llda.encoders.pretrained.weights import Weights

# keras-hub's converters assume these, whatever the config says.
_ASSUMED = {
    "hidden_act": ("gelu", "gelu_new"),
    "activation": ("gelu",),
    "position_embedding_type": ("absolute",),
}
_STATIC_WINDOW = 2048  # Any will do, as the mean of the pieces is that of all their tokens.


def check_network(source: Source) -> None:
    for key, values in _ASSUMED.items():
        if source.config.get(key, values[0]) not in values:
            raise source.unsupported(f"its {key} is {source.config[key]}")


def load_network(source: Source) -> tuple[keras.Model, int]:
    """Returns a network as `TextBackbone` takes it, and the most tokens that it can read."""
    load = {STATIC: _static, "mpnet": _mpnet}.get(source.architecture, _converted)
    return load(source, Weights(source))


def _static(source: Source, weights: Weights) -> tuple[keras.Model, int]:
    """A table with a vector for each token."""
    table = weights["embedding.weight" if "embedding.weight" in weights else "embeddings"]
    if "mapping" in weights:  # Tokens share the vectors of a quantised vocabulary.
        table = table[weights["mapping"].astype(int)]
    if "weights" in weights:
        table = table * weights["weights"][:, None]
    layer = keras.layers.Embedding(*table.shape, "zeros", name="token_embedding")
    ids = _input("token_ids")
    network = keras.Model({"token_ids": ids}, layer(ids), name="static")
    layer.embeddings.assign(table)
    return network, _STATIC_WINDOW


def _mpnet(source: Source, weights: Weights) -> tuple[keras.Model, int]:
    layer = MPNet.from_transformers(source.config, weights)
    inputs = {name: _input(name) for name in ("token_ids", "padding_mask")}
    return keras.Model(inputs, layer(*inputs.values()), name="network"), layer.max_length


def _converted(source: Source, weights: Weights) -> tuple[keras.Model, int]:
    """keras-hub knows where each tensor goes, but only for one layout of each architecture."""
    module = f"convert_{source.architecture.replace('-', '_')}"
    converter = import_extra(f"keras_hub.src.utils.transformers.{module}")
    config = converter.convert_backbone_config(source.config)
    if source.architecture == "bert":
        config["num_segments"] = source.config.get("type_vocab_size", 2)
    network = converter.backbone_cls(**config, dtype="float32")
    converter.convert_weights(network, _Loader(weights), source.config)
    return network, network.max_sequence_length


def _input(name: str) -> keras.KerasTensor:
    return keras.Input((None,), dtype="int32", name=name)


class _Loader:
    """What keras-hub's converters read tensors through."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights

    def get_tensor(self, name: str) -> np.ndarray:
        return self.weights[name]

    def port_weight(
        self, keras_variable: keras.Variable, hf_weight_key: str, hook_fn: Callable | None = None
    ) -> None:
        shape = list(keras_variable.shape)
        if "pooler" in hf_weight_key:  # No vector depends on it, and many models lack it.
            keras_variable.assign(np.zeros(shape, np.float32))
            return
        tensor = self.weights[hf_weight_key]
        keras_variable.assign(hook_fn(tensor, shape) if hook_fn else tensor)
