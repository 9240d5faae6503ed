"""The two system calls that let a write survive a kill or a power cut."""

import ctypes
import os
from pathlib import Path

_HERE = -100  # Linux's AT_FDCWD
_EXCHANGE = 2  # Linux's RENAME_EXCHANGE, and macOS's RENAME_SWAP


def flush(path: Path) -> None:
    """Waits until a file, or all files of a folder, are on the disk, which may then prove full."""
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("rb+") as stream:
            os.fsync(stream.fileno())


def exchange(first: Path, second: Path) -> bool:
    """Swaps two folders in one step. Returns False where the file system cannot, as on NFS."""
    system, a, b = ctypes.CDLL(None), os.fsencode(first), os.fsencode(second)
    if hasattr(system, "renameat2"):
        return system.renameat2(_HERE, a, _HERE, b, _EXCHANGE) == 0
    return hasattr(system, "renamex_np") and system.renamex_np(a, b, _EXCHANGE) == 0
