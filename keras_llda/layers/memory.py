"""The table of per-document topic counts."""

import tensorflow as tf

from keras_llda.common.checks import check_count
from keras_llda.common.limits import check_stored_counts
from keras_llda.layers.base import Float32Layer, serializable
from keras_llda.ops.memory import count_changes
from keras_llda.ops.replicas import gather_from_replicas


@serializable
class DocumentMemory(Float32Layer):
    """Stores each training document's expected topic counts p̄_d = Σ_n p̂_dn (Eq. 20).

    With it, a document's items can arrive in different batches. Calling the layer reads the
    variable `counts`, and `update` blends in an item's beliefs:

        p̄_d ← (1 − 1/N_d) p̄_d + p̂_dn       Eq. 22

    Args:
        num_documents: The number of documents. Their ids run from 0.
        num_topics: K.
        **kwargs: Those of any Keras layer, such as `name`.

    Shapes:
        - `document_ids`: [rows].
        - Output: [rows, topics].

    Examples:
        Document 2, of four items, gets one item of topic 0, and then one of topic 1.

        >>> memory = keras_llda.layers.DocumentMemory(num_documents=3, num_topics=2)
        >>> ids, sizes = tf.constant([2]), tf.constant([4.0])
        >>> memory.update(ids, tf.constant([[1.0, 0.0]]), sizes)
        >>> memory.update(ids, tf.constant([[0.0, 1.0]]), sizes)
        >>> print(memory(ids).numpy().round(2))
        [[0.75 1.  ]]
    """

    def __init__(self, num_documents: int, num_topics: int, **kwargs: object) -> None:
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

    def get_config(self) -> dict[str, object]:
        return {
            **super().get_config(),
            "num_documents": self.num_documents,
            "num_topics": self.num_topics,
        }
