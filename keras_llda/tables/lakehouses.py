"""Refuses the files of Delta Lake, Iceberg and Hudi, whose files still hold deleted rows."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from keras_llda.common.errors import InputError

_EXPORT = "and pass the result in Python, or save it as Parquet outside that folder."
_ADVICE = {
    "a Delta Lake": "Name that folder, and nothing else, as the table.",
    "an Iceberg": f"Read it with pyiceberg's catalog.load_table(NAME).scan().to_arrow(), {_EXPORT}",
    "a Hudi": f'Read it with Spark\'s spark.read.format("hudi").load(FOLDER).toPandas(), {_EXPORT}',
}
# Any project may have a folder named `metadata`, so its files must be named as Iceberg's are.
_ICEBERG_METADATA = re.compile(r"v?\d+([-.].*)?\.metadata\.json(\.gz)?|version-hint\.text")


def refuse_lakehouse(folder: Path) -> None:
    """Raises `InputError` if the folder is the root of such a table."""
    if kind := _kind_of(folder):
        raise InputError(
            f"{folder} is {kind} table. Its files also hold rows that were deleted or replaced, "
            f"and only its log says which. {_ADVICE[kind]}"
        )


def refuse_files_of_lakehouses(files: Iterable[Path]) -> None:
    """Raises `InputError` if a file lies anywhere within such a table, or is a link into one."""
    parents = {Path(os.path.realpath(file)).parent for file in files}
    folders = parents.union(*(parent.parents for parent in parents))
    for folder in sorted(folders):
        refuse_lakehouse(folder)


def is_delta(folder: Path) -> bool:
    return os.path.isdir(folder / "_delta_log")  # noqa: PTH112 (pathlib's raises without permission)


def _kind_of(folder: Path) -> str | None:
    if is_delta(folder):
        return "a Delta Lake"
    if os.path.isdir(folder / ".hoodie"):  # noqa: PTH112
        return "a Hudi"
    try:
        names = [file.name for file in (folder / "metadata").iterdir()]
    except OSError:
        return None
    return "an Iceberg" if any(map(_ICEBERG_METADATA.fullmatch, names)) else None
