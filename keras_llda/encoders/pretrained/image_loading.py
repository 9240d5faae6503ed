"""Reads how an image model's publisher resizes, crops and normalises."""

from typing import Any

import keras
import numpy as np
from numpy.typing import ArrayLike

from keras_llda.encoders.pretrained.image_backbone import ImageBackbone
from keras_llda.encoders.pretrained.pixels import KERNELS
from keras_llda.encoders.pretrained.sources import Source, import_extra

_PILLOW_FILTERS = {0: "nearest", 1: "lanczos", 2: "bilinear", 3: "bicubic"}


def load_image_backbone(source: Source) -> ImageBackbone:
    readers = {"keras-hub": _keras_settings, "transformers": _transformers_settings}
    settings = readers.get(source.library, _timm_settings)(source)
    if settings["interpolation"] not in KERNELS:
        settings["interpolation"] = "bicubic"

    # DINOv2's config holds the size it was trained at, not the one it is used at.
    is_dino = "dinov2" in source.architecture.lower()
    shape = {"image_shape": (*settings["size"], 3)} if is_dino else {}
    hub = import_extra("keras_hub")
    network = hub.models.Backbone.from_preset(source.fetch(), dtype="float32", **shape)
    if is_dino and not network.antialias_in_interpolation:
        network = _with_fixed_positions(network)
    return ImageBackbone(network, **settings)


def _keras_settings(source: Source) -> dict[str, Any]:
    converter = None
    if source.file("image_converter.json"):
        converter = import_extra("keras_hub").layers.ImageConverter.from_preset(source.fetch())
    if converter is None or converter.image_size is None:
        raise source.unsupported("it has no image_converter.json that gives an image size")
    size = converter.image_size
    return {
        "size": size,
        "resize_to": max(size) if converter.crop_to_aspect_ratio else size,
        "interpolation": converter.interpolation,
        "scale": _channels(1.0 if converter.scale is None else converter.scale),
        "offset": _channels(0.0 if converter.offset is None else converter.offset),
    }


def _timm_settings(source: Source) -> dict[str, Any]:
    config = source.config["pretrained_cfg"]
    size = config["input_size"][1:]
    larger = [int(side / config.get("crop_pct", 0.875)) for side in size]
    return {
        "size": size,
        "resize_to": larger if config.get("crop_mode") == "squash" else max(larger),
        "interpolation": config["interpolation"],
        "rounds_margin": True,
        **_standardizing(1 / 255, config["mean"], config["std"]),
    }


def _transformers_settings(source: Source) -> dict[str, Any]:
    config = source.settings("preprocessor_config.json")
    if not config:
        raise source.unsupported("it has no preprocessor_config.json")
    size = config["size"]
    keeps_shape = isinstance(size, dict) and "shortest_edge" in size
    crops = config.get("do_center_crop", "crop_size" in config)
    factor = config.get("rescale_factor", 1 / 255) if config.get("do_rescale", True) else 1
    normalizes = config.get("do_normalize", True)
    mean, std = (config["image_mean"], config["image_std"]) if normalizes else (0, 1)
    return {
        "size": _sides(config["crop_size"] if crops else size),
        "resize_to": size["shortest_edge"] if keeps_shape else _sides(size),
        "interpolation": _PILLOW_FILTERS.get(config.get("resample", 2)),
        **_standardizing(factor, mean, std),
    }


def _sides(size: int | dict[str, int]) -> list[int]:
    if isinstance(size, int):
        return [size, size]
    return [size[side] if side in size else size["shortest_edge"] for side in ("height", "width")]


def _standardizing(factor: float, mean: ArrayLike, std: ArrayLike) -> dict[str, list[float]]:
    return {"scale": _channels(np.divide(factor, std)), "offset": _channels(-np.divide(mean, std))}


def _channels(values: ArrayLike) -> list[float]:
    return np.broadcast_to(np.asarray(values, float), 3).tolist()


def _with_fixed_positions(network: keras.Model) -> keras.Model:
    """Returns a DINOv2 whose position embeddings are resized once, as its publisher does it.

    keras-hub resizes them at every load, and with another cubic kernel.
    """
    positions = network.embeddings.position_embeddings.numpy()[0]
    side = int(np.sqrt(len(positions) - 1))
    mix = _cubic_weights(side, network.image_shape[0] // network.patch_size)
    grid = positions[1:].reshape(side, side, -1)
    grid = np.einsum("ia,jb,abd->ijd", mix, mix, grid, optimize=True)
    positions = np.concatenate([positions[:1], grid.reshape(-1, grid.shape[-1])])[None]

    config = {**network.get_config(), "position_embedding_shape": network.image_shape}
    fixed = type(network).from_config(config)
    for new, old in zip(fixed.weights, network.weights, strict=True):
        new.assign(positions if new.name.endswith("position_embeddings") else old)
    return fixed


def _cubic_weights(old: int, new: int) -> np.ndarray:
    """The [new, old] matrix of PyTorch's bicubic interpolation: Keys's kernel with a = −0.75."""
    centers = (np.arange(new)[:, None] + 0.5) * old / new - 0.5
    taps = np.floor(centers).astype(int) + np.arange(-1, 3)
    x = np.abs(taps - centers)
    kernel = np.where(x <= 1, 1.25 * x**3 - 2.25 * x**2 + 1, -0.75 * (x - 1) * (x - 2) ** 2)
    return np.einsum("nt,nto->no", kernel, np.eye(old)[taps.clip(0, old - 1)])
