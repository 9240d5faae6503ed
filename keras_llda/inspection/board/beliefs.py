"""What a model believes about a sample."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from keras_llda.data.batches import batch_spec
from keras_llda.data.padding import Batches, Part, Rows
from keras_llda.encoders.linear import LinearEncoder
from keras_llda.inspection.board.sample import Sample
from keras_llda.inspection.examples import top_examples
from keras_llda.models.logistic_lda import LogisticLDA

# A user's encoder may be a large network, and must not run out of memory here.
_ITEMS_A_BATCH = 128
_DOCUMENTS_A_LINEAR_BATCH = 64
# Entropy is measured on every eighth word, as on all it would take most of the time.
_WORD_STRIDE = 8


class SampleBeliefs(NamedTuple):
    """Beliefs about the documents and the examples that hold evidence."""

    document_ids: np.ndarray  # numbers in the sample
    documents: np.ndarray  # p̂_d, [documents, K]
    posterior: np.ndarray  # α̂_d, [documents, K]; empty for the baseline
    item_entropies: np.ndarray  # in context
    item_weights: np.ndarray  # of those entropies
    example_ids: np.ndarray  # numbers in the sample
    in_context: np.ndarray  # [examples, K]
    logits: np.ndarray  # without context, [examples, K]

    def typical(self, count: int, cells: np.ndarray | None = None) -> list[list[int]]:
        """Each topic's most typical examples, which need no context to show their topic."""
        topics = self.in_context.argmax(axis=1)
        log_confidences = self.logits.max(axis=1) - np.logaddexp.reduce(self.logits, axis=1)
        needs_context = self.logits.argmax(axis=1) != topics
        scores = np.exp(log_confidences, dtype=float) - needs_context
        return top_examples(topics, scores, self.logits.shape[1], count, cells)


class SamplePredictor:
    """Batches the sample once and traces the model once, for any number of epochs."""

    def __init__(self, sample: Sample, model: LogisticLDA) -> None:
        self.sample, self.model = sample, model
        corpus = sample.corpus
        most_items = getattr(model.encoder, "most_items", None) or _ITEMS_A_BATCH
        batch_size = max(1, int(most_items / max(corpus.sizes.mean(), 1)))
        if isinstance(model.encoder, LinearEncoder):
            batch_size = _DOCUMENTS_A_LINEAR_BATCH
        rows = Rows.of_documents(corpus).take(np.argsort(corpus.sizes, kind="stable"))
        batches = Batches(Part.whole(corpus), rows, batch_size)
        self._batches = [tf.nest.map_structure(tf.constant, x) for x, _ in batches]
        signature = [batch_spec(batches)[0]]
        self._traced = tf.function(self._predict, input_signature=signature, autograph=False)

    def __call__(self) -> SampleBeliefs | None:
        """Returns None if there is no evidence, or if the beliefs are not finite."""
        batches = [self._traced(x) for x in self._batches]
        beliefs = SampleBeliefs._make(np.concatenate(parts) for parts in zip(*batches, strict=True))
        is_finite = all(np.isfinite(values).all() for values in beliefs)
        return beliefs if is_finite and len(beliefs.documents) else None

    def _predict(self, x: Mapping[str, tf.Tensor]) -> SampleBeliefs:
        model = self.model
        batch = model._encode(x)
        weights = batch.weights
        beliefs = model._infer(batch.logits, weights)
        has_evidence = tf.reduce_sum(weights, axis=1) > 0
        posterior = tf.zeros([0, model.num_topics])
        if model._has_context:
            posterior = model._posterior(batch.logits, weights)[has_evidence]
        if self.sample.items_are_words:
            beliefs = beliefs._replace(item=beliefs.item[:, ::_WORD_STRIDE])
            weights = weights[:, ::_WORD_STRIDE]
        beliefs = model.calibration(beliefs)

        real = weights > 0
        log_items = tf.nn.log_softmax(beliefs.item[real])
        items = tf.exp(log_items)
        entropies = -tf.reduce_sum(items * log_items, axis=-1)
        ids, logits = x["document_id"][has_evidence], beliefs.document[has_evidence]
        documents = tf.nn.softmax(logits)
        if self.sample.items_are_words:
            examples = ids, documents, logits
        else:
            starts = tf.gather(self.sample.corpus.offsets, x["document_id"])
            item_ids = starts[:, None] + tf.range(tf.shape(real, tf.int64)[1])
            examples = item_ids[real], items, beliefs.item_alone[real]
        return SampleBeliefs(ids, documents, posterior, entropies, weights[real], *examples)
