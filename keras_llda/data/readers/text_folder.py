"""Reads a folder of text files as a table, with the folders' names as labels and groups."""

import os
import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from keras_llda.data.folder_files import FileKind, absolute, list_files, printable
from keras_llda.data.formats import compression_of
from keras_llda.data.names import loose
from keras_llda.data.readers.records import RecordReader
from keras_llda.data.readers.text import read_blocks
from keras_llda.errors import InputError, TopicWarning

MOST_BYTES = 40_000_000  # Of one file, unpacked.

# Archives of mail and news, such as 20 Newsgroups, name each message by its number.
_NAME = re.compile(r"(?is).*\.(txt|text|md|rst)|\d+")


def _is_text(name: str) -> bool:
    return bool(_NAME.fullmatch(name[: len(name) - len(compression_of(Path(name)))]))


TEXTS = FileKind(
    matches=_is_text,
    plural="text files",
    formats=".txt, .text, .md or .rst",
    layouts="doc.txt, label/doc.txt or label/group/doc.txt",
)


class TextFolderReader(RecordReader):
    """A row for each file, with the columns `file`, `text` and perhaps `label` and `group`.

    A group is named "label/group", since two labels may each have one of the same name. The folder
    is listed once, so files that come later do not shift the rows.

    Attributes:
        roles: The name of the column for `text`, and for `label` and `group_by` if there is one.
    """

    def __init__(self, path: Path, encoding: str | None) -> None:
        super().__init__(path)
        self._root, self._encoding = absolute(path), encoding
        self._files = list_files(path, TEXTS)
        self._depth = len(self._files[0])
        roles = [("text", "text"), ("label", "label"), ("group_by", "group")]
        self.roles = dict(roles[: self._depth])
        self._file_column = "file"

    def adopt(self, needed: Sequence[str], label: str | None, asked: Sequence[str]) -> None:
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
                message = f"{self._path}: each folder in it is read as one {groups[0]!r}."
                warnings.warn(message, TopicWarning, stacklevel=2)
        if "label" in self.roles and label is not None and "label" not in map(loose, asked):
            self.roles["label"] = label
        if self._file_column in map(loose, self.roles.values()):
            self._file_column += "_path"

    def names(self, wanted: Collection[str]) -> list[str]:
        return [self._file_column, *self.roles.values()]

    def _records(self) -> Iterator[tuple[dict[str, Any], int]]:
        for parts in self._files:
            path = self._root.joinpath(*parts)
            if not os.path.isfile(path):  # noqa: PTH113 (pathlib's raises without permission)
                raise InputError(f"{path} is gone, or is a pipe or a broken link. Remove it.")
            cells = {
                "text": "".join(read_blocks(path, self._encoding, MOST_BYTES)),
                "label": printable(parts[:1]),
                "group_by": printable(parts[:-1] or parts),
            }
            row = {name: cells[role] for role, name in self.roles.items()}
            yield {self._file_column: printable(parts)} | row, len(cells["text"])
