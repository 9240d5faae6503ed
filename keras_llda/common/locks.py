"""Keeps processes off each other's files, by locks that the kernel drops when their holder dies."""

import contextlib
import errno
import os
from collections.abc import Iterator
from pathlib import Path

import filelock

# `is_taken` holds a free lock for a moment, so wait this long before concluding that it is held.
_WAIT_SECONDS = 0.1
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
_SUFFIX = ".keras-llda-lock"

LockedError = filelock.Timeout


@contextlib.contextmanager
def holding(path: Path, *, wait: bool = False) -> Iterator[bool]:
    """Locks a real path, which need not exist, by a hidden file beside it.

    A forked child does not inherit the lock.

    Args:
        wait: Whether to wait for another holder, and not raise `LockedError`.

    Yields:
        False on a file system that has no locks, where the block runs all the same.
    """
    file, process = _lock_file(path), os.getpid()
    # Any user may open the empty file, so that a file left by a killed run blocks nobody.
    lock = filelock.FileLock(file, mode=0o666, thread_local=False, fallback_to_soft=False)
    try:
        lock.acquire(timeout=-1 if wait else _WAIT_SECONDS)
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
    try:
        yield lock.is_locked
    finally:
        if os.getpid() == process:  # A forked child leaves the block too, if it exits.
            # Deleted before the release, after which the file may be the next holder's.
            with contextlib.suppress(OSError):
                file.unlink()
            lock.release()


def is_taken(path: Path) -> bool:
    """Whether a living process holds the lock. A dead holder's file is deleted."""
    if not _lock_file(path).exists():
        return False
    try:
        with holding(path):
            return False
    except OSError as error:
        return isinstance(error, LockedError)


def locked_paths(folder: Path) -> list[Path]:
    """Returns the paths in a folder that have a lock file, whether or not its holder lives."""
    files = folder.glob(f".?*{_SUFFIX}")
    return [folder / file.stem.removeprefix(".") for file in files]


def _lock_file(path: Path) -> Path:
    # A name has at most 255 bytes.
    name = os.fsdecode(os.fsencode(path.name)[:230])
    return path.with_name(f".{name}{_SUFFIX}")
