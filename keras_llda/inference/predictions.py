"""A model's topics for a whole corpus."""

import dataclasses
from typing import Literal, Self

import numpy as np
import tensorflow as tf

from keras_llda.common.errors import InputError
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.padding import Arrays
from keras_llda.encoders.base import prepare
from keras_llda.inference.running import check_model, run
from keras_llda.layers.base import Tensors
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.evidence import Evidence

Level = Literal["documents", "items"]
_KINDS = {"documents": ("document",), "items": ("item", "item_alone")}


@dataclasses.dataclass(frozen=True, eq=False)
class Predictions:
    """Flat arrays, with a row for each document or for each item.

    Attributes:
        topics: The most probable, as a position among the model's distinct `topic_names`. It is
            −1 where there is no evidence.
        confidences: Its probability.
        probabilities: Every topic's, [rows, topics], if they were asked for.
        alone: For items, their topics and confidences without context.
        proportions: For documents, their mix of topics, [rows, topics], if it was asked for.
        novelty: For documents, how unlike every topic each is, from 0 to 1, if the model knows.
        label_sets: For the documents of a `MultiLabelLDA`, marks their labels, [rows, topics].
    """

    topics: np.ndarray
    confidences: np.ndarray
    probabilities: np.ndarray | None = None
    alone: "Predictions | None" = None
    proportions: np.ndarray | None = None
    label_sets: np.ndarray | None = None
    novelty: np.ndarray | None = None
    # Where proportions were sampled, the ends of their intervals.
    _low: np.ndarray | None = None
    _high: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Self:
        """Returns the rows with the given indices."""
        arrays = {name: v[rows] for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        return type(self)(alone=self.alone and self.alone.take(rows), **arrays)


def predict(
    model: LogisticLDA,
    corpus: Corpus,
    *,
    level: Level = "documents",
    distribution: bool = False,
    proportions: bool = False,
    in_row_order: bool = True,
) -> Predictions:
    """Finds the topics of a corpus, raw or prepared, a few documents at a time.

    Unlike `model.predict`, it pads nothing, and keeps only what is asked for.

    Args:
        level: "documents", which come in order of first appearance, or "items".
        distribution: Whether to keep every topic's probability.
        proportions: Whether to keep each document's mix of topics.
        in_row_order: Whether items come in the order of the rows that the corpus was made from,
            or else document by document, as in the corpus.
    """
    check_model(model)
    check_level(level)
    is_raw = isinstance(corpus, Corpus) and corpus.prepared_for is None and corpus.spans is None
    corpus = prepare(
        model.encoder, corpus.in_parts(model.split) if model.split and is_raw else corpus
    )
    arrays = run(model, corpus, most_probable, level, distribution, proportions)
    if level == "documents":
        return from_arrays(arrays, corpus.masses > 0)
    found = items_from_arrays(arrays, corpus)
    return found.take(np.argsort(corpus.rows, kind="stable")) if in_row_order else found


def predict_both(
    model: LogisticLDA, corpus: Corpus, distribution: bool = False, proportions: bool = False
) -> tuple[Predictions, Predictions]:
    """Returns those of a prepared corpus's documents and items, in its order, from one pass."""
    arrays = run(model, corpus, _both_levels, distribution, proportions)
    return from_arrays(arrays, corpus.masses > 0), items_from_arrays(arrays, corpus)


def _both_levels(
    model: LogisticLDA, beliefs: Beliefs, evidence: Evidence, distribution: bool, proportions: bool
) -> Tensors:
    documents = most_probable(model, beliefs, evidence, "documents", distribution, proportions)
    return documents | most_probable(model, beliefs, evidence, "items", distribution)


def check_level(level: str) -> None:
    if level not in _KINDS:
        raise InputError(f"level must be documents or items. Received: {level!r}")


def most_probable(
    model: LogisticLDA,
    beliefs: Beliefs,
    evidence: Evidence,
    level: Level,
    distribution: bool,
    proportions: bool = False,
) -> Tensors:
    """Calibrates a batch's beliefs, and keeps what `from_arrays` needs."""
    calibrated, outputs = model.calibration(beliefs, evidence), {}
    for kind in _KINDS[level]:
        probabilities = model._probabilities(getattr(calibrated, kind))
        outputs[f"{kind}/topics"] = tf.argmax(probabilities, -1, tf.int32)
        outputs[f"{kind}/confidences"] = tf.reduce_max(probabilities, -1)
        if distribution and kind != "item_alone":
            outputs[f"{kind}/probabilities"] = probabilities
    if level == "items":
        return outputs
    if proportions:
        outputs["document/proportions"] = model._proportions(beliefs, evidence)
    outputs |= {f"document/{name}": v for name, v in model._novelty(beliefs, evidence).items()}
    return outputs | model._further_outputs(calibrated)


def from_arrays(arrays: Arrays, has_evidence: np.ndarray, kind: str = "document") -> Predictions:
    topics = np.where(has_evidence, arrays[f"{kind}/topics"], UNKNOWN)
    sets = arrays.get(f"{kind}_topics")
    return Predictions(
        topics,
        arrays[f"{kind}/confidences"],
        arrays.get(f"{kind}/probabilities"),
        proportions=arrays.get(f"{kind}/proportions"),
        label_sets=None if sets is None else sets & has_evidence[:, None],
        novelty=arrays.get(f"{kind}/novelty"),
    )


def items_from_arrays(arrays: Arrays, corpus: Corpus) -> Predictions:
    """An item has its document's evidence in context, and only its own alone."""
    found = from_arrays(arrays, (corpus.masses > 0)[corpus.item_documents], "item")
    return dataclasses.replace(found, alone=from_arrays(arrays, corpus.weights > 0, "item_alone"))
