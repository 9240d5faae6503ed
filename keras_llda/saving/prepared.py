"""The folder that `prepare` writes: a table that has been read and tokenised, to train on."""

import contextlib
import dataclasses
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from keras_llda.common import folders
from keras_llda.common.errors import InputError
from keras_llda.common.version import __version__
from keras_llda.tables.columns import Columns

# With an underscore, its files are never taken for tables.
MARKER, STEPS, NETWORK = "_prepared.json", "_steps", "network.keras"
_ENTRIES = MARKER, STEPS, NETWORK


class Prepared(NamedTuple):
    folder: Path
    columns: Columns
    batches: str  # the folder among the steps
    spec: Any  # of a batch

    def check_names(self, names: Mapping[str, Any]) -> None:
        """Columns need not be named again, but if they are, then as before."""
        for role, name in names.items():
            own = getattr(self.columns, role)
            if name is not None and (Columns(text=name).text if role == "text" else name) != own:
                raise InputError(
                    f"{self.folder} was prepared with {role}={own!r}. Leave {role} out, or "
                    "prepare the table again."
                )

    def write(self) -> None:
        content = self._asdict() | {"columns": dataclasses.asdict(self.columns)}
        content |= {"folder": None, "package_version": __version__}
        (self.folder / MARKER).write_text(json.dumps(content, indent=1), encoding="utf-8")


def open_prepared(source: object) -> Prepared | None:
    """Returns None for anything else. `source` may be a list of one path."""
    source = source[0] if isinstance(source, list) and len(source) == 1 else source
    if not isinstance(source, str | os.PathLike):
        return None
    folder = folders.expanded(source)
    if not os.path.isfile(folder / MARKER):  # noqa: PTH113 (never raises)
        return None
    try:
        content = json.loads((folder / MARKER).read_text(encoding="utf-8"))
        if (version := content.pop("package_version")) != __version__:
            raise ValueError(f"version {version} wrote it")
        return Prepared(**content | {"folder": folder, "columns": Columns(**content["columns"])})
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{source} cannot be used ({error}). Prepare the table again.") from error


def check_output(path: str | os.PathLike) -> Path:
    return folders.check_replaceable(path, MARKER, _ENTRIES)


def replacing(path: str | os.PathLike) -> contextlib.AbstractContextManager[Path]:
    return folders.replacing(path, MARKER, _ENTRIES)
