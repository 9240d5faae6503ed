"""Keras layers that hold the beliefs, the per-document statistics and the regulariser."""

from keras_llda.layers.beliefs import DocumentBeliefs, ItemBeliefs
from keras_llda.layers.context import LearnedContext
from keras_llda.layers.memory import DocumentMemory
from keras_llda.layers.regularizer import JensenRegularizer

__all__ = [
    "DocumentBeliefs",
    "DocumentMemory",
    "ItemBeliefs",
    "JensenRegularizer",
    "LearnedContext",
]
