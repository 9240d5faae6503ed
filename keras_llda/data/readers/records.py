"""Reads the formats that have no header, where each row names its own cells."""

import abc
import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from keras_llda.data import chunking
from keras_llda.data.readers.cells import typed
from keras_llda.data.readers.strays import refuse_fence
from keras_llda.data.readers.text import lines_of, read_blocks
from keras_llda.errors import InputError

_NO_OBJECT = {"[": "an array, not an object", "/": "a comment", "#": "a comment"}


class RecordReader(abc.ABC):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._names: dict[str, Any] = {}
        self._has_rows = self._was_read = False

    @abc.abstractmethod
    def _records(self) -> Iterator[tuple[dict[str, Any], int]]:
        """Yields each row, and its size in the file."""

    def names(self, wanted: Collection[str]) -> list[str] | None:
        # Short of an exact match, only the whole file can tell which key a name stands for.
        missing = set(wanted).difference(self._names)
        if missing and not self._was_read:
            for record, _ in self._records():
                self._has_rows = True
                if not record.keys() <= self._names.keys():
                    self._names |= dict.fromkeys(record)
                    if missing <= self._names.keys():
                        break
            else:
                self._was_read = True
        return list(self._names) if self._has_rows else None

    def frames(self, only: list[str] | None) -> Iterator[pd.DataFrame]:
        return (self._frame(records, only) for records in chunking.batched(self._records()))

    def _frame(self, records: list[dict[str, Any]], only: list[str] | None) -> pd.DataFrame:
        names = dict.fromkeys(key for row in records for key in row) if only is None else only
        try:
            columns = {name: typed([row.get(name) for row in records]) for name in names}
            return pd.DataFrame(columns, index=pd.RangeIndex(len(records)))
        except UnicodeError as error:
            raise InputError(
                f"{self._path} holds half of a character, {error.args[1][error.args[2]]!a}, as "
                "when a text is cut inside an emoji. Remove it."
            ) from error


class JsonLinesReader(RecordReader):
    def __init__(self, path: Path, encoding: str | None) -> None:
        super().__init__(path)
        self._encoding = encoding

    def _records(self) -> Iterator[tuple[dict[str, Any], int]]:
        # The JSON readers of pandas and Arrow round long integers and turn strings into dates.
        decode = json.JSONDecoder().raw_decode  # Twice as quick as `loads` on short lines.
        lines = map(str.strip, lines_of(read_blocks(self._path, self._encoding)))
        for number, line in enumerate(lines, start=1):
            if not line:
                continue
            try:
                record, end = decode(line)
                if end < len(line):
                    raise ValueError(f"{line[end:]!r:.20} follows the object")
                if not isinstance(record, dict):
                    raise ValueError("not an object")
            except (ValueError, RecursionError) as error:
                refuse_fence(f"{self._path}, line {number}", line)
                cause = _NO_OBJECT.get(line[0], getattr(error, "msg", error))
                raise InputError(
                    f"{self._path}, line {number}: invalid JSON Lines ({cause}). "
                    'Write one whole object on each line, such as {"text": "..."}.'
                ) from error
            yield record, end
