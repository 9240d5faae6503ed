"""Group ids as users type them: which are one, and which only look alike."""

import unicodedata
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from keras_llda.common.errors import InputError, notify
from keras_llda.tables.labels import TYPOGRAPHY, without_point_zero

# Among a frame's `attrs`, it marks a part of a table, whose ids have had their notices.
CHECKED = "keras_llda.ids_are_checked"
_EXACT_FLOATS = 2**53
_MAY_CHANGE = r"^$|^[^!-~]|[^!-~]$|\.0$"


def read_ids(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Returns each row's index into the distinct ids, or −1 if it has none, and those ids."""
    codes, typed = cells.factorize()
    if isinstance(typed.dtype, pd.StringDtype) and not typed.str.contains(_MAY_CHANGE).any():
        return codes, typed.tolist()
    values = typed.tolist()
    if rounded := [v for v in values if isinstance(v, float) and abs(v) >= _EXACT_FLOATS]:
        raise InputError(
            f"Column {cells.name!r} holds ids as floats, such as {rounded[0]!r}, which have "
            "lost their last digits. Read or save the column as text."
        )
    merged, ids = pd.factorize(np.array([*map(_key, values), None], object))
    _note_merged(values, merged[:-1])
    return merged[codes], ids.tolist()


def note_alike(read: Callable[[], Iterable[str]]) -> None:
    """Points out distinct ids that may be one, mistyped. Each call of `read` gives them all.

    They are not merged, as ids in Base64 may differ in nothing but letter case.
    """
    # Hashes, as a stream may have millions of ids.
    hashes = np.sort(np.fromiter(map(hash, map(_plain, read())), np.int64))
    if not len(repeated := hashes[1:][hashes[1:] == hashes[:-1]]):
        return
    shared = set(repeated.tolist())
    first, second, *_ = sorted((id_ for id_ in read() if hash(_plain(id_)) in shared), key=_plain)
    notify(
        f"Ids such as {first!r} and {second!r} differ only in letter case, Unicode "
        "form or the style of a quote or dash, and are kept apart."
    )


def _plain(id_: str) -> str:
    if not id_.isascii():
        id_ = unicodedata.normalize("NFKC", id_).translate(TYPOGRAPHY)
    return id_.casefold()


def _key(cell: object) -> str | None:
    """One id may be the number 7 in one file, 7.0 in another and the text "7" in a third."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return without_point_zero(str(cell).strip()) or None


def _note_merged(typed: list, numbers: np.ndarray) -> None:
    merged = np.flatnonzero(np.bincount(numbers[numbers >= 0]) > 1)
    if len(merged):
        spellings = {str(typed[row]): None for row in np.flatnonzero(numbers == merged[0])}
        if len(spellings) > 1:
            notify(f"Ids such as {' and '.join(map(repr, spellings))} are read as one.")
