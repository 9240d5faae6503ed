"""What the figures share: their style, and text that stays text."""

import html
from collections import Counter
from collections.abc import Iterable, Sequence

import plotly.graph_objects as go

from keras_llda.analysis.summary import excerpt

_INK, _GRID = "#1c2430", "#e8ebf0"
SHADES = [(0, "#f7f9fc"), (0.15, "#cfdcf2"), (0.5, "#6f97d8"), (1, "#173a78")]
COLOUR_BAR = {"thickness": 10, "outlinewidth": 0}
# Okabe and Ito's colours. A series also has a symbol of its own.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "triangle-down")
_ROW_HEIGHT, _TICK_LENGTH = 21, 30


def literal(text: str, length: int = 100) -> str:
    """Plotly reads tags in any text, and TeX between dollar signs."""
    return html.escape(excerpt(text, length), quote=False).replace("$", "&#36;")


def ticks(names: Iterable[str]) -> list[str]:
    """Names for an axis of categories, which would merge two that were cut to the same text."""
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        tick = literal(name, _TICK_LENGTH)
        seen[tick] += 1
        result.append(tick if seen[tick] == 1 else f"{tick} ({seen[tick]})")
    return result


def rows_layout(names: Sequence[str], margins: int = 60) -> dict[str, object]:
    """The layout of a figure with a row for each name, from the top down."""
    axis = {
        "type": "category",
        "categoryarray": names,
        "range": (len(names) - 0.5, -0.5),
        "dtick": 1,
        "showgrid": False,
    }
    return {"yaxis": axis, "height": max(_ROW_HEIGHT * len(names), 110) + margins}


def figure(traces: Sequence[go.Scatter | go.Bar | go.Heatmap], **layout: object) -> go.Figure:
    axis = {"gridcolor": _GRID, "zerolinecolor": "#c5cbd5", "automargin": True, "fixedrange": True}
    axis |= {"ticks": "", "ticklabelstandoff": 4}
    base = {
        "template": "none",
        "font": {"family": "system-ui, Helvetica, Arial, sans-serif", "size": 12, "color": _INK},
        "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
        "xaxis": axis,
        "yaxis": axis,
        "showlegend": False,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": "white", "font": {"color": _INK}, "align": "left"},
    }
    return go.Figure(list(traces), base).update_layout(layout)
