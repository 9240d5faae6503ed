"""Groups the documents that are unlike every topic into candidates for new topics."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_llda.analysis.clusters import find_clusters
from keras_llda.analysis.matching import counts_of_words
from keras_llda.analysis.sample import Sample, novelties
from keras_llda.analysis.summary import name_clusters
from keras_llda.analysis.topics import TopicTable
from keras_llda.text.counting import count_terms
from keras_llda.text.rules import WordRules
from keras_llda.text.tokenizer import is_word
from keras_llda.text.vocabulary import is_content, select_terms

# The novelty of ordinary documents is uniform, but that of a hard topic may average this much.
_HARD_TOPIC = 0.8
# A hard topic has its own words, though. So the mean of novelty and of `_strangeness` is lower.
_HARD_TOPIC_WITH_WORDS = 0.725
_FAMILIAR = 0.1  # of a text whose topic had each word about ten times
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
    nested = find_clusters(documents, sample.rules)
    sizes = nested.members.sum(axis=1)
    means = nested.members @ documents["novelty"].to_numpy() / sizes
    errors = 1 / np.sqrt(12 * sizes)  # of the mean of uniform values
    is_novel = means - _STANDARD_ERRORS * errors > _HARD_TOPIC
    if len(sizes) and "text" in documents and sample.topics and sample.topics.words:
        strangeness = _strangeness(documents, sample.topics, sample.rules)
        with_words = (means + nested.members @ strangeness / sizes) / 2
        is_novel |= with_words - _STANDARD_ERRORS * errors > _HARD_TOPIC_WITH_WORDS
    clusters = [own for _, own in nested.best(is_novel * (means - _UNUSUAL) / errors)]
    return named(clusters, documents, sample.rules)


def _strangeness(documents: pd.DataFrame, topics: TopicTable, rules: WordRules) -> np.ndarray:
    """Ranks texts from 0 to 1, by how seldom their topic had their words in training."""
    table = count_terms(
        documents["text"].to_numpy(), rules=dataclasses.replace(rules, ngrams=False)
    )
    words = table.terms[is_content(table, is_word(table.terms))]
    texts, columns = select_terms(table, words).nonzero()
    known = counts_of_words(topics)
    # An unknown word or topic takes the last place, which has a count of 0.
    counts = np.pad(known.to_numpy(), (0, 1))
    seen = counts[known.index.get_indexer(words)[columns], documents["topic"].to_numpy()[texts]]
    means = pd.Series(1 / (1 + seen)).groupby(texts).mean()
    means = means.reindex(range(len(documents)), fill_value=0)
    ranks = means.rank(pct=True)
    # Some texts rank highest in any table, even if the topic knows all their words well.
    return np.where(means < _FAMILIAR, np.minimum(ranks, 0.5), ranks)


def named(
    clusters: Sequence[np.ndarray], documents: pd.DataFrame, rules: WordRules
) -> list[Candidate]:
    """Names clusters by the words that set them apart from the others, or else by a typical row."""
    names = [f"like row {documents['row'].iloc[own[0]] + 1}" for own in clusters]
    if clusters and "text" in documents:
        names = name_clusters(clusters, documents["text"].to_numpy(), rules)
    return [Candidate(name, documents.iloc[own]) for name, own in zip(names, clusters, strict=True)]
