"""Reads a table in chunks, from one file or many, so that it need not fit in memory."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from keras_llda.common.errors import InputError, notify
from keras_llda.common.folders import real_path
from keras_llda.tables import sources
from keras_llda.tables.folder_files import TEXTS
from keras_llda.tables.lakehouses import is_delta
from keras_llda.tables.names import listed, no_column
from keras_llda.tables.options import Options
from keras_llda.tables.readers.cells import joined
from keras_llda.tables.readers.dataset import DatasetReader
from keras_llda.tables.readers.folders import ImageFolderReader, TextFolderReader
from keras_llda.tables.readers.tfds import TfdsReader
from keras_llda.tables.shard import DeltaShard, FileShard, Shard
from keras_llda.tables.sources import Source, Stamp, is_dataset, is_tfds
from keras_llda.tables.vector_files import VectorFiles


class Chunk(NamedTuple):
    frame: pd.DataFrame  # Never empty, and indexed from 0.
    path: Path
    first_row: int  # How many rows of the file come before it.


class Shards:
    """The files of one table, in any mix of formats.

    Args:
        source: A file, a folder, a glob, or a list of those. Or a folder of images or of text
            files, a finite `tf.data.Dataset` of dictionaries, or "tfds:NAME".
        columns: Names that every shard must have. They match as in `find_column`, and every chunk
            spells them as the first shard does. "post.body" may be a field of the column "post",
            and a .npy file may supply one: see `VectorFiles`.
        optional: Names that at least one shard must have. The others get gaps, with a notice.
        hints: Like `optional`, but it is no error if no shard has them.
        encoding: Of the text formats. The default is UTF-8.
        separator: Of CSV and TSV. The default is to find it in each file.
        sheet: Of a workbook: a name in any letter case, or a number from 1. The default is the
            only sheet that has the columns.
        table: Of a database.
        has_header: Of CSV, TSV and workbooks. Without one, the columns are "1", "2" and so on.
        stray_rows: Whether to "skip" or "keep" further headers, units and totals. The default is
            to skip those that are certain, and to stop at any other.
        vectors: A .npy file with a row for each row of the table, for the column that it lacks.
        remembered: Whether `columns` are a trained model's: its items, then any groups. A folder
            of text files then takes those names, and none is opened as the path of a .npy file.
        numeric: Those of `columns` that hold vectors. By default any may.

    Raises:
        InputError: If a file cannot be read or lacks a column. TFRecord files and TFDS are not
            opened until chunks are asked for, since that starts TensorFlow.
    """

    def __init__(
        self,
        source: Source,
        columns: Sequence[str] = (),
        *,
        optional: Sequence[str] = (),
        hints: Sequence[str] = (),
        encoding: str | None = None,
        separator: str | None = None,
        sheet: str | int | None = None,
        table: str | None = None,
        has_header: bool = True,
        stray_rows: str | None = None,
        vectors: str | None = None,
        remembered: bool = False,
        numeric: Sequence[str] | None = None,
    ) -> None:
        if stray_rows not in (None, "skip", "keep"):
            raise InputError(f"stray_rows must be 'skip' or 'keep'. Received: {stray_rows!r}")
        self._numeric = list(columns if numeric is None else numeric)
        self._columns = list(columns)
        self._remembered = remembered
        self._optional = list(optional)
        entries = sources.entries_of(source)
        needed = [*columns, *optional]
        wanted = [*needed, *hints]
        options = Options(encoding, separator, sheet, table, has_header, needed, wanted, stray_rows)
        self._options = options
        self._shards = self._open(entries, hints, options)
        self.files = [path for shard in self._shards for path in shard.files]
        folder = sources.lone_folder(entries)
        self._vector_files = VectorFiles(self._shards, folder, vectors, remembered)
        # One shard spells its columns as it likes, but adds a nested field only if asked to.
        self._hints = [name for name in hints if len(self._shards) > 1 or "." in name]
        self._is_checked = False
        self._spellings: dict[str, str | None] = {}

        opened = [shard for shard in self._shards if not shard.is_lazy]
        if len(opened) == len(self._shards):
            self._resolve_columns()
        else:
            for shard in opened:
                supplied = [n for n in self._numeric if self._vector_files.may_supply(shard, n)]
                shard.require([name for name in columns if name not in supplied])

    @property
    def sizes(self) -> list[int]:
        """The bytes of each shard, or 0 for one that is no file."""
        return [sum(path.stat().st_size for path in shard.files) for shard in self._shards]

    def identity(self) -> list | None:
        """What stays the same while the table does. None if only reading it can tell."""
        if not self.files:
            return None
        self._resolve_columns()
        vectors = [file.path for shard in self._shards for file, _ in shard.vectors.values()]
        return [self._options, *(Stamp.of(real_path(path)) for path in self.files + vectors)]

    def chunks(
        self, only: Sequence[str] | None = None, number: int | None = None
    ) -> Iterator[Chunk]:
        """Yields all rows, in the same order on every pass.

        Args:
            only: The columns to keep. The default is all that each shard has.
            number: Of the only shard to read, which may well have no rows.
        """
        shards = self._shards if number is None else [self._shards[number]]
        for shard in shards:
            shard.check_unchanged()
        spellings = self._resolve_columns()
        if only is not None:
            spellings = {name: self._require(name) for name in only}
        has_rows = number is not None
        for shard in shards:
            first_row = 0
            for frame in shard.frames(spellings, keep_others=only is None):
                yield Chunk(frame, shard.path, first_row)
                first_row += len(frame)
                has_rows = True
        if not has_rows:
            raise self.no_rows()

    def frame(self) -> pd.DataFrame:
        """Returns all rows in one table."""
        frame = joined([chunk.frame for chunk in self.chunks()])
        if frame.empty:
            raise self.no_rows()
        return frame

    def name_to_remember(self, column: str) -> str:
        """The name under which a model stores a column. A .npy file's path is never stored."""
        self._resolve_columns()
        is_supplied = any(column in shard.vectors for shard in self._shards)
        return self._vector_files.column_for(column) if is_supplied else column

    def check_not_among(self, output: str | os.PathLike) -> None:
        """Refuses an output that would be read as input, as an earlier run's would be."""
        if real_path(output) in map(real_path, self.files):
            raise InputError(f"{output} is among the files to read. Write it somewhere else.")

    def _open(self, entries: list, hints: Sequence[str], options: Options) -> Sequence[Shard]:
        if any(map(is_dataset, entries)):
            if len(entries) > 1:
                raise InputError("Give one tf.data.Dataset. Join several with `concatenate`.")
            reader = DatasetReader(entries[0])
            return [Shard(reader.path, reader)]
        if any(map(is_tfds, entries)):
            if not all(map(is_tfds, entries)):
                raise InputError("Give either files or tfds: names, not both.")
            return [Shard(Path(entry), TfdsReader(str(entry)), is_lazy=True) for entry in entries]
        if (folder := sources.lone_folder(entries)) and is_delta(folder):
            return [DeltaShard(folder, options)]
        folder, kind = sources.folder_of_items(entries, options.needed)
        if folder and kind is TEXTS:
            texts = TextFolderReader(folder, options.encoding)
            if self._remembered and self._columns and not self._numeric:
                label = next((name for name in hints if name not in self._columns), None)
                texts.use_model_names(self._columns, label, options.needed)
            return [Shard(folder, texts)]
        if folder:
            return [Shard(folder, ImageFolderReader(folder))]
        files = sources.find_files(entries)
        # Lone: one file, named as such, and not found in a folder or by a glob.
        is_lone = len(entries) == 1 and [f.name for f in files] == [Path(entries[0]).name]
        return [FileShard(path, is_lone, options) for path in files]

    def _resolve_columns(self) -> dict[str, str]:
        """Checks the columns that were named, and returns how chunks spell those that exist."""
        if not self._is_checked:  # Once, or reading each of many shards would check them all.
            self._vector_files.supply(self._numeric)
            for shard in self._shards:
                shard.require(self._columns)
            self._is_checked = True
        spellings = {name: self._require(name) for name in self._columns + self._optional}
        hinted = {name: self.spelling(name) for name in self._hints}
        return spellings | {name: own for name, own in hinted.items() if own is not None}

    def _require(self, name: str) -> str:
        if (spelling := self.spelling(name)) is not None:
            return spelling
        present = [names for shard in self._shards if (names := shard.names([name])) is not None]
        if not present:
            raise self.no_rows()
        problem = no_column(dict.fromkeys(n for names in present for n in names), name)
        raise InputError(problem + self._shards[0].advice(name))

    def spelling(self, name: str) -> str | None:
        """The column's name in the first shard that has it. Shards without it get one notice."""
        if name not in self._spellings:
            filled = [shard for shard in self._shards if shard.names([name]) is not None]
            own = {str(shard.path): shard.match(name) for shard in filled}
            self._spellings[name] = next((n for n in own.values() if n is not None), None)
            lacking = [path for path, match in own.items() if match is None]
            if 0 < len(lacking) < len(own):
                notify(
                    f"{len(lacking)} of {len(own)} files have no column {name!r}, so it is empty "
                    f"in their rows: {listed(lacking, 3, 300)}."
                )
        return self._spellings[name]

    def no_rows(self) -> InputError:
        first = self._shards[0]
        problem = f"{first.path} has no rows."
        if len(self._shards) > 1:
            problem = f"The {len(self._shards)} files, from {first.path} on, have no rows."
        elif self.files and not any(self.sizes):
            problem = f"{first.path} is empty."
        elif first.has_header_row:
            problem += " The first row is taken for the column names."
        return InputError(f"{problem} Give a table with at least one row of data.")
