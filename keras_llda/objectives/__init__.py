"""The paper's three ways to train Logistic LDA, and a way for several labels a document."""

from keras_llda.objectives.base import EncodedBatch, Objective, global_mean
from keras_llda.objectives.discriminative import Discriminative
from keras_llda.objectives.label_sets import LabelSets
from keras_llda.objectives.online import Online
from keras_llda.objectives.variational import Variational

__all__ = [
    "Discriminative",
    "EncodedBatch",
    "LabelSets",
    "Objective",
    "Online",
    "Variational",
    "global_mean",
]
