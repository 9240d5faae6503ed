"""Reads a text file in any encoding and compression, and counts its lines for messages."""

import codecs
import contextlib
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from keras_llda.common.errors import InputError
from keras_llda.tables.chunking import piece_bytes
from keras_llda.tables.formats import open_bytes, reading

# In characters. Without a limit, one unclosed quote would pull the rest of a file into memory.
LONGEST_ROW = 100_000_000

_UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_FENCE = re.compile(r"\s*(```|~~~)[`~]*\s*[\w-]*\s*")

# The decoder reads ahead, so it cannot name a line. It leaves a NUL, which no text may hold.
codecs.register_error("keras_llda.nul", lambda error: ("\0", getattr(error, "end", 0)))


class TextFile:
    def __init__(self, path: Path, stream: IO[bytes], encoding: str) -> None:
        self._path = path
        self._text = io.TextIOWrapper(stream, encoding, errors="keras_llda.nul", newline="")
        self._is_at_start = True
        self.line = 1  # Where the next read starts.

    def read(self, size: int, whole_lines: bool = True) -> str:
        """Returns `size` characters and the rest of their line, without a byte-order mark."""
        try:
            text = self._text.read(size) + self._text.readline(LONGEST_ROW if whole_lines else 1)
            while text.endswith("\r") and not whole_lines and (more := self._text.read(1)):
                text += more  # Or else the halves of "\r\n" would count as two lines.
        except UnicodeError:  # UTF-16 without its mark
            text = "\0"
        if "\0" in text:
            line = self.line + count_lines(text[: text.index("\0")])
            raise InputError(
                f"{self._path}, line {line}: this is not {self._text.encoding} text, or it holds a "
                "NUL. Give its encoding with --encoding (often cp1252 or utf-16-le), or save it as "
                "UTF-8. A workbook or a compressed file needs more than a new extension."
            )
        if whole_lines and len(text) >= size + LONGEST_ROW:
            raise InputError(f"{self._path} has a line of over {LONGEST_ROW:,} characters.")
        if self._is_at_start:
            text, self._is_at_start = text.lstrip("\ufeff"), False
        self.line += count_lines(text)
        return text

    def lines(self) -> Iterator[str]:
        return iter(lambda: self.read(0), "")

    def blocks(self) -> Iterator[str]:
        return iter(lambda: self.read(piece_bytes()), "")


@contextlib.contextmanager
def open_text(path: Path, encoding: str | None) -> Iterator[TextFile]:
    try:
        "".encode(encoding or "UTF-8")  # Unlike a decoder's lookup, this refuses such as base64.
    except LookupError as error:
        raise InputError(
            f"Unknown --encoding {encoding!r}. Use a name such as utf-8, cp1252 or utf-16."
        ) from error
    with reading(path), open_bytes(path, "rb") as stream:
        buffered = io.BufferedReader(cast(io.RawIOBase, stream))
        default = "UTF-16" if buffered.peek(2).startswith(_UTF_16_MARKS) else "UTF-8"
        yield TextFile(path, buffered, encoding or default)


def refuse_fence(where: str, line: str) -> None:
    if _FENCE.fullmatch(line):
        raise InputError(
            f"{where}: {line.strip()!r} is a Markdown code fence. Remove it, and the one below "
            "the table."
        )


def lines_of(text: str) -> list[str]:
    """The lines with their endings. `str.splitlines` would also cut at form feeds and U+2028."""
    return io.StringIO(text, newline="").readlines()


def count_lines(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
