"""The figures of the Overview page. A point's `customdata` is its topic, which a click opens."""

from collections.abc import Collection

import numpy as np
import plotly.graph_objects as go

from keras_llda.inspection.report.figures import figure, literal, rows_layout, ticks
from keras_llda.inspection.report.similarity import map_positions
from keras_llda.inspection.report.topics import Topic, largest_first

_MOST_NAMED = 50
# With more topics than this, the map grows, and only the largest get a bar beside it.
_MANY, _LARGEST = 100, 35


def overview_figures(topics: list[Topic], similarity: np.ndarray) -> dict[str, go.Figure]:
    total = max(sum(topic.documents for topic in topics), 1)
    largest = largest_first(topics)[: _LARGEST if len(topics) > _MANY else None]
    shares = {k: topics[k].documents / total for k in largest}
    scores = {k: topic.coherence for k, topic in enumerate(topics) if topic.coherence is not None}
    best_first = dict(sorted(scores.items(), key=lambda pair: -pair[1]))
    return {
        "map": _map(topics, map_positions(similarity)),
        "sizes": _bars(topics, shares, ".1%"),
        "coherence": _bars(topics, best_first, ".2f"),
    }


def _map(topics: list[Topic], positions: np.ndarray) -> go.Figure:
    x, y = positions.T.round(4).tolist()
    counts = np.array([topic.documents for topic in topics])
    widest = np.clip(270 / np.sqrt(len(topics)), 24, 72)
    diameters = np.maximum(widest * np.sqrt(counts / max(counts.max(), 1)), 20).round(1).tolist()
    links = [(k, topic.near[0][0]) for k, topic in enumerate(topics) if topic.near[0][1] > 0]
    lines = go.Scatter(
        name="links",
        x=[end for a, b in links for end in (x[a], x[b], None)],
        y=[end for a, b in links for end in (y[a], y[b], None)],
        mode="lines",
        line={"color": "#d5dae2", "width": 1.5},
        hoverinfo="skip",
    )
    points = go.Scatter(x=x, y=y, mode="markers+text", textfont_size=11)
    circles = go.Scatter(
        points,
        name="topics",
        text=[topic.tag for topic in topics],
        textfont_weight=600,
        marker={"size": diameters, "color": [topic.colour for topic in topics], "opacity": 1},
        marker_line={"color": "white", "width": 1.5},
        **_hover(topics, range(len(topics))),
    )
    traces = [lines, circles]
    if len(topics) <= _MOST_NAMED:
        length = 24 if len(topics) <= 24 else 18
        names = go.Scatter(
            points,
            name="names",
            text=[literal(_first_words(topic.title, length), length) for topic in topics],
            textposition="bottom center",
            cliponaxis=False,
            marker={"size": [0.8 * diameter for diameter in diameters], "opacity": 0},
            hoverinfo="skip",
        )
        traces.append(names)
    return figure(
        traces,
        height=540 if len(topics) <= _MANY else 760,
        xaxis={"visible": False, "range": (-0.1, 1.1)},
        yaxis={"visible": False, "range": (-0.1, 1.06)},
    )


def _first_words(title: str, length: int) -> str:
    return title if len(title) <= length else title[: length + 1].rsplit(" ", 1)[0]


def _bars(topics: list[Topic], values: dict[int, float], style: str) -> go.Figure:
    names = ticks(topics[k].caption for k in values)
    low, high = min([0, *values.values()]), max([0.001, *values.values()])
    # Room for the figures at the bars' ends.
    margin = 0.3 * (high - low)
    bars = go.Bar(
        x=list(values.values()),
        y=names,
        orientation="h",
        marker={"color": [topics[k].colour for k in values]},
        text=[format(value, f"z{style}") for value in values.values()],
        textposition="outside",
        textfont={"size": 11},
        cliponaxis=False,
        **_hover(topics, values),
    )
    axis = {"visible": False, "range": (low - margin * (low < 0), high + margin)}
    return figure([bars], xaxis=axis, bargap=0.25, **rows_layout(names, margins=16))


def _hover(topics: list[Topic], numbers: Collection[int]) -> dict[str, object]:
    def summary(topic: Topic) -> str:
        words = literal(", ".join(topic.words[:6]), 60)
        return f"<b>{literal(topic.caption)}</b><br>{topic.documents:,} documents<br>{words}"

    hover = [summary(topics[k]) for k in numbers]
    return {"customdata": list(numbers), "hovertext": hover, "hoverinfo": "text"}
