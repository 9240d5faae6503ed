"""The three ways to train Logistic LDA. All three give a model that predicts in the same way."""

from keras_llda.objectives.base import EncodedBatch, Objective, global_mean
from keras_llda.objectives.discriminative import Discriminative
from keras_llda.objectives.online import Online
from keras_llda.objectives.variational import Variational

__all__ = ["Discriminative", "EncodedBatch", "Objective", "Online", "Variational", "global_mean"]
