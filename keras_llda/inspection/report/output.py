"""A finished report, and where it goes: a file or a notebook."""

import html
import os
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from keras_llda.errors import InputError

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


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
        target = check_report_path(path)
        try:
            # A folder, not a file, so that the draft gets the usual permissions.
            with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as folder:
                draft = Path(folder, "report.html")
                draft.write_bytes(self._page.encode())
                if target.exists():
                    shutil.copymode(target, draft)
                draft.replace(target)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error

    def _repr_html_(self) -> str:
        # Without allow-same-origin, the page and the notebook cannot reach into each other.
        return (
            '<iframe title="Topic report" sandbox="allow-scripts" '
            'style="width: 100%; height: 820px; border: 1px solid #dde1e7" '
            f'srcdoc="{html.escape(self._page)}"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<Report with the plots {', '.join(self.plots)}>"


def check_report_path(path: str | os.PathLike) -> Path:
    """Returns the real path, if a report can be written there. Call it before long work."""
    if "://" in str(path):
        raise InputError(f"{path} is a URL. Write to a local file, and copy that.")
    target = Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111
    try:
        if target.is_dir():
            example = Path(path, "report.html")
            raise InputError(f"{path} is a directory. Name a file, such as {example}.")
        # This also keeps a slip from replacing the table that the report is about.
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"A report is an HTML file: end its name in .html. Received: {path}")
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {target.parent}. Create it.")
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise InputError(f"Cannot write {path}: it is read-only. Choose another name.")
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    return target
