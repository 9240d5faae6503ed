"""What the figures share: their style, and text that stays text."""

import html
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import plotly.graph_objects as go

from keras_llda.text.excerpt import excerpt

PAPER, FAINT, GREY, HALO = "#ffffff", "#c5cbd5", "#9aa3b1", "#5b6576"
_INK, _GRID = "#1c2430", "#e8ebf0"
SHADES = [(0, "#f7f9fc"), (0.15, "#cfdcf2"), (0.5, "#6f97d8"), (1, "#173a78")]
COLOUR_BAR = {"thickness": 10, "outlinewidth": 0, "lenmode": "pixels", "len": 130}
COLOUR_BAR |= {"y": 1, "yanchor": "top"}
SHARE_CELLS = {"xgap": 1, "ygap": 1, "colorscale": SHADES}
SHARE_CELLS |= {"colorbar": COLOUR_BAR | {"tickformat": ".0%"}}
COLUMN_AXIS = {"type": "category", "dtick": 1, "tickangle": -90, "side": "top", "showgrid": False}
TOP_LEGEND = {"yref": "container", "yanchor": "top", "xref": "container", "x": 0}
# Okabe and Ito's colours. A series also has a symbol of its own.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x", "triangle-down")
# What stands for each colour in the dark theme. Any other is the same in both.
DARK = {
    PAPER: "#1b2029",
    FAINT: "#454e5e",
    HALO: "#12161d",
    _INK: "#e3e7ee",
    _GRID: "#2c3340",
    COLOURS[0]: "#4f9df0",
    COLOURS[-1]: "#b5b5b5",
    SHADES[0][1]: "#212834",
    SHADES[1][1]: "#2f466e",
    SHADES[-1][1]: "#dbe8ff",
}
_ROW_HEIGHT, _TICK_LENGTH = 21, 30


def literal(text: str, length: int = 100) -> str:
    """Plotly reads tags in any text, and TeX between dollar signs."""
    return html.escape(excerpt(text, length), quote=False).replace("$", "&#36;")


def wrapped(text: str, width: int, lines: int) -> str:
    """The start of a text, on a few lines. One may end after an underscore too."""
    spaced = excerpt(text, 2 * width * lines).replace("_", "_ ")
    pieces = textwrap.wrap(spaced, width, max_lines=lines, placeholder="…")
    return "<br>".join(literal(piece.replace("_ ", "_")) for piece in pieces)


def ticks(names: Iterable[str]) -> list[str]:
    """Names for an axis of categories, which would merge two that were cut to the same text."""
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        tick = literal(name, _TICK_LENGTH)
        seen[tick] += 1
        result.append(tick if seen[tick] == 1 else f"{tick} ({seen[tick]})")
    return result


def rows_layout(names: Sequence[str], margins: int = 60, lines: float = 1) -> dict[str, object]:
    """The layout of a figure with a row for each name, from the top down, so many `lines` high.

    The page prints it on as many sheets as it needs, and keeps an axis on its top in sight.
    """
    axis = {
        "type": "category",
        "categoryarray": names,
        "range": (len(names) - 0.5, -0.5),
        "dtick": 1,
        "showgrid": False,
    }
    height = max(round(_ROW_HEIGHT * lines * len(names)), 110) + margins
    return {"yaxis": axis, "height": height, "meta": {"margins": margins, "lines": lines}}


def error_bars(
    values: np.ndarray, low: np.ndarray, high: np.ndarray, colour: str
) -> dict[str, object]:
    above, below = (high - values).round(4).tolist(), (values - low).round(4).tolist()
    return {"array": above, "arrayminus": below, "color": colour, "thickness": 1.5, "width": 0}


def figure(traces: Sequence[go.Scatter | go.Bar | go.Heatmap], **layout: object) -> go.Figure:
    axis = {"gridcolor": _GRID, "zerolinecolor": FAINT, "automargin": True, "fixedrange": True}
    axis |= {"ticks": "", "ticklabelstandoff": 4}
    base = {
        "template": "none",
        "paper_bgcolor": PAPER,
        "plot_bgcolor": PAPER,
        "font": {"family": "system-ui, Helvetica, Arial, sans-serif", "size": 12, "color": _INK},
        "margin": {"l": 8, "r": 12, "t": 8, "b": 8},
        "xaxis": axis,
        "yaxis": axis,
        "showlegend": False,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "hovermode": "closest",
        "hoverlabel": {"bgcolor": PAPER, "font": {"color": _INK}, "align": "left"},
    }
    return go.Figure(list(traces), base).update_layout(layout)
