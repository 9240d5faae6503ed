"""Refuses the tables of Delta Lake, Iceberg and Hudi, whose files still hold deleted rows."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from keras_llda.common.errors import InputError

_READERS = {
    "a Delta Lake": "deltalake.DeltaTable(FOLDER).to_pyarrow_table()",
    "an Iceberg": "pyiceberg's catalog.load_table(NAME).scan().to_arrow()",
    "a Hudi": 'Spark\'s spark.read.format("hudi").load(FOLDER).toPandas()',
}
# Any project may have a folder named `metadata`, so its files must be named as Iceberg's are.
_ICEBERG_METADATA = re.compile(r"v?\d+([-.].*)?\.metadata\.json(\.gz)?|version-hint\.text")


def refuse_lakehouse(folder: Path) -> None:
    """Raises `InputError` if the folder is the root of such a table."""
    if kind := _kind_of(folder):
        raise InputError(
            f"{folder} is {kind} table. Its files also hold rows that were deleted or replaced, "
            f"and only its log says which. Read it with {_READERS[kind]}, and pass the result in "
            "Python, or save it as Parquet outside that folder."
        )


def refuse_files_of_lakehouses(files: Iterable[Path]) -> None:
    """Raises `InputError` if a file lies anywhere within such a table, or is a link into one."""
    parents = {Path(os.path.realpath(file)).parent for file in files}
    folders = parents.union(*(parent.parents for parent in parents))
    for folder in sorted(folders):
        refuse_lakehouse(folder)


def _kind_of(folder: Path) -> str | None:
    # Unlike pathlib's test, this one does not raise without permission.
    if os.path.isdir(folder / "_delta_log"):  # noqa: PTH112
        return "a Delta Lake"
    if os.path.isdir(folder / ".hoodie"):  # noqa: PTH112
        return "a Hudi"
    try:
        names = [file.name for file in (folder / "metadata").iterdir()]
    except OSError:
        return None
    return "an Iceberg" if any(map(_ICEBERG_METADATA.fullmatch, names)) else None
