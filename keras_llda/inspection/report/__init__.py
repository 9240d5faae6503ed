"""One HTML page about a model and a table. docs/report.md describes it."""

from typing import TYPE_CHECKING

import pandas as pd

from keras_llda.data.columns import Columns
from keras_llda.inspection.report.output import Report, check_report_path

if TYPE_CHECKING:
    from keras_llda.fitted import Fitted

__all__ = ["Report", "check_report_path", "make_report"]


def make_report(
    fitted: "Fitted", frame: pd.DataFrame, columns: Columns, date: str | None
) -> Report:
    """`columns` comes from `fitted.label_columns`, and `date` names a column of dates."""
    # Imported here: checking a path must not wait for TensorFlow, nor the package for Plotly.
    from keras_llda.inspection.report.findings import gather
    from keras_llda.inspection.report.page import render
    from keras_llda.inspection.report.plots import draw

    findings = gather(fitted, frame, columns, date)
    plots = draw(findings)
    return Report(render(findings, plots), plots)
