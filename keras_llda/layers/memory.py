"""The table of per-document topic counts."""

from typing import Any

import tensorflow as tf

from keras_llda.checks import check_count
from keras_llda.layers.base import Float32Layer, serializable
from keras_llda.limits import check_stored_counts
from keras_llda.ops.memory import count_changes
from keras_llda.ops.replicas import gather_from_replicas


@serializable
class DocumentMemory(Float32Layer):
    """Each training document's expected topic counts p̄_d (Eq. 20), in the variable `counts`.

    Call it on document ids, [rows], to read their counts, [rows, topics].
    """

    def __init__(self, num_documents: int, num_topics: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.num_documents = check_count("num_documents", num_documents)
        self.num_topics = check_count("num_topics", num_topics)
        check_stored_counts(num_documents, num_topics)
        self.counts = self.add_statistic("counts", (num_documents, num_topics), "zeros")
        self.built = True

    def call(self, document_ids: tf.Tensor) -> tf.Tensor:
        # Rounding can leave a count just below zero, where ψ has a pole.
        return tf.maximum(tf.gather(self.counts.value, document_ids), 0.0)

    def update(self, document_ids: tf.Tensor, observed: tf.Tensor, sizes: tf.Tensor) -> None:
        """Eq. 22: blends each row's Σ p̂_dn, [rows, topics], into a document of `sizes` items."""
        # Every replica applies all replicas' rows, so their tables stay equal.
        document_ids, observed, sizes = map(gather_from_replicas, (document_ids, observed, sizes))
        changes = count_changes(self.call(document_ids), observed, document_ids, sizes)
        self.counts.value.scatter_add(changes)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "num_documents": self.num_documents,
            "num_topics": self.num_topics,
        }
