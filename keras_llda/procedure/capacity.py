"""Refuses a training that is too large, before the work."""

from keras_llda.common.errors import InputError
from keras_llda.common.limits import (
    BELIEF_BYTES,
    MOST_DIMENSIONS,
    check_largest_document,
    check_memory,
    check_stored_counts,
    check_table,
)
from keras_llda.common.settings import Settings
from keras_llda.data.documents import Documents
from keras_llda.data.padding import cells_a_batch
from keras_llda.encoders import Encoder
from keras_llda.objectives import Objective
from keras_llda.procedure.training_data import TrainingData

# Peaks, for each topic. A weight has copies in the start, the optimiser and the checkpoints.
_WEIGHT_BYTES, _DOCUMENT_BYTES, _BATCH_BYTES = 28, 12, 32


def check_training(encoder: Encoder, objective: type[Objective], documents: Documents) -> None:
    """Once the vocabulary is known."""
    corpus, features, topics = documents.sample, encoder.num_features, encoder.num_outputs
    if documents.is_streamed and objective.stores_counts and not objective.reads_neighbours:
        check_stored_counts(len(documents.labels), topics)
    cells = min(cells_a_batch(topics, Objective.beliefs_a_batch), len(corpus.weights))
    by_topic = features * _WEIGHT_BYTES + corpus.num_documents * _DOCUMENT_BYTES
    check_memory(
        f"{topics:,} topics × {features:,} features, for {corpus.num_documents:,} documents,",
        topics * (by_topic + cells * _BATCH_BYTES),
        "Use fewer topics or classes, a smaller vocabulary, or a lower sample_size.",
    )


def check_capacity(data: TrainingData, num_topics: int, settings: Settings) -> None:
    """Once the table has been read."""
    raw = data.documents.sample
    check_table(
        "Lower num_topics (--num-topics), or give the data as files with a lower sample_size.",
        BELIEF_BYTES,
        documents=raw.num_documents,
        topics=num_topics,
    )
    check_largest_document(int(raw.sizes.max()), num_topics)
    dimensions = raw.items.shape[1] if data.columns.vector is not None else 0
    if dimensions > MOST_DIMENSIONS and settings.start == "counts":
        raise InputError(
            f"The vectors have {dimensions:,} entries, and the counted start takes at most "
            f"{MOST_DIMENSIONS:,}. Reduce them, or set start (--start) to random."
        )
