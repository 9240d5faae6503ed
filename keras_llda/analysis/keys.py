"""Hashes that tell copies in any part of any table."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# What copies of one text may differ in: punctuation, spaces, and numbers such as an order's.
_INCIDENTAL = r"(?:[\pP\pZ\s]|\b\d{3,}\b)+"
_MOST_REMEMBERED = 2**22


def content_keys(items: np.ndarray) -> np.ndarray:
    """Returns a 64-bit hash of each text, file or array."""
    if items.dtype != object or items.ndim > 1:
        items = np.array([row.tobytes() for row in items], object)
    elif all(isinstance(item, str) for item in items):
        texts = pc.utf8_lower(pa.array(items, pa.large_string()))
        words = pc.utf8_trim_whitespace(pc.replace_substring_regex(texts, _INCIDENTAL, " "))
        # A text of nothing but numbers is known by those.
        items = pc.if_else(pc.equal(words, ""), texts, words).to_numpy(zero_copy_only=False)
    return pd.util.hash_array(items, categorize=False)


class Seen:
    """Remembers the first few million keys. One that has many copies will be among them."""

    def __init__(self) -> None:
        self._keys = pd.Index([], dtype=np.uint64)

    def firsts(self, keys: np.ndarray) -> np.ndarray:
        """Marks the keys that come for the first time."""
        is_first = ~pd.Index(keys).duplicated() & (self._keys.get_indexer(keys) < 0)
        if len(self._keys) < _MOST_REMEMBERED:
            self._keys = self._keys.append(pd.Index(keys[is_first]))
        return is_first
