"""How topics nest, by Ward's (1963) clustering of what they hold."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from keras_llda.analysis.topics import TopicTable
from keras_llda.analysis.trained import Trained
from keras_llda.common.checks import check_count
from keras_llda.common.errors import InputError
from keras_llda.tables.labels import Name

_BRANCHING = 4  # topics under each one of the level above, on average


@dataclasses.dataclass(frozen=True)
class Tree:
    """A topic and those within it. Printing it shows an outline.

    Attributes:
        topic: Its id, as `merge` would give it. The root has None.
        name: What `topics` would call it.
        share: Of the training documents.
        children: The largest first.
    """

    topic: Name | None
    name: str
    share: float
    children: tuple["Tree", ...] = ()

    def to_frame(self) -> pd.DataFrame:
        """Returns each `topic` with its `name`, `share` and `parent`, in the outline's order."""
        rows = [(t.topic, t.name, t.share, parent.topic) for _, parent, t in self._walk()]
        columns = ["topic", "name", "share", "parent"]
        return pd.DataFrame(rows, columns=columns, dtype=object).convert_dtypes()

    def __repr__(self) -> str:
        lines = []
        for depth, _, tree in self._walk():
            title = tree.name if tree.name == str(tree.topic) else f"{tree.topic}  {tree.name}"
            lines.append(f"{tree.share:6.1%}  {'    ' * depth}{title}")
        return "\n".join(lines)

    def _walk(self, depth: int = 0) -> Iterator[tuple[int, "Tree", "Tree"]]:
        for child in self.children:
            yield depth, self, child
            yield from child._walk(depth + 1)


class Dendrogram:
    """The order in which a model's topics merge."""

    def __init__(self, trained: Trained) -> None:
        self.topics = topics = trained.topics
        self.count = len(topics.merged_names)
        sizes = np.array(topics.sizes) + 1e-9
        # The points are those before any merge, so that merging twice is the same as once.
        members = np.eye(self.count)[topics.merged_numbers].T * sizes
        points = normalize(members, "l1") @ _points(_profiles(trained), sizes)
        self._pairs = list(_ward(points, members.sum(axis=1)))

    def cut(self, num_topics: int) -> TopicTable:
        """Returns the table with so many topics. Each merged one has a new number."""
        if check_count("num_topics", num_topics, least=2) >= self.count:
            raise InputError(
                f"The model has {self.count} topics, so they cannot be merged into {num_topics}. "
                "Give a smaller number, undo a merge, or split a topic."
            )
        groups = np.arange(self.count)
        names = list(self.topics.merged_names)
        pairs = self._pairs[: self.count - num_topics]
        for (kept, lost), name in zip(pairs, self.topics.unused_numbers(), strict=False):
            groups[groups == lost] = kept
            names[kept] = name
        new = [names[group] for group in groups]
        return self.topics.renamed(dict(zip(self.topics.merged_names, new, strict=True)))

    def tree(self, levels: Sequence[int] = ()) -> Tree:
        """`levels` are numbers of topics."""
        for count in levels:
            if check_count("A level", count, least=2) >= self.count:
                raise InputError(f"A level must have fewer topics than the model's {self.count}.")
        coarser = map(self.cut, sorted(set(levels or self._levels()), reverse=True))
        trees: dict[Name, Tree] = {}
        below: list[Name] = []
        for table in (self.topics, *coarser):
            within: dict[Name, list[Tree]] = {name: [] for name in table.names}
            for name, parent in dict(zip(below, table.names, strict=False)).items():
                within[parent].append(trees[name])
            shares = table.merged_sizes / sum(table.sizes)
            for name, title, share in zip(table.merged_names, table.titles, shares, strict=True):
                trees.setdefault(name, Tree(name, title, float(share), _by_share(within[name])))
            below = table.names
        return Tree(None, "", 1.0, _by_share([trees[name] for name in dict.fromkeys(below)]))

    def _levels(self) -> list[int]:
        counts = (round(self.count / _BRANCHING**depth) for depth in itertools.count(1))
        levels = list(itertools.takewhile(lambda count: count > 2, counts))
        return levels or [2] * (self.count > 2)


def _by_share(trees: list[Tree]) -> tuple[Tree, ...]:
    return tuple(sorted(trees, key=lambda tree: -tree.share))


def _profiles(trained: Trained) -> np.ndarray:
    """Describes each topic by its words, or else by its mean vector, or else by its weights."""
    if trained.topics.words:
        return np.sqrt(trained.topics.word_counts.T)
    if trained.totals is not None:
        return trained.totals.sums[:-1].T
    count = trained.network.num_topics
    tables = [w for w in trained.network.weights if w.trainable and w.shape[1:] == (count,)]
    if not tables:
        raise InputError("This encoder has no words, and no weights by which to compare topics.")
    return max(tables, key=lambda table: table.shape[0]).numpy().T


def _points(profiles: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each topic's likeness to all others. Two that share few words may be like the same third."""
    profiles = normalize(profiles)
    centred = normalize(profiles - np.average(profiles, axis=0, weights=sizes))
    return normalize(centred @ centred.T)


def _ward(points: np.ndarray, sizes: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yields the cluster that stays and the one that joins it. SciPy's takes no sizes."""
    squares = np.square(points).sum(axis=1)
    distances = squares[:, None] + squares - 2 * points @ points.T
    costs = distances * np.outer(sizes, sizes) / (sizes[:, None] + sizes)
    np.fill_diagonal(costs, np.inf)
    for _ in range(len(sizes) - 2):
        kept, lost = sorted(divmod(int(costs.argmin()), len(sizes)))
        yield kept, lost
        # The recurrence of Lance and Williams (1967).
        joined = (sizes + sizes[kept]) * costs[kept] + (sizes + sizes[lost]) * costs[lost]
        joined -= sizes * costs[kept, lost]
        sizes[kept] += sizes[lost]
        costs[kept] = costs[:, kept] = joined / (sizes + sizes[kept])
        costs[lost] = costs[:, lost] = costs[kept, kept] = np.inf
