"""Cuts a GIF down to its first frame, in TensorFlow ops.

TensorFlow's decoder would unpack every frame, and paint transparent pixels black.
"""

from typing import NamedTuple

import tensorflow as tf

from keras_llda.encoders.pretrained.headers import File
from keras_llda.layers.base import require

_EXTENSION, _CONTROL, _FRAME = 0x21, 0xF9, 0x2C
_HAS_PALETTE, _INTERLACED = 0x80, 0x40


class Frame(NamedTuple):
    data: tf.Tensor  # a GIF of this frame alone, with white for its transparent colour
    margins: tf.Tensor  # [[top, bottom], [left, right]] of the canvas around it
    canvas: tf.Tensor  # [height, width]


def first_frame(file: File) -> Frame:
    screen_flags = file.number(10)
    at, transparent = 13 + _palette_length(screen_flags), tf.constant(-1, tf.int64)
    while file.number(at) == _EXTENSION:
        if file.number(at + 1) == _CONTROL and file.number(at + 3) % 2 == 1:
            transparent = file.number(at + 6)
        at = _after_blocks(file, at + 2)

    flags = file.number(at + 9)
    start = at + 10 + _palette_length(flags)
    end = _after_blocks(file, start + 1)
    require((file.number(at) == _FRAME) & (end <= file.size), "A GIF is truncated or damaged.")

    is_local = flags >= _HAS_PALETTE
    palette_flags = tf.where(is_local, flags, screen_flags)
    palette = File(file.text(tf.where(is_local, at + 10, 13), _palette_length(palette_flags)))
    colors = palette.data
    if transparent >= 0 and 3 * transparent < palette.size:
        after = palette.text(3 * transparent + 3, palette.size)
        colors = tf.strings.join([palette.text(0, 3 * transparent), b"\xff\xff\xff", after])

    new_flags = _HAS_PALETTE + tf.bitwise.bitwise_and(flags, _INTERLACED) + palette_flags % 8
    flags_byte = File(tf.constant(bytes(range(256)))).text(new_flags, 1)
    extent, pixels = file.text(at + 5, 4), file.text(start, end - start)
    data = tf.strings.join(
        [b"GIF89a", extent, b"\0\0\0,\0\0\0\0", extent, flags_byte, colors, pixels, b";"]
    )
    corner, size = _pair(file, at + 1), _pair(file, at + 5)
    canvas = tf.maximum(_pair(file, 6), corner + size)
    return Frame(data, tf.stack([corner, canvas - corner - size], axis=1), canvas)


def _pair(file: File, at: tf.Tensor | int) -> tf.Tensor:
    """Reads x and y, and returns [y, x]."""
    return tf.stack([file.number(at + 2, 2, True), file.number(at, 2, True)])


def _palette_length(flags: tf.Tensor) -> tf.Tensor:
    return flags // _HAS_PALETTE * 3 * 2 ** (flags % 8 + 1)


def _after_blocks(file: File, at: tf.Tensor) -> tf.Tensor:
    """Skips blocks that each start with their length, and the empty one that ends them."""
    while file.number(at) > 0:
        at += file.number(at) + 1
    return at + 1
