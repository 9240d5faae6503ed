"""The Labels page: how the model's predictions compare with a table's labels."""

import numpy as np
import plotly.graph_objects as go
from scipy import sparse

from keras_llda.data.corpus import UNKNOWN
from keras_llda.inspection.report import figures
from keras_llda.inspection.report.addresses import list_address
from keras_llda.inspection.report.figures import figure, rows_layout, ticks
from keras_llda.inspection.report.results import Results, commonest_pairs, largest
from keras_llda.inspection.report.topics import Topic, short_name

MOST_CLASSES = {"accuracy": 500, "confusion": 50}
SMALLEST_BIN = 5
_CONFUSIONS = 10
_TITLES = {"document": "Documents", "item": "Items in context", "item_alone": "Items alone"}
_PERCENTAGES = {"tickformat": ".0%", "range": (-0.03, 1.03)}


class Level:
    """The labelled documents, or the labelled items, as pairs of a label and a topic."""

    def __init__(self, results: Results, name: str) -> None:
        self.results, self.title = results, _TITLES[name]
        self.unit = "documents" if name == "document" else "items"
        self._has_sets = name == "document" and results.scores_sets
        self._curve, pairs = results.levels[name].curve, results.levels[name].pairs
        (self.labels, self.topics), self.counts = pairs.columns, pairs.counts
        self.answered = self.topics != UNKNOWN
        self.right = self.labels == self.topics
        self.scores = results.scores(name)

    def outcomes(self) -> np.ndarray:
        """Returns how often the model gave each label rightly, and how often it occurs."""
        hits = np.bincount(self.labels, self.counts * self.right)
        sizes = np.bincount(self.labels, self.counts)
        if self._has_sets:
            hits, sizes, _ = self.results.label_sets.by_class()
        return np.pad([hits, sizes], [(0, 0), (0, len(self.results.classes) - len(sizes))]).astype(
            int
        )

    def table(self) -> sparse.csr_array:
        """Counts, [classes, topics]. Those without a prediction are left out."""
        cells = (self.labels[self.answered], self.topics[self.answered])
        shape = (len(self.results.classes), self.results.num_topics)
        return sparse.csr_array((self.counts[self.answered], cells), shape=shape)

    def confusions(self) -> list[tuple[int, int, int]]:
        """Returns labels with topics and counts."""
        kept = self.answered & ~self.right if self.results.labels_are_topics else self.answered
        return commonest_pairs(self.labels, self.topics, self.counts * kept, _CONFUSIONS)

    def address(self, label: int, topic: Topic | None = None) -> str:
        """Of the list of those with a label, and with a topic too if one is given."""
        filters = {} if topic is None else {"topic": topic.tag}
        return list_address(self.unit, **filters, label=short_name(self.results.classes[label]))

    def calibration(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the mean probability, the accuracy and the size of each bin that is not tiny."""
        kept = self._curve.sizes >= SMALLEST_BIN
        sizes = self._curve.sizes[kept]
        return self._curve.confidences[kept] / sizes, self._curve.right[kept] / sizes, sizes


def label_figures(levels: dict[str, Level], topics: list[Topic]) -> dict[str, go.Figure]:
    first = next(iter(levels.values()))
    classes = [str(name) for name in first.results.classes]
    if not first.results.labels_are_topics:
        return {"confusion": _confusion(first, classes, topics)}
    classes[: len(topics)] = [topic.caption for topic in topics]
    return {
        "confusion": _confusion(first, classes, topics),
        "accuracy": _accuracy(levels, classes),
        "calibration": _calibration(levels),
    }


def _accuracy(levels: dict[str, Level], class_names: list[str]) -> go.Figure:
    sizes, rates = {}, {}
    for key, level in levels.items():
        right, sizes[key] = level.outcomes()
        rates[key] = right / np.where(sizes[key], sizes[key], np.nan)
    classes = largest(np.sum([*sizes.values()], axis=0), MOST_CLASSES["accuracy"])
    first_rates = next(iter(rates.values()))
    classes = classes[np.argsort(-first_rates[classes], kind="stable")]
    names = ticks(class_names[number] for number in classes)
    traces = [
        go.Scatter(
            x=rates[key][classes].tolist(),
            y=names,
            text=[f"{size:,}" for size in sizes[key][classes]],
            customdata=[level.address(number) for number in classes],
            mode="markers",
            cliponaxis=False,
            hovertemplate="%{y}<br>%{x:.1%} of %{text}",
            **_series(key, level),
        )
        for key, level in levels.items()
    ]
    result = figure(traces, xaxis=_PERCENTAGES | {"side": "top"}, **rows_layout(names, margins=70))
    result.update_layout(showlegend=len(traces) > 1, legend=figures.TOP_LEGEND)
    return result.update_yaxes(showgrid=True)


def _calibration(levels: dict[str, Level]) -> go.Figure:
    ideal = {"color": figures.GREY, "dash": "dot", "width": 1}
    traces = [
        go.Scatter(x=(0, 1), y=(0, 1), mode="lines", line=ideal, hoverinfo="skip", showlegend=False)
    ]
    for key, level in levels.items():
        confidences, accuracies, sizes = level.calibration()
        trace = go.Scatter(
            x=confidences.tolist(),
            y=accuracies.tolist(),
            text=[f"{size:,}" for size in sizes],
            mode="lines+markers",
            line={"width": 1.5},
            hovertemplate="%{text} answers of about %{x:.0%}<br>%{y:.1%} are right",
            **_series(key, level),
        )
        traces.append(trace.update(marker_size=np.clip(3 + 3 * np.log10(sizes), 4, 13).tolist()))
    return figure(
        traces,
        height=440,
        showlegend=len(traces) > 2,
        xaxis={**_PERCENTAGES, "title": "Probability that the model gave"},
        yaxis={**_PERCENTAGES, "title": "Share that is right"},
    )


def _confusion(level: Level, class_names: list[str], described: list[Topic]) -> go.Figure:
    most = MOST_CLASSES["confusion"]
    sizes = np.bincount(level.labels, level.counts)
    classes = np.sort(largest(sizes, most))
    if not level.results.labels_are_topics:
        classes = np.array(sorted(classes, key=class_names.__getitem__))
    counts = level.table()[classes].toarray()
    topics = largest(counts.sum(axis=0), most)
    if level.results.labels_are_topics:
        own = classes[classes < len(described)]
        others = topics[~np.isin(topics, own)][: most - len(own)]
        topics = np.concatenate([own, np.sort(others)])
    else:
        # Each topic stands under its commonest label, so that agreement shows as a diagonal.
        topics = topics[np.argsort(counts.argmax(axis=0)[topics], kind="stable")]
    names = ticks(class_names[number] for number in classes)
    addresses = [
        [level.address(label, described[topic]) if row[topic] else None for topic in topics]
        for label, row in zip(classes, counts, strict=True)
    ]
    cells = go.Heatmap(
        x=ticks(described[topic].caption for topic in topics),
        y=names,
        z=(counts[:, topics] / sizes[classes, None]).round(4).tolist(),
        text=counts[:, topics].tolist(),
        customdata=addresses,
        texttemplate="%{text:,}" if max(len(classes), len(topics)) <= 10 else None,
        zmin=0,
        zmax=1,
        hovertemplate="Label: %{y}<br>Topic: %{x}<br>%{text:,} (%{z:.1%})<extra></extra>",
        **figures.SHARE_CELLS,
    )
    return figure([cells], xaxis=figures.COLUMN_AXIS, **rows_layout(names, margins=190))


def _series(key: str, level: Level) -> dict[str, object]:
    number = list(_TITLES).index(key)
    colour, symbol = figures.COLOURS[number], figures.SYMBOLS[number]
    return {"name": level.title, "marker": {"color": colour, "symbol": symbol, "size": 8}}
