"""Builds the Keras model for a plan, and trains it with `model.fit`."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_llda.data.batches import document_batches, item_batches
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.models.mlp import ItemCrossEntropy
from keras_llda.objectives import Discriminative, Online, Variational
from keras_llda.objectives.base import Objective
from keras_llda.training.optimizer import RowAdagrad
from keras_llda.training.plan import Plan
from keras_llda.training.predictions import Predictor, SortedBatches


def sibling(network: LogisticLDA, **changes: Any) -> LogisticLDA:
    """Returns a model with the same encoder, a copy of the calibration, and other arguments."""
    shared = {name: getattr(network, name) for name in ("encoder", "num_topics", "topic_names")}
    model = type(network)(**shared | network.document_beliefs.get_settings() | changes)
    model.calibration.set_weights(network.calibration.get_weights())
    return model


class Fitter:
    """Trains the encoder of `network`, which itself gets no objective's or optimiser's state.

    Tracing takes longer than a small fold's training, so every fold shares one compiled model.
    """

    def __init__(self, plan: Plan, corpus: Corpus, network: LogisticLDA) -> None:
        self.plan, self.corpus = plan, corpus
        objective = _objective(plan, corpus.num_documents)
        self.model = sibling(network, objective=objective, item_dropout=plan.item_dropout)
        # A sharp calibration would leave no gradient for documents that the start has counted.
        calibration = self.model.calibration
        calibration.scales.assign(keras.ops.ones_like(calibration.scales))
        rate = keras.optimizers.schedules.ExponentialDecay(
            plan.learning_rate, 2000, plan.learning_rate_decay, staircase=True
        )
        optimizer = keras.optimizers.Adam(rate) if plan.optimizer == "adam" else RowAdagrad(rate)
        self.model.compile(optimizer)
        optimizer.build(self.model.trainable_variables)
        state = [*objective.weights, *optimizer.variables]
        self._first_state = [(variable, variable.numpy()) for variable in state]
        self._predict_counts = Predictor(self._counts)

    def fit(
        self, documents: np.ndarray, epochs: int, callbacks: Sequence[keras.callbacks.Callback]
    ) -> None:
        """Trains on from the encoder's present weights, with new statistics and optimiser."""
        for variable, value in self._first_state:
            variable.assign(value)
        plan = self.plan
        if plan.needs_labels or plan.unlabelled_weight == 0:
            documents = documents[self.corpus.supervised[documents]]
        documents = documents[self.corpus.masses[documents] > 0]
        if epochs == 0 or len(documents) == 0:
            watchers = keras.callbacks.CallbackList(list(callbacks), model=self.model, epochs=0)
            watchers.on_train_begin()
            watchers.on_train_end()
            return
        corpus = self.corpus.subset(documents)
        if plan.objective == "online":
            self._prime_memory(corpus)
            batches = item_batches(corpus, plan.batch_size, seed=plan.seed)
        else:
            batches = document_batches(corpus, plan.batch_size, shuffle=True, seed=plan.seed)
        self.model.fit(batches, epochs=epochs, callbacks=list(callbacks), shuffle=False, verbose=0)

    def _counts(self, x: dict[str, Any]) -> dict[str, Any]:
        beliefs = keras.ops.softmax(self.model._raw_beliefs(x).document)
        return {"document": beliefs * x["document_size"][:, None]}

    def _prime_memory(self, corpus: Corpus) -> None:
        """Gives unlabelled documents a context, or the first epoch would wear the start away."""
        if self.plan.start == "random" or (corpus.labels != UNKNOWN).all():
            return
        counts = self._predict_counts(SortedBatches(corpus))["document"]
        unused = self.corpus.num_documents - len(counts)
        self.model.objective.memory.counts.assign(np.pad(counts, [(0, unused), (0, 0)]))


def _objective(plan: Plan, num_documents: int) -> Objective:
    if plan.needs_labels:
        return ItemCrossEntropy() if plan.objective == "mlp" else Discriminative()
    settings: dict[str, Any] = {
        "concentration": plan.concentration,
        "label_weight": plan.training_label_weight,
        "iterations": plan.iterations,
        "balance": plan.balance,
        "prior": plan.prior,
        "unlabelled_weight": plan.unlabelled_weight,
    }
    if plan.objective == "online":
        return Online(num_documents, **settings)
    return Variational(**settings)
