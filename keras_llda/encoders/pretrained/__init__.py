"""Pretrained networks that turn raw texts or encoded images into vectors, and a cache of those."""

from keras_llda.encoders.pretrained.backbone import Backbone
from keras_llda.encoders.pretrained.embedding import embed
from keras_llda.encoders.pretrained.loading import load_backbone
from keras_llda.encoders.pretrained.sources import DEFAULT_ENCODERS

__all__ = ["DEFAULT_ENCODERS", "Backbone", "embed", "load_backbone"]
