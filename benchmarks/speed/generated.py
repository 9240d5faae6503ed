"""Writes short texts of known topics, with each author's scattered over all shards."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

TOPICS, WORDS, WORDS_A_TEXT = 20, 20_000, 10
ITEMS_A_DOCUMENT, ITEMS_A_SHARD = 10, 250_000
# The share of a text's words that are its topic's, and of texts that stray from their author's.
SIGNAL, STRAY = 0.2, 0.1


def write_shards(folder: Path, count: int, largest: int = 0, length: int = WORDS_A_TEXT) -> int:
    """Returns the number of authors. About `largest` of the `count` texts are one author's."""
    rng = np.random.default_rng(0)
    letters = rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (WORDS, 6))
    words = pa.array(["".join(word) for word in letters])
    zipf = 1 / np.arange(1, WORDS + 1)
    by_topic = np.array([rng.permutation(WORDS) for _ in range(TOPICS)])
    labels = rng.integers(TOPICS, size=(count - largest) // ITEMS_A_DOCUMENT)
    seen = np.zeros(len(labels), bool)
    folder.mkdir()
    for start in range(0, count, ITEMS_A_SHARD):
        size = min(ITEMS_A_SHARD, count - start)
        authors = rng.integers(len(labels), size=size) * (rng.random(size) >= largest / count)
        seen[authors] = True
        topics = np.where(
            rng.random(size) < STRAY, rng.integers(TOPICS, size=size), labels[authors]
        )
        ranks = rng.choice(WORDS, (size, length), p=zipf / zipf.sum())
        chosen = np.where(rng.random(ranks.shape) < SIGNAL, by_topic[topics[:, None], ranks], ranks)
        columns = {
            "author": pc.binary_join_element_wise("user", pa.array(authors).cast(pa.string()), ""),
            "text": pc.binary_join_element_wise(*(words.take(column) for column in chosen.T), " "),
            "label": labels[authors],
            "truth": topics,
        }
        pq.write_table(pa.table(columns), folder / f"part-{start // ITEMS_A_SHARD}.parquet")
    return int(seen.sum())
