"""The report's tabs. To add one, yield it here and write its template."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from plotly.graph_objects import Figure

from keras_llda.analysis.changes import STATUSES
from keras_llda.inspection.report import labels
from keras_llda.inspection.report.changes import change_figure, with_positions
from keras_llda.inspection.report.document_map import document_map
from keras_llda.inspection.report.groups import group_figure
from keras_llda.inspection.report.overview import overview_figures
from keras_llda.inspection.report.similarity import map_positions
from keras_llda.inspection.report.survey import Survey
from keras_llda.inspection.report.topics import Topic
from keras_llda.inspection.report.trends import growth, time_figures


class Section(NamedTuple):
    name: str  # of its address, and of its file in assets/templates
    title: str
    plots: Mapping[str, Figure] = {}
    variables: Mapping[str, object] = {}  # for the templates


def sections(survey: Survey, topics: list[Topic]) -> Iterator[Section]:
    """Yields those that the results allow, in the order of their tabs."""
    results, timeline = survey.results, survey.timeline
    positions = map_positions(survey.similarity)
    yield Section("overview", "Overview", overview_figures(topics, positions))
    yield Section("topics", "Topics")
    if survey.tree:
        yield Section("tree", "Tree", variables={"tree": survey.tree})
    yield Section("documents", "Documents")
    if figure := document_map(survey.shortlist, survey.listing, topics, positions):
        yield Section("map", "Map", {"document_map": figure})
    if results.kind != "rows":
        yield Section("context", "Context", variables={"context": results.context_effect()})
    if levels := {name: labels.Level(results, name) for name in results.levels}:
        variables = {
            "levels": levels,
            "smallest_bin": labels.SMALLEST_BIN,
            "most_classes": labels.MOST_CLASSES,
        }
        yield Section("labels", "Labels", labels.label_figures(levels, topics), variables)
    yield Section("review", "Review", variables={"flagged": survey.shortlist.flagged})
    if (groups := survey.groups) and groups.count:
        plots = {"shares_by_group": group_figure(groups, topics)}
        yield Section("groups", "Groups", plots, {"groups": groups})
    if survey.changes is not None:
        rows = with_positions(survey.changes, results.topic_table)
        plots = {"changes": change_figure(rows, topics)}
        yield Section("changes", "Changes", plots, {"changes": rows, "statuses": STATUSES})
    if timeline:
        changes = growth(timeline)
        plots = time_figures(timeline, changes, topics)
        yield Section("time", "Over time", plots, {"timeline": timeline, "growth": changes})
