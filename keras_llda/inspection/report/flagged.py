"""The documents and items of a review that the page lists."""

from typing import NamedTuple

import pandas as pd

from keras_llda.analysis.review import Review

_MOST_DOUBTS, _MOST_DOUBTS_OF_IMAGES = 100, 24
_MOST_CANDIDATES, _EXAMPLES = 12, 5


class Candidate(NamedTuple):
    name: str
    size: int
    examples: list[int]


class Flagged:
    """The most deserving come first. A document is known by its first row, from 0."""

    def __init__(self, review: Review, has_images: bool) -> None:
        most = _MOST_DOUBTS_OF_IMAGES if has_images else _MOST_DOUBTS
        documents, items = _by_document(review.doubts.documents), review.doubts.items["suggestion"]
        self.counts = {"document": len(documents), "item": len(items)}
        self.is_complete = review.doubts.is_complete
        # The suggested labels, by row.
        self.wrong_documents, self.wrong_items = documents[:most].to_dict(), items[:most].to_dict()
        self.to_label = _by_document(review.to_label).index.tolist()
        novel = _by_document(review.novel)
        self.candidates = [
            Candidate(name, len(own), own.index[:_EXAMPLES].tolist())
            for name, own in novel.groupby(novel, sort=False)
        ][:_MOST_CANDIDATES]
        self.num_candidates = novel.nunique()

    @property
    def documents(self) -> list[int]:
        examples = [row for candidate in self.candidates for row in candidate.examples]
        return [*self.wrong_documents, *self.to_label, *examples]


def _by_document(rows: pd.DataFrame) -> pd.Series:
    return rows.drop_duplicates("document").set_index("document")["suggestion"]
