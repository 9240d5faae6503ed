"""What a file's name says about its format and its compression."""

import bz2
import contextlib
import gzip
import lzma
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Literal

import pyarrow as pa

from keras_llda.common.errors import InputError

FORMATS = {
    ".csv": "CSV",
    ".tsv": "TSV",
    ".txt": "Text",
    ".json": "JSON",
    **dict.fromkeys((".jsonl", ".ndjson"), "JSON Lines"),
    ".parquet": "Parquet",
    **dict.fromkeys((".feather", ".arrow"), "Arrow"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"), "Excel"),
    **dict.fromkeys((".sqlite", ".sqlite3", ".db", ".duckdb", ".ddb"), "Database"),
    **dict.fromkeys((".sav", ".zsav", ".dta"), "Statistics"),
    **dict.fromkeys((".tfrecord", ".tfrecords"), "TFRecord"),
}
# Such files often lie beside the data, as notes or settings. The earlier is likelier a table.
SIDE_FORMATS = ("JSON", "Database", "Text")
# Starts the name of a property that marks a workbook's sheet as a companion of its table.
FURTHER_SHEET = "keras-llda sheet: "
_SIGNATURES = {
    ".gz": re.compile(rb"\x1f\x8b\x08"),
    ".bz2": re.compile(rb"BZh\d(1AY&SY|\x17rE8P)"),
    ".xz": re.compile(rb"\xfd7zXZ\0"),
    ".zst": re.compile(rb"\(\xb5/\xfd|[P-_]\*M\x18"),
}

_SHARD_NUMBER = re.compile(r"(?<=.)-\d+(-of-\d+)?(?=(\.[a-z]\w*)?$)")
# zipfile raises RuntimeError for a password or an unknown compression.
_UNPACKING_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
)


def _open_zstandard(path: Path, mode: str) -> IO[bytes]:
    stream = pa.input_stream if mode == "rb" else pa.output_stream
    return stream(path, compression="zstd")


@contextlib.contextmanager
def _open_zip(path: Path, mode: str) -> Iterator[IO[bytes]]:
    access: Literal["r", "w"] = "r" if mode == "rb" else "w"
    with zipfile.ZipFile(path, access, zipfile.ZIP_DEFLATED) as archive:
        names = [path.stem]
        if access == "r":
            files = (entry.filename for entry in archive.infolist() if not entry.is_dir())
            names = [name for name in files if not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise InputError(f"{path} holds {len(names)} files, not one. Unpack the table first.")
        with archive.open(names[0], access, force_zip64=True) as stream:
            yield stream


_COMPRESSIONS: dict[str, Callable] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstandard,
    ".zip": _open_zip,
}


def _extensions(path: Path) -> tuple[str, str]:
    """The format's extension, and the compression's or "". A shard's number may follow either."""
    name = Path(_SHARD_NUMBER.sub("", path.name.lower()))
    if name.suffix in _COMPRESSIONS:
        return Path(name.stem).suffix, name.suffix
    return name.suffix, ""


def extension_of(path: Path) -> str:
    return _extensions(path)[0]


def is_table(path: Path) -> bool:
    """Whether it is a table wherever it lies."""
    return FORMATS.get(extension_of(path)) not in (None, *SIDE_FORMATS)


def compression_of(path: Path) -> str:
    return _extensions(path)[1]


def stem_of(path: Path) -> str:
    """The name less both extensions: "posts-1" for `posts-1.csv.gz` and for `posts.csv-1`."""
    name = path.name
    for extension in filter(None, reversed(_extensions(path))):
        name = re.sub(f"(?is)(.*){re.escape(extension)}", r"\1", name, count=1)
    return name


def format_of(path: Path) -> str:
    """The format that the name gives: "CSV" for `POSTS.CSV.GZ` and `posts.csv-00000-of-00004`."""
    if extension_of(path) not in FORMATS:
        raise InputError(
            f"The extension of {path} names no known table format. Use {', '.join(FORMATS)}, "
            f"optionally followed by {', '.join(_COMPRESSIONS)}."
        )
    return FORMATS[extension_of(path)]


def packing_of(path: Path) -> str:
    """The compression that the file really has. pandas' `a.parquet.gz` has none of its own."""
    named = compression_of(path)
    with reading(path):
        if not path.is_file():  # A pipe can be read only once.
            return named
        with path.open("rb") as file:
            start = file.read(16)
    # A workbook is a ZIP archive too, and a file of a few bytes may be any that was cut.
    if (named == ".zip" and start.startswith(b"PK")) or len(start) < 6:
        return named
    return next((name for name, signature in _SIGNATURES.items() if signature.match(start)), "")


def open_bytes(path: Path, mode: str) -> contextlib.AbstractContextManager[IO[bytes]]:
    """Opens a local file as "rb" or "wb", through the compression that it has or is named for."""
    compression = packing_of(path) if mode == "rb" else compression_of(path)
    return _COMPRESSIONS.get(compression, open)(path, mode)


@contextlib.contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """Yields the file, or a temporary copy if it is compressed, for readers that must seek."""
    if not packing_of(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "table")
        with open_bytes(path, "rb") as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
        yield copy


@contextlib.contextmanager
def reading(path: Path, *damage: type[Exception]) -> Iterator[None]:
    """Turns a failure to open or unpack the file, or any of `damage`, into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"No permission to read {path}. Check who may open it.") from error
    except _UNPACKING_ERRORS + damage as error:
        raise InputError(
            f"{path} is damaged, or is not what its extension says ({str(error).strip()}). "
            "Export or copy it again."
        ) from error
