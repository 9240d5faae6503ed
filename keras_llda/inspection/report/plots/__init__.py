"""The report's Plotly figures."""

from plotly.graph_objects import Figure

from keras_llda.inspection.report.findings import Findings
from keras_llda.inspection.report.plots import labels, overview, time
from keras_llda.inspection.report.plots.labels import MOST_CLASSES

__all__ = ["MOST_CLASSES", "draw"]


def draw(findings: Findings) -> dict[str, Figure]:
    """Returns the figures that these findings allow."""
    plots = {
        "map": overview.topic_map(findings),
        "sizes": overview.sizes(findings),
        "coherence": overview.coherence(findings),
    }
    if comparison := findings.comparison:
        plots["confusion"] = labels.confusion(findings, comparison.main)
        if findings.survey.labels_are_topics:
            plots["accuracy"] = labels.accuracy(findings, comparison)
            plots["calibration"] = labels.calibration(comparison)
    if timeline := findings.timeline:
        plots["shares_over_time"] = time.shares(findings, timeline)
        plots["peaks_over_time"] = time.peaks(findings, timeline)
        plots["rows_over_time"] = time.rows(timeline)
    return plots
