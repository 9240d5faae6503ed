"""Where the cache of vectors lies, how large it may be, and who may read it."""

import contextlib
import math
import os
import re
import stat
from pathlib import Path

import platformdirs

from keras_llda.common.errors import InputError

_DEFAULT_MEGABYTES = 2000
_OPEN_TO_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_MEANT_FOR_SHARING = stat.S_ISVTX | stat.S_ISGID | stat.S_IWOTH
# Release 0.1 kept a file for each encoder, which anyone could read and nothing pruned.
_OLD_NAME = re.compile(r"[0-9a-f]{32}\.sqlite")
_OLD_SCHEMA = b"vectors (key BLOB PRIMARY KEY, checksum INT, vector BLOB)"


def cache_folder() -> Path:
    chosen = os.environ.get("KERAS_LLDA_CACHE")
    return Path(os.path.expanduser(chosen)) if chosen else _default_folder()  # noqa: PTH111


def cache_file() -> Path:
    """Users who share a folder each have their own."""
    return cache_folder() / f"vectors-{os.geteuid()}.sqlite"


def most_bytes() -> int:
    """The largest size of the file. 0 turns the cache off."""
    text = os.environ.get("KERAS_LLDA_CACHE_MB") or _DEFAULT_MEGABYTES
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return int(float(text) * 10**6)
    raise InputError(
        "KERAS_LLDA_CACHE_MB must be a number of megabytes, or 0 to turn the cache off. "
        f"Received: {text!r}"
    )


def make_private(path: Path) -> None:
    """Creates the cache's file if need be, and sees that no other user can read it.

    Raises:
        OSError: If it cannot be made, or is a link or another user's.
    """
    folder = path.parent
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    old_files = list(filter(_is_old_cache, folder.iterdir()))
    if _is_own(folder.resolve()) and (folder == _default_folder() or _was_left_open(path)):
        _close_to_others(folder)
    for file in old_files:
        file.unlink(missing_ok=True)
        Path(f"{file}-journal").unlink(missing_ok=True)
    # An existing file is not opened: to close it again would drop this process's SQLite locks.
    with contextlib.suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)
    if not _is_own(path):
        raise PermissionError("it is a link, or belongs to another user")
    _close_to_others(path)


def _default_folder() -> Path:
    return platformdirs.user_cache_path("keras_llda", appauthor=False)


def _is_own(path: Path) -> bool:
    return not path.is_symlink() and path.stat().st_uid == os.geteuid()


def _close_to_others(path: Path) -> None:
    mode = path.stat().st_mode
    if mode & _OPEN_TO_OTHERS:
        path.chmod(stat.S_IMODE(mode) & ~_OPEN_TO_OTHERS)


def _is_old_cache(file: Path) -> bool:
    with contextlib.suppress(OSError):
        if _OLD_NAME.fullmatch(file.name) and _is_own(file):
            with file.open("rb") as stream:
                return _OLD_SCHEMA in stream.read(2**16)
    return False


def _was_left_open(path: Path) -> bool:
    """Whether the file's folder holds an open cache and nothing else, and so has no other use."""
    if path.parent.stat().st_mode & _MEANT_FOR_SHARING:
        return False
    files = list(path.parent.iterdir())
    if not all(file == path or _is_old_cache(file) for file in files):
        return False
    with contextlib.suppress(FileNotFoundError):  # Another process is removing the old files.
        return any(file.stat().st_mode & _OPEN_TO_OTHERS for file in files)
    return False
