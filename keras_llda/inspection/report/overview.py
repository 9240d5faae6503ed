"""The figures of the Overview page."""

from collections.abc import Collection

import numpy as np
import plotly.graph_objects as go

from keras_llda.inspection.report import figures
from keras_llda.inspection.report.addresses import topic_address
from keras_llda.inspection.report.figures import figure, rows_layout, ticks, wrapped
from keras_llda.inspection.report.topics import Topic, largest_first

_MOST_NAMED, _NAME_WIDTH = 200, 17
# With more topics than this, only the largest get a bar beside it.
_MANY, _LARGEST = 100, 35


def overview_figures(topics: list[Topic], positions: np.ndarray) -> dict[str, go.Figure]:
    total = max(sum(topic.documents for topic in topics), 1)
    largest = largest_first(topics)[: _LARGEST if len(topics) > _MANY else None]
    shares = {k: topics[k].documents / total for k in largest}
    scores = {k: topic.coherence for k, topic in enumerate(topics) if topic.coherence is not None}
    best_first = dict(sorted(scores.items(), key=lambda pair: -pair[1]))
    return {
        "map": _map(topics, positions),
        "sizes": _bars(topics, shares, ".1%"),
        "coherence": _bars(topics, best_first, ".2f"),
    }


def _map(topics: list[Topic], positions: np.ndarray) -> go.Figure:
    x, y = positions.T.round(4).tolist()
    counts = np.array([topic.documents for topic in topics])
    widest = np.clip(220 / np.sqrt(len(topics)), 24, 72)
    diameters = np.maximum(widest * np.sqrt(counts / max(counts.max(), 1)), 20).round(1).tolist()
    links = [(k, topic.near[0][0]) for k, topic in enumerate(topics) if topic.near[0][1] > 0]
    lines = go.Scatter(
        name="links",
        x=[end for a, b in links for end in (x[a], x[b], None)],
        y=[end for a, b in links for end in (y[a], y[b], None)],
        mode="lines",
        line={"color": figures.FAINT, "width": 1},
        hoverinfo="skip",
    )
    points = go.Scatter(x=x, y=y, mode="markers+text", textfont_size=11)
    circles = go.Scatter(
        points,
        name="topics",
        text=[topic.tag for topic in topics],
        textfont={"weight": 600, "color": "black"},
        marker={"size": diameters, "color": [topic.colour for topic in topics], "opacity": 1},
        marker_line={"color": figures.PAPER, "width": 1.5},
        **_hover(topics, range(len(topics))),
    )
    traces = [lines, circles]
    if len(topics) <= _MOST_NAMED:
        names = go.Scatter(
            points,
            name="names",
            text=[wrapped(topic.title, _NAME_WIDTH, 2) for topic in topics],
            textposition="bottom center",
            cliponaxis=False,
            marker={"size": [0.8 * diameter for diameter in diameters], "opacity": 0},
            hoverinfo="skip",
        )
        traces.append(names)
    return figure(
        traces,
        height=int(np.clip(110 * np.sqrt(len(topics)), 440, 780)),
        hoverdistance=35,  # so that a name can be tapped too
        xaxis={"visible": False, "range": (-0.1, 1.1)},
        yaxis={"visible": False, "range": (-0.1, 1.06)},
    )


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
        words = wrapped(", ".join(topic.words[:6]), 42, 2)
        return f"<b>{wrapped(topic.caption, 42, 2)}</b><br>{topic.documents:,} documents<br>{words}"

    hover = [summary(topics[k]) for k in numbers]
    addresses = [topic_address(topics[k]) for k in numbers]
    return {"customdata": addresses, "hovertext": hover, "hoverinfo": "text"}
