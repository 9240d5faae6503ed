"""Reads JSON objects, which stand one after another or in one array.

Arrow parses JSON Lines whose columns in use are plain texts or integers. Anything else goes to
`json`, since engines round long integers, turn texts into dates, and take a cut array for whole.
"""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.json

from keras_llda.common.errors import InputError
from keras_llda.tables import chunking
from keras_llda.tables.options import Options
from keras_llda.tables.readers import text
from keras_llda.tables.readers.records import Record, RecordReader, SizedRecord

_ARROW_TYPES = {str: pa.large_string(), int: pa.int64()}
_NOT_SPACE = re.compile(r"\S")
_LONGEST_TOKEN = 16  # such as -Infinity, or the two escapes of an emoji
_NO_OBJECT = {
    "": "the file ends too early",
    "[": "an array, not an object",
    "/": "a comment",
    "#": "a comment",
    ",": "',' follows the object",
    "]": "']' where an object should be",
}


class JsonReader(RecordReader):
    def __init__(self, path: Path, options: Options) -> None:
        super().__init__(path)
        self._encoding = options.encoding

    def frames(self, only: list[str] | None) -> Iterator[pd.DataFrame]:
        first = next(self._records(), ({}, 0))[0]
        kinds = {name: _ARROW_TYPES.get(type(first.get(name))) for name in only or ()}
        done = 0
        if kinds and all(kinds.values()):
            with contextlib.suppress(pa.ArrowInvalid, InputError):
                for table in chunking.regrouped(self._tables(pa.schema(kinds))):
                    done += len(table)
                    yield table.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get)
                return
        for records in chunking.batched(itertools.islice(self._records(), done, None)):
            yield self._frame(records, only)

    def _tables(self, schema: pa.Schema) -> Iterator[pa.Table]:
        """Raises `ArrowInvalid` unless each line is an object whose cells fit the schema."""
        parsing = pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore")
        with text.open_text(self._path, self._encoding) as file:
            start = file.read(1, whole_lines=False)
            if start.startswith("["):  # Its one line may be the whole file.
                raise pa.ArrowInvalid("an array")
            for block in itertools.chain([start + file.read(0)], file.blocks()):
                if not block.startswith("{"):
                    raise pa.ArrowInvalid("not an object")
                data = block.encode()
                reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data))
                table = pyarrow.json.read_json(pa.BufferReader(data), reading, parsing)
                table.validate(full=True)  # It may hold half of a character.
                if len(table) != block.count("\n{") + 1:
                    raise pa.ArrowInvalid("not one object a line")
                yield table

    def _records(self) -> Iterator[SizedRecord]:
        with text.open_text(self._path, self._encoding) as file:
            cursor = _Cursor(file, self._path)
            if not cursor.takes("["):
                while cursor.peek():
                    yield cursor.record()
                return
            if not cursor.takes("]"):
                yield cursor.record()
                while cursor.takes(","):
                    yield cursor.record()
                if not cursor.takes("]"):
                    raise cursor.error("a ',' or the last ']' is missing")
            if cursor.peek():
                raise cursor.error("more follows the array")


class _Cursor:
    """A place in a file, of which only the piece around it is in memory."""

    def __init__(self, file: text.TextFile, path: Path) -> None:
        self._file, self._path = file, path
        self._piece, self._at = "", 0
        self._decode = json.JSONDecoder().raw_decode

    def peek(self) -> str:
        """Moves to the next character that is no space, and returns it, or "" at the end."""
        while not (found := _NOT_SPACE.search(self._piece, self._at)):
            self._at = len(self._piece)
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def takes(self, mark: str) -> bool:
        is_next = self.peek() == mark
        self._at += is_next
        return is_next

    def record(self) -> tuple[Record, int]:
        if (mark := self.peek()) != "{":
            line = self._piece[self._at : self._at + 80].partition("\n")[0]
            text.refuse_fence(f"{self._path}, line {self._line(self._at)}", line)
            raise self.error(_NO_OBJECT.get(mark, "not an object"))
        while True:
            try:
                record, end = self._decode(self._piece, self._at)
                size, self._at = end - self._at, end
                return record, size
            except json.JSONDecodeError as error:
                is_near_end = len(self._piece) - error.pos < _LONGEST_TOKEN
                is_cut = is_near_end or error.msg.startswith("Unterminated")
                if not (is_cut and self._read_more()):
                    cause = f"{error.msg.removesuffix(' at')}, in the object that starts on line"
                    at = min(error.pos, len(self._piece.rstrip()))
                    raise self.error(f"{cause} {self._line(self._at)}", at) from error
            except (ValueError, RecursionError) as error:
                raise self.error(str(error)) from error

    def error(self, cause: str, at: int | None = None) -> InputError:
        line = self._line(self._at if at is None else at)
        return InputError(
            f"{self._path}, line {line}: invalid JSON ({cause}). Write one object for each row, "
            'such as {"text": "..."}, each on a line or all in one array.'
        )

    def _line(self, at: int) -> int:
        return self._file.line - text.count_lines(self._piece[at:])

    def _read_more(self) -> bool:
        rest = self._piece[self._at :]
        if len(rest) > text.LONGEST_ROW:
            raise self.error(f"an object of over {text.LONGEST_ROW:,} characters")
        more = self._file.read(max(len(rest), chunking.piece_bytes()), whole_lines=False)
        if more:
            self._piece, self._at = rest + more, 0
        return bool(more)
