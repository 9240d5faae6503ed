"""The sheet of topics that a workbook of predictions has."""

from collections import Counter
from collections.abc import Iterable, Iterator

import pandas as pd

from keras_llda.analysis.topics import TopicTable


class TopicSheet:
    """Counts the rows of predictions as they pass, and is then an iterable of one frame."""

    def __init__(self, topics: TopicTable) -> None:
        self._topics, self._counts, self._rows = topics, Counter[str](), 0

    def counting(self, tables: Iterable[pd.DataFrame], column: str) -> Iterator[pd.DataFrame]:
        """`column` has each row's topic, or its list of topics."""
        for table in tables:
            self._counts.update(map(str, table[column].explode().dropna()))
            self._rows += len(table)
            yield table

    def __iter__(self) -> Iterator[pd.DataFrame]:
        topics = pd.DataFrame(self._topics.records())
        sizes = topics["topic"].map(lambda topic: self._counts[str(topic)])
        yield topics[["topic", "name"]].assign(
            rows=sizes,
            share=sizes / max(self._rows, 1),
            share_in_training=topics["share"],
            words=topics["words"].map(", ".join),
        )
