"""Clusters of every size in a sample of documents, which need not follow the model's topics."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import ward_tree
from sklearn.preprocessing import normalize

from keras_llda.analysis.sample import novelties
from keras_llda.data.graph import Graph, link, nearest_neighbours
from keras_llda.encoders.space import Space
from keras_llda.text.counting import count_terms
from keras_llda.text.rules import WordRules
from keras_llda.text.vocabulary import choose_vocabulary, select_terms

SMALLEST_CLUSTER = 8
_NEIGHBOURS, _SMOOTHING_ROUNDS = 10, 6
# The lengths of the model's answers, beside 1 for a document's contents.
_TOPIC_LENGTH, _NOVELTY_LENGTH = 0.3, 0.35
# Two halves are one cluster if this share of the smaller one's links lead to the other.
_LEAST_LINKED = 0.01
_SHORT_TEXT = 200  # characters


@dataclasses.dataclass(frozen=True, eq=False)
class Clusters:
    """Nested clusters. The table's own terms make them, as the model may not know those."""

    members: sparse.csr_array  # marks each cluster's documents, [clusters, documents]
    points: np.ndarray  # of unit length, [documents, dimensions]

    def best(self, scores: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Yields clusters with a positive score and their documents, the most typical first.

        The highest score comes first, and no document comes twice.
        """
        is_taken = np.zeros(len(self.points), bool)
        for cluster in np.argsort(-scores, kind="stable")[: np.sum(scores > 0)]:
            documents = self.members[[cluster]].indices
            if not is_taken[documents].any():
                is_taken[documents] = True
                cosines = self.points[documents] @ self.points[documents].mean(axis=0)
                yield int(cluster), documents[np.argsort(-cosines, kind="stable")]


def find_clusters(documents: pd.DataFrame, rules: WordRules) -> Clusters:
    """Takes the `documents` of a `Sample`."""
    count = len(documents)
    points = _points(documents, rules) if count > SMALLEST_CLUSTER else None
    if points is None:
        return Clusters(sparse.csr_array((0, count)), np.zeros((count, 0)))
    nearest = nearest_neighbours(points)[:, :_NEIGHBOURS]
    graph = Graph(np.arange(count), points, link(nearest))
    smooth = normalize(graph.average(points, _SMOOTHING_ROUNDS))
    merges = ward_tree(smooth, connectivity=_connected(graph.links))[0]
    clusters = list(_cohesive(merges, graph.links))
    offsets = np.cumsum([0, *map(len, clusters)])
    columns = np.concatenate([np.zeros(0, int), *clusters])
    members = sparse.csr_array((np.ones(len(columns)), columns, offsets), (len(clusters), count))
    return Clusters(members, points)


def _points(documents: pd.DataFrame, rules: WordRules) -> np.ndarray | None:
    """Returns None if the texts have no words."""
    blocks, mean = [], np.zeros(0, np.float32)
    if "vector" in documents:
        vectors = np.stack(documents["vector"])
        mean = vectors.mean(axis=0)
        blocks += [sparse.csr_array(vectors - mean), sparse.csr_array((len(vectors), 1))]
    if "text" in documents:
        terms = _term_weights(documents["text"].to_numpy(), rules)
        blocks += [terms] if terms.nnz else []
    if not blocks:
        return None
    rows = sparse.hstack(blocks, format="csr", dtype=np.float32)
    # The answers keep what the model knows apart from what it does not.
    topics = pd.get_dummies(documents["topic"]).mul(documents["confidence"], axis="index")
    answers = [_TOPIC_LENGTH * topics, _NOVELTY_LENGTH * (novelties(documents)[:, None] - 0.5)]
    return normalize(np.hstack([Space(rows, mean, seed=0)(rows), *answers], dtype=np.float32))


def _term_weights(texts: np.ndarray, rules: WordRules) -> sparse.csr_array:
    """TF-IDF. Short texts also get their stems, pairs of words and character n-grams."""
    is_short = bool(np.median([*map(len, texts)]) < _SHORT_TEXT)
    table = count_terms(texts, is_short, rules=dataclasses.replace(rules, ngrams=is_short))
    if not table.counts.nnz:
        return table.counts
    terms, idf = choose_vocabulary(table, labelled=False)
    return sparse.csr_array(normalize(select_terms(table, terms).log1p() * idf))


def _connected(links: sparse.csr_array) -> sparse.csr_array:
    """Chains the graph's components, which scikit-learn would do by all their distances."""
    firsts = np.unique(connected_components(links)[1], return_index=True)[1]
    ones = np.ones(len(firsts) - 1)
    return links + sparse.csr_array((ones, (firsts[:-1], firsts[1:])), links.shape)


def _cohesive(merges: np.ndarray, links: sparse.csr_array) -> Iterator[np.ndarray]:
    """Yields the documents of each merge, unless it holds two clusters with few links between."""
    count, degrees = links.shape[0], links.sum(axis=1)
    members = {document: np.array([document]) for document in range(count)}
    owners, loose = np.arange(count), set[int]()
    for node, halves in enumerate(merges.tolist(), count):
        small, large = sorted((members.pop(half) for half in halves), key=len)
        if not loose.isdisjoint(halves):
            loose.add(node)
        elif len(small) >= SMALLEST_CLUSTER:
            own = links[small]
            between = own.data[owners[own.indices] == owners[large[0]]].sum()
            if between < _LEAST_LINKED * degrees[small].sum():
                loose.add(node)
        owners[small] = owners[large[0]]
        members[node] = np.concatenate([large, small])
        if node not in loose and len(members[node]) >= SMALLEST_CLUSTER:
            yield members[node]
