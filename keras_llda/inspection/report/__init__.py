"""One HTML page about a model and a table. docs/report.md describes it."""

import html
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from keras_llda.common.errors import InputError
from keras_llda.common.files import check_file, replacing_file

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from keras_llda.analysis.profile import Profile
    from keras_llda.analysis.review import Review
    from keras_llda.analysis.trained import Trained
    from keras_llda.inference.tables import TableReader


class Report:
    """A page about a model and a table. A notebook shows it inline.

    Attributes:
        plots: The page's Plotly figures, by name. Changing one does not change the page.
    """

    def __init__(self, page: str, plots: dict[str, "Figure"]) -> None:
        self._page = page
        self.plots = plots

    def save(self, path: str | os.PathLike) -> None:
        """Writes one HTML file that works offline. A failure leaves an existing file as it was."""
        with replacing_file(path, check_report_path(path)) as draft:
            draft.write_bytes(self._page.encode())

    def _repr_html_(self) -> str:
        # Without allow-same-origin, the page and the notebook cannot reach into each other.
        return (
            '<iframe title="Topic report" sandbox="allow-scripts allow-downloads" '
            'style="width: 100%; height: 820px; border: 1px solid #dde1e7" '
            f'srcdoc="{html.escape(self._page)}"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<Report with the plots {', '.join(self.plots)}>"


class Request(NamedTuple):
    """What the page shows beside the model's answers."""

    review: "Review"
    date: str | None = None
    by: str | None = None
    compare: Callable[["Profile"], pd.DataFrame] | None = None  # gives the table's changes


def make_report(
    reader: "TableReader", trained: "Trained", parts: Iterable[pd.DataFrame], request: Request
) -> Report:
    """`parts` hold whole documents, and are read up to three times."""
    # Imported here: checking a path must not wait for TensorFlow, nor the package for Plotly.
    from keras_llda.inspection.report import page, survey

    return Report(*page.render(survey.survey(reader, trained, parts, request)))


def check_report_path(path: str | os.PathLike) -> Path:
    """Returns the real path, if a report can be written there. Call it before long work."""
    return check_file(path, "report.html", _require_html)


def _require_html(path: Path) -> None:
    # This also keeps a slip from replacing the table that the report is about.
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is an HTML file: end its name in .html. Received: {path}")
