"""Whole documents of logits that the encoder was not trained on: what a context learns from."""

from typing import NamedTuple, Self

import numpy as np

from keras_llda.data.corpus import Corpus
from keras_llda.data.padding import Arrays
from keras_llda.inference.running import run
from keras_llda.layers.base import Tensors
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops.beliefs import Beliefs, item_logits
from keras_llda.ops.evidence import Evidence

# Of one validation set, it keeps so many items × topics, and at least so many items.
_MOST_CELLS, _FEWEST_ITEMS = 2**18, 2000
# Large documents are cut short, to make room for this many.
_FEWEST_DOCUMENTS = 20


class HeldOut(NamedTuple):
    corpus: Corpus  # whose items are the logits f
    paper: np.ndarray  # Eq. 16's logits for them, before calibration

    @classmethod
    def from_arrays(cls, seen: Arrays) -> Self:
        """Takes what `observe_items` gave for one validation set, or for several, joined."""
        corpus = Corpus(
            items=seen["held_logits"],
            weights=seen["held_weights"],
            offsets=np.cumsum([0, *seen["held_sizes"]]),
            labels=seen["held_labels"],
            item_labels=seen["held_item_labels"],
            rows=np.arange(len(seen["held_weights"])),
        )
        return cls(corpus, seen["held_paper"])


def is_small(corpus: Corpus) -> bool:
    return corpus.num_documents < _FEWEST_DOCUMENTS or len(corpus.weights) < _FEWEST_ITEMS / 2


def observe_items(model: LogisticLDA, corpus: Corpus, seed: int) -> Arrays:
    """Returns nothing if no document of the prepared corpus has several items."""
    most = max(_MOST_CELLS // model.num_topics, _FEWEST_ITEMS)
    documents = np.flatnonzero((corpus.sizes > 1) & (corpus.masses > 0))
    if not len(documents):
        return {}
    documents = np.random.default_rng(seed).permutation(documents)
    sizes = corpus.sizes[documents]
    if sizes[:_FEWEST_DOCUMENTS].sum() > most:
        sizes = np.minimum(sizes, most // len(sizes[:_FEWEST_DOCUMENTS]))
    fits = np.cumsum(sizes) <= most
    documents, sizes = documents[fits], sizes[fits]
    offsets = np.cumsum([0, *sizes])
    items = np.arange(offsets[-1]) + np.repeat(corpus.offsets[documents] - offsets[:-1], sizes)
    kept = corpus._of_items(items, offsets, documents)
    return run(model, kept, _alone_and_by_paper) | {
        "held_weights": kept.weights,
        "held_sizes": sizes,
        "held_labels": kept.labels,
        "held_item_labels": kept.item_labels,
    }


def _alone_and_by_paper(model: LogisticLDA, beliefs: Beliefs, evidence: Evidence) -> Tensors:
    logits = beliefs.item_alone
    by_paper = item_logits(logits, model._posterior(logits, evidence.weights))
    return {"held_logits": logits, "held_paper": by_paper}
