import dataclasses

import numpy as np
import pytest
from scipy import sparse

from keras_llda.common.errors import InputError
from keras_llda.data import padding
from keras_llda.data.batches import document_batches, item_batches
from keras_llda.data.corpus import Corpus

SIZES = [3, 1, 40, 2, 5, 1, 37, 2, 3, 3, 1, 5]


@pytest.fixture
def corpus():
    """Each item is its own position."""
    groups = np.repeat(np.arange(len(SIZES)), SIZES)
    return Corpus.from_rows(np.arange(len(groups)), groups, labels=groups % 4 - 1)


def rows(dataset):
    """The document, label, size and real items of each row, over one epoch."""
    return [
        (int(x["document_id"][row]), int(y[row]), x["document_size"][row], items[real].tolist())
        for x, y in dataset.as_numpy_iterator()
        for row, (items, real) in enumerate(zip(x["items"], x["weights"] > 0, strict=True))
    ]


def test_documents_come_whole_and_in_order(corpus):
    dataset = document_batches(corpus, 5)
    items = np.split(corpus.items, corpus.offsets[1:-1])
    assert rows(dataset) == [
        (d, d % 4 - 1, size, items[d].tolist()) for d, size in enumerate(SIZES)
    ]
    assert [tuple(x["items"].shape) for x, _ in dataset] == [(5, 48), (5, 48), (2, 6)]
    assert len(dataset) == 3


def test_shuffled_documents_share_a_batch_with_others_of_their_length(corpus):
    dataset = document_batches(corpus, 2, shuffle=True)
    assert sorted(rows(dataset)) == rows(document_batches(corpus))
    assert sorted(x["items"].shape[1] for x, _ in dataset) == [1, 2, 3, 3, 6, 48]


def test_each_item_comes_once_with_its_documents_label_and_size(corpus):
    expected = [(d, d % 4 - 1, SIZES[d], [i]) for i, d in enumerate(corpus.item_documents)]
    found = rows(item_batches(corpus, 16))
    assert sorted(row for row in found if row[3]) == expected
    assert [row[1] for row in found if not row[3]] == [-1] * (7 * 16 - len(expected))


def test_each_width_has_one_shape_and_little_of_it_is_padding():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(4000), np.ceil(rng.lognormal(1.5, 1, 4000)).astype(int))
    terms = sparse.random_array((len(groups), 500), density=0.02, rng=rng, format="csr")
    corpus = dataclasses.replace(Corpus.from_rows(groups, groups), items=terms)
    batches = [x for x, _ in document_batches(corpus, 32, shuffle=True)]
    shapes = {(*x["weights"].shape, x["items"]["terms"].shape[1]) for x in batches}
    assert len(shapes) == len({shape[2] for shape in shapes}) < 20
    assert terms.nnz / sum(np.prod(x["items"]["terms"].shape) for x in batches) > 2 / 3


def test_a_document_too_large_for_a_batch_trains_in_pieces(corpus, monkeypatch):
    monkeypatch.setattr(padding, "MOST_CELLS", 16)
    pieces = sorted(row for row in rows(document_batches(corpus, 2, shuffle=True)) if row[0] == 2)
    assert [(size, len(items)) for _, _, size, items in pieces] == [(40, 13), (40, 13), (40, 14)]
    assert [item for row in pieces for item in row[3]] == list(range(4, 44))


@pytest.mark.parametrize(
    "make", [item_batches, lambda *args, seed: document_batches(*args, shuffle=True, seed=seed)]
)
def test_the_order_is_new_each_epoch_and_set_by_the_seed(corpus, make):
    first, same, other = (make(corpus, 2, seed=seed) for seed in (0, 0, 1))
    epochs = [rows(first), rows(first)]
    assert epochs[0] != epochs[1]
    assert [rows(same), rows(same)] == epochs
    assert rows(other) != epochs[0]


def test_long_documents_get_smaller_batches(corpus, monkeypatch):
    monkeypatch.setattr(padding, "MOST_CELLS", 40)
    shapes = [tuple(x["items"].shape) for x, _ in document_batches(corpus)]
    assert shapes == [(2, 3), (1, 48), (3, 6), (1, 48), (5, 6)]


def test_padding_has_no_item_label():
    corpus = Corpus.from_rows([1, 2, 3], [0, 0, 1], item_labels=[1, -1, 0])
    _, y = next(document_batches(corpus).as_numpy_iterator())
    assert y["item_labels"].tolist() == [[1, -1], [0, -1]]
    assert y["labels"].tolist() == [-1, -1]


def test_sparse_items_are_packed_side_by_side():
    matrix = np.array([[1, 0, 2], [0, 0, 0], [0, 3, 0], [4, 5, 6], [0, 0, 0]], np.float32)
    corpus = Corpus.from_rows(np.arange(5), [0, 0, 0, 1, 2])
    corpus = dataclasses.replace(corpus, items=sparse.csr_array(matrix))
    packed = next(document_batches(corpus).as_numpy_iterator())[0]["items"]
    unpacked = np.zeros((3, 3, 3))
    places = (np.arange(3)[:, None], packed["term_items"], packed["terms"])
    np.add.at(unpacked, places, packed["term_weights"])
    assert (unpacked[[0, 0, 0, 1, 2], [0, 1, 2, 0, 0]] == matrix).all()
    assert unpacked.sum() == matrix.sum()


def test_a_document_without_items_is_a_row_of_padding():
    nothing = np.zeros(0, np.int32)
    corpus = Corpus(nothing, nothing.astype("f"), np.array([0, 0]), np.array([1]), nothing, nothing)
    assert rows(document_batches(corpus)) == [(0, 1, 0, [])]


def test_a_text_may_hold_a_lone_surrogate():
    assert rows(document_batches(Corpus.from_rows(["é\ud800"])))[0][3] == ["é?".encode()]


def test_a_bad_batch_size_is_named(corpus):
    with pytest.raises(InputError, match="batch_size must"):
        document_batches(corpus, 0)
