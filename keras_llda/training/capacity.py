"""Refuses a training that is too large, once the table has been read and before any other work."""

from keras_llda.errors import InputError
from keras_llda.limits import (
    BELIEF_BYTES,
    MOST_DIMENSIONS,
    check_largest_document,
    check_stored_counts,
    check_table,
)
from keras_llda.settings import Settings
from keras_llda.streaming.table import Table


def check_capacity(table: Table, num_topics: int, settings: Settings) -> None:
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
