"""Logistic LDA as a Keras model."""

import functools
import os
from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from keras_llda.checks import check_count, check_number
from keras_llda.distribute.forks import check_not_forked
from keras_llda.distribute.gradients import sum_repeated_rows
from keras_llda.distribute.model import DistributedModel
from keras_llda.errors import InputError
from keras_llda.layers import DocumentBeliefs, ItemBeliefs
from keras_llda.layers.base import serializable
from keras_llda.layers.calibration import Calibration, EvidenceCalibration
from keras_llda.layers.head import TopicHead
from keras_llda.models.inputs import (
    DocumentEncoder,
    encode_items,
    read_batch,
    read_labels,
    texts_as_tensors,
)
from keras_llda.models.outputs import flatten_items, pad_items
from keras_llda.models.serving import export_model
from keras_llda.objectives import Variational
from keras_llda.objectives.base import EncodedBatch, Objective, Statistics
from keras_llda.ops import memory
from keras_llda.ops.beliefs import Beliefs, label_logits
from keras_llda.ops.evidence import Evidence
from keras_llda.ops.replicas import finite_on_all_replicas, sum_over_replicas

TopicName = str | int | bool


@serializable
class LogisticLDA(DistributedModel):
    """Finds a topic for each document and each item, with the document as the item's context.

    A batch is `x` or `(x, y)`. `x` is the items, shaped [documents, items, ...], or a dictionary:

    - `items`: the same. An empty string is padding.
    - `weights`, optional: [documents, items], 0 for padding.
    - `evidence`, optional: what `prepare` has found out about texts, for calibration.
    - `document_id` and `document_size`: [documents], for the `Online` objective only.

    `y` is the labels, [documents], with −1 for unknown, or a dictionary of `labels` and
    `item_labels`, [documents, items]. `document_batches` and `item_batches` make such batches.

    `predict` ignores labels and changes no state. It returns `document_probabilities`,
    `item_probabilities`, `item_probabilities_alone` (without context) and `item_weights`.
    Metrics given to `compile` compare `document_probabilities` with the known labels.

    Args:
        encoder: Any Keras layer or model that maps a batch of items to one vector each. If the
            vector has `num_topics` entries they are the logits f; otherwise a dense layer is added.
        num_topics: K.
        objective: `Online`, `Variational` (the default) or `Discriminative`.
        concentration: α when predicting.
        label_weight: λ when predicting.
        iterations: Rounds of belief updates when predicting.
        item_dropout: The share of items hidden in each training step.
        topic_names: A name for each topic; their numbers by default. Topics that share a name are
            reported as one, in order of first appearance.
        follows_evidence: Whether calibration follows how much of a text the encoder knows, and
            gives a document of one item that item's belief alone. `TopicModel` sets it.
    """

    _has_context = True
    _streams = True

    def __init__(
        self,
        encoder: keras.layers.Layer,
        num_topics: int,
        objective: Objective | None = None,
        *,
        concentration: float = 0.5,
        label_weight: float = 1.0,
        iterations: int = 3,
        item_dropout: float = 0.0,
        topic_names: Sequence[TopicName] | None = None,
        follows_evidence: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"autocast": False, **kwargs})
        self.num_topics = check_count("num_topics", num_topics, least=2)
        names = range(num_topics) if topic_names is None else topic_names
        self.topic_names = tuple(n.item() if isinstance(n, np.generic) else n for n in names)
        if len(self.topic_names) != num_topics:
            raise InputError(f"topic_names must hold {num_topics} names. Received: {topic_names}")
        if not isinstance(encoder, keras.layers.Layer):
            raise InputError(f"encoder must be a Keras layer or model. Received: {encoder!r}")
        if not isinstance(objective, Objective | None):
            raise InputError(f"objective must be one like Variational(). Received: {objective!r}")
        self.encoder = encoder
        self.head = TopicHead(self.num_topics, name="head")
        self.item_dropout = keras.layers.Dropout(
            check_number("item_dropout", item_dropout, zero=True, below=1), dtype="float32"
        )
        label_weight = check_number("label_weight", label_weight)
        self.document_beliefs = DocumentBeliefs(
            concentration=concentration, label_weight=label_weight, iterations=iterations
        )
        self.item_beliefs = ItemBeliefs(as_logits=True)
        self.follows_evidence = follows_evidence
        of_words = getattr(encoder, "items_are_words", False)
        self.calibration = (
            EvidenceCalibration(num_topics, of_words)
            if follows_evidence
            else Calibration(num_topics)
        )
        self.objective = Variational() if objective is None else objective
        if self.objective.built:
            raise InputError("This objective belongs to another model. Make a new one.")
        self._build_objective()
        if isinstance(encoder, DocumentEncoder):
            self._build_head(encoder.num_outputs)

    def _build_objective(self) -> None:
        self.objective.build(self.num_topics)

    def _build_head(self, encoder_width: int) -> None:
        if not self.head.built:
            self.head.build((None, None, encoder_width))
        self.built = True

    def build(self, input_shape: Any) -> None:
        """Does nothing: the head is built on the first batch, when the encoder's width is known."""

    def _is_ready(self) -> bool:
        return self.head.built and self.encoder.built

    def _dry_run(self, data: Any) -> None:
        x, y, _ = keras.utils.unpack_x_y_sample_weight(data)
        documents = tf.reduce_sum(self._encode(x, y).logits, axis=1)
        self.compute_metrics(x, y, {"document_probabilities": self._probabilities(documents)})

    def _check_batch(self, data: Any, training: bool) -> None:
        x, y, _ = keras.utils.unpack_x_y_sample_weight(data)
        batch = read_batch(x, y, self.num_topics)
        if training:
            self.objective.check_documents(batch.document_ids, batch.document_sizes)

    def _encode(self, x: Any, y: Any = None, training: bool = False) -> EncodedBatch:
        check_not_forked()
        batch = read_batch(x, y, self.num_topics)
        vectors, weights, evidence, _ = encode_items(self.encoder, batch, training)
        self._build_head(vectors.shape[-1])
        return EncodedBatch(
            self.head(vectors),
            weights,
            batch.labels,
            batch.item_labels,
            batch.document_ids,
            batch.document_sizes,
            evidence,
        )

    def _drop_items(self, batch: EncodedBatch, training: bool) -> EncodedBatch:
        return batch._replace(weights=self.item_dropout(batch.weights, training=training))

    def _shared_arguments(self) -> dict[str, Any]:
        """Those of a model that predicts as this one does."""
        names = "encoder", "num_topics", "topic_names", "follows_evidence"
        return {name: getattr(self, name) for name in names} | self.document_beliefs.get_settings()

    def _prior(self) -> tuple[Any, float]:
        """α and λ when predicting."""
        return self.document_beliefs.concentration, self.document_beliefs.label_weight

    def _posterior(self, logits: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        """α̂, [documents, topics]."""
        return self.document_beliefs(logits, weights)

    def _infer(self, logits: tf.Tensor, weights: tf.Tensor) -> Beliefs:
        """Returns the beliefs before calibration."""
        posterior = self._posterior(logits, weights)
        document = label_logits(posterior, self.document_beliefs.label_weight)
        return Beliefs(document, self.item_beliefs(logits, posterior), logits)

    def _name_numbers(self) -> list[int]:
        """Returns the column of the output that each topic is reported in."""
        columns: dict[TopicName, int] = {}
        return [columns.setdefault(name, len(columns)) for name in self.topic_names]

    def _probabilities(self, logits: tf.Tensor) -> tf.Tensor:
        """Returns the softmax, with topics of one name added together."""
        probabilities = tf.nn.softmax(logits)
        columns = self._name_numbers()
        if max(columns) + 1 == self.num_topics:
            return probabilities
        return tf.tensordot(probabilities, tf.one_hot(columns, max(columns) + 1), axes=1)

    def call(self, inputs: Any, training: bool = False) -> dict[str, tf.Tensor]:
        batch = self._drop_items(self._encode(inputs, training=training), training)
        evidence = Evidence.of(batch.logits, batch.weights, batch.evidence)
        beliefs = self.calibration(self._infer(batch.logits, batch.weights), evidence)
        return {
            "document_probabilities": self._probabilities(beliefs.document),
            "item_probabilities": self._probabilities(beliefs.item),
            "item_probabilities_alone": self._probabilities(beliefs.item_alone),
            "item_weights": batch.weights,
        }

    def stream(
        self, items: Any, counts: Any = None, *, document_size: Any = 0.0
    ) -> dict[str, tf.Tensor]:
        """Algorithm 2: takes the next items of some documents, and updates their counts.

        Each item's context is the items before it. The model itself keeps nothing.

        Args:
            items: The new items, as `x` of a batch.
            counts: What the previous call returned, [documents, topics]. None for new documents.
            document_size: N_d, one number or one a document. The counts remember about that many
                recent items; with 0 they remember all.

        Returns:
            `counts`, `document_probabilities` and `item_probabilities`.
        """
        batch = self._encode(items)
        shape = [tf.shape(batch.weights)[0], self.num_topics]
        counts = tf.zeros(shape) if counts is None else tf.cast(counts, tf.float32)
        if not counts.shape.is_compatible_with([batch.weights.shape[0], self.num_topics]):
            raise InputError(f"counts must be shaped [documents, topics]. Received: {counts.shape}")
        counts = tf.reshape(counts, shape)
        sizes = tf.broadcast_to(tf.cast(document_size, tf.float32), shape[:1])
        settings = self.document_beliefs.get_settings()
        step = self.calibration.stream(
            functools.partial(memory.stream, counts=counts, sizes=sizes, **settings),
            batch.logits,
            batch.weights,
            counts,
            Evidence.of(batch.logits, batch.weights, batch.evidence),
        )
        return {
            "counts": step.counts,
            "document_probabilities": self._probabilities(step.document),
            "item_probabilities": self._probabilities(step.item),
        }

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        """A gradient step on the objective's loss, and then its statistics (Eqs. 22 and 26)."""
        with tf.GradientTape() as tape:
            batch, loss, statistics = self._forward(data, training=True)
            scaled_loss = self.optimizer.scale_loss(loss)
        gradients = tape.gradient(scaled_loss, self.trainable_weights)
        self.optimizer.apply(sum_repeated_rows(gradients, self.optimizer), self.trainable_weights)
        self.objective.after_step(batch, self._unless_overflowed(statistics, loss))
        return self.get_metrics_result()

    def _forward(self, data: Any, training: bool) -> tuple[EncodedBatch, tf.Tensor, Statistics]:
        """From items to logits f, to beliefs (Eqs. 14, 16 and 18), to a loss (such as Eq. 27)."""
        x, y = self._unpack(data)
        batch = self._encode(x, y, training)
        is_real = tf.reduce_any(batch.weights > 0, axis=1) | (batch.labels >= 0)
        batch = self._drop_items(batch, training)
        prediction = self.calibration(self._infer(batch.logits, batch.weights))
        loss, statistics = self.objective(batch, prediction, training=training)
        replicas = tf.distribute.get_replica_context().num_replicas_in_sync
        loss += sum(tf.cast(penalty, tf.float32) for penalty in self.losses) / replicas

        rows = sum_over_replicas(tf.reduce_sum(tf.cast(is_real, tf.float32)))
        self._loss_tracker.update_state(loss * replicas, sample_weight=rows)
        outputs = {"document_probabilities": self._probabilities(prediction.document)}
        self.compute_metrics(x, y, outputs)
        return batch, loss, statistics

    def _unpack(self, data: Any) -> tuple[Any, Any]:
        x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
        if sample_weight is not None:
            raise InputError("Give weights as x['weights'], not as sample_weight or class_weight.")
        if y is None and self.objective.needs_labels:
            raise InputError(
                f"{type(self.objective).__name__} needs labels. "
                "Pass them as y, or use the Variational objective."
            )
        return x, y

    def _unless_overflowed(self, statistics: Statistics, loss: tf.Tensor) -> Statistics:
        """A loss scaler skips a step that overflowed. Statistics of zero change nothing either."""
        if not (statistics and isinstance(self.optimizer, keras.optimizers.LossScaleOptimizer)):
            return statistics
        finite = finite_on_all_replicas([loss, *statistics.values()])
        return {name: tf.where(finite, values, 0.0) for name, values in statistics.items()}

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        self._forward(data, training=False)
        return self.get_metrics_result()

    def predict_step(self, data: Any) -> dict[str, tf.Tensor]:
        x, _, _ = keras.utils.unpack_x_y_sample_weight(data)
        return flatten_items(self(x, training=False))

    def fit(self, x: Any = None, *args: Any, **kwargs: Any) -> keras.callbacks.History:
        """As in Keras, and takes NumPy arrays of texts too."""
        if "validation_data" in kwargs:
            kwargs["validation_data"] = texts_as_tensors(kwargs["validation_data"])
        return super().fit(texts_as_tensors(x), *args, **kwargs)

    def evaluate(self, x: Any = None, *args: Any, **kwargs: Any) -> Any:
        return super().evaluate(texts_as_tensors(x), *args, **kwargs)

    def predict(self, x: Any, *args: Any, **kwargs: Any) -> dict[str, np.ndarray]:
        """As in Keras. Batches may differ in width: all are padded with zeros to the widest."""
        return pad_items(super().predict(texts_as_tensors(x), *args, **kwargs))

    def predict_on_batch(self, x: Any) -> dict[str, np.ndarray]:
        return pad_items(super().predict_on_batch(texts_as_tensors(x)))

    def compute_metrics(
        self, x: Any, y: Any, y_pred: dict[str, tf.Tensor], sample_weight: None = None
    ) -> dict[str, tf.Tensor]:
        """Scores `document_probabilities` against the labels that are known."""
        probabilities = y_pred["document_probabilities"]
        labels = read_labels(y, probabilities)
        columns = tf.gather(self._name_numbers(), tf.clip_by_value(labels, 0, self.num_topics - 1))
        return super().compute_metrics(x, columns, probabilities, tf.cast(labels >= 0, tf.float32))

    def compile(self, optimizer: Any = "adam", loss: None = None, **kwargs: Any) -> None:
        """As in Keras, but the objective supplies the loss."""
        if loss is not None:
            raise InputError("LogisticLDA takes no loss: its objective supplies one.")
        # Only weighted metrics can skip the documents without a label.
        metrics = [m for key in ("metrics", "weighted_metrics") for m in kwargs.pop(key, ()) or ()]
        super().compile(optimizer=optimizer, weighted_metrics=metrics or None, **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras leaves this to any model that overrides `compile`.
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.head.built:
            self.optimizer.build(self.trainable_variables)

    def export(
        self,
        filepath: str | os.PathLike,
        format: str = "tf_saved_model",
        verbose: bool | None = None,
        **kwargs: Any,
    ) -> None:
        """Writes a SavedModel that serves topics by name, silently. See docs/serving.md."""
        if format != "tf_saved_model" or kwargs:
            raise InputError(
                "export writes the format 'tf_saved_model' only, and takes no other arguments. "
                f"Received: {dict(format=format, **kwargs)}"
            )
        export_model(self, filepath)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            **self.document_beliefs.get_settings(),
            "encoder": keras.saving.serialize_keras_object(self.encoder),
            "num_topics": self.num_topics,
            "objective": keras.saving.serialize_keras_object(self.objective),
            "item_dropout": self.item_dropout.rate,
            "topic_names": list(self.topic_names),
            "follows_evidence": self.follows_evidence,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        check_not_forked()
        layers = {
            name: keras.saving.deserialize_keras_object(config[name])
            for name in ("encoder", "objective")
        }
        return cls(**{**config, **layers})

    def get_build_config(self) -> dict[str, Any]:
        return {"encoder_width": self.head.width}

    def build_from_config(self, config: dict[str, Any]) -> None:
        if config["encoder_width"] is not None:
            self._build_head(config["encoder_width"])
