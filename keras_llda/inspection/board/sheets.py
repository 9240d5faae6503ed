"""Draws sheets of captioned images. They fit TensorBoard's cards, as scaling blurs text."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

COLUMNS, SIDE, ROW_SIDE = 3, 110, 68
_GAP, _LINE = 5, 20
_WIDTH = COLUMNS * (SIDE + _GAP) + _GAP
_INK, _MUTED, _CHANGED, _CHANGED_INK = "#1c2430", "#5b6576", "#fff1c7", "#7a5a00"
_CAPTION_WIDTH, _PERCENT_WIDTH = 72, 42


class Belief(NamedTuple):
    topic: str
    probability: float


class Row(NamedTuple):
    image: Image.Image
    alone: Belief
    in_context: Belief


def topic_sheet(title: str, images: list[Image.Image], scores: np.ndarray) -> Image.Image:
    """Images in a square, each with its probability."""
    top, step = _LINE + 2 * _GAP, SIDE + _GAP
    sheet, pen = _blank(top + max(math.ceil(len(images) / COLUMNS) * step, _LINE + _GAP))
    _write(pen, _GAP, _GAP, title, size=15)
    if not images:
        _write(pen, _GAP, top, "No image of the sample has this topic.", _MUTED)
    for place, image in enumerate(images):
        row, column = divmod(place, COLUMNS)
        x, y = _GAP + column * step, top + row * step
        sheet.paste(image, (x, y))
        pen.rectangle((x, y + SIDE - _LINE, x + _PERCENT_WIDTH, y + SIDE), "white")
        _write(pen, x + _GAP, y + SIDE - _LINE, f"{scores[place]:.0%}")
    return sheet


def document_sheet(document: Belief, label: str | None, rows: Sequence[Row]) -> Image.Image:
    """A row for each image, which leaves more room for long names than a grid."""
    top, step = _LINE * (1 if label is None else 2) + 2 * _GAP, ROW_SIDE + _GAP
    sheet, pen = _blank(top + len(rows) * step)
    _write_belief(pen, _GAP, _GAP, "document", document)
    if label is not None:
        _write(pen, _GAP, _GAP + _LINE, "label", _MUTED)
        _write(pen, _GAP + _CAPTION_WIDTH, _GAP + _LINE, label)
    for place, row in enumerate(rows):
        x, y = ROW_SIDE + 3 * _GAP, top + place * step
        sheet.paste(row.image, (_GAP, y))
        if row.alone.topic != row.in_context.topic:
            pen.rectangle((step, y, _WIDTH - _GAP, y + ROW_SIDE - 1), _CHANGED)
            _write(pen, x, y + _GAP + 2 * _LINE, "changed by context", _CHANGED_INK)
        _write_belief(pen, x, y + _GAP, "alone", row.alone)
        _write_belief(pen, x, y + _GAP + _LINE, "in context", row.in_context)
    return sheet


def _blank(height: int) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    sheet = Image.new("RGB", (_WIDTH, height), "white")
    return sheet, ImageDraw.Draw(sheet)


def _write_belief(pen: ImageDraw.ImageDraw, x: int, y: int, caption: str, belief: Belief) -> None:
    right = _WIDTH - _PERCENT_WIDTH
    _write(pen, x, y, caption, _MUTED)
    _write(pen, x + _CAPTION_WIDTH, y, belief.topic, right=right - _GAP)
    _write(pen, right, y, f"{belief.probability:.0%}", _MUTED)


def _write(
    pen: ImageDraw.ImageDraw,
    x: int,
    y: int,
    text: str,
    ink: str = _INK,
    size: int = 14,
    right: int = _WIDTH - _GAP,
) -> None:
    pen.bitmap((x, y), _text_mask(text, size, right - x), ink)


@functools.lru_cache(maxsize=1024)
def _text_mask(text: str, size: int, width: int) -> Image.Image:
    """Cuts a text to `width`. It is cached, as text is slow to draw and captions recur."""
    font, shown = ImageFont.load_default(size), text
    while text and font.getlength(shown) > width:
        text = text[:-1]
        shown = f"{text}..."
    mask = Image.new("L", (width, _LINE))
    ImageDraw.Draw(mask).text((0, 1), shown, 255, font)
    return mask
