"""Gibbs sampling for LDA, from the conditionals of Appendix A."""

from typing import Self

import tensorflow as tf

from keras_llda.classic.encoder import CONCENTRATION, CountEncoder, add_counts
from keras_llda.classic.learner import Learner, Words
from keras_llda.common.checks import check_count, check_seed
from keras_llda.common.plan import Plan
from keras_llda.layers.base import serializable
from keras_llda.ops import dirichlet, gibbs, lda
from keras_llda.ops.replicas import gather_from_replicas

_FIRST_ITERATIONS = 5


@serializable
class GibbsSampler(Learner):
    """Draws β (Eq. 3), then each π (Eq. 1) and every word's topic (Eq. 2). An epoch is one sweep.

    Args:
        num_documents: In the whole corpus. An epoch must be one pass over it.
        burn_in: After this many sweeps, the encoder holds the mean of all later sweeps' counts.
        learn_concentration: Whether α is learnt, during the burn-in.
    """

    default_concentration, default_epochs = CONCENTRATION, 100
    averaged_share, epochs_a_score = 0.25, 8

    def __init__(
        self,
        num_documents: int,
        *,
        burn_in: int,
        learn_concentration: bool = True,
        seed: int = 0,
        **kwargs: object,
    ) -> None:
        super().__init__(num_documents, learn_concentration, **kwargs)
        self.burn_in, self.seed = check_count("burn_in", burn_in, 0), check_seed(seed)

    @classmethod
    def from_plan(cls, plan: Plan, num_documents: int) -> Self:
        burn_in = (plan.epochs or 0) - plan.last_epochs
        return cls(
            num_documents,
            burn_in=burn_in,
            learn_concentration=plan.learn_concentration,
            seed=plan.seed,
        )

    def build(self, num_topics: int, num_words: int = 0) -> None:
        super().build(num_topics, num_words)
        self.last_counts = add_counts(self, "last_counts", self.table.shape)
        self.sweeps = add_counts(self, "sweeps", ())

    def _seed(self, place: int | tf.Tensor) -> tf.Tensor:
        """It follows from the sweep and the `place` in it, so a resumed run draws the same."""
        sweep = tf.cast(self.sweeps.value, tf.int64)
        return tf.stack([self.seed * 2**31 + sweep, tf.cast(place, tf.int64)])

    def begin_epoch(self, encoder: CountEncoder) -> None:
        counts = tf.where(self.sweeps.value > 0, self.last_counts.value, encoder.counts.value)
        posterior = tf.cast(tf.transpose(counts) + encoder.smoothing, tf.float32)
        topics = tf.exp(dirichlet.sample_log(posterior, self._seed(-1)))  # Eq. 3
        self.table.value.assign(gibbs.floored(tf.transpose(topics)))

    def step(self, encoder: CountEncoder, batch: Words, iterations: int) -> tf.Tensor:
        first, second = tf.unstack(tf.random.split(self._seed(tf.reduce_max(batch.documents))))
        chances = tf.gather(self.table.value, batch.words)
        alpha = tf.identity(encoder.concentration.value)
        prior = tf.cast(alpha, tf.float32)
        counts = self._counts_so_far(batch, chances, prior)
        proportions = gibbs.floored(tf.exp(dirichlet.sample_log(prior + counts, first)))  # Eq. 1
        drawn = gibbs.assign_topics(chances * proportions[:, None], batch.counts, second)  # Eq. 2

        words = tf.gather(tf.reshape(batch.words, [-1]), drawn.items)
        places = gather_from_replicas(tf.stack([words, drawn.topics], axis=1))
        amounts = tf.cast(gather_from_replicas(drawn.amounts), tf.float64)
        # A distributed variable has no `scatter_nd_add`, and its handle is this replica's.
        tf.raw_ops.ResourceScatterNdAdd(
            ref=self.word_sums.value.handle, indices=places, updates=amounts
        )
        self._note_documents(batch, drawn.by_document(tf.shape(chances)), alpha)
        return -tf.reduce_sum(batch.counts * tf.math.log(tf.linalg.matvec(chances, proportions)), 1)

    def _counts_so_far(self, batch: Words, chances: tf.Tensor, prior: tf.Tensor) -> tf.Tensor:
        """A new document begins at its mean-field counts. A draw from the prior would stick."""
        counts = self._recall(batch)
        is_new = tf.reduce_all(counts == 0, axis=1, keepdims=True)

        def with_guesses() -> tf.Tensor:
            alone = chances / tf.reduce_sum(chances, -1, keepdims=True)
            return tf.where(
                is_new, lda.settle(alone, batch.counts, prior, _FIRST_ITERATIONS), counts
            )

        return tf.cond(tf.reduce_any(is_new), with_guesses, lambda: counts)

    def end_epoch(self, encoder: CountEncoder) -> dict[str, tf.Tensor]:
        self.sweeps.value.assign_add(tf.constant(1, tf.float64))
        samples, drawn = self.sweeps.value - self.burn_in, tf.identity(self.word_sums.value)
        self.last_counts.value.assign(drawn)
        rate = 1 / tf.maximum(samples, 1)
        encoder.counts.value.assign((1 - rate) * encoder.counts.value + rate * drawn)
        seen = tf.identity(self.documents_seen.value)
        self._fit_concentration(encoder, self.log_sums.value / seen, (samples <= 0) & (seen > 0))
        self._clear()
        return {}

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "burn_in": self.burn_in, "seed": self.seed}
