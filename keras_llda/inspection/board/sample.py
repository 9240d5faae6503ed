"""The fixed sample of a corpus that TensorBoard shows."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import keras
import numpy as np
import pandas as pd

from keras_llda.common.errors import InputError
from keras_llda.data.corpus import Corpus
from keras_llda.encoders import Encoder
from keras_llda.encoders.linear import LinearEncoder
from keras_llda.encoders.pretrained.encoder import PretrainedEncoder, head_of
from keras_llda.encoders.terms import TermEncoder
from keras_llda.inspection.examples import Thumbnails, file_name
from keras_llda.text.counting import TermCounts, count_terms
from keras_llda.text.rules import CURRENT_RULES
from keras_llda.text.tokenizer import is_word
from keras_llda.text.vocabulary import document_frequencies, is_content

# A share of the corpus, so that logging costs a small share of an epoch.
_SHARE, _MOST_DOCUMENTS = 0.05, 2000
_MOST_WORD_ITEMS = 200_000
_MOST_WORDS = 2000
_IMAGE_PATH = re.compile(r"\.(jpe?g|png|webp|gif|bmp)\Z", re.IGNORECASE)
_CELLS_CHECKED = 100


class _Size(NamedTuple):
    fewest_documents: int = 300
    most_items: int = 10_000
    most_of_a_document: int = 200


# Frozen vectors are cheap to score, and a topic needs many images to have nine good ones.
_FOR_FROZEN_IMAGES = _Size(fewest_documents=_MOST_DOCUMENTS)
# Every logged step runs a whole network on every item.
_FOR_NETWORKS = _Size(fewest_documents=500, most_items=500, most_of_a_document=25)


class Sample(NamedTuple):
    """The "examples" that are shown are its items, or its documents if the items are words."""

    corpus: Corpus  # prepared for the encoder
    items_are_words: bool
    captions: Sequence[str | bytes]  # of each example
    words: TermCounts | None  # the content words of each example, the commonest first
    thumbnails: Thumbnails | None  # if the examples are images


def is_fine_tuned(encoder: keras.layers.Layer) -> bool:
    return isinstance(encoder, PretrainedEncoder) and encoder.backbone.trainable


def draw_sample(
    raw: Corpus,
    encoder: keras.layers.Layer,
    captions: np.ndarray | None = None,
    terms: TermCounts | None = None,
    prepared: Corpus | None = None,
) -> Sample:
    """Draws the same documents every time.

    Args:
        captions: One for each row that `raw` was made from.
        terms: The terms of each item of `raw`, if they have been counted already.
        prepared: `raw` as the encoder has prepared it, if it has.
    """
    has_cells = raw.items.dtype == object and raw.items.ndim == 1
    has_images = has_cells and _are_images(raw.items, encoder)
    has_texts = has_cells and not has_images
    head = head_of(encoder)
    if isinstance(head, TermEncoder) and not has_texts:
        raise InputError("TopicBoard needs the corpus of raw texts, as it is before `prepare`.")
    items_are_words = getattr(encoder, "items_are_words", False)
    size = _size(encoder, has_images)
    documents = _choose_documents(raw, raw if prepared is None else prepared, size)
    positions, drawn = _first_items(raw, documents, size)

    if terms is not None:
        terms = terms._replace(counts=terms.counts[positions])
    elif has_texts:
        terms = count_terms(drawn.items, rules=getattr(head, "word_rules", CURRENT_RULES))
    corpus = drawn
    if prepared is not None and items_are_words:
        corpus = prepared.subset(documents)
    elif prepared is not None:
        _, corpus = _first_items(prepared, documents, size)
    elif has_cells and isinstance(encoder, Encoder):
        corpus = encoder.prepare(drawn)

    examples = np.arange(len(positions))
    if items_are_words and terms is not None:
        kept = np.flatnonzero(corpus.offsets[:-1] < _MOST_WORD_ITEMS)
        corpus = corpus.subset(kept)
        examples = drawn.offsets[kept]
        terms = terms._replace(counts=drawn.membership[kept] @ terms.counts)
    if captions is not None:
        shown = [str(caption) for caption in captions[drawn.rows[examples]]]
    elif has_texts:
        shown = list(drawn.items[examples])
    else:
        shown = [f"row {row + 1}" for row in drawn.rows[examples]]
        if has_images:
            shown = [file_name(cell) or row for cell, row in zip(drawn.items, shown, strict=True)]
    words = None if terms is None else _content_words(terms, head)
    thumbnails = Thumbnails(drawn.items) if has_images else None
    return Sample(corpus, items_are_words, shown, words, thumbnails)


def _are_images(cells: np.ndarray, encoder: keras.layers.Layer) -> bool:
    """Tells images from texts. A user's own encoder does not say, so its cells are examined."""
    if isinstance(encoder, PretrainedEncoder):
        return encoder.backbone.kind == "image"
    if isinstance(encoder, LinearEncoder):
        return not isinstance(encoder, TermEncoder)
    first = cells[cells.astype(bool)][:_CELLS_CHECKED]
    # An image's header has zero bytes, and a text has none.
    found = sum(
        b"\0" in cell[:512] if isinstance(cell, bytes) else bool(_IMAGE_PATH.search(cell[-5:]))
        for cell in first
    )
    return found > len(first) / 2


def _size(encoder: keras.layers.Layer, has_images: bool) -> _Size:
    is_own = not isinstance(encoder, LinearEncoder | PretrainedEncoder)
    if is_fine_tuned(encoder) or (has_images and is_own):
        return _FOR_NETWORKS
    return _FOR_FROZEN_IMAGES if has_images else _Size()


def _choose_documents(raw: Corpus, prepared: Corpus, size: _Size) -> np.ndarray:
    candidates = np.flatnonzero(prepared.masses > 0)
    if not len(candidates):
        raise InputError("TopicBoard needs a corpus with at least one item of positive weight.")
    wanted = int(np.clip(_SHARE * len(candidates), size.fewest_documents, _MOST_DOCUMENTS))
    wanted = min(wanted, len(candidates))
    documents = np.random.default_rng(0).choice(candidates, wanted, replace=False)
    sizes = np.minimum(raw.sizes[documents], size.most_of_a_document)
    return np.sort(documents[np.cumsum(sizes) <= size.most_items])


def _first_items(corpus: Corpus, documents: np.ndarray, size: _Size) -> tuple[np.ndarray, Corpus]:
    """Cuts long documents short. Returns the positions of the items kept, and their corpus."""
    sizes = np.minimum(corpus.sizes[documents], size.most_of_a_document)
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    kept = np.arange(offsets[-1]) + np.repeat(corpus.offsets[documents] - offsets[:-1], sizes)
    return kept, corpus._of_items(kept, offsets, corpus.labels[documents])


def _content_words(table: TermCounts, encoder: keras.layers.Layer) -> TermCounts | None:
    frequencies = document_frequencies(table.counts)
    # Terms are tested one by one in Python, so only the commonest are candidates.
    columns = np.argsort(-frequencies, kind="stable")[: 4 * _MOST_WORDS]
    columns = columns[frequencies[columns] > 0]
    columns = columns[is_word(table.terms[columns])]
    common = table._replace(terms=table.terms[columns], counts=table.counts[:, columns])
    kept = np.ones(len(columns), dtype=bool)
    if isinstance(encoder, TermEncoder):
        kept = pd.Index(common.terms).isin(encoder.terms)
    if not kept.any():
        return None
    content = is_content(common, kept)
    columns = np.flatnonzero(content if content.any() else kept)[:_MOST_WORDS]
    return TermCounts(common.terms[columns], (common.counts[:, columns] > 0).astype(np.float32))
