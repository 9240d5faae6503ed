"""Figures of all topics. A point's `customdata` is its topic, which a click opens."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from keras_llda.inspection.report.findings import Findings
from keras_llda.inspection.report.plots.style import figure, literal, named, rows_layout, ticks
from keras_llda.inspection.report.topics import Topic

_MOST_NAMED = 50
# With more topics than this, the map grows, and only the largest get a bar beside it.
_MANY, _LARGEST = 100, 35


def topic_map(findings: Findings) -> go.Figure:
    topics, (x, y) = findings.topics, findings.positions.T.round(4).tolist()
    counts = np.array([topic.documents for topic in topics])
    widest = np.clip(270 / np.sqrt(len(topics)), 24, 72)
    diameters = np.maximum(widest * np.sqrt(counts / max(counts.max(), 1)), 20).round(1).tolist()
    links = [(k, topic.near[0][0]) for k, topic in enumerate(topics) if topic.near[0][1] > 0]
    traces = [
        go.Scatter(
            name="links",
            x=[end for a, b in links for end in (x[a], x[b], None)],
            y=[end for a, b in links for end in (y[a], y[b], None)],
            mode="lines",
            line={"color": "#d5dae2", "width": 1.5},
            hoverinfo="skip",
        ),
        go.Scatter(
            name="topics",
            x=x,
            y=y,
            mode="markers+text",
            text=[topic.tag for topic in topics],
            textfont={"size": 11, "weight": 600},
            marker={
                "size": diameters,
                "color": [topic.colour for topic in topics],
                "opacity": 1,
                "line": {"color": "white", "width": 1.5},
            },
            **_pointing(topics, range(len(topics))),
        ),
    ]
    if len(topics) <= _MOST_NAMED:
        length = 24 if len(topics) <= 24 else 18
        names = go.Scatter(
            name="names",
            x=x,
            y=y,
            mode="markers+text",
            text=[literal(_first_words(topic.title, length), length) for topic in topics],
            textposition="bottom center",
            cliponaxis=False,
            textfont={"size": 11},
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


def sizes(findings: Findings) -> go.Figure:
    counts = np.array([topic.documents for topic in findings.topics])
    shares = counts / max(counts.sum(), 1)
    drawn = findings.largest_first[: _LARGEST if len(counts) > _MANY else None]
    return _bars(findings.topics, {k: float(shares[k]) for k in drawn}, ".1%")


def coherence(findings: Findings) -> go.Figure:
    values = {k: t.coherence for k, t in enumerate(findings.topics) if t.coherence is not None}
    return _bars(findings.topics, dict(sorted(values.items(), key=lambda pair: -pair[1])), ".2f")


def _bars(topics: list[Topic], values: dict[int, float], style: str) -> go.Figure:
    names = ticks(named(topics[k]) for k in values)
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
        **_pointing(topics, list(values)),
    )
    axis = {"visible": False, "range": (low - margin * (low < 0), high + margin)}
    return figure([bars], xaxis=axis, bargap=0.25, **rows_layout(names, margins=16))


def _pointing(topics: list[Topic], numbers: Sequence[int]) -> dict[str, Any]:
    def summary(topic: Topic) -> str:
        words = literal(", ".join(topic.words[:6]), 60)
        return f"<b>{literal(named(topic))}</b><br>{topic.documents:,} documents<br>{words}"

    hover = [summary(topics[k]) for k in numbers]
    return {"customdata": list(numbers), "hovertext": hover, "hoverinfo": "text"}
