"""Private temporary folders, which the next process clears away if their own was killed."""

import contextlib
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

from keras_llda.common import locks

DRAFT = ".keras-llda-draft-"  # the prefix of a file or a folder that is being written


@contextlib.contextmanager
def folder(parent: Path, prefix: str) -> Iterator[Path]:
    """Yields a new folder in `parent`, which only this user may open, and then deletes it."""
    sweep(parent, prefix)
    path, process = parent / f"{prefix}{secrets.token_hex(8)}", os.getpid()
    with locks.holding(path):
        path.mkdir(mode=0o700)
        try:
            yield path
        finally:
            if os.getpid() == process:  # A forked child leaves the block too, if it exits.
                shutil.rmtree(path, ignore_errors=True)


def sweep(parent: Path, prefix: str, sparing: str | None = None) -> None:
    """Deletes the folders with this prefix that no living process holds.

    Args:
        sparing: What follows the prefix in those that stay all the same.
    """
    for path in {*parent.glob(f"{prefix}*"), *locks.locked_paths(parent)}:
        if not re.fullmatch(f"{re.escape(prefix)}[0-9a-f]+", path.name):
            continue
        if sparing is not None and path.name.startswith(prefix + sparing):
            continue
        with contextlib.suppress(OSError), locks.holding(path) as is_free:
            if is_free:
                shutil.rmtree(path)
