"""Reads a text file in blocks of whole lines."""

import codecs
import io
import itertools
import math
from collections.abc import Iterable, Iterator
from pathlib import Path

from keras_llda.common.errors import InputError
from keras_llda.tables.chunking import piece_bytes
from keras_llda.tables.formats import open_bytes, reading

_ADVICE = (
    "Give its encoding with --encoding (often cp1252 or utf-16 from Windows), or save it as "
    "UTF-8. A workbook or a compressed file needs more than a new extension."
)


def read_blocks(path: Path, encoding: str | None, most_bytes: float = math.inf) -> Iterator[str]:
    """Yields the text without its byte-order mark. Each block but the last ends a line."""
    name = encoding or "UTF-8"
    try:
        "".encode(name)  # Unlike the lookup of a decoder, this refuses codecs such as base64.
    except LookupError as error:
        raise InputError(
            f"Unknown --encoding {encoding!r}. Use a name such as utf-8, cp1252 or utf-16."
        ) from error
    decoder = codecs.getincrementaldecoder(name)()
    held: list[str] = []  # The text since the last line break.
    line, size, at_end = 1, 0, False
    with reading(path), open_bytes(path, "rb") as stream:
        while not at_end:
            data = stream.read(piece_bytes())
            size += len(data)
            at_end = not data
            if size > most_bytes:
                raise InputError(f"{path} holds over {most_bytes:,} bytes of text. Split it.")
            try:
                text = decoder.decode(data, final=at_end)
            except UnicodeError as error:
                line += count_lines("".join(held))
                if isinstance(error, UnicodeDecodeError):
                    line += error.object.count(b"\n", 0, error.start)
                raise InputError(
                    f"{path}, line {line}: this is not {name} text. {_ADVICE}"
                ) from error
            if "\0" in text:
                line += count_lines("".join(held) + text[: text.index("\0")])
                raise InputError(
                    f"{path}, line {line}: a NUL character, so the file is damaged or is not "
                    f"{name} text. {_ADVICE}"
                )
            # A last "\r" may be the first half of "\r\n".
            cut = len(text) if at_end else max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
            if cut or at_end:
                block = "".join([*held, text[:cut]])
                held = []
                yield block.lstrip("\ufeff") if line == 1 else block
                line += count_lines(block)
            held.append(text[cut:])


def lines_of(blocks: Iterable[str]) -> Iterator[str]:
    """The lines with their endings. `str.splitlines` would also cut at form feeds and U+2028."""
    return itertools.chain.from_iterable(io.StringIO(block, newline="") for block in blocks)


def count_lines(text: str) -> int:
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)
