"""The page Over time: which topics grew, and the figures."""

from typing import NamedTuple

import numpy as np
import plotly.graph_objects as go

from keras_llda.inspection.report import figures
from keras_llda.inspection.report.figures import figure, rows_layout, ticks
from keras_llda.inspection.report.timeline import Timeline
from keras_llda.inspection.report.topics import Topic

_LINES_SHOWN, _OUTLINE_STEPS = 3, 10
_TIME_AXIS: dict[str, object] = {"type": "category", "showgrid": False, "nticks": 12}


class Change(NamedTuple):
    topic: int
    before: float  # its share of the rows
    after: float
    outline: str  # its shares over time, as the points of an SVG line in a box of 100 × 20


class Growth(NamedTuple):
    before: str  # the periods
    after: str
    rows: tuple[int, int]  # in each
    changes: list[Change]  # the largest gain first


def growth(timeline: Timeline) -> Growth | None:
    """Compares the earlier half of the rows with the later, if they are of several periods."""
    totals = timeline.counts.sum(axis=0)
    filled = np.flatnonzero(totals)
    if len(filled) < 2:
        return None
    rows_so_far = np.cumsum(totals[filled])[:-1]
    halves = np.split(filled, [1 + np.abs(rows_so_far - totals.sum() / 2).argmin()])
    before, after = (timeline.counts[:, half].sum(axis=1) for half in halves)
    rows = int(before.sum()), int(after.sum())
    changes = [
        Change(topic, before[topic] / rows[0], after[topic] / rows[1], _outline(shares))
        for topic, shares in enumerate(_pooled_shares(timeline.counts[:, filled]))
    ]
    changes.sort(key=lambda change: change.before - change.after)
    earlier, later = (dict.fromkeys(timeline.periods[p] for p in half[[0, -1]]) for half in halves)
    return Growth(" to ".join(earlier), " to ".join(later), rows, changes)


def _pooled_shares(counts: np.ndarray) -> np.ndarray:
    """Joins periods into steps of about equal rows, so that thin ones make no spikes."""
    totals = counts.sum(axis=0)
    steps = _OUTLINE_STEPS * (np.cumsum(totals) - totals / 2) // totals.sum()
    pooled = np.add.reduceat(counts, np.unique(steps, return_index=True)[1], axis=1)
    return pooled / pooled.sum(axis=0)


def _outline(shares: np.ndarray) -> str:
    across = np.linspace(0, 100, len(shares))
    down = 20 * (1 - shares / shares.max(initial=1e-9))
    return " ".join(f"{x:.0f},{y:.0f}" for x, y in zip(across, down, strict=True))


def time_figures(
    timeline: Timeline, changes: Growth | None, topics: list[Topic]
) -> dict[str, go.Figure]:
    topic_names = [topic.caption for topic in topics]
    order = np.argsort(-timeline.counts.sum(axis=1), kind="stable").tolist()
    if changes:
        order = [change.topic for change in changes.changes]
    return {
        "shares_over_time": _shares(timeline, topic_names, order),
        "peaks_over_time": _peaks(timeline, topic_names),
        "rows_over_time": _rows(timeline),
    }


def _shares(timeline: Timeline, topic_names: list[str], order: list[int]) -> go.Figure:
    """A line a topic. Only the first few show until the legend is clicked."""
    colours, symbols = figures.COLOURS, figures.SYMBOLS
    names = ticks(topic_names[topic] for topic in order)
    values = timeline.shares[:, timeline.span]
    traces = [
        go.Scatter(
            name=names[rank],
            meta=topic,
            x=timeline.periods[timeline.span],
            y=values[topic].round(4).tolist(),
            mode="lines+markers",
            line={"color": colours[rank % len(colours)], "width": 2},
            marker={"symbol": symbols[rank % len(symbols)], "size": 6},
            visible=True if rank < _LINES_SHOWN else "legendonly",
        )
        for rank, topic in enumerate(order)
    ]
    return figure(
        traces,
        height=420,
        showlegend=True,
        legend={"orientation": "v", "x": 1.02, "yanchor": "top"},
        hovermode="x unified",
        xaxis=_TIME_AXIS,
        yaxis={"tickformat": ".1~%", "hoverformat": ".1%", "rangemode": "tozero"},
    )


def _peaks(timeline: Timeline, topic_names: list[str]) -> go.Figure:
    """Each topic's share beside its own average, so that a small topic's rise shows too."""
    counts, totals = timeline.counts, timeline.counts.sum(axis=1)
    topics = np.flatnonzero(totals)
    shares = timeline.shares[topics, timeline.span]
    centres = counts[topics] @ np.arange(counts.shape[1]) / totals[topics]
    order = np.argsort(centres, kind="stable")
    names = ticks(topic_names[topic] for topic in topics[order])
    lifts = shares * totals.sum() / totals[topics, None]
    scale = {"tickvals": (0, 1, 2, 3), "ticktext": ("0", "1×", "2×", "≥ 3×")}
    (_, none), (_, usual), *_, most = figures.SHADES
    cells = go.Heatmap(
        x=timeline.periods[timeline.span],
        y=names,
        z=lifts[order].round(2).tolist(),
        text=counts[topics[order], timeline.span].tolist(),
        zmin=0,
        zmax=3,
        colorscale=[(0, none), (1 / 3, usual), most],
        colorbar=figures.COLOUR_BAR | scale,
        ygap=1,
        hoverongaps=False,
        hovertemplate="%{y}<br>%{x}: %{text:,} rows, %{z:.1f}× its usual share<extra></extra>",
    )
    return figure([cells], xaxis=_TIME_AXIS | {"side": "top"}, **rows_layout(names, margins=80))


def _rows(timeline: Timeline) -> go.Figure:
    bars = go.Bar(
        x=timeline.periods,
        y=timeline.counts.sum(axis=0).tolist(),
        marker={"color": figures.SHADES[2][1]},
        hovertemplate="%{x}: %{y:,} rows<extra></extra>",
    )
    return figure([bars], height=180, xaxis=_TIME_AXIS)
