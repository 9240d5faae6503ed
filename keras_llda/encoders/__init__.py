"""Encoders for words, texts, vectors and images, each with its preprocessing."""

from keras_llda.encoders.base import Encoder
from keras_llda.encoders.pretrained.encoder import PretrainedEncoder
from keras_llda.encoders.texts import TextEncoder
from keras_llda.encoders.vectors import VectorEncoder
from keras_llda.encoders.word_vectors import read_word_vectors
from keras_llda.encoders.words import WordEncoder
from keras_llda.models.inputs import Defaults

__all__ = [
    "Defaults",
    "Encoder",
    "PretrainedEncoder",
    "TextEncoder",
    "VectorEncoder",
    "WordEncoder",
    "read_word_vectors",
]
