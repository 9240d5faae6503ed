"""Tells whether two runs have the same data and settings."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from keras_llda.data.corpus import Corpus


def fingerprint(*parts: object) -> str:
    """Each part is a raw corpus, an array of numbers or of texts, or what JSON can hold."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Corpus):
            sets = () if part.label_sets is None else part.label_sets.nonzero()
            part = fingerprint(part.items, part.offsets, part.labels, part.item_labels, *sets)
        if not isinstance(part, np.ndarray):
            digest.update(json.dumps(part, default=str).encode())
        elif part.dtype == object:
            for cell in part:
                digest.update(cell if isinstance(cell, bytes) else cell.encode(errors="replace"))
                digest.update(b"\0")
        else:
            digest.update(part.tobytes())
    return digest.hexdigest()[:16]


def fingerprint_files(cells: Iterable[object]) -> str:
    """Of what the paths among `cells` hold now. Whoever reads them says if one is missing."""
    digest = hashlib.sha256()
    for cell in cells:
        if cell and isinstance(cell, str) and os.path.isfile(path := os.path.expanduser(cell)):  # noqa: PTH111, PTH113
            with contextlib.suppress(OSError), Path(path).open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.hexdigest()[:16]
