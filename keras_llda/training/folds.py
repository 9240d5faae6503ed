"""What is held out, and what of that is scored."""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy import sparse

from keras_llda.data.corpus import Corpus
from keras_llda.data.splits import completion_folds, label_folds, with_copies
from keras_llda.encoders.copies import Copies

# An item that so many unrelated documents have, such as "Yes, please", new ones will have too.
_STOCK_ITEM = 5


class Fold(NamedTuple):
    held_out: np.ndarray  # the documents that are not trained on
    scored: np.ndarray  # one of each family among them
    corpus: Corpus  # of those, without the items that training sees a copy of


def make_folds(corpus: Corpus, copies: Copies | None, by_labels: bool, seed: int) -> list[Fold]:
    """`corpus` is prepared. Without `copies`, each document stands alone."""
    families = copies.documents if copies else np.arange(corpus.num_documents)
    folds = []
    for scored in (label_folds if by_labels else completion_folds)(corpus, seed, families):
        held_out, unseen = with_copies(scored, families), corpus
        if copies and len(copies.items) > len(families):
            is_seen = _seen_in_training(corpus, copies, held_out)
            unseen = dataclasses.replace(corpus, weights=corpus.weights * ~is_seen)
        folds.append(Fold(held_out, scored, unseen.subset(scored)))
    return folds


def _seen_in_training(corpus: Corpus, copies: Copies, held_out: np.ndarray) -> np.ndarray:
    """Marks items. Linking their documents instead would chain most documents together."""
    documents = corpus.item_documents
    is_trained = ~np.isin(documents, held_out)
    pairs = copies.items[is_trained], copies.documents[documents[is_trained]]
    holders = sparse.csr_array((np.ones(len(pairs[0]), bool), pairs), (len(documents),) * 2)
    counts = np.diff(holders.indptr)[copies.items]
    return (counts > 0) & (counts < _STOCK_ITEM)
