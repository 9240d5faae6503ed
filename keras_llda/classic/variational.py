"""Variational EM for LDA, in batch and in streaming form."""

from typing import Self

import tensorflow as tf

from keras_llda.classic.encoder import CountEncoder, add_counts
from keras_llda.classic.learner import Learner, Words
from keras_llda.common.checks import check_count
from keras_llda.common.plan import Plan
from keras_llda.layers.base import serializable
from keras_llda.objectives import Objective
from keras_llda.ops import dirichlet, lda
from keras_llda.ops.beliefs import item_counts
from keras_llda.ops.replicas import sum_over_replicas

# Hoffman, Blei and Bach's (2010) step size (τ + t)^−κ, with t counted in so many documents.
DELAY, _FORGETTING, _DOCUMENTS_A_TICK = 10, 0.6, 256.0


@serializable
class VariationalEM(Learner):
    """Learns q(β) = Dir(η + counts) and α by raising a lower bound on the likelihood.

    Each epoch logs `bound`, per word. In batch form it never falls.

    Args:
        num_documents: In the whole corpus.
        streaming: Whether to update after each batch, and keep nothing for each document.
            Otherwise an epoch must be one pass over the corpus, and the update comes at its end.
        delay: τ, when streaming. The larger it is, the less the first batches undo of the start.
        learn_concentration: Whether α is learnt.
    """

    # Mean-field beliefs under a small α are sparse, so EM would never learn a large one from there.
    default_concentration = 0.5

    def __init__(
        self,
        num_documents: int,
        *,
        streaming: bool = False,
        delay: int = DELAY,
        learn_concentration: bool = True,
        **kwargs: object,
    ) -> None:
        super().__init__(num_documents, learn_concentration, **kwargs)
        self.streaming, self.delay = bool(streaming), check_count("delay", delay)

    @classmethod
    def from_plan(cls, plan: Plan, num_documents: int) -> Self:
        return cls(num_documents, learn_concentration=plan.learn_concentration)

    def build(self, num_topics: int, num_words: int = 0) -> None:
        super().build(num_topics, num_words)
        self.normalizers = self.add_statistic("normalizers", self.table.shape[:1], "zeros")
        self.epoch_sums = add_counts(self, "epoch_sums", (3,))  # the bound, words and documents
        self.ticks = add_counts(self, "ticks", ())

    def begin_epoch(self, encoder: CountEncoder) -> None:
        logits = tf.transpose(dirichlet.expected_log(_topic_posterior(encoder)))  # E[ln β]
        self.table.value.assign(tf.cast(tf.nn.softmax(logits), tf.float32))
        self.normalizers.value.assign(tf.cast(tf.reduce_logsumexp(logits, 1), tf.float32))

    def step(self, encoder: CountEncoder, batch: Words, iterations: int) -> tf.Tensor:
        alone, weights = tf.gather(self.table.value, batch.words), batch.counts
        alpha = tf.identity(encoder.concentration.value)
        prior = tf.cast(alpha, tf.float32)
        counts = lda.settle(alone, weights, prior, iterations)
        bounds = lda.document_bound(alone, weights, alpha, counts)
        if not self.streaming:
            # Beginning afresh finds better optima, but only this keeps the bound from falling.
            earlier = self._recall(batch)
            earlier_bounds = lda.document_bound(alone, weights, alpha, earlier)
            counts = tf.where((bounds >= earlier_bounds)[:, None], counts, earlier)
            bounds = tf.maximum(bounds, earlier_bounds)
        bounds += lda.word_evidence(tf.gather(self.normalizers.value, batch.words), weights)

        expected = tf.reshape(item_counts(alone, weights, prior + counts), [-1, alone.shape[-1]])
        self._note_words(tf.reshape(batch.words, [-1]), expected)
        self._note_documents(batch, counts, alpha)
        sums = bounds, tf.cast(weights, tf.float64), tf.ones_like(bounds)
        self.epoch_sums.value.assign_add(sum_over_replicas(tf.stack([*map(tf.reduce_sum, sums)])))
        if self.streaming:
            self._move_towards_batch(encoder)
        return -bounds

    def _move_towards_batch(self, encoder: CountEncoder) -> None:
        """The step grows with the batch, as batches of long texts hold fewer."""
        size = tf.identity(self.documents_seen.value)
        rate = (self.delay + self.ticks.value) ** -_FORGETTING
        rate = 1 - (1 - rate) ** (size / _DOCUMENTS_A_TICK)
        self.ticks.value.assign_add(size / _DOCUMENTS_A_TICK)
        share = tf.math.divide_no_nan(rate, size)
        counts = self.word_sums.value * (share * self.num_documents)
        encoder.counts.value.assign((1 - rate) * encoder.counts.value + counts)
        # The present α stands for the mean of all earlier documents' E[ln π].
        earlier = dirichlet.expected_log(tf.identity(encoder.concentration.value))
        self._fit_concentration(encoder, (1 - rate) * earlier + share * self.log_sums, size > 0)
        self._clear()
        self.begin_epoch(encoder)

    def end_epoch(self, encoder: CountEncoder) -> dict[str, tf.Tensor]:
        bound, words, documents = tf.unstack(tf.identity(self.epoch_sums.value))
        self.epoch_sums.value.assign(tf.zeros(3, tf.float64))
        posterior = _topic_posterior(encoder)
        prior = tf.ones_like(posterior[0]) * encoder.smoothing
        cost = tf.reduce_sum(dirichlet.divergence(posterior, prior))
        if self.streaming:
            cost *= documents / self.num_documents
        else:
            encoder.counts.value.assign(tf.identity(self.word_sums.value))
            self._fit_concentration(encoder, self.log_sums.value / documents, documents > 0)
            self._clear()
        return {"bound": tf.math.divide_no_nan(bound - cost, words)}

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "streaming": self.streaming, "delay": self.delay}


class StreamingEM(VariationalEM):
    """The defaults of the streaming form."""

    stores_counts = False
    beliefs_a_batch, default_batch_size = Objective.beliefs_a_batch, 256

    @classmethod
    def from_plan(cls, plan: Plan, num_documents: int) -> Self:
        # Large first steps on noisy batches would undo a counted start.
        delay = DELAY if plan.start == "random" else 1000
        return cls(
            num_documents, streaming=True, delay=delay, learn_concentration=plan.learn_concentration
        )


def _topic_posterior(encoder: CountEncoder) -> tf.Tensor:
    return tf.transpose(encoder.counts.value) + encoder.smoothing
