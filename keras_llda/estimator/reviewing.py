"""Finds the rows that deserve a look."""

from keras_llda.estimator.base import Estimator


class Reviewing(Estimator):
    pass
