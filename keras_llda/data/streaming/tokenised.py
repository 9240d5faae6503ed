"""A prepared part on disk, so that its texts are tokenised only once."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

from keras_llda.data.corpus import Corpus
from keras_llda.data.streaming import arrays
from keras_llda.text.tokenizer import as_bytes

_FIELDS = "weights", "offsets", "item_labels", "rows", "vectors", "evidence"
_SPARSE = "data", "indices", "indptr"


def write_part(file: Path, corpus: Corpus, **others: np.ndarray) -> None:
    """Keeps all but the documents' labels. Each array is one cell, of a table of one row."""
    named = {name: getattr(corpus, name) for name in _FIELDS} | others
    if sparse.issparse(corpus.items):
        named |= {name: getattr(corpus.items, name) for name in _SPARSE}
    else:
        named["items"] = corpus.items
    named = {name: array for name, array in named.items() if array is not None}
    cells = [pa.LargeListArray.from_arrays([0, a.size], _flat(a)) for a in named.values()]
    shapes = {name: " ".join(map(str, array.shape)) for name, array in named.items()}
    arrays.append(file, pa.table(cells, list(named), metadata=shapes))


def read_part(file: Path, like: Corpus) -> tuple[Corpus, dict[str, np.ndarray]]:
    """Returns the corpus, without labels, and the other arrays. `like` was prepared as it was."""
    table, named = arrays.read_table(file), {}
    for name in table.column_names:
        shape = [int(size) for size in table.schema.metadata[name.encode()].split()]
        named[name] = table[name][0].values.to_numpy(zero_copy_only=False).reshape(shape)
    if "items" not in named:
        shape = [len(named["weights"]), like.items.shape[1]]
        named["items"] = sparse.csr_array(tuple(map(named.pop, _SPARSE)), tuple(shape))
    fields = {name: named.pop(name) for name in ("items", *_FIELDS) if name in named}
    return Corpus(labels=np.zeros(0, int), prepared_for=like.prepared_for, **fields), named


def _flat(array: np.ndarray) -> pa.Array:
    if array.dtype == object:
        return pa.array(as_bytes(array.ravel()), pa.large_binary())
    return pa.array(array.ravel())
