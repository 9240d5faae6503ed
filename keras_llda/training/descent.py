"""Builds Logistic LDA's objective and optimiser for a plan, to train by gradient descent."""

import functools
from typing import Any

import keras
import numpy as np

from keras_llda.data.corpus import UNKNOWN
from keras_llda.data.padding import Part, Rows, ShuffledBatches, cells_a_batch
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.models.mlp import ItemCrossEntropy
from keras_llda.objectives import Discriminative, Online, Variational
from keras_llda.objectives.base import Objective
from keras_llda.training.fitting import BaseFitter, sibling
from keras_llda.training.optimizer import RowAdagrad
from keras_llda.training.plan import Plan
from keras_llda.training.predictions import Predictor

# XLA takes seconds to compile each shape. With this many steps a shape in an epoch, that pays.
_STEPS_TO_REPAY_XLA = 300


class Fitter(BaseFitter[Plan]):
    def _compiled(self, encoder: keras.layers.Layer, first: ShuffledBatches) -> LogisticLDA:
        plan, documents = self.plan, self.documents
        repays = len(first) * documents.num_parts >= _STEPS_TO_REPAY_XLA * len(first.shapes)
        has_strings = first.part.corpus.items.dtype == object
        objective = _objective(plan, len(documents.masses))
        model = sibling(
            self.network,
            encoder=encoder,
            objective=objective,
            item_dropout=plan.item_dropout,
            follows_evidence=False,
        )
        model.compile(
            _optimizer(plan),
            steps_per_execution=self.steps_per_execution,
            jit_compile=repays and self._replicas == 1 and not has_strings,
        )
        model.optimizer.build(model.trainable_variables)
        # A sharp calibration would leave no gradient for documents that the start has counted.
        model.calibration.scales.assign(keras.ops.ones_like(model.calibration.scales))
        return model

    @functools.cached_property
    def _predict_labels(self) -> Predictor:
        return Predictor(
            self.network, lambda beliefs, _: {"document": keras.ops.softmax(beliefs.document)}
        )

    def _usable(self, held_out: np.ndarray) -> np.ndarray:
        labelled_only = self.plan.needs_labels or self.plan.unlabelled_weight == 0
        return self.documents.usable(held_out, labelled_only)

    def _batches(self, part: Part) -> ShuffledBatches:
        rows = Rows.of_items if self.plan.objective == "online" else Rows.of_documents
        most_cells = self.network.encoder.most_items or cells_a_batch(self.network.num_topics)
        return ShuffledBatches(
            part,
            rows(part.corpus).in_pieces(part.corpus, most_cells),
            self.plan.batch_size,
            self.documents.has_item_labels,
            most_cells,
            replicas=self._replicas,
        )

    def _prime(self) -> None:
        """Gives unlabelled documents a context, or the first epoch would wear the start away."""
        if self.plan.objective != "online" or self.plan.start == "random":
            return
        if (self.documents.labels[self._wanted] != UNKNOWN).all():
            return
        memory = self.model.objective.memory.counts
        counts = np.zeros(memory.shape, np.float32)
        for corpus, ids, _ in self.documents.parts(self._wanted):
            np.add.at(
                counts, ids, self._predict_labels(corpus)["document"] * corpus.masses[:, None]
            )
        memory.assign(counts)


def _optimizer(plan: Plan) -> keras.optimizers.Optimizer:
    rate = keras.optimizers.schedules.ExponentialDecay(
        plan.learning_rate, 2000, plan.learning_rate_decay, staircase=True
    )
    return keras.optimizers.Adam(rate) if plan.optimizer == "adam" else RowAdagrad(rate)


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
