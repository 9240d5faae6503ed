"""The graph of neighbours, and the clusters in it."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score

from keras_llda import Corpus
from keras_llda.data import graph as graphs
from keras_llda.encoders import VectorEncoder, clusters
from keras_llda.encoders.space import Neighbours


def blobs(sizes, seed=0, labels=None):
    """The largest is also the widest, so k-means would cut it up."""
    rng, truth = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    spread = np.where(truth == np.argmax(sizes), 0.16, 0.08)[:, None]
    vectors = np.eye(32)[truth] + spread * rng.normal(size=(len(truth), 32))
    corpus = Corpus.from_rows(vectors, labels=labels)
    features = VectorEncoder.from_corpus(corpus, 2).features(corpus)
    return Neighbours(corpus, features, seed), truth


def test_a_link_counts_by_its_rank_and_by_shared_neighbours():
    links = graphs.link(np.array([[1, 2], [0, 2], [0, 1], [2, 0]])).toarray()
    assert_allclose(links, links.T)
    assert links[0, 1] == pytest.approx((1 + 1) * (3 + 0.1))
    assert links[0, 3] == pytest.approx(0.5**0.5 * (2 + 0.1))
    assert links[1, 3] == 0


def test_a_document_whose_neighbours_are_held_out_keeps_its_own_value():
    links = graphs.link(np.array([[1], [0], [3], [2]]))
    graph = graphs.Graph(np.array([2, 4, 6, 8]), np.eye(4), links).among(np.array([2, 4, 8]))
    assert graph.documents.tolist() == [2, 4, 8]
    assert_allclose(graph.average(np.array([1.1, 0, 7])), [0.1, 1, 7], atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_a_small_topic_survives_beside_a_large_one(seed):
    near, truth = blobs((300, 100, 50, 25, 25), seed)
    assert adjusted_rand_score(truth, clusters.partition(near.graph(10), 5, seed)) > 0.98


@pytest.mark.parametrize("exponent", [0.4, 1.0])
def test_each_merge_is_the_one_that_a_fresh_search_finds(exponent):
    graph = blobs((120, 40, 20, 20))[0].graph(10)
    small = clusters._small_clusters(graph.points, 30, seed=0)
    levels = [topics[small] for topics in clusters._merges(graph, graph.points, small, exponent)]
    assert [len(set(level)) for level in levels] == list(range(30, 1, -1))
    for level, following in itertools.pairwise(levels):
        _, fresh, *_ = clusters._merges(graph, graph.points, level, exponent)
        assert fresh[level].tolist() == following.tolist()


@pytest.mark.parametrize("count", [3, 12])
def test_clear_topics_are_counted(count):
    near, _ = blobs((40,) * count)
    assert clusters.count_topics(near.graph(10), seed=0)[0] == count


def test_the_sample_is_bounded_and_has_every_label(monkeypatch):
    monkeypatch.setattr(graphs, "MOST_LINKED", 60)
    labels = np.where(np.arange(400) % 40 == 0, 0, -1)
    near, _ = blobs((200, 200), labels=labels)
    assert near.nearest.shape == (60, graphs.MOST_NEIGHBOURS)
    assert set(np.flatnonzero(labels == 0)) <= set(near.documents)
