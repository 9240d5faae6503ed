"""Reads an image from a table's cell, says why one is broken, and makes thumbnails."""

import contextlib
import io
import os
import re
import stat
import struct
from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
import pandas as pd
from PIL import GifImagePlugin, Image, ImageOps, JpegImagePlugin, PngImagePlugin, WebPImagePlugin
from PIL.ExifTags import Base as ExifTag

from keras_llda.common.checks import check_count
from keras_llda.common.errors import InputError
from keras_llda.common.folders import expanded

# Enough for a 64-megapixel camera. A small file can claim a size that would fill the memory.
MOST_PIXELS = 80_000_000

# `Image.open` is avoided, as it warns of large images or refuses them by a limit of its own.
_READERS: dict[bytes, Callable[[io.BytesIO], Image.Image]] = {
    rb"\xff\xd8\xff": JpegImagePlugin.JpegImageFile,
    rb"\x89PNG": PngImagePlugin.PngImageFile,
    rb"RIFF....WEBP": WebPImagePlugin.WebPImageFile,
    rb"GIF8": GifImagePlugin.GifImageFile,
}
_OTHER_FORMATS = {
    rb"....ftypavi[fs]": "AVIF",
    rb"....ftyp(hei|hev|mif1|msf1)": "HEIC",
    rb"II\*\0|MM\0\*": "TIFF",
    rb"BM": "BMP",
    rb"%PDF": "PDF",
    rb"\xff\x0a|....JXL ": "JPEG XL",
    rb"(?i:.*<svg)": "SVG",
    rb"(?i:.*<(!doctype )?html)": "HTML",
}
_DECODING_ERRORS = (OSError, SyntaxError, ValueError, EOFError, IndexError, struct.error)

T = TypeVar("T")


class BrokenImageError(InputError):
    """An image that cannot be used. `problem` ends a sentence about it: "is truncated"."""

    def __init__(self, name: str, problem: str) -> None:
        super().__init__(name, problem)
        self.name, self.problem = name, problem

    def __str__(self) -> str:
        return f"Cannot use an image: {self.name} {self.problem}."


def read_image(cell: object) -> bytes:
    """Returns the encoded image that a cell holds, or whose path it holds, without decoding it.

    A cell may also be {"bytes": ..., "path": ...}, as Hugging Face's datasets write to Parquet.

    Raises:
        BrokenImageError: If there is nothing to read.
    """
    cell = unwrapped(cell)
    if isinstance(cell, bytes | bytearray | memoryview):
        data = bytes(cell)
    elif isinstance(cell, str | os.PathLike) and os.fspath(cell):
        data = _read_file(os.fspath(cell))
    elif pd.api.types.is_scalar(cell) and (pd.isna(cell) or cell == ""):
        data = b""
    else:
        raise BrokenImageError(name_image(cell), f"is {type(cell).__name__}, not a path or bytes")
    if not data:
        raise BrokenImageError(name_image(cell), "is empty")
    return data


def name_image(cell: object) -> str:
    """What to call a cell in a message."""
    cell = unwrapped(cell)
    name = os.fspath(cell) if isinstance(cell, str | os.PathLike) else ""
    return f"{name!r:.300}" if name else "the image"


def image_problem(cell: object) -> str | None:
    """Decodes an image, and returns what is wrong with it ("is truncated") or else None."""
    try:
        _decode(read_image(cell), side=1)
    except BrokenImageError as error:
        return error.problem
    return None


def thumbnail(data: bytes, side: int) -> bytes:
    """Returns an upright JPEG, on white and without metadata, that fits in a square of `side`.

    Raises:
        BrokenImageError: If the image cannot be decoded.
    """
    image = _decode(data, check_count("side", side))
    orientation = _orientation(image)
    if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8, not scale them.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image = image.convert("RGBA")
    image.thumbnail((side, side))
    page = Image.new("RGB", image.size, "white")
    page.paste(image, mask=image)
    page.getexif()[ExifTag.Orientation] = orientation
    output = io.BytesIO()
    ImageOps.exif_transpose(page).save(output, "JPEG", quality=85)
    return output.getvalue()


def unwrapped(cell: object) -> object:
    """The bytes or else the path, if the cell is a record of those."""
    if isinstance(cell, Mapping) and cell.keys() & {"bytes", "path"}:
        return cell.get("bytes") or cell.get("path")
    return cell


def _read_file(name: str) -> bytes:
    try:
        path = expanded(name)
        if re.match(r"\w{2,}://", name):
            problem = "is a URL, and only local files are read"
        elif stat.S_ISREG(path.stat().st_mode):
            return path.read_bytes()
        else:
            problem = "is not a file"
    except FileNotFoundError:
        problem = "does not exist"
    except (OSError, ValueError) as error:
        problem = f"cannot be read ({getattr(error, 'strerror', None) or error})"
    raise BrokenImageError(name_image(name), problem)


def _decode(data: bytes, side: int) -> Image.Image:
    """Decodes the first frame. A JPEG may come smaller, but with at least twice `side`."""
    reader = _by_signature(_READERS, data)
    if reader is None:
        other = _by_signature(_OTHER_FORMATS, data)
        problem = f"is {other}, not" if other else "is not"
        raise BrokenImageError("the image", f"{problem} JPEG, PNG, WebP or GIF")
    too_large = f"has over {MOST_PIXELS:,} pixels"
    try:
        image = reader(io.BytesIO(data))
        if image.width * image.height <= MOST_PIXELS:
            image.draft(None, (2 * side, 2 * side))
            image.load()
            return image
        problem = f"{too_large} ({image.width:,} × {image.height:,})"
    except Image.DecompressionBombError:
        problem = too_large
    except _DECODING_ERRORS:
        problem = "is truncated or damaged"
    raise BrokenImageError("the image", problem)


def _by_signature(choices: Mapping[bytes, T], data: bytes) -> T | None:
    found = (value for start, value in choices.items() if re.match(start, data[:512], re.DOTALL))
    return next(found, None)


def _orientation(image: Image.Image) -> int:
    """Reads EXIF alone, as the model does, where `Image.getexif` also reads XMP."""
    exif = Image.Exif()
    with contextlib.suppress(*_DECODING_ERRORS):
        exif.load(image.info.get("exif", b""))
        return exif.get(ExifTag.Orientation, 1)
    return 1
