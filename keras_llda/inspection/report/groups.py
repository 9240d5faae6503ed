"""The page Groups: the topics' shares in each group of a column."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from keras_llda.inspection.report import figures
from keras_llda.inspection.report.addresses import topic_address
from keras_llda.inspection.report.figures import error_bars, figure, rows_layout, ticks
from keras_llda.inspection.report.topics import Topic, short_name

_MOST_GROUPS, _MOST_TOPICS, _TRAITS = 50, 40, 3


class Group(NamedTuple):
    name: str
    rows: int
    documents: int


class Trait(NamedTuple):
    """A topic that is commoner in a group than in the others."""

    topic: int
    share: float
    low: float
    high: float
    elsewhere: float


class Groups:
    """The largest groups of `GroupShares.frame`. Each array is [groups, topics]."""

    def __init__(self, column: str, frame: pd.DataFrame, num_topics: int) -> None:
        shares, low, high, rows = (
            frame[name].to_numpy().reshape(-1, num_topics)
            for name in ("share", "low", "high", "rows")
        )
        counts = shares * rows
        elsewhere = (counts.sum(axis=0) - counts) / np.maximum(rows.sum(axis=0) - rows, 1)
        self.column, self.count = column, len(shares)
        self.shares, self.low, self.high, self.elsewhere = (
            values[:_MOST_GROUPS] for values in (shares, low, high, elsewhere)
        )
        firsts = frame[::num_topics][:_MOST_GROUPS][["group", "rows", "documents"]]
        self.shown = [
            Group("(empty)" if pd.isna(name) or name == "" else short_name(name), *map(int, sizes))
            for name, *sizes in firsts.itertuples(index=False)
        ]

    def traits(self, group: int) -> list[Trait]:
        """Those with the largest lead. Any whose whole interval leads come first."""
        columns = [values[group] for values in (self.shares, self.low, self.high, self.elsewhere)]
        share, low, _, elsewhere = columns
        order = np.lexsort([elsewhere - share, low <= elsewhere])[:_TRAITS]
        leading = order[share[order] > elsewhere[order]]
        return [Trait(topic, *(column[topic] for column in columns)) for topic in leading]

    def most_varied(self) -> np.ndarray:
        """The topics whose shares differ most. A group of few documents has little say."""
        weights = [group.documents for group in self.shown]
        means = np.average(self.shares, axis=0, weights=weights)
        spreads = np.average((self.shares - means) ** 2, axis=0, weights=weights)
        return np.argsort(-spreads, kind="stable")[:_MOST_TOPICS]

    def for_script(self) -> dict[str, object]:
        """`shares` is [topics, groups, 3]: a share and the ends of its interval, in percent."""
        percents = 100 * np.stack([self.shares.T, self.low.T, self.high.T], axis=-1)
        names = [group.name for group in self.shown]
        return {"names": names, "count": self.count, "shares": percents.round(1).tolist()}


def group_figure(groups: Groups, topics: list[Topic]) -> go.Figure:
    """Each group has a symbol, or a column if they are too many for that."""
    chosen = groups.most_varied()
    shares, low, high = (v[:, chosen].round(4) for v in (groups.shares, groups.low, groups.high))
    names = ticks(group.name for group in groups.shown)
    captions = ticks(topics[topic].caption for topic in chosen)
    addresses = [topic_address(topics[topic]) for topic in chosen]
    texts = np.frompyfunc("{:.1%} ({:.1%} to {:.1%})".format, 3, 1)(shares, low, high)
    if len(names) > len(figures.SYMBOLS):
        cells = go.Heatmap(
            x=names,
            y=captions,
            z=shares.T.tolist(),
            text=texts.T.tolist(),
            customdata=[[address] * len(names) for address in addresses],
            zmin=0,
            hovertemplate="%{y}<br>%{x}: %{text}<extra></extra>",
            **figures.SHARE_CELLS,
        )
        return figure([cells], xaxis=figures.COLUMN_AXIS, **rows_layout(captions, margins=190))
    traces = [
        go.Scatter(
            name=name,
            x=shares[at].tolist(),
            y=captions,
            error_x=error_bars(shares[at], low[at], high[at], figures.COLOURS[at]),
            text=texts[at].tolist(),
            customdata=addresses,
            mode="markers",
            marker={"color": figures.COLOURS[at], "symbol": figures.SYMBOLS[at], "size": 7},
            orientation="h",
            cliponaxis=False,
            hovertemplate="%{y}<br>%{fullData.name}: %{text}<extra></extra>",
        )
        for at, name in enumerate(names)
    ]
    return figure(
        traces,
        scattermode="group",
        scattergap=0.3,
        showlegend=True,
        legend=figures.TOP_LEGEND,
        xaxis={"tickformat": ".1~%", "rangemode": "tozero", "side": "top"},
        **rows_layout(captions, margins=90, lines=(1 + len(names)) / 2),
    ).update_yaxes(showgrid=True, tickson="boundaries")
