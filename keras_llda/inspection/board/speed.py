"""Items a second, from the rows that the model counts anyway."""

from typing import NamedTuple, Self

import numpy as np

from keras_llda.data.corpus import Corpus
from keras_llda.inspection.board.sample import Sample
from keras_llda.models.logistic_lda import LogisticLDA


def rows_seen(model: LogisticLDA) -> float:
    """The rows of this epoch's batches so far. All workers must ask, as they add up their parts."""
    # Each replica weights its loss by the rows of all replicas.
    return float(model._loss_tracker.count.numpy()) / model.distribute_strategy.num_replicas_in_sync


class CorpusSize(NamedTuple):
    documents: int
    items: float
    counted: bool  # False if `items` is scaled up from a sample

    @classmethod
    def of(cls, raw: Corpus, prepared: Corpus | None, sample: Sample) -> Self:
        if prepared is None and sample.items_are_words:
            return cls(raw.num_documents, raw.num_documents * sample.corpus.sizes.mean(), False)
        corpus = raw if prepared is None else prepared
        return cls(corpus.num_documents, int(np.count_nonzero(corpus.weights)), True)


def speed(rows: float, seconds: float, size: CorpusSize | None, online: bool) -> tuple[str, float]:
    """Returns a tag and its value. The tag says whether the number of items is an estimate."""
    if size is None:
        return "speed/rows_per_second", rows / seconds
    if online and rows != size.documents:  # `item_batches` puts one item in a row.
        items, exact = rows, rows == size.items
    else:
        items, exact = rows * size.items / size.documents, size.counted and rows == size.documents
    return f"speed/{'' if exact else 'estimated_'}items_per_second", items / seconds
