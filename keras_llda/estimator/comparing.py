"""Compares topics between tables, groups and models."""

from keras_llda.estimator.base import Estimator


class Comparing(Estimator):
    pass
