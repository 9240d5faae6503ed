"""Matches the topics of two models."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from keras_llda.analysis.topics import TopicTable

_FEWEST_TEXTS, _MOST_WORDS = 5, 5000
_EM_STEPS = 60
# A label that only one model has is another's under a new name, if that takes this much of it.
_RENAMED = 0.5


def are_labelled(topics: TopicTable) -> np.ndarray:
    return np.bincount(topics.merged_numbers, topics.label_counts) > 0


def read_by_words(source: TopicTable, reader: TopicTable) -> np.ndarray | None:
    """Estimates how another model would divide each topic's training documents.

    It explains a topic's word counts as a mixture of the other model's topics, by EM: the
    folding-in of Hofmann (1999). That needs no text.

    Returns:
        Documents, [source's topics, reader's topics]; or None if the two have no word in common.
    """
    known = counts_of_words(reader)
    totals = known.sum(axis=1)
    # One table has a rare word, and the other lacks it, by chance.
    known = known.loc[
        totals[totals >= min(_FEWEST_TEXTS, totals.max())].nlargest(_MOST_WORDS).index
    ]
    counts = counts_of_words(source).reindex(known.index, fill_value=0).to_numpy().T
    if not counts.any():
        return None
    lengths = known.to_numpy().sum(axis=0) + 1e-9
    word_probabilities = known.to_numpy().T / lengths[:, None]
    words = np.ones((len(counts), len(lengths)), np.float32)
    for _ in range(_EM_STEPS):
        words *= (counts / (words @ word_probabilities + 1e-12)) @ word_probabilities.T
        words[words < 1e-9] = 0  # Subnormal numbers are slow.
    documents = words * reader.merged_sizes / lengths
    return documents * sum(source.sizes) / (documents.sum() + 1e-9)


def counts_of_words(topics: TopicTable) -> pd.DataFrame:
    """[words, merged topics], without the phrases, which repeat their words."""
    counts = pd.DataFrame(topics.word_counts.T, columns=pd.Index(topics.words, dtype=object))
    counts = counts.groupby(topics.merged_numbers).sum().T
    return counts.loc[np.array([" " not in word for word in topics.words], bool)]


def label_links(old: TopicTable, new: TopicTable) -> np.ndarray:
    """Marks the topics that have one label or name, now or before a renaming, [old, new]."""
    links = np.zeros((len(old.merged_names), len(new.merged_names)), bool)
    first, second = old.class_numbers, new.class_numbers
    for key in first.keys() & second.keys():
        links[first[key], second[key]] = True
    return links


def best_links(overlaps: np.ndarray, by_label: np.ndarray, is_class: np.ndarray) -> np.ndarray:
    """Links each topic that has no equal label to the one that has most of it.

    Args:
        overlaps: The documents that two topics share, [own topics, other topics].
        is_class: Marks the topics that the other model would have a label for, if it knew them.
    """
    best, own = overlaps.argmax(axis=1), np.arange(len(overlaps))
    is_renamed = ~by_label[:, best].any(axis=0) & (overlaps[own, best] > _RENAMED * overlaps.sum(1))
    links = np.zeros_like(by_label)
    links[own, best] = ~by_label.any(axis=1) & overlaps.any(axis=1) & (is_renamed | ~is_class)
    return links


def families(links: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Marks the old and the new topics of each set that links connect, [sets, topics]."""
    graph = sparse.block_array([[None, sparse.csr_array(links)], [sparse.csr_array(links.T), None]])
    count, numbers = connected_components(graph)
    members = numbers == np.arange(count)[:, None]
    return members[:, : len(links)], members[:, len(links) :]
