"""A network's topics for a whole corpus, in as little memory as the question needs."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.evidence import Evidence
from keras_llda.training.intervals import PosteriorSampler
from keras_llda.training.predictions import Arrays, Encoded, Predictor


class Answers(NamedTuple):
    topics: np.ndarray  # −1 where there is no evidence
    confidences: np.ndarray
    probabilities: np.ndarray | None  # [rows, topics], if asked for

    def take(self, rows: np.ndarray) -> "Answers":
        probabilities = None if self.probabilities is None else self.probabilities[rows]
        return Answers(self.topics[rows], self.confidences[rows], probabilities)

    def followed_by(self, other: "Answers") -> "Answers":
        pairs: Any = zip(self, other, strict=True)
        return Answers._make(a if a is None else np.concatenate([a, b]) for a, b in pairs)


class Answerer:
    """Answers at the levels "document", "item" and "item_alone", tracing each question once."""

    def __init__(self, network: LogisticLDA) -> None:
        self.network = network
        self._predictors: dict[Any, Predictor] = {}
        self._sampler: PosteriorSampler | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Traced functions cannot be copied or pickled."""
        return {"network": self.network, "_predictors": {}, "_sampler": None}

    def __call__(
        self, corpus: Corpus, levels: tuple[str, ...], full: tuple[str, ...] = ()
    ) -> dict[str, Answers]:
        """The levels in `full` get their whole distribution."""
        evidence = {"document": corpus.masses > 0, "item_alone": corpus.weights > 0}
        evidence["item"] = evidence["document"][corpus.item_documents]
        arrays = self._predictor(levels, full)(corpus)
        return {level: _answers(arrays, level, evidence[level]) for level in levels}

    def encode_items(self, corpus: Corpus) -> Encoded:
        return self._predictor((), ()).items(corpus)

    def intervals(self, corpus: Corpus, mass: float) -> np.ndarray:
        self._sampler = self._sampler or PosteriorSampler(self.network)
        return self._sampler.intervals(corpus, mass)

    def from_beliefs(
        self,
        beliefs: Beliefs,
        evidence: Evidence,
        answerable: dict[str, np.ndarray],
        full: tuple[str, ...],
    ) -> dict[str, Answers]:
        """Answers at the levels in `answerable`, for rows of one item at most."""
        arrays = {
            name: tensor.numpy() if name.startswith("document") else tensor.numpy()[:, 0]
            for name, tensor in self._summarize(tuple(answerable), full, beliefs, evidence).items()
        }
        return {level: _answers(arrays, level, known) for level, known in answerable.items()}

    def _predictor(self, levels: tuple[str, ...], full: tuple[str, ...]) -> Predictor:
        predictor = Predictor(self.network, partial(self._summarize, levels, full))
        return self._predictors.setdefault((levels, full), predictor)

    def _summarize(
        self, levels: tuple[str, ...], full: tuple[str, ...], beliefs: Beliefs, evidence: Evidence
    ) -> dict[str, tf.Tensor]:
        calibrated, result = self.network.calibration(beliefs, evidence), {}
        for level in levels:
            probabilities = self.network._probabilities(getattr(calibrated, level))
            result[f"{level}/topics"] = tf.argmax(probabilities, -1, tf.int32)
            result[f"{level}/confidences"] = tf.reduce_max(probabilities, -1)
            if level in full:
                result[f"{level}/probabilities"] = probabilities
        return result


def _answers(arrays: Arrays, level: str, evidence: np.ndarray) -> Answers:
    topics = np.where(evidence, arrays[f"{level}/topics"], UNKNOWN)
    return Answers(topics, arrays[f"{level}/confidences"], arrays.get(f"{level}/probabilities"))
