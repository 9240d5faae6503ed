"""Finds topics of any size in a graph of neighbours, and how many there are.

k-means cuts data into balls of like size. So it is only one candidate here. The others merge many
small clusters, and the one wins whose topics agree best with their neighbours' topics.
"""

import itertools
import warnings
from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.special import entr
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from keras_llda.data.graph import Graph

_SMOOTHING_ROUNDS, _DIRECTIONS, _MOST_ROWS_FOR_SVD = 12, 96, 5000
_CLUSTERS_A_TOPIC, _FEWEST_CLUSTERS, _SMALLEST_CLUSTER = 3, 60, 6
# How far merging ignores size: at 0 it evens topics out, and at 1 a large one grows as readily.
_EXPONENTS = (0.4, 1.0)
_LEAST_LINKAGE, _LEAST_ENTROPY_EXPONENT = 0.02, 0.8
_MERGES_FIRST = 1e-6  # a factor of the cost
_WALKS = (2, 12, 1)  # steps
_FAIR_STABILITY, _LEAP, _LEAST_LEAK = 0.55, 1.4, 0.005


def k_means(points: np.ndarray, count: int, seed: int, tries: int = 1) -> KMeans:
    with warnings.catch_warnings():
        # Too few distinct points show up later, as topics that nothing uses.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return KMeans(min(count, len(points)), n_init=tries, random_state=seed).fit(points)


def partition(graph: Graph, num_topics: int, seed: int, least_share: float = 0.0) -> np.ndarray:
    """Returns each document's topic. Clusters under `least_share` are merged before any others."""
    smooth, points = _smoothed(graph, seed)
    candidates = [k_means(points, num_topics, seed, tries=2).labels_]
    count = min(len(points) // _SMALLEST_CLUSTER, _FEWEST_CLUSTERS)
    clusters = _small_clusters(points, max(count, _CLUSTERS_A_TOPIC * num_topics), seed)
    for exponent in _EXPONENTS:
        merges = _merges(graph, smooth, clusters, exponent, least_share * len(points))
        candidates += itertools.islice((m[clusters] for m in merges if m.max() < num_topics), 1)
    gains, entropies = np.transpose([_information(graph, topics) for topics in candidates])
    # The gain alone favours even sizes, and over the entropy it favours cutting off a few strays.
    # The more links are wrong, as k-means shows, the less it takes to look like a small topic.
    exponent = max(gains[0] / entropies[0], _LEAST_ENTROPY_EXPONENT)
    return candidates[np.argmax(gains / entropies**exponent)]


def count_topics(graph: Graph, seed: int) -> list[int]:
    """Returns the number of topics that suits the graph, and then up to two others.

    It is the number at which a short walk stays in its topic most often, beyond chance: the Markov
    stability of Delvenne, Yaliraki and Barahona (2010). A longer walk prefers fewer topics.
    """
    smooth, points = _smoothed(graph, seed)
    count = min(len(points) // _SMALLEST_CLUSTER, int(_CLUSTERS_A_TOPIC * len(points) ** 0.5))
    clusters = _small_clusters(points, count, seed)
    merges = list(_merges(graph, smooth, clusters, _EXPONENTS[0]))[::-1]
    if not merges:
        return []
    members, degrees = _members(clusters), graph.links.sum(axis=1, dtype=float)
    counts = []
    for steps in _WALKS:
        walks = members.T @ (degrees[:, None] * graph.average(members.toarray(), steps))
        stabilities, leaks = np.transpose([_stability(_between(walks, m)) for m in merges])
        if steps == _WALKS[0]:
            counts += _clear_level(stabilities, leaks)
        counts.append(2 + int(stabilities.argmax()))
    return list(dict.fromkeys(counts))[:3]


def _stability(walks: np.ndarray) -> tuple[float, float]:
    """Also returns the share of walks that leave an average topic."""
    joint = walks / walks.sum()
    starts = joint.sum(axis=1) + 1e-12
    return np.trace(joint) - starts @ joint.sum(axis=0), 1 - np.mean(np.diag(joint) / starts)


def _clear_level(stabilities: np.ndarray, leaks: np.ndarray) -> list[int]:
    """Stability cuts up a few clear topics. They show in a leap of the leak at the next cuts.

    Both arrays begin at two topics.
    """
    best = int(stabilities.argmax())
    levels = np.flatnonzero(stabilities[:best] >= _FAIR_STABILITY * stabilities[best])
    after = (leaks[levels + 1] + leaks[np.minimum(levels + 2, best)]) / 2
    leaps = (after + _LEAST_LEAK) / (leaks[levels] + _LEAST_LEAK)
    # One cut among very few topics changes much in any data.
    leaps /= np.maximum(_LEAP, 1 + 2 / (levels + 2))
    return [2 + int(levels[leaps.argmax()])] if (leaps > 1).any() else []


def _information(graph: Graph, topics: np.ndarray) -> tuple[float, float]:
    """Returns I(topic; a neighbour's topic), the context gain, and H(topic)."""
    joint = _between(graph.links, topics)
    joint /= joint.sum() + 1e-12
    entropy = entr(joint.sum(axis=1)).sum()
    return 2 * entropy - entr(joint).sum(), entropy + 1e-12


def _smoothed(graph: Graph, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the points averaged over their neighbourhoods, and those in few directions."""
    smooth = graph.average(graph.points, _SMOOTHING_ROUNDS)
    centred = smooth - smooth.mean(axis=0)
    rank = min(_DIRECTIONS, len(centred) // 4, centred.shape[1])
    sample = centred[:: 1 + len(centred) // _MOST_ROWS_FOR_SVD]
    directions = randomized_svd(sample, rank, n_iter=1, random_state=seed)[2].T
    return smooth, normalize(centred @ directions)


def _small_clusters(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Numbers them without gaps."""
    return np.unique(k_means(points, count, seed).labels_, return_inverse=True)[1]


def _merges(
    graph: Graph, points: np.ndarray, clusters: np.ndarray, exponent: float, least_size: float = 0.0
) -> Iterator[np.ndarray]:
    """Yields each cluster's topic, before each merge of two topics, down to two."""
    sums = _members(clusters).T @ points
    products, links = (sums @ sums.T).astype(float), _between(graph.links, clusters)
    sizes, degrees = np.bincount(clusters).astype(float), links.sum(axis=1) + 1e-12
    topics = np.arange(len(sizes))  # A topic goes by its first cluster.
    # A topic remembers its cheapest partner among older topics. A merge makes the youngest one,
    # so only those that had chosen either half must look again.
    births = topics.astype(float)

    def cheapest(topic: int) -> tuple[float, int]:
        """Ward's cost by cosine, per entropy saved, and lower where the links are many."""
        lengths = np.sqrt(np.diag(products)) + 1e-12
        distances = np.maximum(1 - products[topic] / (lengths[topic] * lengths), 0)
        saved = entr(sizes[topic]) + entr(sizes) - entr(sizes[topic] + sizes)
        linkage = links[topic] / _harmonic(degrees[topic], degrees) + _LEAST_LINKAGE
        costs = _harmonic(sizes[topic], sizes) * distances / (saved**exponent * np.sqrt(linkage))
        costs[np.minimum(sizes[topic], sizes) < least_size] *= _MERGES_FIRST
        costs[births >= births[topic]] = np.inf
        return costs.min(), int(costs.argmin())

    costs, partners = map(np.array, zip(*map(cheapest, range(len(sizes))), strict=True))
    for merge in range(len(sizes) - 1):
        yield np.unique(topics, return_inverse=True)[1]
        kept, lost = sorted((costs.argmin(), partners[costs.argmin()]))
        for table in (sizes, degrees, products, products.T, links, links.T):
            table[kept] += table[lost]
        topics[topics == lost] = kept
        births[kept], births[lost], costs[lost] = len(sizes) + merge, np.inf, np.inf
        is_stale = np.isin(partners, (kept, lost)) & np.isfinite(costs)
        for topic in {int(kept), *np.flatnonzero(is_stale).tolist()}:
            costs[topic], partners[topic] = cheapest(topic)


def _harmonic(size: float, sizes: np.ndarray) -> np.ndarray:
    return size * sizes / (size + sizes)


def _members(topics: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(topics), np.float32), topics, np.arange(len(topics) + 1)))


def _between(table: np.ndarray | sparse.csr_array, topics: np.ndarray) -> np.ndarray:
    """Adds up the rows, and the columns, that have one topic."""
    members = _members(topics)
    summed = members.T @ table @ members
    return (summed.toarray() if sparse.issparse(summed) else summed).astype(float)
