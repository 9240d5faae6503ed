"""Tells what kind of source the user gave, and finds the table files that it stands for."""

import fnmatch
import glob
import os
import re
import sys
import urllib.parse
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from keras_llda.common.errors import InputError, TopicWarning, notify
from keras_llda.common.folders import expanded
from keras_llda.tables.folder_files import IMAGES, TEXTS, FileKind, count_files, list_files
from keras_llda.tables.formats import (
    FORMATS,
    SIDE_FORMATS,
    extension_of,
    format_of,
    is_table,
    reading,
)
from keras_llda.tables.lakehouses import is_delta, refuse_files_of_lakehouses, refuse_lakehouse
from keras_llda.tables.names import listed, loose

Source = str | os.PathLike | Sequence[str | os.PathLike]

TFDS = "tfds:"

# As in Spark, `_key=value` is a partition. Excel keeps `~$a.xlsx` while `a.xlsx` is open.
_HIDDEN = re.compile(r"\.|_[^=]*$|~\$")
# A CSV in the folder of a lakehouse table is no part of that table.
_LAKEHOUSE_FILES = (".parquet", ".orc", ".avro")
_NOTES = re.compile(r"(?i)(readme|licen[cs]e)(\.|$)|thumbs\.db$")


class Stamp(NamedTuple):
    """A file as it was when first seen."""

    path: Path
    size: int
    time: int

    @classmethod
    def of(cls, path: Path) -> Self:
        status = path.stat()
        return cls(path, status.st_size, status.st_mtime_ns)

    def check(self) -> None:
        if not self.path.exists() or self.of(self.path) != self:
            raise InputError(
                f"{self.path} changed while it was being read. Start again once nothing writes "
                "to it."
            )


def is_dataset(table: object) -> bool:
    """Whether it is a `tf.data.Dataset`. There is none until TensorFlow has been imported."""
    tf = sys.modules.get("tensorflow")
    return tf is not None and isinstance(table, tf.data.Dataset)


def is_tfds(entry: object) -> bool:
    return isinstance(entry, str | os.PathLike) and os.fspath(entry).startswith(TFDS)


def entries_of(source: Source) -> list:
    return [source] if isinstance(source, str | os.PathLike) or is_dataset(source) else list(source)


def lone_folder(source: Source) -> Path | None:
    """The folder, if the source is one folder and nothing else."""
    entries = entries_of(source)
    if len(entries) != 1 or is_dataset(entries[0]) or is_tfds(entries[0]):
        return None
    is_folder = os.path.isdir(os.path.expanduser(entries[0]))  # noqa: PTH111, PTH112 (never raises)
    return expanded(entries[0]) if is_folder else None


def folder_of_items(source: Source, columns: Sequence[str] = ()) -> tuple[Path | None, FileKind]:
    """The folder, if the source is one that holds images or text files and no table, and which."""
    folder = lone_folder(source)
    if folder is None or is_delta(folder) or _holds_tables(folder):
        return None, IMAGES
    images, texts = count_files(folder, IMAGES), count_files(folder, TEXTS)
    if images and texts and (named := {"image", "text"}.intersection(map(loose, columns))):
        return folder, IMAGES if "image" in named else TEXTS
    # Texts must be the clear majority, as each image may have a caption file beside it.
    kind = TEXTS if texts > 2 * images else IMAGES
    return (folder, kind) if images or texts else (None, kind)


def _holds_tables(folder: Path) -> bool:
    """JSON and databases count only where there is no image, and no text but a README."""
    files = []
    for path in _walk(folder):
        if is_table(path):
            return True
        if not _NOTES.match(path.name):
            files.append(path)
    has_items = any(kind.matches(path.name) for path in files for kind in (IMAGES, TEXTS))
    return not has_items and bool(_tables_among(files))


def _tables_among(files: list[Path]) -> list[Path]:
    """Files of a format that often holds something else are tables only if there is no other."""
    if tables := list(filter(is_table, files)):
        return tables
    files = [path for path in files if not _NOTES.match(path.name)]
    for kind in SIDE_FORMATS:
        if tables := [path for path in files if FORMATS.get(extension_of(path)) == kind]:
            return tables
    return []


def default_columns(source: Source) -> dict[str, str]:
    """The columns that a source names itself, by role. Only folders of images or texts do."""
    folder, kind = folder_of_items(source)
    if folder is None:
        return {}
    with warnings.catch_warnings(action="ignore", category=TopicWarning):  # `Shards` warns too.
        files = list_files(folder, kind)
    return kind.columns_at(len(files[0]))


def find_files(source: Source) -> list[Path]:
    """Returns each table once, in natural order: `part-2` before `part-10`."""
    entries = entries_of(source)
    if not entries or not all(map(str, entries)):
        raise InputError("No input was named. Give a table file, a folder or a glob.")
    found = [path for entry in entries for path in _files_of(entry, is_lone=len(entries) == 1)]
    refuse_files_of_lakehouses(path for path in found if extension_of(path) in _LAKEHOUSE_FILES)
    found.sort(key=_natural)
    tables: dict[str, Path] = {}
    is_named = len(entries) == 1 and found == [expanded(entries[0])]
    for path in found if is_named else _tables_among(found):
        tables.setdefault(os.path.realpath(path), path)
    others = list(dict.fromkeys(str(p) for p in found if os.path.realpath(p) not in tables))
    if not tables:
        where = "The input has"
        if len(entries) == 1:
            (entry,) = entries
            where = f"The directory {entry} holds" if lone_folder(entry) else f"{entry} matches"
        seen = f", only {listed(others, 5, 300)}" if others else ""
        raise InputError(
            f"{where} no table{seen}. A table's name ends in {', '.join(FORMATS)}. For text files "
            "or images, name the one folder that holds them."
        )
    if others := [name for name in others if not name.lower().endswith(".npy")]:
        notify(
            f"Skipped {len(others)} file(s), as no part of the table: {listed(others, 10, 300)}."
        )
    return list(tables.values())


def _files_of(entry: str | os.PathLike, is_lone: bool) -> Iterator[Path]:
    if re.match(r"\w{2,}://", str(entry)):
        raise InputError(f"{entry} is a URL. Only local files are read: download it first.")
    path = expanded(entry)
    with reading(path):
        if not path.exists():
            yield from _expand(path)
        elif is_lone and not path.is_dir():
            format_of(path)  # It refuses an unknown extension.
            yield path
        elif is_lone or not _is_bookkeeping(path):
            yield from _walk(path)


def folder_keys(path: Path) -> dict[str, str | None]:
    """The columns that Hive-style folders hold: `{"label": "x"}` for `label=x/part-0.parquet`."""
    keys = {}
    for folder in path.parent.parts:
        key, equals, value = map(urllib.parse.unquote, folder.partition("="))
        if key and equals:
            keys[key] = None if value == "__HIVE_DEFAULT_PARTITION__" else value
    return keys


def _is_bookkeeping(path: Path) -> bool:
    """Whether it is what a shell's `*` lists beside the tables, such as `_SUCCESS`."""
    if path.is_dir():
        return path.name in ("_temporary", "_delta_log", "_spark_metadata")
    return path.name.startswith("~$") or (bool(_HIDDEN.match(path.name)) and not is_table(path))


def _expand(pattern: Path) -> Iterator[Path]:
    # Folders that exist are taken literally, even if their names hold brackets.
    root = next((folder for folder in pattern.parents if folder.is_dir()), Path())
    rest = pattern.relative_to(root)
    if glob.escape(str(rest)) == str(rest):
        raise InputError(f"There is no file {pattern}. Check its name and its folder.")
    matches = glob.glob(str(rest), root_dir=root, recursive=True)  # noqa: PTH207 (skips hidden)
    if not matches:
        raise InputError(f"There is no file that matches {pattern}. Check the pattern.")
    # A hidden name matches only a part of the pattern that is itself written as hidden.
    asked = list(filter(_HIDDEN.match, rest.parts))
    for match in matches:
        hidden = filter(_HIDDEN.match, Path(match).parts)
        if all(any(fnmatch.fnmatch(name, part) for part in asked) for name in hidden):
            yield from _walk(root / match)


def _walk(path: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    with reading(path):
        if not path.is_dir():
            yield path
        elif path.resolve() not in above:  # A link may lead back up.
            refuse_lakehouse(path)
            for child in path.iterdir():
                if not _HIDDEN.match(child.name):
                    yield from _walk(child, (*above, path.resolve()))


def _natural(path: Path) -> tuple[list, Path]:
    pieces = [re.split(r"(\d+)", part) for part in path.parts]
    return [[int(s) if i % 2 else s for i, s in enumerate(part)] for part in pieces], path
