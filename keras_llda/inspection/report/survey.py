"""The model's answer for every document and item of a table."""

from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from keras_llda.data.columns import Columns
from keras_llda.data.corpus import UNKNOWN
from keras_llda.encoders.tokenizer import is_word
from keras_llda.fitted import Fitted

# What a document's items are: its words, the rows of a group, or just its own row.
Kind = Literal["words", "groups", "rows"]


class Survey:
    """Holds a few numbers an item, and never a distribution over topics for each."""

    def __init__(self, fitted: Fitted, frame: pd.DataFrame, columns: Columns) -> None:
        self.fitted, self.frame, self.columns = fitted, frame, columns
        reading = self.material, self.corpus, self.classes = fitted.read(frame, columns)
        self.labels_are_topics = fitted.knows_classes(reading)
        self.num_topics = len(fitted.names)
        answers = fitted.answer(self.corpus, ("document", "item", "item_alone"))
        self.documents, self.items = answers["document"], answers["item"]
        self.alone = answers["item_alone"]
        self.item_documents = self.corpus.item_documents

    @property
    def kind(self) -> Kind:
        if self.columns.group_by is not None:
            return "groups"
        return "words" if self.columns.items_are_words else "rows"

    @cached_property
    def visible(self) -> np.ndarray:
        """Which items a reader sees: not the pairs and stems that short texts also get."""
        if self.kind == "words":
            return is_word(self.fitted.network.encoder.terms)[self.corpus.items]
        return np.ones(len(self.corpus.rows), dtype=bool)

    @cached_property
    def changed(self) -> np.ndarray:
        """Which items have a topic of their own, and another one in context."""
        alone = self.alone.topics
        return self.visible & (alone != UNKNOWN) & (alone != self.items.topics)

    @property
    def row_topics(self) -> np.ndarray:
        """The topic of each row of the table, in the table's order."""
        if self.kind != "groups":
            return self.documents.topics
        return self.items.topics[np.argsort(self.corpus.rows)]

    def count(self, topics: np.ndarray) -> np.ndarray:
        return np.bincount(topics[topics != UNKNOWN], minlength=self.num_topics)


def commonest_pairs(first: np.ndarray, second: np.ndarray, most: int) -> list[tuple[int, int, int]]:
    """Returns pairs of values with their counts, the largest first."""
    counts = pd.DataFrame({"first": first, "second": second}).groupby(["first", "second"]).size()
    return [(int(a), int(b), int(count)) for (a, b), count in counts.nlargest(most).items()]
