"""Lists a folder in which each file is an item, and the names of the folders say more about it."""

import os
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from natsort import natsort_keygen, ns

from keras_llda.errors import InputError, TopicWarning

# What systems leave in folders, without a dot to hide it.
_LITTER = ("__macosx", "thumbs.db", "desktop.ini", "@eadir")
_DEEPEST = 3
_NAMED = 5

_natural = natsort_keygen(alg=ns.PATH | ns.IGNORECASE)

Parts = tuple[str, ...]  # a file's path within the folder


class FileKind(NamedTuple):
    """Which files are items, and the words for them in messages."""

    matches: Callable[[str], bool]  # given a file's name
    plural: str
    formats: str
    layouts: str


def count_files(path: str | os.PathLike, kind: FileKind) -> int:
    """How many lie where `list_files` would look. It is 0 for anything but a folder."""
    try:
        return sum(kind.matches(parts[-1]) for parts in _walk(absolute(path), _DEEPEST))
    except (OSError, ValueError):
        return 0


def list_files(path: str | os.PathLike, kind: FileKind) -> list[Parts]:
    """Returns the items in natural order ("2.jpg" before "10.jpg"), without opening them.

    Hidden files are passed over, and other files are named in a warning.

    Raises:
        InputError: If there are none, or they lie too deep or at different depths.
    """
    try:
        files = sorted(_walk(absolute(path)), key=lambda parts: [(_natural(p), p) for p in parts])
    except OSError as error:
        raise InputError(f"Cannot read the folder {error.filename}: {error.strerror}.") from error
    items = [parts for parts in files if kind.matches(parts[-1])]
    others = [parts for parts in files if not kind.matches(parts[-1])]
    if not items:
        found = f", only {_listed(others)}" if others else ""
        raise InputError(f"{path} holds no {kind.formats} files{found}.")

    examples = {len(parts): parts for parts in reversed(items)}
    if len(examples) > 1 or max(examples) > _DEEPEST:
        problem = "at different depths" if len(examples) > 1 else "too deep"
        raise InputError(
            f"The {kind.plural} in {path} lie {problem}: "
            f"{_listed(sorted(examples.values(), key=len))}. "
            f"Arrange them all as one of {kind.layouts}."
        )
    if others:
        warnings.warn(
            f"Left out {len(others):,} of the files in {path}, as not {kind.formats}: "
            f"{_listed(others)}.",
            TopicWarning,
            stacklevel=3,
        )
    return items


def absolute(path: str | os.PathLike) -> Path:
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111


def printable(parts: Parts) -> str:
    """A file's name need not be valid UTF-8."""
    return os.fsencode("/".join(parts)).decode(errors="backslashreplace")


def _walk(
    folder: Path, deepest: float = float("inf"), above: tuple[Path, ...] = ()
) -> Iterator[Parts]:
    """Yields the files that are not hidden. It follows links, but not in a circle."""
    real = folder.resolve()
    if deepest < 1 or real in above:
        return
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name.startswith(".") or entry.name.lower() in _LITTER:
                continue
            if entry.is_dir():
                inner = _walk(Path(entry), deepest - 1, (*above, real))
                yield from ((entry.name, *parts) for parts in inner)
            else:
                yield (entry.name,)


def _listed(files: list[Parts]) -> str:
    rest = f" and {len(files) - _NAMED:,} more" if len(files) > _NAMED else ""
    return ", ".join(map(printable, files[:_NAMED])) + rest
