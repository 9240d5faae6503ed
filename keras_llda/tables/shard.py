"""One part of a table: a file, a folder of images or texts, or a dataset."""

import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from keras_llda.common.errors import InputError, MissingColumnError
from keras_llda.tables.chunking import Reader
from keras_llda.tables.formats import SEPARATORS, format_of, stem_of
from keras_llda.tables.names import loose, match_name, no_column
from keras_llda.tables.options import Options
from keras_llda.tables.readers.delimited import DelimitedReader
from keras_llda.tables.readers.npy import NpyFile, with_vectors
from keras_llda.tables.readers.parquet import ParquetReader
from keras_llda.tables.readers.records import JsonLinesReader, TFRecordReader
from keras_llda.tables.sources import Stamp, folder_keys


class Shard:
    """A reader's rows, with the columns that come from elsewhere.

    Args:
        path: What messages call it.
        is_lazy: Whether even the names of its columns need TensorFlow.
    """

    kind = ""
    stem: str | None = None  # What the name of a .npy file beside it starts with.

    def __init__(self, path: Path, reader: Reader | None, is_lazy: bool = False) -> None:
        self.path, self.is_lazy = path, is_lazy
        self._reader = reader
        self.vectors: dict[str, tuple[NpyFile, int]] = {}  # Each file, and this shard's first row.
        self._keys: dict[str, str | None] = {}  # The columns that folders like `label=x` add.

    @functools.cached_property
    def num_rows(self) -> int:
        return sum(map(len, self._reader.frames([]))) if self._reader else 0

    def names(self, wanted: Sequence[str]) -> list[str] | None:
        own = self._reader.names(wanted) if self._reader else None
        if own is None:
            return None
        return own + list(self._new_keys(own)) + [name for name in self.vectors if name not in own]

    def match(self, name: str) -> str | None:
        present = self.names([name]) or []
        try:
            return match_name(present, name)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    def require(self, columns: Sequence[str]) -> None:
        if (present := self.names(columns)) is not None:
            for name in columns:
                if self.match(name) is None:
                    raise MissingColumnError(f"{self.path}: {no_column(present, name)}")

    def frames(self, spellings: dict[str, str], keep_others: bool) -> Iterator[pd.DataFrame]:
        """Yields the chunks. `spellings` maps a requested name to the one that all shards use."""
        self.check_unchanged()
        if self._reader is None:
            return
        matches = {self.match(name): shared for name, shared in spellings.items()}
        renames = {own: shared for own, shared in matches.items() if own is not None}
        present = self.names(list(renames)) or []
        for own, name in renames.items():
            if name in present and name not in renames:
                raise InputError(
                    f"{self.path} has both {own!r} and {name!r}, which are one column in other "
                    "files. Rename one."
                )
        shared = list(dict.fromkeys(spellings.values()))
        stored = self._reader.names(list(self._keys)) or []
        keys = self._new_keys(stored)
        only = None if keep_others else [name for name in renames if name not in self.vectors]
        for frame in with_vectors(self._reader.frames(only), self.vectors):
            self.check_unchanged()
            for key, value in keys.items():
                frame[key] = pd.Series(value, index=frame.index, dtype="str")
            frame = frame.rename(columns=renames)
            for name in shared:
                if name not in frame:
                    frame[name] = None
            yield frame if keep_others else frame[shared]
        self.check_unchanged()

    def check_unchanged(self) -> None:
        for file, _ in self.vectors.values():
            file.stamp.check()

    def _new_keys(self, stored: list[str]) -> dict[str, str | None]:
        taken = set(map(loose, stored))
        return {key: value for key, value in self._keys.items() if loose(key) not in taken}


class FileShard(Shard):
    """One file, with the columns that the names of its folders add."""

    def __init__(self, path: Path, is_lone: bool, options: Options) -> None:
        self.kind, self.stem = format_of(path), stem_of(path)
        if not os.path.isfile(path):  # noqa: PTH113 (pathlib's raises without permission)
            raise InputError(f"{path} is a pipe or a broken link. Save the table as a file.")
        self._stamp = Stamp.of(path)
        reader: Reader | None
        if not self._stamp.size:
            reader = None
        elif self.kind in SEPARATORS:
            reader = DelimitedReader(path, options)
        elif self.kind == "JSON Lines":
            reader = JsonLinesReader(path, options.encoding)
        elif self.kind == "Excel":
            from keras_llda.tables.readers.excel import ExcelReader  # openpyxl is slow to import.

            reader = ExcelReader(path, options)
        elif self.kind == "Parquet":
            reader = ParquetReader(path, options)
        else:
            reader = TFRecordReader(path)
        super().__init__(path, reader, is_lazy=self.kind == "TFRecord")
        # A lone file in a folder such as `rate=0.1` is no partition, unless `rate` is asked for.
        asked = set(map(loose, options.wanted))
        keys = folder_keys(path).items()
        self._keys = {key: value for key, value in keys if not is_lone or loose(key) in asked}

    def check_unchanged(self) -> None:
        super().check_unchanged()
        self._stamp.check()
