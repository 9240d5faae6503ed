"""Opens DuckDB, which reads, groups and sorts tables that are larger than memory."""

import contextlib
import glob
from collections.abc import Iterator
from pathlib import Path

import duckdb

# What does not fit goes to disk. Python and TensorFlow need the rest of the memory.
_MEMORY = "512MB"


@contextlib.contextmanager
def connect(folder: Path | None = None) -> Iterator[duckdb.DuckDBPyConnection]:
    """Yields a connection that downloads nothing, and spills only into `folder`."""
    config: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "enable_external_file_cache": False,
        "memory_limit": _MEMORY,
        "temp_directory": "" if folder is None else str(folder / "spill"),
    }
    with duckdb.connect(config=config) as connection:
        connection.execute("SET enable_progress_bar = false")
        yield connection


def literal(path: Path) -> str:
    """The path as a query's parameter. DuckDB would take `a[1].csv` for a pattern."""
    return glob.escape(str(path.absolute()))
