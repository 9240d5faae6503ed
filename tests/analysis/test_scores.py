from math import log

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import normalized_mutual_info_score

from keras_llda.analysis import scores
from keras_llda.analysis.topics import TopicTable


def test_no_answer_is_wrong_and_is_no_class():
    sums = scores.Agreement()
    sums.add(np.array([0, 0, 1]), np.array([0, -1, 1]), np.array([0.9, 0.5, 0.9]))
    sums.add(np.array([1, -1]), np.array([1, 0]), np.array([0.9, 0.9]))
    result = sums.classification_scores()
    assert result["accuracy"] == 0.75
    assert result["macro_f1"] == pytest.approx((2 / 3 + 1) / 2)
    assert result["calibration_error"] == pytest.approx(0.75 * 0.1 + 0.25 * 0.5)


def test_purity_takes_each_topics_commonest_label():
    labels, topics = np.array([0, 0, 1, 1, 2, 2]), np.array([5, 5, 5, 5, 6, 7])
    assert scores.clustering_scores(labels, topics)["purity"] == pytest.approx(4 / 6)


@pytest.mark.parametrize(("classes", "topics"), [(4, 6), (1, 3), (3, 1), (1, 1)])
def test_nmi_is_scikit_learns(rng, classes, topics):
    labels, found = rng.integers(classes, size=50), rng.integers(topics, size=50) - 1
    expected = normalized_mutual_info_score(labels, found)
    assert scores.clustering_scores(labels, found)["nmi"] == pytest.approx(expected)


def test_sets_are_calibrated_on_the_labels_that_are_not_plainly_absent():
    sums = scores.SetAgreement()
    labels, found = [[1, 1, 0], [0, 1, 0]], [[1, 0, 0], [0, 1, 0]]
    sums.add(*map(sparse.csr_array, (labels, found, [[0.9, 0.05, 0.3], [0.01, 0.9, 0]])))
    assert sums.scores()["accuracy"] == 0.5
    assert sums.scores()["calibration_error"] == pytest.approx((2 * 0.1 + 0.3) / 3)


def test_npmi_by_hand():
    counts = sparse.csr_array([[3, 1, 0, 1], [1, 1, 0, 1], [1, 0, 0, 1], [0, 0, 2, 1]])
    a_b = log((2 / 4) / (3 / 4 * 2 / 4)) / -log(2 / 4)
    topics = [["a", "b"], ["a", "b", "c"], ["a", "absent"], ["a", "d"], []]
    result = scores.coherences(topics, list("abcd"), counts)
    assert result == pytest.approx([a_b, (a_b - 2) / 3, -1, 0, -1])


def test_diversity():
    assert scores.diversity([["a", "b"], ["b", "c"]]) == 0.75


def test_relevance_favours_frequent_words_and_probability_exclusive_ones():
    counts = np.array([[500.0, 500], [80, 20], [9, 0], [11, 80]])
    words = ["everywhere", "frequent", "exclusive", "other"]
    table = TopicTable([0, 1], [0, 1], [0, 0], [3.0, 1.0], [["x"], ["y"]], words, counts)
    assert table.top_words() == [["frequent", "exclusive"], ["other"]]
    assert table.top_words(1, "probability") == [["exclusive"], ["other"]]
    assert [record["share"] for record in table.records()] == [0.75, 0.25]
