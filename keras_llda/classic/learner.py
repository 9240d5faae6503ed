"""What the two ways of learning LDA share."""

from typing import NamedTuple

import tensorflow as tf

from keras_llda.classic.encoder import CountEncoder, add_counts
from keras_llda.common.checks import check_count
from keras_llda.common.errors import InputError
from keras_llda.common.limits import check_stored_counts
from keras_llda.layers.base import require_known_ids
from keras_llda.objectives.base import Objective
from keras_llda.ops import dirichlet
from keras_llda.ops.replicas import gather_from_replicas, sum_over_replicas


class Words(NamedTuple):
    """The documents of a batch that are not empty."""

    words: tf.Tensor  # [D, N]
    counts: tf.Tensor  # 0 for padding, [D, N]
    documents: tf.Tensor | None  # their ids, [D]


class Learner(Objective):
    """Gathers statistics in each step, and sets the encoder's parameters from them.

    Sums over the corpus are in float64, which counts exactly far past a billion words.
    """

    streaming = False
    splits_documents, stores_counts = False, True
    beliefs_a_batch = 2**20  # They stay in the processor's cache.
    default_batch_size = 1024
    default_concentration: float
    default_epochs: int | None = None  # None to stop when the bound settles
    averaged_share = 0.0  # of the epochs, whose counts make the model
    epochs_a_score = 1

    def __init__(self, num_documents: int, learn_concentration: bool, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.num_documents = check_count("num_documents", num_documents)
        self.learn_concentration = bool(learn_concentration)

    def build(self, num_topics: int, num_words: int = 0) -> None:
        if not num_words:
            raise InputError(f"{type(self).__name__} trains classic.LDA, not LogisticLDA.")
        shape = num_words, num_topics
        self.table = self.add_statistic("table", shape, "zeros")  # what a step looks words up in
        self.word_sums = add_counts(self, "word_sums", shape)
        self.log_sums = add_counts(self, "log_sums", (num_topics,))  # Σ_d E[ln π_d]
        self.documents_seen = add_counts(self, "documents_seen", ())
        self.memory = None  # each document's topic counts
        if not self.streaming:
            check_stored_counts(self.num_documents, num_topics)
            self.memory = self.add_statistic("memory", (self.num_documents, num_topics), "zeros")

    def check_documents(self, ids: tf.Tensor | None, sizes: tf.Tensor | None) -> None:
        if self.memory is not None and ids is None:
            raise InputError(
                f"{type(self).__name__} needs x['document_id']. document_batches supplies it."
            )

    def check_one_pass(self) -> None:
        """Fewer documents are no fault, as empty or held-out ones are not counted."""
        if self.memory is not None and (seen := self.documents_seen.numpy()) > self.num_documents:
            raise InputError(
                f"An epoch must be one pass over the {self.num_documents:,} documents, but it "
                f"held {seen:,.0f}. Do not repeat the batches."
            )

    def begin_epoch(self, encoder: CountEncoder) -> None:
        """Sets `table`. A resumed epoch begins twice, so it changes nothing else."""
        raise NotImplementedError

    def step(self, encoder: CountEncoder, batch: Words, iterations: int) -> tf.Tensor:
        """Returns each document's loss."""
        raise NotImplementedError

    def end_epoch(self, encoder: CountEncoder) -> dict[str, tf.Tensor]:
        """Returns what to log."""
        raise NotImplementedError

    def _recall(self, batch: Words) -> tf.Tensor:
        assert self.memory is not None
        assert batch.documents is not None
        with tf.control_dependencies(require_known_ids(batch.documents, self.num_documents)):
            return tf.gather(self.memory.value, batch.documents)

    def _note_documents(self, batch: Words, counts: tf.Tensor, concentration: tf.Tensor) -> None:
        logs = dirichlet.expected_log(concentration + tf.cast(counts, tf.float64))
        self.log_sums.value.assign_add(sum_over_replicas(tf.reduce_sum(logs, axis=0)))
        rows = tf.cast(tf.shape(counts)[0], tf.float64)
        self.documents_seen.value.assign_add(sum_over_replicas(rows))
        if self.memory is not None:
            rows = tf.IndexedSlices(*map(gather_from_replicas, (counts, batch.documents)))
            self.memory.value.scatter_update(rows)

    def _note_words(self, words: tf.Tensor, counts: tf.Tensor) -> None:
        """Adds a row of `counts` to the sums of each of `words`."""
        counts, words = gather_from_replicas(counts), gather_from_replicas(words)
        self.word_sums.value.scatter_add(tf.IndexedSlices(tf.cast(counts, tf.float64), words))

    def _fit_concentration(
        self, encoder: CountEncoder, mean_log: tf.Tensor, when: tf.Tensor
    ) -> None:
        if self.learn_concentration:
            alpha = tf.identity(encoder.concentration.value)
            fitted = tf.cond(
                when, lambda: dirichlet.fit_concentration(mean_log, alpha), lambda: alpha
            )
            encoder.concentration.value.assign(tf.reshape(fitted, alpha.shape))

    def _clear(self) -> None:
        for variable in (self.word_sums, self.log_sums, self.documents_seen):
            variable.value.assign(tf.zeros(variable.shape, tf.float64))

    def get_config(self) -> dict[str, object]:
        own = {"num_documents": self.num_documents, "learn_concentration": self.learn_concentration}
        return {**super().get_config(), **own}
