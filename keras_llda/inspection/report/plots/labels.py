"""Figures that compare answers with labels."""

from typing import Any

import numpy as np
import plotly.graph_objects as go

from keras_llda.inspection.report.findings import Findings
from keras_llda.inspection.report.labels import Comparison, Level
from keras_llda.inspection.report.plots import style
from keras_llda.inspection.report.plots.style import figure, named, rows_layout, ticks

MOST_CLASSES = {"accuracy": 500, "confusion": 50}
_PERCENTAGES = {"tickformat": ".0%", "range": (-0.03, 1.03)}


def accuracy(findings: Findings, comparison: Comparison) -> go.Figure:
    count = len(findings.survey.classes)
    levels = comparison.levels
    sizes = {key: np.bincount(level.labels, minlength=count) for key, level in levels.items()}
    rates = {
        key: np.bincount(level.labels, level.right, count)
        / np.where(sizes[key], sizes[key], np.nan)
        for key, level in levels.items()
    }
    classes = _largest(np.sum([*sizes.values()], axis=0), MOST_CLASSES["accuracy"])
    classes = classes[np.argsort(-next(iter(rates.values()))[classes], kind="stable")]
    names = _class_ticks(findings, classes)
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


def calibration(comparison: Comparison) -> go.Figure:
    ideal = {"color": "#9aa3b1", "dash": "dot", "width": 1}
    traces = [
        go.Scatter(x=(0, 1), y=(0, 1), mode="lines", line=ideal, hoverinfo="skip", showlegend=False)
    ]
    for key, level in comparison.levels.items():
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


def confusion(findings: Findings, level: Level) -> go.Figure:
    survey, most = findings.survey, MOST_CLASSES["confusion"]
    sizes = np.bincount(level.labels)
    classes = np.sort(_largest(sizes, most))
    if not survey.labels_are_topics:
        classes = np.array(sorted(classes, key=lambda number: str(survey.classes[number])))
    counts = level.table(survey)[classes].toarray()
    if survey.labels_are_topics:
        own = classes[classes < survey.num_topics]
        others = _largest(counts.sum(axis=0), most)
        topics = np.concatenate([own, np.sort(others[~np.isin(others, own)][: most - len(own)])])
    else:
        # Each topic stands under its commonest label, so that agreement shows as a diagonal.
        topics = _largest(counts.sum(axis=0), most)
        topics = topics[np.argsort(counts.argmax(axis=0)[topics], kind="stable")]
    names = _class_ticks(findings, classes)
    cells = go.Heatmap(
        x=ticks(named(findings.topics[topic]) for topic in topics),
        y=names,
        z=(counts[:, topics] / sizes[classes, None]).round(4).tolist(),
        text=counts[:, topics].tolist(),
        texttemplate="%{text:,}" if max(len(classes), len(topics)) <= 10 else None,
        zmin=0,
        zmax=1,
        colorscale=style.SHADES,
        colorbar={"tickformat": ".0%", "thickness": 10, "outlinewidth": 0, "len": 0.6},
        xgap=1,
        ygap=1,
        hovertemplate="Label: %{y}<br>Topic: %{x}<br>%{text:,} (%{z:.1%})<extra></extra>",
    )
    axis = {"type": "category", "dtick": 1, "tickangle": -55, "showgrid": False}
    return figure([cells], xaxis=axis, **rows_layout(names, margins=160))


def _largest(sizes: np.ndarray, most: int) -> np.ndarray:
    return np.argsort(-sizes, kind="stable")[: min(most, np.count_nonzero(sizes))]


def _class_ticks(findings: Findings, classes: np.ndarray) -> list[str]:
    survey = findings.survey
    return ticks(
        named(findings.topics[number])
        if survey.labels_are_topics and number < survey.num_topics
        else str(survey.classes[number])
        for number in classes
    )


def _series(key: str, level: Level) -> dict[str, Any]:
    number = ("document", "item", "item_alone").index(key)
    colour, symbol = style.SERIES_COLOURS[number], style.SERIES_SYMBOLS[number]
    return {"name": level.title, "marker": {"color": colour, "symbol": symbol, "size": 8}}
