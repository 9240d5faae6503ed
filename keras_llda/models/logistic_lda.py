"""Logistic LDA as a Keras model."""

from collections.abc import Sequence
from typing import Any, Self

import keras
import tensorflow as tf

from keras_llda.checks import check_count, check_number
from keras_llda.errors import InputError
from keras_llda.layers import DocumentBeliefs, ItemBeliefs
from keras_llda.layers.base import serializable
from keras_llda.layers.calibration import Calibration
from keras_llda.models.inputs import DocumentEncoder, encode_items, read_batch
from keras_llda.objectives import Variational
from keras_llda.objectives.base import EncodedBatch, Objective, Statistics
from keras_llda.ops import memory
from keras_llda.ops.beliefs import Beliefs, label_logits

TopicName = str | int | bool


@serializable
class LogisticLDA(keras.Model):
    """Finds a topic for each document and each item, with the document as the item's context.

    A batch is `x` or `(x, y)`. `x` is the items, shaped [documents, items, ...], or a dictionary:

    - `items`: the same. An empty string is padding.
    - `weights`, optional: [documents, items], 0 for padding.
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
    """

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
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"autocast": False, **kwargs})
        self.num_topics = check_count("num_topics", num_topics, least=2)
        self.topic_names = tuple(range(num_topics) if topic_names is None else topic_names)
        if len(self.topic_names) != num_topics:
            raise InputError(f"topic_names must hold {num_topics} names. Received: {topic_names}")
        self.encoder = encoder
        self.head: keras.layers.Layer | None = None
        self.item_dropout = keras.layers.Dropout(
            check_number("item_dropout", item_dropout, zero=True, below=1), dtype="float32"
        )
        label_weight = check_number("label_weight", label_weight)
        self.document_beliefs = DocumentBeliefs(concentration, label_weight, iterations)
        self.item_beliefs = ItemBeliefs(as_logits=True)
        self.calibration = Calibration(num_topics)
        self.objective = Variational() if objective is None else objective
        if self.objective.built:
            raise InputError("This objective belongs to another model. Make a new one.")
        self.objective.build(num_topics)
        self._encoder_width: int | None = None
        if isinstance(encoder, DocumentEncoder):
            self._add_head(encoder.num_outputs)

    def _add_head(self, encoder_width: int) -> None:
        self._encoder_width = encoder_width
        if encoder_width != self.num_topics:
            self.head = keras.layers.Dense(self.num_topics, name="head")
            self.head.build((None, encoder_width))
        self.built = True

    def build(self, input_shape: Any) -> None:
        """Does nothing: the head is added on the first batch, when the encoder's width is known."""

    def _encode(self, x: Any, y: Any = None, training: bool = False) -> EncodedBatch:
        batch = read_batch(x, y, self.num_topics)
        logits, weights = encode_items(self.encoder, batch.items, batch.weights, training)
        if self._encoder_width is None:
            self._add_head(logits.shape[-1])
        if self.head is not None:
            logits = self.head(logits)
        return EncodedBatch(
            tf.cast(logits, tf.float32),
            self.item_dropout(weights, training=training),
            batch.labels,
            batch.item_labels,
            batch.document_ids,
            batch.document_sizes,
        )

    def _infer(self, logits: tf.Tensor, weights: tf.Tensor) -> Beliefs:
        """Returns the beliefs before calibration."""
        posterior = self.document_beliefs(logits, weights)
        document = label_logits(posterior, self.document_beliefs.label_weight)
        return Beliefs(document, self.item_beliefs(logits, posterior), logits)

    def _probabilities(self, logits: tf.Tensor) -> tf.Tensor:
        """Returns the softmax, with topics of one name added together."""
        probabilities = tf.nn.softmax(logits)
        names = list(dict.fromkeys(self.topic_names))
        if len(names) == self.num_topics:
            return probabilities
        merge = tf.one_hot([names.index(name) for name in self.topic_names], len(names))
        return tf.tensordot(probabilities, merge, axes=1)

    def call(self, inputs: Any, training: bool = False) -> dict[str, tf.Tensor]:
        batch = self._encode(inputs, training=training)
        beliefs = self.calibration(self._infer(batch.logits, batch.weights))
        return {
            "document_probabilities": self._probabilities(beliefs.document),
            "item_probabilities": self._probabilities(beliefs.item),
            "item_probabilities_alone": self._probabilities(beliefs.item_alone),
            "item_weights": batch.weights,
        }

    def stream(
        self, items: Any, counts: Any = None, document_size: Any = 0.0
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
        step = memory.stream(
            batch.logits,
            batch.weights,
            tf.zeros(shape) if counts is None else tf.reshape(tf.cast(counts, tf.float32), shape),
            tf.broadcast_to(tf.cast(document_size, tf.float32), shape[:1]),
            **self.document_beliefs.get_settings(),
        )
        beliefs = self.calibration(Beliefs(step.document, step.item, batch.logits))
        return {
            "counts": step.counts,
            "document_probabilities": self._probabilities(beliefs.document),
            "item_probabilities": self._probabilities(beliefs.item),
        }

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            batch, loss, statistics = self._forward(data, training=True)
            scaled_loss = self.optimizer.scale_loss(loss)
        gradients = tape.gradient(scaled_loss, self.trainable_weights)
        self.optimizer.apply(gradients, self.trainable_weights)
        self.objective.update(batch, statistics)
        return self.get_metrics_result()

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        self._forward(data, training=False)
        return self.get_metrics_result()

    def predict_step(self, data: Any) -> dict[str, tf.Tensor]:
        x, _, _ = keras.utils.unpack_x_y_sample_weight(data)
        return self(x, training=False)

    def _forward(self, data: Any, training: bool) -> tuple[EncodedBatch, tf.Tensor, Statistics]:
        """Encodes a batch, asks the objective for its loss, and updates the metrics."""
        x, y, sample_weight = keras.utils.unpack_x_y_sample_weight(data)
        if sample_weight is not None:
            raise InputError("Give weights as x['weights'], not as sample_weight or class_weight.")
        batch = self._encode(x, y, training)
        prediction = self.calibration(self._infer(batch.logits, batch.weights))
        loss, statistics = self.objective(batch, prediction, training=training)
        replicas = tf.distribute.get_replica_context().num_replicas_in_sync
        loss += sum(tf.cast(penalty, tf.float32) for penalty in self.losses) / replicas

        self._loss_tracker.update_state(loss * replicas)
        self.compute_metrics(
            x,
            tf.maximum(batch.labels, 0),
            tf.nn.softmax(prediction.document),
            sample_weight=tf.cast(batch.labels >= 0, tf.float32),
        )
        return batch, loss, statistics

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
        if self._encoder_width is not None:
            self.optimizer.build(self.trainable_variables)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            **self.document_beliefs.get_settings(),
            "encoder": keras.saving.serialize_keras_object(self.encoder),
            "num_topics": self.num_topics,
            "objective": keras.saving.serialize_keras_object(self.objective),
            "item_dropout": self.item_dropout.rate,
            "topic_names": list(self.topic_names),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        layers = {
            name: keras.saving.deserialize_keras_object(config[name])
            for name in ("encoder", "objective")
        }
        return cls(**{**config, **layers})

    def get_build_config(self) -> dict[str, Any]:
        return {"encoder_width": self._encoder_width}

    def build_from_config(self, config: dict[str, Any]) -> None:
        if self._encoder_width is None and config["encoder_width"] is not None:
            self._add_head(config["encoder_width"])
