"""A topic's examples: choosing them, naming image files, and making thumbnails."""

import base64
import io
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from keras_llda.tables.images import BrokenImageError, read_image, thumbnail

# For each example wanted, this many candidates are searched for distinct ones.
CANDIDATES = 20
_SIDE, _BACKGROUND = 128, "#eceff4"
_THREADS = 4  # Each holds a whole decoded image.
_MOST_WEBP_BYTES = 3000  # 4,000 in Base64
_WEBP_QUALITIES = (70, 45, 20)


def top_examples(
    topics: np.ndarray,
    scores: np.ndarray,
    num_topics: int,
    count: int,
    cells: np.ndarray | None = None,
) -> list[list[int]]:
    """Returns the positions of each topic's highest scores. Of equal `cells`, only one counts."""
    order = np.lexsort((-scores, topics))
    starts = np.searchsorted(topics[order], np.arange(num_topics + 1))
    examples = []
    for ranked in np.split(order, starts)[1:-1]:
        if cells is not None:
            ranked = ranked[: CANDIDATES * count]
            ranked = ranked[~pd.Index(cells[ranked], dtype=object).duplicated()]
        examples.append(ranked[:count].tolist())
    return examples


def file_name(cell: object) -> str | None:
    """A path's last folder and name, as the start is the same for all. Bytes have no name."""
    return "/".join(re.split(r"[/\\]", cell)[-2:]) if isinstance(cell, str) and cell else None


class Thumbnails:
    """Small copies of the images in `cells`. An image is read when first shown, and never again."""

    def __init__(self, cells: np.ndarray) -> None:
        self.cells = cells
        self._jpegs: dict[int, bytes | None] = {}

    def squares(self, positions: Iterable[int], side: int) -> list[Image.Image]:
        """Pads each to a square, which is blank for a missing image."""
        blank = Image.new("RGB", (side, side), _BACKGROUND)
        with ThreadPoolExecutor(_THREADS) as pool:
            images = pool.map(self._open, positions)
        return [ImageOps.pad(image or blank, blank.size, color=_BACKGROUND) for image in images]

    def webps(self, positions: Iterable[int]) -> list[str | None]:
        """Returns each as WebP in Base64, of limited size, or None for a missing image."""
        with ThreadPoolExecutor(_THREADS) as pool:
            return list(pool.map(lambda position: _small_webp(self._open(position)), positions))

    def _open(self, position: int) -> Image.Image | None:
        if position not in self._jpegs:
            try:
                self._jpegs[position] = thumbnail(read_image(self.cells[position]), _SIDE)
            except BrokenImageError:
                self._jpegs[position] = None
        jpeg = self._jpegs[position]
        return None if jpeg is None else Image.open(io.BytesIO(jpeg))


def _small_webp(image: Image.Image | None) -> str | None:
    if image is None:
        return None
    while True:
        for quality in _WEBP_QUALITIES:
            data = encode_image(image, "WEBP", quality=quality, method=2)
            if len(data) <= _MOST_WEBP_BYTES:
                return base64.b64encode(data).decode()
        side = max(image.size) * 3 // 4
        image.thumbnail((side, side))


def encode_image(image: Image.Image, kind: str, **options: int) -> bytes:
    output = io.BytesIO()
    image.save(output, kind, **options)
    return output.getvalue()
