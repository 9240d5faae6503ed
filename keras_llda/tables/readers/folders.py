"""Reads a folder of text files or images as a table, with folders' names as labels and groups.

The folder is listed once, so files that come later do not shift the rows.
"""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import pandas as pd

from keras_llda.common.errors import InputError, notify
from keras_llda.tables import chunking
from keras_llda.tables.folder_files import IMAGES, TEXTS, absolute, list_files, printable
from keras_llda.tables.names import loose
from keras_llda.tables.readers.records import RecordReader, SizedRecord
from keras_llda.tables.readers.text import open_text

MOST_BYTES = 40_000_000  # Of one file, unpacked.


class TextFolderReader(RecordReader):
    """A row for each file, with the columns `file`, `text` and perhaps `label` and `group`.

    A group is named "label/group", since two labels may each have one of the same name.

    Attributes:
        roles: The name of the column for `text`, and for `label` and `group_by` if there is one.
    """

    def __init__(self, path: Path, encoding: str | None) -> None:
        super().__init__(path)
        self._root, self._encoding = absolute(path), encoding
        self._files = list_files(path, TEXTS)
        self._depth = len(self._files[0])
        self.roles = TEXTS.columns_at(self._depth)
        self._file_column = "file"

    def use_model_names(
        self, needed: Sequence[str], label: str | None, asked: Sequence[str]
    ) -> None:
        """Takes on a model's names. `needed` are those of its texts and of any groups.

        The labels keep their own name if it is among the columns `asked` for.
        """
        text, *groups = needed
        self.roles["text"] = text
        own = {self._file_column, *self.roles.values()}
        if groups and loose(groups[0]) not in own:
            self.roles["group_by"] = groups[0]
            if self._depth == 2:
                del self.roles["label"]
                notify(f"{self._path}: each folder in it is read as one {groups[0]!r}.")
        if "label" in self.roles and label is not None and "label" not in map(loose, asked):
            self.roles["label"] = label
        if self._file_column in map(loose, self.roles.values()):
            self._file_column += "_path"

    def names(self, wanted: Collection[str]) -> list[str]:
        return [self._file_column, *self.roles.values()]

    def _records(self) -> Iterator[SizedRecord]:
        for parts in self._files:
            path = self._root.joinpath(*parts)
            if not os.path.isfile(path):  # noqa: PTH113 (pathlib's raises without permission)
                raise InputError(f"{path} is gone, or is a pipe or a broken link. Remove it.")
            with open_text(path, self._encoding) as file:
                text = file.read(MOST_BYTES, whole_lines=False)
            if len(text) > MOST_BYTES:
                raise InputError(f"{path} holds over {MOST_BYTES:,} bytes of text. Split it.")
            cells = {
                "text": text,
                "label": printable(parts[:1]),
                "group_by": printable(parts[:-1] or parts),
            }
            row = {name: cells[role] for role, name in self.roles.items()}
            yield {self._file_column: printable(parts), **row}, len(text)


class ImageFolderReader:
    """A row for each image, with its absolute path as `image`, and perhaps `board` and `label`.

    A board is named "label/board", since two labels may each have one of the same name.
    """

    def __init__(self, path: Path) -> None:
        root, files = absolute(path), list_files(path, IMAGES)
        paths = [str(root.joinpath(*parts)) for parts in files]
        # Objects, because pandas's strings refuse a file name that is not valid UTF-8.
        self._frame = pd.DataFrame({"image": paths}, dtype=object)
        if len(files[0]) > 1:
            self._frame["board"] = [printable(parts[:-1]) for parts in files]
        if len(files[0]) > 2:
            self._frame["label"] = [printable(parts[:1]) for parts in files]

    def names(self, wanted: Collection[str]) -> list[str]:
        return list(self._frame)

    def frames(self, only: list[str] | None) -> Iterator[pd.DataFrame]:
        return chunking.cut(self._frame, chunking.CHUNK_ROWS)
