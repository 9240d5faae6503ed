"""Checks the arrays that a corpus is made from, which have an entry a row."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from keras_llda.common.errors import InputError
from keras_llda.tables.labels import UNKNOWN, label_sets


class LabelClashError(InputError):
    """Two rows of one document have different labels."""

    def __init__(self, row: int, documents: np.ndarray, labels: np.ndarray) -> None:
        other = int(np.where(documents == documents[row], labels, UNKNOWN).argmax())
        self.rows = sorted([row, other])
        super().__init__(f"Rows {self.rows} are in one document but have different labels.")


def number_documents(groups: Any, num_rows: int) -> np.ndarray:
    """Numbers each row's document in order of first appearance. A missing group is never shared."""
    if groups is None:
        return np.arange(num_rows)
    if len(groups) != num_rows:
        raise InputError(f"groups must have {num_rows} entries. Received: {len(groups)}")
    # As objects, or a gap would turn a list of long ids into floats.
    codes, ids = pd.Series(groups, dtype=object if isinstance(groups, list) else None).factorize()
    blanks = [code for code, name in enumerate(ids) if isinstance(name, str) and not name.strip()]
    codes[np.isin(codes, blanks)] = -1
    return pd.factorize(np.where(codes < 0, -1 - np.arange(num_rows), codes))[0]


def document_labels(labels: ArrayLike | None, documents: np.ndarray) -> np.ndarray:
    by_row = label_array("labels", labels, len(documents))
    by_document = np.full(documents.max() + 1, UNKNOWN, dtype=np.int32)
    np.maximum.at(by_document, documents, by_row)
    clashes = (by_row != UNKNOWN) & (by_row != by_document[documents])
    if clashes.any():
        raise LabelClashError(int(clashes.argmax()), documents, by_row)
    return by_document


def document_sets(labels: Any, documents: np.ndarray) -> sparse.csr_array | None:
    """None unless `labels` is a matrix."""
    if not sparse.issparse(labels) and (np.ndim(labels) != 2 or np.shape(labels)[1] < 2):
        return None
    matrix = sparse.coo_array(labels)
    if matrix.shape[0] != len(documents) or not np.isin(matrix.data, [0, 1]).all():
        raise InputError(
            f"A matrix of labels must have {len(documents)} rows, and hold only 0 and 1. "
            f"Received: {matrix.dtype} values of shape {matrix.shape}"
        )
    rows, topics = matrix.nonzero()
    return label_sets(documents[rows], topics, (documents.max() + 1, matrix.shape[1]))


def order_array(order: ArrayLike | None, num_rows: int) -> np.ndarray:
    keys = np.zeros(num_rows, bool) if order is None else np.asarray(order)
    if keys.shape != (num_rows,) or keys.dtype.kind not in "biufmM" or pd.isna(keys).any():
        raise InputError(
            f"order must be {num_rows} numbers or datetimes, with none missing. "
            f"Received: {keys.dtype} values of shape {keys.shape}"
        )
    return keys


def item_array(items: Any) -> np.ndarray:
    """Returns texts as an array of objects, and anything else as an array of numbers."""
    if isinstance(items, str | bytes) or sparse.issparse(items) or not hasattr(items, "__len__"):
        raise InputError(
            f"items must be a list or array, one item a row. Received: {type(items).__name__}"
        )
    if len(items) == 0:
        raise InputError("There are no rows.")
    if hasattr(items, "__array__"):
        items = np.asarray(items)
        if items.dtype.kind not in "OSTU":
            return items
        if items.ndim > 1 and any(isinstance(value, str | bytes) for value in items[0].flat):
            return items.astype(object)
    if not any(isinstance(item, str | bytes) for item in items):
        try:
            return np.array(list(items))
        except ValueError as error:
            raise InputError("The items must all have one shape.") from error
    # As objects, or every text would be padded to the length of the longest.
    texts = np.fromiter(items, dtype=object, count=len(items))
    texts[pd.isna(texts)] = ""
    if not all(isinstance(text, str | bytes) for text in texts):
        raise InputError("The items must all be texts, or none of them.")
    return texts


def label_array(name: str, labels: ArrayLike | None, num_rows: int) -> np.ndarray:
    if labels is None:
        return np.full(num_rows, UNKNOWN, dtype=np.int32)
    labels = np.asarray(labels)
    if labels.shape != (num_rows,) or labels.dtype.kind not in "iu" or labels.min() < UNKNOWN:
        raise InputError(
            f"{name} must be {num_rows} topic numbers, with -1 for unknown. "
            f"Received: {labels.dtype} values of shape {labels.shape}"
        )
    return labels.astype(np.int32)
