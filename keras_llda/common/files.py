"""Writes a file whole or not at all."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from keras_llda.common import disk, scratch
from keras_llda.common.errors import InputError
from keras_llda.common.folders import real_path, writing


def check_file(path: str | os.PathLike, example: str, check_name: Callable[[Path], object]) -> Path:
    """Returns the real path, if a file can be written there. Call it before long work.

    Args:
        example: A name to suggest for the file.
        check_name: Raises `InputError` if the extension does not suit.
    """
    if "://" in str(path):
        raise InputError(f"{path} is a URL. Write to a local file, and copy that.")
    target = real_path(path)
    with writing(path):
        if target.is_dir():
            raise InputError(f"{path} is a directory. Name a file, such as {Path(path, example)}.")
        check_name(Path(path))
        if not target.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {target.parent}. Create it.")
        if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
            raise InputError(f"Cannot write {path}: it is read-only. Choose another name.")
        tempfile.TemporaryFile(dir=target.parent).close()
    return target


@contextlib.contextmanager
def replacing_file(path: str | os.PathLike, target: Path) -> Iterator[Path]:
    """Yields a draft with the name of `path`, which becomes `target` if the block succeeds."""
    try:
        # A folder, not a file: the draft gets the usual permissions, and archives the right name.
        with scratch.folder(target.parent, scratch.DRAFT) as folder:
            draft = folder / Path(path).name
            yield draft
            disk.flush(draft)
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot write {path}: {reason}.") from error
