"""Refuses a training that is too large, before the work."""

from keras_llda.data.corpus import Corpus
from keras_llda.data.padding import cells_a_batch
from keras_llda.encoders.base import LinearEncoder
from keras_llda.errors import InputError
from keras_llda.limits import (
    BELIEF_BYTES,
    MOST_DIMENSIONS,
    check_largest_document,
    check_memory,
    check_stored_counts,
    check_table,
)
from keras_llda.settings import Settings
from keras_llda.streaming.table import Table

# Peaks, for each topic. A weight has copies in the start, the optimiser and the checkpoints.
_WEIGHT_BYTES, _DOCUMENT_BYTES, _BATCH_BYTES = 28, 12, 32


def check_training(encoder: LinearEncoder, corpus: Corpus) -> None:
    """Once the vocabulary is known."""
    features, topics = encoder.kernel.shape
    cells = min(cells_a_batch(topics), len(corpus.weights))
    by_topic = features * _WEIGHT_BYTES + corpus.num_documents * _DOCUMENT_BYTES
    check_memory(
        f"{topics:,} topics × {features:,} features, for {corpus.num_documents:,} documents,",
        topics * (by_topic + cells * _BATCH_BYTES),
        "Use fewer topics or classes, a smaller vocabulary, or a lower sample_size.",
    )


def check_capacity(table: Table, num_topics: int, settings: Settings) -> None:
    """Once the table has been read."""
    raw = table.raw
    check_table(
        "Lower num_topics (--num-topics), or give the data as files with a lower sample_size.",
        BELIEF_BYTES,
        documents=raw.num_documents,
        topics=num_topics,
    )
    check_largest_document(int(raw.sizes.max()), num_topics)
    keeps_counts = settings.objective == "online" and not settings._classic
    if table.census and (keeps_counts or settings.model == "gibbs-lda"):
        check_stored_counts(len(table.census.sizes), num_topics)
    dimensions = raw.items.shape[1] if table.columns.vector is not None else 0
    if dimensions > MOST_DIMENSIONS and settings.start == "counts":
        raise InputError(
            f"The vectors have {dimensions:,} entries, and the counted start takes at most "
            f"{MOST_DIMENSIONS:,}. Reduce them, or set start (--start) to random."
        )
