"""Scores classic LDA on held-out documents, by their perplexity."""

from collections.abc import Mapping, Sequence

import numpy as np

from keras_llda.data.corpus import Corpus
from keras_llda.data.padding import Arrays
from keras_llda.data.splits import originals
from keras_llda.inference.completion import Completion
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.training.scorers import Scorer
from keras_llda.training.scores import Score

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.05, 1000


class PerplexityScorer(Scorer):
    """Scores `LDA`, which needs no calibration."""

    least_progress = 0.005  # nats a word
    stops_by_bound = False  # the training documents' own, which needs nothing to be held out

    def __init__(self, model: LogisticLDA, whole: Corpus, seed: int = 0) -> None:
        super().__init__(model, whole, seed)
        self.fits_evidence, self._count = False, 0

    def folds(self, families: np.ndarray | None) -> list[np.ndarray]:
        filled = originals(np.flatnonzero(self.whole.masses > 1), families)
        self._count = min(int(_HELD_OUT_SHARE * len(filled)), _MOST_HELD_OUT)
        return [np.sort(np.random.default_rng(self.seed).choice(filled, self._count, False))]

    def observe_beliefs(self, corpus: Corpus, logs: Mapping[str, float]) -> Arrays:
        self._count = corpus.num_documents
        return {
            "perplexity": np.array([Completion(self.model).add(corpus).perplexity]),
            "bound": np.array([logs.get("bound", -np.inf)]),
        }

    def score(self, observations: Sequence[Arrays]) -> Score:
        means = {
            name: float(np.mean([seen[name] for seen in observations]))
            for name in ("perplexity", "bound")
        }
        metrics = {name: value for name, value in means.items() if np.isfinite(value)}
        return Score(np.full(self._count, np.log(means["perplexity"])), metrics)

    def stopping_loss(self, score: Score) -> float:
        return -score.metrics.get("bound", -np.inf) if self.stops_by_bound else score.loss
