"""Lists a folder in which each file is an item, and the names of the folders say more about it."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from natsort import natsort_keygen, ns

from keras_llda.common.errors import InputError, notify
from keras_llda.common.folders import expanded
from keras_llda.tables.formats import compression_of

# Files and folders that operating systems add, whose names start with no dot.
_LITTER = ("__macosx", "thumbs.db", "desktop.ini", "@eadir")
_DEEPEST = 3
_MOST_LISTED = 5
_IMAGE_EXTENSIONS = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif")
# Archives of mail and news, such as 20 Newsgroups, name each message by its number.
_TEXT_NAME = re.compile(r"(?is).*\.(txt|text|md|rst)|\d+")

_natural = natsort_keygen(alg=ns.PATH | ns.IGNORECASE)

Parts = tuple[str, ...]  # a file's path within the folder


class FileKind(NamedTuple):
    """Which files are items, and the words for them in messages."""

    matches: Callable[[str], bool]  # given a file's name
    columns: dict[str, str]  # by role: the items', and one more for each level of folders
    plural: str
    formats: str
    layouts: str

    def columns_at(self, depth: int) -> dict[str, str]:
        return dict(list(self.columns.items())[:depth])


def _is_text(name: str) -> bool:
    unpacked = name[: len(name) - len(compression_of(Path(name)))]
    return bool(_TEXT_NAME.fullmatch(unpacked))


IMAGES = FileKind(
    matches=lambda name: name.lower().endswith(_IMAGE_EXTENSIONS),
    columns={"image": "image", "group_by": "board", "label": "label"},
    plural="images",
    formats="JPEG, PNG, WebP or GIF",
    layouts="photo.jpg, board/photo.jpg or label/board/photo.jpg, or list their paths in a table",
)
TEXTS = FileKind(
    matches=_is_text,
    columns={"text": "text", "label": "label", "group_by": "group"},
    plural="text files",
    formats=".txt, .text, .md or .rst",
    layouts="doc.txt, label/doc.txt or label/group/doc.txt",
)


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
        notify(
            f"Left out {len(others):,} of the files in {path}, as not {kind.formats}: "
            f"{_listed(others)}."
        )
    return items


def absolute(path: str | os.PathLike) -> Path:
    return expanded(path).absolute()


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
    rest = f" and {len(files) - _MOST_LISTED:,} more" if len(files) > _MOST_LISTED else ""
    return ", ".join(map(printable, files[:_MOST_LISTED])) + rest
