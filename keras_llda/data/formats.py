"""What a file's name says about its format and its compression."""

import bz2
import contextlib
import gzip
import lzma
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, Literal

import pyarrow as pa

from keras_llda.errors import InputError

FORMATS = {
    ".csv": "CSV",
    ".tsv": "TSV",
    ".jsonl": "JSON Lines",
    ".ndjson": "JSON Lines",
    ".parquet": "Parquet",
}
SEPARATORS = {"CSV": ",", "TSV": "\t"}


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


_COMPRESSIONS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstandard,
    ".zip": _open_zip,
}


def format_of(path: Path) -> str:
    """The format that the extension names: "CSV" for `posts.csv` and for `POSTS.CSV.GZ`."""
    extension = path.suffix.lower()
    if extension in _COMPRESSIONS:
        extension = Path(path.stem).suffix.lower()
    if extension not in FORMATS:
        raise InputError(
            f"The extension of {path} names no known table format. Use {', '.join(FORMATS)}, "
            f"optionally followed by {', '.join(_COMPRESSIONS)}. Save a spreadsheet as CSV."
        )
    return FORMATS[extension]


def open_bytes(path: Path, mode: str) -> contextlib.AbstractContextManager[IO[bytes]]:
    """Opens a local file as "rb" or "wb", through the compression that its name ends with."""
    return _COMPRESSIONS.get(path.suffix.lower(), open)(path, mode)
