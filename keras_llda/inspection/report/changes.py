"""The page Changes: the rows of `compare`."""

from typing import Any

import pandas as pd
import plotly.graph_objects as go

from keras_llda.analysis.changes import GONE, GROWN, NEW, SHRUNK, UNCHANGED
from keras_llda.analysis.topics import TopicTable
from keras_llda.inspection.report import figures
from keras_llda.inspection.report.addresses import topic_address
from keras_llda.inspection.report.figures import error_bars, figure, rows_layout, ticks
from keras_llda.inspection.report.topics import Topic

_MOST_DRAWN = 50
_RISE, _FALL = figures.COLOURS[:2]
_COLOURS = {NEW: _RISE, GROWN: _RISE, GONE: _FALL, SHRUNK: _FALL, UNCHANGED: figures.GREY}


def with_positions(rows: pd.DataFrame, table: TopicTable) -> list[dict[str, Any]]:
    """Adds the `positions` of each row's topics. A cluster, or an old model's topic, has none."""
    positions = {str(name): at for at, name in enumerate(table.merged_names)}
    records = []
    for row in rows.to_dict("records"):
        names = map(str, row.get("topics", [row["topic"]]))
        own = [positions[name] for name in names if name in positions]
        records.append({"match": "", **row, "positions": own})
    return records


def change_figure(changes: list[dict[str, Any]], topics: list[Topic]) -> go.Figure:
    """`changes` have the clear ones first. They are drawn from the largest gain down."""
    rows = pd.DataFrame(changes[:_MOST_DRAWN]).sort_values("change", ascending=False)
    rows["caption"] = ticks(
        " + ".join(topics[topic].caption for topic in own) or name
        for own, name in zip(rows["positions"], rows["name"], strict=True)
    )
    traces = []
    for status, own in rows.groupby("status"):
        points, low, high = (100 * own[name].to_numpy() for name in ("change", "low", "high"))
        trace = go.Scatter(
            name=status,
            x=points.round(2).tolist(),
            y=own["caption"].tolist(),
            error_x=error_bars(points, low, high, _COLOURS[status]),
            text=list(map("{:.1%} before, {:.1%} after".format, own["before"], own["after"])),
            customdata=[topic_address(topics[at[0]]) if at else None for at in own["positions"]],
            mode="markers",
            marker={"color": _COLOURS[status], "size": 8},
            hovertemplate="%{y}<br>%{text}",
        )
        traces.append(trace)
    axis = {"side": "top", "zerolinewidth": 2}
    return figure(traces, xaxis=axis, **rows_layout(rows["caption"].tolist(), margins=40))
