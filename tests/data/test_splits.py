import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from keras_llda.data.splits import stratified_folds


@given(st.lists(st.integers(-1, 4), max_size=40), st.integers(2, 6))
def test_folds_share_out_each_class_evenly_and_leave_it_something_to_learn_from(classes, num_folds):
    classes = np.array(classes, int)
    documents = 10 * np.arange(len(classes))
    folds = stratified_folds(documents, classes, num_folds, seed=0)

    shared = [d for d, c in zip(documents, classes, strict=True) if (classes == c).sum() > 1]
    assert sorted(d for fold in folds for d in fold) == shared
    assert len(folds) == min(num_folds, len(shared))
    if folds:
        assert np.ptp([len(fold) for fold in folds]) <= 1
        for name in set(classes):
            held_out = [(classes[fold // 10] == name).sum() for fold in folds]
            assert np.ptp(held_out) <= 1
            assert max(held_out) < (classes == name).sum()


def test_the_seed_sets_the_folds():
    first, same, other = (
        np.array(stratified_folds(np.arange(30), np.arange(30) % 2, 3, seed)) for seed in (0, 0, 1)
    )
    assert (first == same).all()
    assert (first != other).any()
