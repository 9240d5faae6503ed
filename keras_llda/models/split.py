"""A model in which one topic is split, and every other answers as before."""

from collections.abc import Sequence
from typing import Any, NoReturn, Self

import keras
import numpy as np
import tensorflow as tf

from keras_llda.common.errors import InputError
from keras_llda.layers.base import serializable
from keras_llda.layers.calibration import Calibration
from keras_llda.models.inputs import DocumentEncoder
from keras_llda.models.logistic_lda import LogisticLDA, TopicName
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.evidence import Evidence
from keras_llda.ops.memory import StreamStep
from keras_llda.ops.proportions import as_shares
from keras_llda.ops.subtopics import Family, keeping_lead

_LEAST_WEIGHT = 1e-3  # So that an item of another topic still has an answer.


@serializable
class GivenLogits(DocumentEncoder):
    """Stands in for the encoder of a model that is handed its logits."""

    def __init__(self, num_outputs: int, items_are_words: bool, **kwargs: object) -> None:
        super().__init__(**kwargs)
        self.num_outputs, self.items_are_words = num_outputs, items_are_words
        self.built = True

    def get_config(self) -> dict[str, object]:
        own = {"num_outputs": self.num_outputs, "items_are_words": self.items_are_words}
        return super().get_config() | own


class Levels(Calibration):
    """The two models of a `SplitLDA`. Each calibrates its own beliefs."""

    def __init__(self, coarse: LogisticLDA, fine: LogisticLDA, members: Sequence[int]) -> None:
        self.family = family = Family(coarse.num_topics, members, fine.num_topics)
        super().__init__(len(family.sources))
        self.coarse, self.fine = coarse, fine

    def call(self, beliefs: Beliefs, evidence: Evidence | None = None) -> Beliefs:
        assert evidence is not None
        coarse, fine = self.part(beliefs, evidence)
        both = self.coarse.calibration(*coarse), self.fine.calibration(*fine)
        return Beliefs(*map(self.nest, *both))

    def part(self, beliefs: Beliefs, evidence: Evidence) -> list[tuple[Beliefs, Evidence]]:
        """Returns those of the coarse model, and of the fine one."""
        levels = zip(*map(self.family.part, (evidence.summed_logits, *beliefs)), strict=True)
        return [(Beliefs(*own), evidence._replace(summed_logits=sums)) for sums, *own in levels]

    def nest(self, coarse: tf.Tensor, fine: tf.Tensor) -> tf.Tensor:
        """From the calibrated logits of both, to those of all columns."""
        topic = self.coarse._name_numbers()[self.family.members[0]]
        shares = keeping_lead(tf.nn.softmax(fine), self.coarse._probabilities(coarse), topic)
        return self.family.nest(tf.nn.log_softmax(coarse), shares)


@serializable
class SplitLDA(LogisticLDA):
    """p(subtopic) = p(topic) · p(subtopic | topic), from a coarse model and a fine one.

    Args:
        encoder: Gives the logits of both, as `Family.join` packs them.
        coarse: The model before the split, around `GivenLogits`. It may be a `SplitLDA`.
        fine: A model of the subtopics, likewise.
        members: The coarse topics that are split. They share one name.
    """

    def __init__(
        self,
        encoder: keras.Layer,
        num_topics: int,
        *,
        coarse: LogisticLDA,
        fine: LogisticLDA,
        members: Sequence[int],
        **kwargs: Any,
    ) -> None:
        super().__init__(encoder, num_topics, **kwargs)
        self._replace_layer("calibration", Levels(coarse, fine, members))
        self._has_context, self._streams = coarse._has_context, coarse._streams

    @classmethod
    def of(
        cls,
        encoder: keras.Layer,
        names: Sequence[TopicName],
        coarse: LogisticLDA,
        fine: LogisticLDA,
        members: Sequence[int],
    ) -> Self:
        """Takes two whole models, and drops their encoders."""

        def bare(model: LogisticLDA) -> LogisticLDA:
            given = GivenLogits(model.num_topics, model._has_words)
            return model._variant(encoder=given, novelty=None)

        shared = {name: getattr(coarse, name) for name in ("split", "one_topic", "novelty")}
        shared |= coarse.document_beliefs.get_settings()
        levels: dict[str, Any] = {"coarse": bare(coarse), "fine": bare(fine), "members": members}
        return cls(encoder, len(names), topic_names=names, **shared, **levels)

    @property
    def levels(self) -> Levels:
        assert isinstance(self.calibration, Levels)
        return self.calibration

    @property
    def _is_ordered(self) -> bool:
        return self.levels.coarse._is_ordered

    def _infer(self, logits: tf.Tensor, weights: tf.Tensor) -> Beliefs:
        levels = self.levels
        of_topics, of_subtopics = levels.family.part(logits)
        coarse = levels.coarse._infer(of_topics, weights)
        fine = levels.fine._infer(of_subtopics, self._within_topic(weights, coarse.item))
        return Beliefs(*map(levels.family.join, coarse, fine))

    def _within_topic(self, weights: tf.Tensor, items: tf.Tensor) -> tf.Tensor:
        """The fine model has learned from the topic's own rows, so only those are its context."""
        if self._has_words:
            return weights
        members = tf.gather(tf.nn.softmax(items), self.levels.family.members, axis=-1)
        return weights * tf.maximum(tf.reduce_sum(members, axis=-1), _LEAST_WEIGHT)

    def _likelihoods(self, logits: tf.Tensor) -> tf.Tensor:
        of_topics, of_subtopics = self.levels.family.part(logits)
        of_topics = self.levels.coarse._likelihoods(of_topics)
        return self.levels.family.nest(of_topics, tf.nn.softmax(of_subtopics))

    def _proportions(self, beliefs: Beliefs, evidence: Evidence) -> tf.Tensor:
        if not self._has_words:
            return super()._proportions(beliefs, evidence)
        levels = self.levels
        coarse, fine = levels.part(beliefs, evidence)
        # The coarse model has added up the topics of one name, which any later merge does too.
        numbers = levels.coarse._name_numbers()
        each = levels.coarse._proportions(*coarse) / np.bincount(numbers).astype(np.float32)
        shares = levels.fine._proportions(*fine)
        return self._merged(levels.family.divide(tf.gather(each, numbers, axis=-1), shares))

    def _affinity(self, beliefs: Beliefs, evidence: Evidence) -> tf.Tensor:
        coarse, _ = self.levels.part(beliefs, evidence)
        return self.levels.coarse._affinity(*coarse)

    def _stream_step(
        self,
        logits: tf.Tensor,
        evidence: Evidence,
        counts: tf.Tensor,
        sizes: tf.Tensor,
        recent: tf.Tensor | None,
    ) -> StreamStep:
        levels, family = self.levels, self.levels.family
        of_topics, of_subtopics = family.part(logits)
        topic_counts, subtopic_counts = family.sums(counts)
        recent = None if recent is None else recent[..., : family.num_topics]
        coarse = levels.coarse._stream_step(of_topics, evidence, topic_counts, sizes, recent)
        evidence = evidence._replace(weights=self._within_topic(evidence.weights, coarse.item))
        fine = levels.fine._stream_step(of_subtopics, evidence, subtopic_counts, sizes, None)
        added = [[0, 0], [0, 0], [0, self.num_topics - family.num_topics]]
        return StreamStep(
            family.divide(coarse.counts, as_shares(fine.counts)),
            levels.nest(coarse.document, fine.document),
            levels.nest(coarse.item, fine.item),
            None if coarse.recent is None else tf.pad(coarse.recent, added),
        )

    def _refuse_training(self, *args: object, **kwargs: object) -> NoReturn:
        raise InputError(
            "A network with a split topic is trained by TopicModel.partial_fit, which makes the "
            "subtopics ordinary topics."
        )

    compile = scorer_class = _refuse_training  # type: ignore[assignment]

    def _shared_arguments(self) -> dict[str, Any]:
        return super()._shared_arguments() | self._levels_arguments()

    def _levels_arguments(self) -> dict[str, Any]:
        levels = self.levels
        return {"coarse": levels.coarse, "fine": levels.fine, "members": levels.family.members}

    def get_config(self) -> dict[str, object]:
        return super().get_config() | keras.saving.serialize_keras_object(self._levels_arguments())

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        names = "coarse", "fine"
        levels = {name: keras.saving.deserialize_keras_object(config[name]) for name in names}
        return super().from_config(config | levels)
