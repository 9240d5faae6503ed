"""The Labels page: how the model's predictions compare with a table's labels."""

from functools import cached_property

import numpy as np
import plotly.graph_objects as go
from scipy import sparse

from keras_llda.analysis.scores import classification_scores, clustering_scores, label_set_scores
from keras_llda.data.corpus import UNKNOWN
from keras_llda.inference.predictions import Predictions
from keras_llda.inspection.report import figures
from keras_llda.inspection.report.figures import figure, rows_layout, ticks
from keras_llda.inspection.report.results import Results, commonest_pairs
from keras_llda.inspection.report.topics import Topic

MOST_CLASSES = {"accuracy": 500, "confusion": 50}
SMALLEST_BIN = 5
_CONFUSIONS = 10
_CALIBRATION_BINS = 10
# A discovered topic stands for a label if this share of its labelled members have that label.
_LEAST_PURITY = 0.6
_PERCENTAGES = {"tickformat": ".0%", "range": (-0.03, 1.03)}


class Level:
    """The labelled documents, or the labelled items, with the predictions for them."""

    def __init__(
        self, results: Results, title: str, labels: np.ndarray, found: Predictions
    ) -> None:
        self.results, self.title = results, title
        self.positions = np.flatnonzero(labels != UNKNOWN)  # in the corpus
        self.labels = labels[self.positions]
        self.topics = found.topics[self.positions]
        self.confidences = found.confidences[self.positions]
        self.answered = self.topics != UNKNOWN
        self.right = self.labels == self.topics

    @cached_property
    def scores(self) -> dict[str, float]:
        """As `evaluate` names them."""
        scores = clustering_scores(self.labels, self.topics)
        if self.results.labels_are_topics:
            scores |= classification_scores(self.labels, self.topics, self.confidences)
        return scores

    def outcomes(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns every label, and whether the model gave it."""
        return self.labels, self.right

    def table(self) -> sparse.csr_array:
        """Counts, [classes, topics]. Those without a prediction are left out."""
        cells = (self.labels[self.answered], self.topics[self.answered])
        shape = (len(self.results.classes), self.results.num_topics)
        return sparse.csr_array((np.ones(self.answered.sum(), np.int64), cells), shape=shape)

    def confusions(self) -> list[tuple[int, int, int]]:
        """Returns labels with topics and counts."""
        kept = self.answered & ~self.right if self.results.labels_are_topics else self.answered
        return commonest_pairs(self.labels[kept], self.topics[kept], _CONFUSIONS)

    def suspects(self) -> np.ndarray:
        """Returns the positions of those whose label looks wrong, the surest first."""
        if self.results.labels_are_topics:
            # A label that has no topic is never predicted, so it is no suspect.
            doubted = self.answered & ~self.right & (self.labels < self.results.num_topics)
            doubts = self.confidences
        else:
            table = self.table()
            purities = table.max(axis=0).toarray().ravel() / np.maximum(table.sum(axis=0), 1)
            usual = table.argmax(axis=0).ravel()[self.topics]
            purity = purities[self.topics]
            doubted = self.answered & (self.labels != usual) & (purity >= _LEAST_PURITY)
            doubts = self.confidences * purity
        return self.positions[doubted][np.argsort(-doubts[doubted], kind="stable")]

    def calibration(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the mean probability, the accuracy and the size of each bin that is not tiny."""
        confidences = self.confidences[self.answered]
        bins = np.minimum((confidences * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
        _, bins, sizes = np.unique(bins, return_inverse=True, return_counts=True)
        accuracies = np.bincount(bins, self.right[self.answered]) / sizes
        kept = sizes >= SMALLEST_BIN
        return (np.bincount(bins, confidences) / sizes)[kept], accuracies[kept], sizes[kept]


class SetLevel(Level):
    """Documents that may have several labels. The most probable topic is right if it is one."""

    def __init__(self, results: Results, sets: tuple[np.ndarray, np.ndarray, np.ndarray]) -> None:
        super().__init__(results, "Documents", results.corpus.labels, results.documents)
        self.sets = sets
        self.right = self.answered & sets[0][np.arange(len(self.topics)), self.topics]
        self.labels = np.where(self.right, self.topics, self.labels)

    @cached_property
    def scores(self) -> dict[str, float]:
        return label_set_scores(*self.sets)

    def outcomes(self) -> tuple[np.ndarray, np.ndarray]:
        labels, found, _ = self.sets
        return labels.nonzero()[1], found[labels]


def labelled_levels(results: Results) -> dict[str, Level]:
    """Returns the levels that have labels. Confusions are counted at the first."""
    corpus = results.corpus
    levels = {
        "document": Level(results, "Documents", corpus.labels, results.documents),
        "item": Level(results, "Items in context", corpus.item_labels, results.items),
        "item_alone": Level(results, "Items alone", corpus.item_labels, results.alone),
    }
    if results.label_sets is not None:
        levels["document"] = SetLevel(results, results.label_sets)
    return {name: level for name, level in levels.items() if len(level.labels)}


def label_figures(levels: dict[str, Level], topics: list[Topic]) -> dict[str, go.Figure]:
    first = next(iter(levels.values()))
    captions = [topic.caption for topic in topics]
    classes = [str(name) for name in first.results.classes]
    if not first.results.labels_are_topics:
        return {"confusion": _confusion(first, classes, captions)}
    classes[: len(topics)] = captions
    return {
        "confusion": _confusion(first, classes, captions),
        "accuracy": _accuracy(levels, classes),
        "calibration": _calibration(levels),
    }


def _accuracy(levels: dict[str, Level], class_names: list[str]) -> go.Figure:
    sizes, rates = {}, {}
    for key, level in levels.items():
        labels, is_right = level.outcomes()
        sizes[key] = np.bincount(labels, minlength=len(class_names))
        right = np.bincount(labels, is_right, len(class_names))
        rates[key] = right / np.where(sizes[key], sizes[key], np.nan)
    classes = _largest(np.sum([*sizes.values()], axis=0), MOST_CLASSES["accuracy"])
    first_rates = next(iter(rates.values()))
    classes = classes[np.argsort(-first_rates[classes], kind="stable")]
    names = ticks(class_names[number] for number in classes)
    traces = [
        go.Scatter(
            x=rates[key][classes].tolist(),
            y=names,
            text=[f"{size:,}" for size in sizes[key][classes]],
            mode="markers",
            hovertemplate="%{y}<br>%{x:.1%} of %{text}",
            **_series(key, level),
        )
        for key, level in levels.items()
    ]
    result = figure(traces, xaxis=_PERCENTAGES | {"side": "top"}, **rows_layout(names, margins=70))
    legend = {"yref": "container", "yanchor": "top", "xref": "container", "x": 0}
    return result.update_layout(showlegend=len(traces) > 1, legend=legend, yaxis_showgrid=True)


def _calibration(levels: dict[str, Level]) -> go.Figure:
    ideal = {"color": "#9aa3b1", "dash": "dot", "width": 1}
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


def _confusion(level: Level, class_names: list[str], topic_names: list[str]) -> go.Figure:
    most = MOST_CLASSES["confusion"]
    sizes = np.bincount(level.labels)
    classes = np.sort(_largest(sizes, most))
    if not level.results.labels_are_topics:
        classes = np.array(sorted(classes, key=class_names.__getitem__))
    counts = level.table()[classes].toarray()
    topics = _largest(counts.sum(axis=0), most)
    if level.results.labels_are_topics:
        own = classes[classes < len(topic_names)]
        others = topics[~np.isin(topics, own)][: most - len(own)]
        topics = np.concatenate([own, np.sort(others)])
    else:
        # Each topic stands under its commonest label, so that agreement shows as a diagonal.
        topics = topics[np.argsort(counts.argmax(axis=0)[topics], kind="stable")]
    names = ticks(class_names[number] for number in classes)
    cells = go.Heatmap(
        x=ticks(topic_names[topic] for topic in topics),
        y=names,
        z=(counts[:, topics] / sizes[classes, None]).round(4).tolist(),
        text=counts[:, topics].tolist(),
        texttemplate="%{text:,}" if max(len(classes), len(topics)) <= 10 else None,
        zmin=0,
        zmax=1,
        colorscale=figures.SHADES,
        colorbar={**figures.COLOUR_BAR, "tickformat": ".0%", "len": 0.6},
        xgap=1,
        ygap=1,
        hovertemplate="Label: %{y}<br>Topic: %{x}<br>%{text:,} (%{z:.1%})<extra></extra>",
    )
    axis = {"type": "category", "dtick": 1, "tickangle": -55, "showgrid": False}
    return figure([cells], xaxis=axis, **rows_layout(names, margins=160))


def _largest(sizes: np.ndarray, most: int) -> np.ndarray:
    return np.argsort(-sizes, kind="stable")[: min(most, np.count_nonzero(sizes))]


def _series(key: str, level: Level) -> dict[str, object]:
    number = ("document", "item", "item_alone").index(key)
    colour, symbol = figures.COLOURS[number], figures.SYMBOLS[number]
    return {"name": level.title, "marker": {"color": colour, "symbol": symbol, "size": 8}}
