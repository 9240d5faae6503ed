"""Chooses examples that are typical, and unlike each other."""

from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer

from keras_llda.inspection.examples import CANDIDATES
from keras_llda.inspection.report.excerpts import evenly

_CHARACTERS = 300  # of each text
# λ in maximal marginal relevance. All candidates are typical, so variety may weigh more.
_TYPICALITY_WEIGHT = 0.25


def varied(ranked: list[int], all_texts: Sequence[str] | np.ndarray, count: int) -> list[int]:
    """Chooses from the first half of `ranked`, positions of texts with the most typical first.

    This is maximal marginal relevance (Carbonell and Goldstein, 1998), with ranks for relevance.
    """
    if not ranked:
        return []
    first_half = np.array(ranked[: max(len(ranked) // 2, count)])
    candidates = evenly(first_half, CANDIDATES * count).tolist()
    texts = [all_texts[at] for at in candidates]
    # Runs of characters serve any script, and see through endings.
    vectorizer = HashingVectorizer(analyzer="char_wb", ngram_range=(3, 3), alternate_sign=False)
    vectors = vectorizer.transform([text[:_CHARACTERS] for text in texts])
    similarity = (vectors @ vectors.T).toarray()
    typicality = np.linspace(1, 0, len(texts))
    is_left, likeness = np.ones(len(texts), bool), np.zeros(len(texts))
    chosen: list[int] = []
    while len(chosen) < count and is_left.any():
        scores = _TYPICALITY_WEIGHT * typicality - (1 - _TYPICALITY_WEIGHT) * likeness
        best = int(np.argmax(np.where(is_left, scores, -np.inf)))
        chosen.append(candidates[best])
        is_left &= [text != texts[best] for text in texts]
        likeness = np.maximum(likeness, similarity[best])
    return chosen
