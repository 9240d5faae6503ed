"""One part of a table: a file, a folder of images or texts, or a dataset."""

import collections
import functools
import os
import pkgutil
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from keras_llda.common.errors import InputError, MissingColumnError
from keras_llda.tables import nested
from keras_llda.tables.chunking import Reader
from keras_llda.tables.formats import format_of, stem_of
from keras_llda.tables.names import loose, match_name, no_column
from keras_llda.tables.options import Options
from keras_llda.tables.readers.npy import NpyFile, with_vectors
from keras_llda.tables.sources import Stamp, folder_keys
from keras_llda.tables.stray_filter import StrayFilter

# By format. They are imported when needed, as some are slow to import or are extras.
_READERS = {
    "CSV": "delimited:DelimitedReader",
    "TSV": "delimited:DelimitedReader",
    "Text": "delimited:DelimitedReader",
    "JSON": "json_files:JsonReader",
    "JSON Lines": "json_files:JsonReader",
    "Excel": "excel:ExcelReader",
    "Parquet": "parquet:ParquetReader",
    "Arrow": "arrow:ArrowReader",
    "Database": "databases:DatabaseReader",
    "Statistics": "statistics:StatisticsReader",
    "Delta Lake": "delta:DeltaReader",
    "TFRecord": "records:TFRecordReader",
}
_WITH_HEADER_ROW = ("CSV", "TSV", "Text", "Excel")
_LIKE_DATA = re.compile(r"\W*\d[\d\W]*|(\S+\s+){4}.*")  # a number, or a sentence


class Shard:
    """A reader's rows, with the columns that come from elsewhere.

    Args:
        path: What messages call it.
        is_lazy: Whether even the names of its columns need TensorFlow.
    """

    has_header_row = False
    stem: str | None = None  # What the name of a .npy file beside it starts with.

    def __init__(self, path: Path, reader: Reader | None, is_lazy: bool = False) -> None:
        self.path, self.is_lazy = path, is_lazy
        self._reader = reader
        self.files: list[Path] = []
        self.vectors: dict[str, tuple[NpyFile, int]] = {}  # Each file, and this shard's first row.
        self._keys: dict[str, str | None] = {}  # The columns that folders like `label=x` add.
        self._fields: dict[str, list[str] | None] = {}  # ["post", "body"] for "post.body"
        self._exact: set[str] = set()  # The names that only one column has.

    @functools.cached_property
    def num_rows(self) -> int:
        return sum(map(len, self._reader.frames([]))) if self._reader else 0

    def names(self, wanted: Sequence[str]) -> list[str] | None:
        own = self._reader.names(wanted) if self._reader else None
        if own is None:
            return None
        return own + list(self._new_keys(own)) + [name for name in self.vectors if name not in own]

    def match(self, name: str) -> str | None:
        """This shard's own name for the column. A nested field is named as it was asked for."""
        if name in self._exact or self._fields.get(name):
            return name
        present = self.names([name]) or []
        self._exact = {own for own, count in collections.Counter(present).items() if count == 1}
        try:
            own = match_name(present, name)
            if own is None and name not in self._fields:
                self._fields[name] = self._find_field(name, present)
        except InputError as error:
            is_named = str(error).startswith(str(self.path))
            raise error if is_named else InputError(f"{self.path}: {error}") from None
        return name if self._fields.get(name) else own

    def require(self, columns: Sequence[str]) -> None:
        if (present := self.names(columns)) is not None:
            for name in columns:
                if self.match(name) is None:
                    problem = no_column(present, name)
                    raise MissingColumnError(f"{self.path}: {problem}{self.advice(name)}")

    def advice(self, missing: str) -> str:
        """What may help to find a missing column, to end a message with."""
        return ""

    def frames(self, spellings: dict[str, str], keep_others: bool) -> Iterator[pd.DataFrame]:
        """Yields the chunks. `spellings` maps a requested name to the one that all shards use."""
        self.check_unchanged()
        if self._reader is None:
            return
        matches = {self.match(name): shared for name, shared in spellings.items()}
        renames = {own: shared for own, shared in matches.items() if own is not None}
        present = set(self.names(list(renames)) or [])
        for own, name in renames.items():
            if name in present and name not in renames:
                raise InputError(
                    f"{self.path} has both {own!r} and {name!r}, which are one column in other "
                    "files. Rename one."
                )
        shared = list(dict.fromkeys(spellings.values()))
        keys = self._new_keys(self._reader.names(list(self._keys)) or [])
        fields = {name: path for name in renames if (path := self._fields.get(name))}
        stored = [fields.get(name, [name])[0] for name in renames if name not in self.vectors]
        only = None if keep_others else list(dict.fromkeys(stored))
        for frame in with_vectors(self._reader.frames(only), self.vectors):
            self.check_unchanged()
            for key, value in keys.items():
                frame[key] = pd.Series(value, index=frame.index, dtype="str")
            for name, (column, *inner) in fields.items():
                frame[name] = nested.field(frame[column], inner) if column in frame else None
            frame = frame.rename(columns=renames)
            for name in shared:
                if name not in frame:
                    frame[name] = None
            yield frame if keep_others else frame[shared]
        self.check_unchanged()

    def check_unchanged(self) -> None:
        for file, _ in self.vectors.values():
            file.stamp.check()

    def _find_field(self, name: str, present: list[str]) -> list[str] | None:
        for start, rest in nested.splits(name):
            if self._reader and (column := match_name(present, start)):
                chunks = (
                    frame[column] for frame in self._reader.frames([column]) if column in frame
                )
                if keys := nested.find_keys(chunks, rest):
                    return [column, *keys]
        return None

    def _new_keys(self, stored: list[str]) -> dict[str, str | None]:
        taken = set(map(loose, stored)) if self._keys else set()
        return {key: value for key, value in self._keys.items() if loose(key) not in taken}


class FileShard(Shard):
    """One file, with the columns that the names of its folders add."""

    def __init__(self, path: Path, is_lone: bool, options: Options) -> None:
        self._kind, self.stem = format_of(path), stem_of(path)
        if not os.path.isfile(path):  # noqa: PTH113 (pathlib's raises without permission)
            raise InputError(f"{path} is a pipe or a broken link. Save the table as a file.")
        self._stamp = Stamp.of(path)
        reader = _reader_class(self._kind)(path, options) if self._stamp.size else None
        if reader and self._kind in _WITH_HEADER_ROW:
            self.has_header_row = options.has_header
            if options.stray_rows != "keep":
                reader = StrayFilter(reader, path, options)
        super().__init__(path, reader, is_lazy=self._kind == "TFRecord")
        self.files = [path]
        # A lone file in a folder such as `rate=0.1` is no partition, unless `rate` is asked for.
        asked = set(map(loose, options.wanted))
        keys = folder_keys(path).items()
        self._keys = {key: value for key, value in keys if not is_lone or loose(key) in asked}

    def advice(self, missing: str) -> str:
        advice = ""
        names = self.names([]) or []
        if self.has_header_row and any(map(_LIKE_DATA.fullmatch, [missing, *names])):
            advice += (
                " If the first row is data, pass --no-header, and name the columns by number from "
                "1. In Python, load the file with pandas, with header=None and names=[...]."
            )
        if self._kind == "Text":
            advice += " If each file is one text, give their folder."
        elif self._kind == "JSON":
            advice += " Each outermost object is a row. Name a field within one as in 'post.body'."
        return advice

    def check_unchanged(self) -> None:
        super().check_unchanged()
        self._stamp.check()


class DeltaShard(Shard):
    """A whole Delta Lake table, as its log described it when it was opened."""

    def __init__(self, folder: Path, options: Options) -> None:
        reader = _reader_class("Delta Lake")(folder, options)
        super().__init__(folder, reader)
        self.files = list(reader.files)


def _reader_class(kind: str) -> type:
    return pkgutil.resolve_name(f"keras_llda.tables.readers.{_READERS[kind]}")
