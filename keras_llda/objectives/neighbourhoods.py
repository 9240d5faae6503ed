"""Training on lone documents, with each one's nearest neighbours as its context."""

from typing import Self

import keras
import tensorflow as tf

from keras_llda.common.checks import check_count, check_number
from keras_llda.common.errors import InputError
from keras_llda.common.limits import check_concentration, check_weight
from keras_llda.common.plan import Plan
from keras_llda.layers import DocumentMemory
from keras_llda.layers.base import require_known_ids, serializable
from keras_llda.objectives.base import EncodedBatch, Objective, Statistics, global_mean
from keras_llda.ops.beliefs import Beliefs, clamp
from keras_llda.ops.losses import cross_entropy
from keras_llda.ops.special import digamma


@serializable
class Neighbourhoods(Objective):
    """Trains each document towards its belief in the context of its neighbours.

        p̂_d  = softmax(ψ(α + p̄_d)), or the label if there is one        Eq. 18
        loss = mean_d −p̂_dᵀ ln model(d)

    p̄_d, in `memory`, adds up the beliefs of the documents most like d. `keras_llda.initialize`
    fills it. The model learns to give that answer from the document alone, so it needs no
    neighbours when it predicts. It suits short texts with a few labels, only names, or nothing.

    Args:
        num_documents: The number of training documents. Their ids run from 0.
        concentration: α. A larger one makes the targets less sure.
        unlabelled_weight: How much a document without a label counts in the loss.
        margin: What is taken from the logit of a document's label, as in `Discriminative`.
        **kwargs: Those of any Keras layer, such as `name`.

    Shapes:
        A row of a training batch is a whole document with its `document_id`, as `document_batches`
        gives them. `memory.counts` is [documents, topics]. Evaluation scores labels alone.

    Examples:
        The neighbours of word 0 are of topic 1, and those of word 1 of topic 0.

        >>> objective = keras_llda.objectives.Neighbourhoods(num_documents=2)
        >>> model = keras_llda.LogisticLDA(keras.layers.Embedding(2, 2), 2, objective)
        >>> objective.memory.set_weights([np.array([[1.0, 9.0], [8.0, 2.0]])])
        >>> corpus = keras_llda.Corpus.from_rows(np.array([0, 1]))
        >>> model.compile(keras.optimizers.Adam(0.1))
        >>> batches = keras_llda.document_batches(corpus)
        >>> history = model.fit(batches, epochs=5, shuffle=False, verbose=0)
        >>> keras_llda.predict(model, corpus).topics.tolist()
        [1, 0]
    """

    reads_neighbours = stores_counts = True
    splits_documents = False

    def __init__(
        self,
        num_documents: int,
        *,
        concentration: float = 0.2,
        unlabelled_weight: float = 1.0,
        margin: float = 0.0,
        **kwargs: object,
    ) -> None:
        super().__init__(**kwargs)
        self.num_documents = check_count("num_documents", num_documents)
        self.concentration = check_concentration("concentration", concentration)
        self.unlabelled_weight = check_weight("unlabelled_weight", unlabelled_weight, zero=True)
        self.margin = check_number("margin", margin, zero=True)
        self.document_loss = keras.metrics.Mean(name="document_loss")

    @classmethod
    def from_plan(cls, plan: Plan, num_documents: int) -> Self:
        return cls(num_documents, unlabelled_weight=plan.unlabelled_weight, margin=plan.margin)

    def build(self, num_topics: int) -> None:
        self.memory = DocumentMemory(self.num_documents, num_topics)

    def check_documents(self, ids: tf.Tensor | None, sizes: tf.Tensor | None) -> None:
        self._checks(ids)

    def _checks(self, ids: tf.Tensor | None) -> list[tf.Operation]:
        if ids is None:
            raise InputError(
                "The Neighbourhoods objective needs 'document_id' in each batch. "
                "Use keras_llda.document_batches."
            )
        return require_known_ids(ids, self.num_documents)

    def call(
        self, batch: EncodedBatch, prediction: Beliefs, training: bool = False
    ) -> tuple[tf.Tensor, Statistics]:
        counts = tf.zeros_like(prediction.document)
        if training:
            with tf.control_dependencies(self._checks(batch.document_ids)):
                counts = self.memory(batch.document_ids)
        targets = tf.nn.softmax(clamp(digamma(self.concentration + counts), batch.labels))
        margins = self.margin * tf.one_hot(batch.labels, prediction.document.shape[-1])
        losses = cross_entropy(targets, tf.nn.log_softmax(prediction.document - margins))

        # Padding has neither items nor a label.
        has_context = (tf.reduce_sum(counts, axis=1) > 0) & tf.reduce_any(batch.weights > 0, axis=1)
        unlabelled = self.unlabelled_weight * tf.cast(has_context, tf.float32)
        weights = tf.where(batch.labels >= 0, 1.0, unlabelled)
        return global_mean(batch.sample_weight * losses, weights, self.document_loss), {}

    def get_config(self) -> dict[str, object]:
        return {
            **super().get_config(),
            "num_documents": self.num_documents,
            "concentration": self.concentration,
            "unlabelled_weight": self.unlabelled_weight,
            "margin": self.margin,
        }
