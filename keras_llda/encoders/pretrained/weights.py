"""Reads a model's tensors from safetensors files, whichever class of transformers saved them."""

import numpy as np

from keras_llda.encoders.pretrained.sources import Source, import_extra

_WORDS = "embeddings.word_embeddings.weight"
_OLD_NAMES = {"LayerNorm.gamma": "LayerNorm.weight", "LayerNorm.beta": "LayerNorm.bias"}


class Weights:
    """Finds tensors by the names that they have in the network alone, without a task's head."""

    def __init__(self, source: Source) -> None:
        self._source = source
        safetensors = import_extra("safetensors")
        files = [safetensors.safe_open(path, "np") for path in source.weight_files()]
        stored = {name: file for file in files for name in file.keys()}  # noqa: SIM118
        # Under a head, every name begins with the network's, as in "bert.embeddings".
        prefixes = [name.removesuffix(_WORDS) for name in stored if name.endswith(_WORDS)]
        prefix = min(prefixes, key=len, default="")
        self._places = {_plain(name, prefix): (file, name) for name, file in stored.items()}

    def __contains__(self, name: str) -> bool:
        return self._key(name) in self._places

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self:
            raise self._source.unsupported(f"its weights have no {self._key(name)}")
        file, stored_name = self._places[self._key(name)]
        return file.get_tensor(stored_name).astype(np.float32, copy=False)

    def _key(self, name: str) -> str:
        return _plain(name, f"{self._source.architecture}.")


def _plain(name: str, prefix: str) -> str:
    for old, new in _OLD_NAMES.items():
        name = name.replace(old, new)
    return name.removeprefix(prefix)
