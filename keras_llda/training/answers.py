"""A network's topics for a whole corpus, in as little memory as the question needs."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.training.predictions import Predictor, SortedBatches


class Answers(NamedTuple):
    topics: np.ndarray  # −1 where there is no evidence
    confidences: np.ndarray
    probabilities: np.ndarray | None  # [rows, topics], if asked for


class Answerer:
    """Answers at the levels "document", "item" and "item_alone", tracing each question once."""

    def __init__(self, network: LogisticLDA) -> None:
        self.network = network
        self._predictors: dict[Any, Predictor] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Traced functions cannot be copied or pickled."""
        return {"network": self.network, "_predictors": {}}

    def __call__(
        self, corpus: Corpus, levels: tuple[str, ...], full: tuple[str, ...] = ()
    ) -> dict[str, Answers]:
        """The levels in `full` get their whole distribution."""
        predictor = Predictor(partial(self._answer, levels, full))
        arrays = self._predictors.setdefault((levels, full), predictor)(SortedBatches(corpus))
        evidence = {"document": corpus.masses > 0, "item_alone": corpus.weights > 0}
        evidence["item"] = evidence["document"][corpus.item_documents]
        return {
            level: Answers(
                np.where(evidence[level], arrays[f"{level}/topics"], UNKNOWN),
                arrays[f"{level}/confidences"],
                arrays.get(f"{level}/probabilities"),
            )
            for level in levels
        }

    def _answer(
        self, levels: tuple[str, ...], full: tuple[str, ...], x: dict[str, Any]
    ) -> dict[str, tf.Tensor]:
        outputs, result = self.network(x), {}
        for level in levels:
            name = "item_probabilities_alone" if level == "item_alone" else f"{level}_probabilities"
            result[f"{level}/topics"] = tf.argmax(outputs[name], -1, tf.int32)
            result[f"{level}/confidences"] = tf.reduce_max(outputs[name], -1)
            if level in full:
                result[f"{level}/probabilities"] = outputs[name]
        return result
