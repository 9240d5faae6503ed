"""Encoders for words, texts and vectors, each with its preprocessing."""

from keras_llda.encoders.texts import TextEncoder
from keras_llda.encoders.vectors import VectorEncoder
from keras_llda.encoders.words import WordEncoder

__all__ = ["TextEncoder", "VectorEncoder", "WordEncoder"]
