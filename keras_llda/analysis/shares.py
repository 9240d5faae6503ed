"""The topics' shares in each group of a table's rows."""

import numpy as np
import pandas as pd
from scipy import sparse

from keras_llda.analysis.keys import Seen
from keras_llda.analysis.part import Part
from keras_llda.analysis.proportions import Proportions
from keras_llda.analysis.topics import TopicTable
from keras_llda.common.errors import InputError, notify
from keras_llda.common.limits import check_table
from keras_llda.encoders.space import as_dense
from keras_llda.tables.labels import UNKNOWN, Name, name_column, name_key, read_label_lists
from keras_llda.tables.names import find_column, listed

MOST_GROUPS = 10_000
_BYTES_A_SHARE = 256  # for its sums, its interval and its row of the result


class GroupShares:
    """Takes a table's parts, which must have been read `with_items` if documents have several.

    Args:
        by: The column whose values are the groups. Its empty cells are one too, and a row with a
            list is in each of its groups. Without it, the whole table is one group.
    """

    def __init__(self, topics: TopicTable, by: str | None = None) -> None:
        self._topics, self._by, self._seen = topics, by, Seen()
        self._names: list[Name] = []
        # The first group is that of the empty cells.
        self._numbers: dict[str, int] = {"": 0}
        self._sums = np.zeros((7, 1, len(topics.merged_names)))  # the fields of `Proportions`
        self._documents = np.zeros(1, int)
        self._unanswered = 0

    def add(self, part: Part) -> None:
        rows, groups = self._groups(part.frame)  # first, so that a mistake there shows at once
        is_answered = part.row_topics.sum(axis=1) > 0
        self._unanswered += int((~is_answered).sum())
        # In the documents' order, the same copy comes first however the table is cut into parts.
        order = np.argsort(part.row_documents[rows], kind="stable")
        order = order[is_answered[rows[order]]]
        rows, groups = rows[order], groups[order]
        count, topics = len(self._numbers), part.row_topics[rows]

        keys = np.zeros(len(part.frame), np.uint64)
        np.add.at(keys, part.corpus.raw.rows, part.item_keys)
        is_first = self._seen.firsts(keys[rows] ^ pd.util.hash_array(groups))

        # What is sampled independently is a document's rows in one group.
        units, found = pd.factorize(part.row_documents[rows] * count + groups)
        of_units, of_groups = _adder(units, len(found)), _adder(found % count, count)
        w, y = (of_units @ is_first)[:, None], of_units @ (topics * is_first[:, None])
        by_unit = of_units.sum(axis=1)[:, None], of_units @ topics, w, w**2, y, y * y, y * w

        added = count - len(self._documents)
        self._sums = np.pad(self._sums, [(0, 0), (0, added), (0, 0)])
        self._documents = np.pad(self._documents, (0, added)) + np.diff(of_groups.indptr)
        for sums, values in zip(self._sums, by_unit, strict=True):
            sums += as_dense(of_groups @ values)

    def whole(self) -> Proportions:
        """The shares of the one group that there is without `by`."""
        return self._proportions()[0]

    def frame(self) -> pd.DataFrame:
        """Returns what `TopicModel.shares` does."""
        found, names = self._proportions(), self._topics.merged_names
        low, high = found.interval()
        order = np.lexsort([-found.rows[:, 0], np.arange(len(low)) == 0])
        order = order[self._documents[order] > 0]
        groups, topics = np.repeat(order, len(names)), np.tile(np.arange(len(names)), len(order))
        return pd.DataFrame(
            {
                "group": name_column(self._names, groups - 1),
                "topic": name_column(names, topics),
                "name": np.array(self._topics.titles)[topics],
                "share": found.shares[groups, topics],
                "low": low[groups, topics],
                "high": high[groups, topics],
                "rows": found.rows[groups, topics].astype(int),
                "documents": self._documents[groups],
            }
        )

    def _proportions(self) -> Proportions:
        if self._unanswered:
            notify(
                f"{self._unanswered:,} row(s) have no topic, and are in no topic's share: they are "
                "empty, or hold no known word."
            )
        return Proportions(*self._sums)

    def _groups(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Returns the pairs of a row and a group."""
        rows = np.arange(len(frame))
        if self._by is None:
            return rows, np.zeros(len(frame), int)
        cells = read_label_lists(frame[find_column(frame, self._by)])
        for name in cells.spellings:
            if self._numbers.setdefault(name_key(name), len(self._numbers)) > len(self._names):
                self._names.append(name)
        self._check_groups()
        groups = cells.numbers(self._numbers)
        if isinstance(groups, np.ndarray):
            return rows, np.where(groups == UNKNOWN, 0, groups)
        listed_rows, own = groups.nonzero()
        empty = np.setdiff1d(rows, listed_rows)
        return np.concatenate([listed_rows, empty]), np.pad(own.astype(int), (0, len(empty)))

    def _check_groups(self) -> None:
        advice = "Give a column with fewer values, such as the year in place of the date."
        if len(self._names) > MOST_GROUPS:
            raise InputError(
                f"Column {self._by!r} has more than {MOST_GROUPS:,} different values, such as "
                f"{listed(self._names, 3)}. {advice}"
            )
        check_table(advice, _BYTES_A_SHARE, groups=len(self._numbers), topics=self._sums.shape[2])


def _adder(numbers: np.ndarray, count: int) -> sparse.csr_array:
    """A product with it adds up the rows that have one number."""
    entries = np.ones(len(numbers)), (numbers, np.arange(len(numbers)))
    return sparse.csr_array(entries, (count, len(numbers)))
