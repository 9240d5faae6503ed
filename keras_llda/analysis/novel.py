"""Groups the documents that are unlike every topic into candidates for new topics."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_llda.analysis.hierarchy import find_hierarchy
from keras_llda.analysis.sample import Sample, novelties
from keras_llda.analysis.summary import _as_written, _describing_words, _phrases, _which_words
from keras_llda.analysis.titles import distinct_titles
from keras_llda.analysis.wording import Wording
from keras_llda.data.corpus import Corpus
from keras_llda.text.counting import count_terms
from keras_llda.text.rules import WordRules

# The novelty of ordinary documents is uniform, but that of a hard topic may average this much.
_HARD_TOPIC = 0.8
_STANDARD_ERRORS = 2.0
# A candidate takes in the documents around it, as long as they average more than this.
_UNUSUAL = 0.65


class Candidate(NamedTuple):
    """Documents that are like each other, and might be a topic."""

    name: str
    documents: pd.DataFrame  # some rows of `Sample.documents`, the most typical first


def find_candidates(sample: Sample) -> list[Candidate]:
    """Returns clusters of documents that are unlike every topic, the clearest first.

        sample = Sample()
        for part in LabelledReader(reader, topics).read(frames, with_items=False):
            sample.add(part)
        for name, documents in find_candidates(sample):
            print(name, documents["row"], documents["novelty"])

    `row` is the number, from 0, of a document's first row in the whole table. No document is in
    two candidates, and of copies only the first is in any. A table of more documents than
    `sample.MOST_DOCUMENTS` is judged by so many, and only those are returned.

    A high novelty alone is no evidence, as some of any documents have one. It takes many such
    documents close together. So a table like the training one has few candidates, or none.
    """
    if sample.documents.empty:
        return []
    documents = sample.documents.assign(novelty=novelties(sample.documents))
    hierarchy = find_hierarchy(documents, sample.rules)
    sizes = hierarchy.members.sum(axis=1)
    means = hierarchy.members @ documents["novelty"].to_numpy() / sizes
    errors = 1 / np.sqrt(12 * sizes)  # of the mean of uniform values
    is_novel = means - _STANDARD_ERRORS * errors > _HARD_TOPIC
    clusters = [own for _, own in hierarchy.best(is_novel * (means - _UNUSUAL) / errors)]
    return named(clusters, documents, sample.rules)


def named(
    clusters: Sequence[np.ndarray], documents: pd.DataFrame, rules: WordRules
) -> list[Candidate]:
    """Names clusters by the words that set them apart from the others, or else by a typical row."""
    names = [f"like row {documents['row'].iloc[own[0]] + 1}" for own in clusters]
    if clusters and "text" in documents:
        names = _titles(clusters, documents["text"].to_numpy(), rules)
    return [Candidate(name, documents.iloc[own]) for name, own in zip(names, clusters, strict=True)]


def _titles(clusters: Sequence[np.ndarray], texts: np.ndarray, rules: WordRules) -> list[str]:
    table = count_terms(texts, rules=dataclasses.replace(rules, ngrams=False))
    raw = dataclasses.replace(Corpus.from_rows(texts), terms=table, word_rules=rules)
    # Nothing here is saved with a model, so no word is private.
    is_private = functools.partial(np.zeros_like, dtype=bool)
    words, spelt = _as_written(_describing_words(table, None, is_private), raw, is_private)
    phrases = _phrases(raw, words, spelt) if len(words) else {}
    has_words = _which_words(raw, np.array([*words, *phrases], object))
    groups = [*clusters, np.setdiff1d(np.arange(len(texts)), np.concatenate(clusters))]
    counts = np.array([has_words[own].sum(axis=0) for own in groups])
    wording = Wording([*words, *phrases], spelt | phrases)
    # The other documents are a class of their own, so that they take no cluster's name.
    is_numbered, ids = [True] * len(clusters) + [False], range(1, len(groups) + 1)
    return distinct_titles(ids, is_numbered, [None] * len(groups), wording, counts)[:-1]
