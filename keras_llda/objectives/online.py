"""Algorithm 1: training on items in any order."""

from typing import Any, Self

import tensorflow as tf

from keras_llda.common.checks import check_count
from keras_llda.common.errors import InputError
from keras_llda.common.plan import Plan
from keras_llda.layers import DocumentMemory
from keras_llda.layers.base import require_known_ids, serializable
from keras_llda.objectives.base import EncodedBatch, Statistics
from keras_llda.objectives.variational import Variational
from keras_llda.ops.memory import posterior_from_counts


@serializable
class Online(Variational):
    """Trains on items in any order, with their context from stored counts (Algorithm 1).

        α̂_d = α + p̄_d + λ p̂_d                 Eq. 14
        p̄_d ← (1 − 1/N_d) p̄_d + p̂_dn          Eq. 22, after each step

    The loss is that of `Variational`. The counts p̄_d are in `memory`, a `DocumentMemory`.
    Evaluation takes whole documents, and leaves the counts alone.

    Args:
        num_documents: The number of training documents. Their ids run from 0.
        **kwargs: The settings of `Variational`.

    Shapes:
        A row of a training batch holds one item or a few, with their `document_id` and
        `document_size`, as `item_batches` gives them. `memory.counts` is [documents, topics].

    Examples:
        Six words in two documents, whose counts follow their labels.

        >>> words, documents = np.array([0, 1, 1, 2, 3, 3]), np.array([0, 0, 0, 1, 1, 1])
        >>> corpus = keras_llda.Corpus.from_rows(words, documents, labels=documents)
        >>> objective = keras_llda.objectives.Online(corpus.num_documents)
        >>> model = keras_llda.LogisticLDA(keras.layers.Embedding(4, 2), 2, objective)
        >>> model.compile(keras.optimizers.Adam(0.1))
        >>> batches = keras_llda.item_batches(corpus)
        >>> history = model.fit(batches, epochs=5, shuffle=False, verbose=0)
        >>> print(objective.memory.counts.numpy().round())
        [[3. 0.]
         [0. 3.]]
    """

    reads_items = stores_counts = True

    def __init__(self, num_documents: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_documents = check_count("num_documents", num_documents)

    @classmethod
    def from_plan(cls, plan: Plan, num_documents: int) -> Self:
        return cls(num_documents, **cls._settings_in(plan))

    def build(self, num_topics: int) -> None:
        super().build(num_topics)
        self.memory = DocumentMemory(self.num_documents, num_topics)

    def check_documents(self, ids: tf.Tensor | None, sizes: tf.Tensor | None) -> None:
        self._checks(ids, sizes)

    def _checks(self, ids: tf.Tensor | None, sizes: tf.Tensor | None) -> list[tf.Operation]:
        if ids is None or sizes is None:
            raise InputError(
                "The Online objective needs 'document_id' and 'document_size' in each batch. "
                "Use keras_llda.item_batches, or the Variational objective."
            )
        return require_known_ids(ids, self.num_documents)

    def _posterior(self, logits: tf.Tensor, batch: EncodedBatch, training: bool) -> tf.Tensor:
        if not training:
            return super()._posterior(logits, batch, training)
        # Otherwise the lookup might fail first, with a message that names no cause.
        with tf.control_dependencies(self._checks(batch.document_ids, batch.document_sizes)):
            counts = self.memory(batch.document_ids)
        label_weight = self._label_weight(batch.labels)
        return posterior_from_counts(
            counts, self.concentration, label_weight, self.iterations, batch.labels
        )

    def after_step(self, batch: EncodedBatch, statistics: Statistics) -> None:
        super().after_step(batch, statistics)
        self.memory.update(batch.document_ids, statistics["counts"], batch.document_sizes)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "num_documents": self.num_documents}
