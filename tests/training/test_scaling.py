import numpy as np
import pytest
from numpy.testing import assert_array_equal

from keras_llda.training.scaling import Calibrated, spare_small_classes

PRIOR = np.array([0.5, *[0.05] * 10])
FIT = Calibrated(1.0, np.log(PRIOR))


def held_out(rows, signal):
    rng = np.random.default_rng(0)
    targets = np.eye(len(PRIOR))[rng.choice(len(PRIOR), rows, p=PRIOR)]
    return signal * (rng.normal(size=targets.shape) + signal * targets), targets


def share_of_the_largest(fit, logits):
    return np.mean(fit.log_probabilities(logits).argmax(axis=1) == 0)


def test_small_classes_keep_most_of_their_share():
    logits, targets = held_out(100, signal=1.0)
    spared = spare_small_classes(FIT, logits, targets, PRIOR)
    assert share_of_the_largest(FIT, logits) > 0.75
    assert share_of_the_largest(spared, logits) == pytest.approx(0.65, abs=0.03)


def test_many_labels_outweigh_the_wish_to_spare():
    logits, targets = held_out(20_000, signal=1.0)
    spared = spare_small_classes(FIT, logits, targets, PRIOR)
    assert share_of_the_largest(spared, logits) > 0.75


@pytest.mark.parametrize("rows", [0, 100])
def test_a_fit_that_swallows_nothing_stays(rows):
    spared = spare_small_classes(FIT, *held_out(rows, signal=4.0), PRIOR)
    assert spared.scale == FIT.scale
    assert_array_equal(spared.offsets, FIT.offsets)
