"""Figures of topics over time."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from keras_llda.inspection.report.findings import Findings
from keras_llda.inspection.report.plots import style
from keras_llda.inspection.report.plots.style import figure, named, rows_layout, ticks
from keras_llda.inspection.report.timeline import Timeline

_LINES = 5
_PERIODS: dict[str, Any] = {"type": "category", "showgrid": False, "nticks": 12}


def shares(findings: Findings, timeline: Timeline) -> go.Figure:
    """A line a topic, the largest first. All but a few wait for a click in the legend."""
    order = np.argsort(-timeline.counts.sum(axis=1), kind="stable")
    names = ticks(named(findings.topics[topic]) for topic in order)
    values = timeline.shares[:, timeline.span]
    traces = [
        go.Scatter(
            name=names[rank],
            meta=int(topic),
            x=timeline.periods[timeline.span],
            y=values[topic].round(4).tolist(),
            mode="lines+markers",
            line={"color": style.SERIES_COLOURS[rank % len(style.SERIES_COLOURS)], "width": 2},
            marker={"symbol": style.SERIES_SYMBOLS[rank % len(style.SERIES_SYMBOLS)], "size": 7},
            visible=True if rank < _LINES else "legendonly",
        )
        for rank, topic in enumerate(order)
    ]
    return figure(
        traces,
        height=420,
        showlegend=True,
        legend={"orientation": "v", "x": 1.02, "yanchor": "top"},
        hovermode="x unified",
        xaxis=_PERIODS,
        yaxis={"tickformat": ".1~%", "hoverformat": ".1%", "rangemode": "tozero"},
    )


def peaks(findings: Findings, timeline: Timeline) -> go.Figure:
    """Each topic's share beside its own average, so that a small topic's rise shows too."""
    counts, totals = timeline.counts, timeline.counts.sum(axis=1)
    topics = np.flatnonzero(totals)
    shares = timeline.shares[topics, timeline.span]
    centres = counts[topics] @ np.arange(counts.shape[1]) / totals[topics]
    order = np.argsort(centres, kind="stable")
    names = ticks(named(findings.topics[topic]) for topic in topics[order])
    lifts = shares * totals.sum() / totals[topics, None]
    cells = go.Heatmap(
        x=timeline.periods[timeline.span],
        y=names,
        z=lifts[order].round(2).tolist(),
        text=counts[topics[order], timeline.span].tolist(),
        zmin=0,
        zmax=3,
        colorscale=[style.SHADES[0], (1 / 3, "#cfdcf2"), style.SHADES[-1]],
        colorbar={
            "tickvals": (0, 1, 2, 3),
            "ticktext": ("0", "1×", "2×", "≥ 3×"),
            "thickness": 10,
            "outlinewidth": 0,
            "lenmode": "pixels",
            "len": 130,
            "y": 1,
            "yanchor": "top",
        },
        ygap=1,
        hoverongaps=False,
        hovertemplate="%{y}<br>%{x}: %{text:,} rows, %{z:.1f}× its usual share<extra></extra>",
    )
    return figure([cells], xaxis=_PERIODS | {"side": "top"}, **rows_layout(names, margins=80))


def rows(timeline: Timeline) -> go.Figure:
    bars = go.Bar(
        x=timeline.periods,
        y=timeline.counts.sum(axis=0).tolist(),
        marker={"color": "#9db6e0"},
        hovertemplate="%{x}: %{y:,} rows<extra></extra>",
    )
    return figure([bars], height=180, xaxis=_PERIODS)
