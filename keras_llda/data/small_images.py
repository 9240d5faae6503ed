"""Small copies of images, so that a table of them fits in memory."""

import numpy as np

from keras_llda.data.corpus import Corpus
from keras_llda.tables.images import thumbnail

_LARGE_IMAGE_BYTES, _SMALL_IMAGE_SIDE = 2**15, 384


class SmallImage(bytes):
    """A small copy of an image, to show or to fine-tune on, with the vector of the original."""

    vector: np.ndarray


def small_images(corpus: Corpus) -> np.ndarray:
    """Returns the items of an embedded corpus of images, without any large or broken one."""
    assert corpus.vectors is not None
    images = np.where(corpus.weights > 0, corpus.items, "")
    for row, image in enumerate(images):
        if isinstance(image, bytes) and len(image) > _LARGE_IMAGE_BYTES:
            images[row] = SmallImage(thumbnail(image, _SMALL_IMAGE_SIDE))
            images[row].vector = corpus.vectors[row].copy()
    return images
