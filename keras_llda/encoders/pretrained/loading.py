"""Loads a pretrained network by name."""

import json
import os
import re
from pathlib import Path

from keras_llda.common.errors import InputError
from keras_llda.encoders.pretrained.backbone import Backbone, in_float32
from keras_llda.encoders.pretrained.image_loading import load_image_backbone
from keras_llda.encoders.pretrained.sources import (
    DEFAULT_ENCODERS,
    STATIC,
    Kind,
    Source,
    import_extra,
    summary,
)
from keras_llda.encoders.pretrained.text_loading import load_text_backbone

# The families whose output is known to pool into one vector. RoBERTa is left out, as keras-hub's
# byte-pair tokeniser fails with tokenizers 1.0.
_CONVOLUTIONAL = ("densenet", "efficientnet", "mobilenet", "resnet")
_FAMILIES = {
    "text": ("albert", "bert", "distilbert", STATIC, "mpnet", "xlmroberta"),
    "image": (*_CONVOLUTIONAL, "deit", "dinov2", "vit"),
}


def load_backbone(name: str | os.PathLike, kind: Kind) -> Backbone:
    """Returns a frozen network that preprocesses, pools and normalises as its publisher does.

    Args:
        name: A keras-hub preset, an `hf://` name, or a folder that holds a model of either sort.
        kind: What it must read: "text" or "image".

    Raises:
        InputError: If keras-hub is missing, or the model is out of reach, damaged, unsupported or
            of the other kind.
    """
    if kind not in _FAMILIES:
        raise InputError(f"kind must be 'text' or 'image'. Received: {kind!r}")
    source = Source(name, kind)
    try:
        _check_family(source)
        with in_float32():
            return load_text_backbone(source) if kind == "text" else load_image_backbone(source)
    except InputError:
        raise
    except Exception as error:  # A damaged file surfaces as nearly any error.
        reason = f"Cannot load the encoder {source.name} ({summary(error)})."
        raise InputError(f"{reason} {_advice(source, error)}") from error


def _advice(source: Source, error: Exception) -> str:
    """Asks for another download only where that can help."""
    if isinstance(error, PermissionError):
        return "Check that you may read its files."
    if damaged := next(filter(_is_damaged, source.local_files()), None):
        return f"Its file {damaged.name} is damaged. Download it again."
    if isinstance(error, FileNotFoundError):
        source.check_weights()
        return "Download or copy the whole model again, with its folders."
    return (
        f"No damage was found in its files. Pass another, such as {DEFAULT_ENCODERS[source.kind]}."
    )


def _is_damaged(path: Path) -> bool:
    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix == ".safetensors":
            import_extra("safetensors").safe_open(path, "np")
        else:
            import_extra("h5py").File(path).close()
    except Exception:  # Each library has errors of its own.
        return True
    return False


def _check_family(source: Source) -> None:
    family = source.architecture.lower().removesuffix("backbone").replace("-", "")
    if source.library == "timm":
        family = re.split(r"v?\d|_", family)[0]  # "resnet18", "mobilenetv3_small_100"
    kinds = [kind for kind, families in _FAMILIES.items() if family in families]
    if not kinds:
        known = ", ".join(_FAMILIES[source.kind])
        reason = f"its architecture is {source.architecture}, and not one of {known}"
        raise source.unsupported(reason)
    if source.kind not in kinds:
        raise InputError(
            f"The encoder {source.name} reads {kinds[0]}s, but the items are {source.kind}s. "
            f"Pass one for {source.kind}s, such as {DEFAULT_ENCODERS[source.kind]}."
        )
    wanted = "timm" if family in _CONVOLUTIONAL else "transformers"
    if (given := source.library) not in ("keras-hub", wanted):
        raise source.unsupported(f"keras-hub reads {family} as {wanted} saves it, not {given}")
