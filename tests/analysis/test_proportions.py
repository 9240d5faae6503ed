import numpy as np
import pytest
from scipy import sparse, stats

from keras_llda.analysis.changes import changes
from keras_llda.analysis.keys import Seen, content_keys
from keras_llda.analysis.proportions import Proportions, change_interval


def counted(*counts, total=1000):
    return Proportions.of_counts(np.array(counts, float), total)


@pytest.mark.parametrize(("count", "total"), [(0, 1), (1, 1), (0, 50), (1, 50), (17, 50), (50, 50)])
def test_lone_rows_get_the_exact_binomial_interval(count, total):
    exact = stats.binomtest(count, total).proportion_ci()
    np.testing.assert_allclose(np.ravel(counted(count, total=total).interval()), exact, atol=1e-6)


def test_rows_that_always_agree_count_as_one():
    members = sparse.csr_array([[1.0] * 5 + [0.0] * 15])
    grouped = Proportions.of_members(members, np.full(20, 30.0))
    np.testing.assert_allclose(grouped.interval(), counted(5, total=20).interval())


@pytest.mark.parametrize("share", [0.02, 0.3])
def test_intervals_cover_the_truth_for_documents_of_very_different_sizes(rng, share):
    tables = []
    for count in (15, 60):
        w = np.ceil(rng.lognormal(1.5, 1, (2000, count)))
        y = rng.binomial(w.astype(int), rng.beta(share, 1 - share, w.shape)).astype(float)
        tables.append(Proportions(*np.sum([w, y, w, w * w, y, y * y, w * y], axis=2)))
        low, high = tables[-1].interval()
        assert np.mean((low <= share) & (share <= high)) >= 0.94
    low, high = change_interval(*tables, 0.05)
    assert np.mean((low <= 0) & (high >= 0)) >= 0.95
    assert np.mean(high - low) < 0.8


def test_statuses():
    found = changes(counted(0, 60, 100, 200, 0, 0, 100), counted(60, 2, 200, 100, 0, 3, 110))
    assert found["status"].tolist() == ["new", "gone", "grown", "shrunk", *["unchanged"] * 3]
    assert (found["low"] < found["change"]).all()
    assert (found["change"] < found["high"]).all()


def test_a_change_among_many_topics_needs_more_evidence():
    assert changes(counted(50), counted(80))["status"][0] == "grown"
    assert changes(counted(50, *[9] * 99), counted(80, *[9] * 99))["status"][0] == "unchanged"


def test_copies_may_differ_in_case_punctuation_and_long_numbers():
    texts = ["Order 1234 failed!", "order  987 failed", "order 2 failed", "123", "456"]
    keys, seen = content_keys(np.array(texts, object)), Seen()
    assert seen.firsts(keys[:4]).tolist() == [True, False, True, True]
    assert seen.firsts(keys[3:]).tolist() == [False, True]
