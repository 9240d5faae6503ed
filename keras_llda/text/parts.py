"""Finds where the sentences or passages of many texts start and end."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from keras_llda.distribute.forks import check_not_forked
from keras_llda.ops.parts import split_texts
from keras_llda.text.tokenizer import as_tensor

_BYTES_AT_A_TIME, _THREADS = 2**20, 4


def part_spans(texts: np.ndarray, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns each text's number of parts, and their offsets, [parts, 2]. An empty text has one."""
    check_not_forked()
    batches = np.cumsum([len(text) for text in texts]) // _BYTES_AT_A_TIME

    def measure(some: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _, starts, ends = split_texts(as_tensor(some), kind)
        sizes, offsets = starts.row_lengths().numpy(), starts.row_starts().numpy()
        found = np.column_stack([starts.values.numpy(), ends.values.numpy()])
        return np.maximum(sizes, 1), np.insert(found, offsets[sizes == 0], 0, axis=0)

    with ThreadPoolExecutor(_THREADS) as pool:  # The breaker reads about a megabyte a second.
        found = pool.map(measure, np.split(texts, np.flatnonzero(np.diff(batches)) + 1))
        counts, spans = zip(*found, strict=True)
    return np.concatenate(counts), np.concatenate(spans)
