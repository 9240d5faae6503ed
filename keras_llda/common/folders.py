"""Writes a folder whole or not at all, and never over someone else's files."""

import contextlib
import contextvars
import itertools
import os
import secrets
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from keras_llda.common import disk, locks, scratch
from keras_llda.common.errors import InputError

# File managers leave these in any folder that was opened.
LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
# The folder that this thread has reserved, and so may replace.
_own_folder: contextvars.ContextVar[Path | None] = contextvars.ContextVar("folder", default=None)


def expanded(path: str | os.PathLike) -> Path:
    """Puts the home folder for `~`. pathlib's own method raises on a name like `~posts.csv`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def real_path(path: str | os.PathLike) -> Path:
    return Path(os.path.realpath(expanded(path)))


def check_apart(
    owned: Mapping[str, str | os.PathLike | None], others: Mapping[str, str | os.PathLike | None]
) -> None:
    """Refuses a path inside a folder that is replaced or removed whole. Keys name the paths."""
    paths = {name: real_path(p) for name, p in {**owned, **others}.items() if p is not None}
    for owner, name in itertools.permutations(paths, 2):
        if owner in owned and paths[name].is_relative_to(paths[owner]):
            raise InputError(f"{name} must lie outside the folder of {owner}.")


def check_writable(path: str | os.PathLike) -> Path:
    """Returns the real path, if a folder is there or can be made there."""
    if "://" in str(path):
        raise InputError(f"{path} is a URL. Write to a local folder, and copy that.")
    target = real_path(path)
    with writing(path):
        if target.exists() and not target.is_dir():
            raise InputError(f"{path} is a file. Name a folder.")
        nearest = next(folder for folder in (target, *target.parents) if folder.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    return target


def check_replaceable(path: str | os.PathLike, marker: str, entries: Collection[str]) -> Path:
    """Returns the real path, if it is free, empty, or a folder of the kind being written.

    Args:
        marker: A file that every folder of this kind holds.
        entries: Every name that such a folder may hold.
    """
    target = check_writable(path)
    with writing(path):
        if target.exists():
            present = {entry.name for entry in target.iterdir()} - LITTER
            if foreign := sorted(present - set(entries) if marker in present else present):
                raise InputError(
                    f"{path} holds other files ({', '.join(foreign[:3])}), and is left as it is. "
                    "Name a new or an empty folder."
                )
            if target == Path.cwd():
                raise InputError(f"{path} is the working folder. Name a folder inside it.")
            if os.path.ismount(target):
                raise InputError(f"{path} is a mount point. Name a folder inside it.")
            tempfile.TemporaryFile(dir=target.parent).close()
    return target


@contextlib.contextmanager
def writing(path: str | os.PathLike, advice: str = " Choose another place.") -> Iterator[None]:
    """Turns a failure to write at `path` into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.{advice}") from error


@contextlib.contextmanager
def reserved(path: str | os.PathLike) -> Iterator[None]:
    """Keeps every other process and thread from reserving or replacing a folder."""
    target = check_writable(path)
    with contextlib.ExitStack() as stack:
        # The lock creates missing parents, which a failed run should not leave behind.
        for parent in reversed(target.parents):
            if not parent.exists():
                stack.callback(remove_if_empty, parent)
        with writing(path):
            try:
                stack.enter_context(locks.holding(target))
            except locks.LockedError:
                raise _in_use(path) from None
        stack.callback(_own_folder.reset, _own_folder.set(target))
        yield


def remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def _in_use(path: str | os.PathLike) -> InputError:
    return InputError(
        f"{path} is in use by another run, which is going to write it. Wait for that run to end, "
        "stop it, or name another folder."
    )


@contextlib.contextmanager
def replacing(path: str | os.PathLike, marker: str, entries: Collection[str]) -> Iterator[Path]:
    """Yields an empty folder, which takes the place of `path` if the block succeeds."""
    target = check_replaceable(path, marker, entries)
    with writing(path, advice=""):
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch.folder(target.parent, scratch.DRAFT) as folder:
            draft = folder / "new"
            draft.mkdir()
            yield draft
            disk.flush(draft)
            # Files may have arrived while the block ran.
            check_replaceable(target, marker, entries)
            if target != _own_folder.get() and locks.is_taken(target):
                raise _in_use(path)
            _put_in_place(draft, target)


def _put_in_place(draft: Path, target: Path) -> None:
    if not target.exists():
        draft.rename(target)
        return
    shutil.copymode(target, draft)
    if disk.exchange(draft, target):
        return
    # The old folder is not named as a draft, which would be deleted after a kill: it may be the
    # only copy.
    old = target.with_name(f".{target.name[:40]}.old-{secrets.token_hex(4)}")
    try:
        target.rename(old)
        draft.rename(target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        shutil.rmtree(old, ignore_errors=True)
