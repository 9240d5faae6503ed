"""Algorithm 1: training on items in any order."""

from typing import Any

import tensorflow as tf

from keras_llda.checks import check_count
from keras_llda.errors import InputError
from keras_llda.layers import DocumentMemory
from keras_llda.layers.base import require_known_ids, serializable
from keras_llda.objectives.base import EncodedBatch, Statistics
from keras_llda.objectives.variational import Variational
from keras_llda.ops.memory import posterior_from_counts


@serializable
class Online(Variational):
    """The loss of `Variational`, with context from stored counts instead of from the batch.

    A row of a batch holds one item or a few, with their `document_id` and `document_size`, as
    `item_batches` gives them. Evaluation takes whole documents, and leaves the counts alone.

    Args:
        num_documents: The number of training documents. Their ids run from 0.
        **kwargs: The settings of `Variational`.
    """

    def __init__(self, num_documents: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_documents = check_count("num_documents", num_documents)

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
        settings = self.document_beliefs.get_settings()
        return posterior_from_counts(counts, labels=batch.labels, **settings)

    def after_step(self, batch: EncodedBatch, statistics: Statistics) -> None:
        super().after_step(batch, statistics)
        self.memory.update(batch.document_ids, statistics["counts"], batch.document_sizes)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "num_documents": self.num_documents}
