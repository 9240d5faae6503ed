"""The paper's three ways to train Logistic LDA, and ways for lone texts and several labels."""

from keras_llda.objectives.base import EncodedBatch, Objective, global_mean
from keras_llda.objectives.discriminative import Discriminative
from keras_llda.objectives.label_sets import LabelSets
from keras_llda.objectives.neighbourhoods import Neighbourhoods
from keras_llda.objectives.online import Online
from keras_llda.objectives.variational import Variational

__all__ = [
    "Discriminative",
    "EncodedBatch",
    "LabelSets",
    "Neighbourhoods",
    "Objective",
    "Online",
    "Variational",
    "global_mean",
]
