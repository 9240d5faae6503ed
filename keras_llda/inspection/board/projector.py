"""Words or items for the embedding projector, placed by their logits."""

import math
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image

from keras_llda.inspection.board.album import Album
from keras_llda.inspection.board.observer import Observer
from keras_llda.inspection.board.runs import EventFile, new_run
from keras_llda.inspection.board.table import one_line
from keras_llda.ops.beliefs import Beliefs

_MOST_POINTS, _MOST_IMAGES = 2000, 1000
_SPRITE_SIDE = 64
# Relative paths, so that the folder can be moved.
_CONFIG = """embeddings {{
  tensor_name: "{name}"
  tensor_path: "logits.tsv"
  metadata_path: "labels.tsv"
{sprite}}}
"""
_SPRITE = f"""  sprite {{
    image_path: "sprite.jpg"
    single_image_dim: [{_SPRITE_SIDE}, {_SPRITE_SIDE}]
  }}
"""


def write_projector(run: Path, observer: Observer) -> None:
    model, sample = observer.model, observer.sample

    def names(scores: np.ndarray) -> list[str]:
        shown = np.array([one_line(name) for name in model.topic_names], dtype=object)
        return shown[scores.argmax(axis=1)].tolist()

    if sample.items_are_words and sample.words is not None:
        name, words = "words", sample.words.terms[:_MOST_POINTS].tolist()
        logits = model._encode(model.encoder._look_up(tf.constant([words]))).logits[0]
        logits = model.calibration(Beliefs(logits, logits, logits)).item_alone.numpy()
        columns = {"word": words, "topic": names(logits)}
    elif seen := observer():
        most = _MOST_POINTS if sample.album is None else _MOST_IMAGES
        name, kept = "items", slice(None, None, 1 + (len(seen.entries) - 1) // most)
        logits, entries = seen.logits[kept], seen.entries[kept]
        columns = {
            "item": [one_line(sample.captions[entry]) for entry in entries],
            "topic": names(seen.beliefs[kept]),
            "topic_alone": names(logits),
        }
    else:
        return
    if not np.isfinite(logits).all():
        return

    # A running TensorBoard looks for embeddings only when a run appears, so they get their own.
    folder = new_run(run, "projector")
    centred = logits - logits.mean(axis=1, keepdims=True)
    np.savetxt(folder / "logits.tsv", centred, fmt="%.4g", delimiter="\t")
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    labels = "".join("\t".join(cell or "(empty)" for cell in row) + "\n" for row in rows)
    (folder / "labels.tsv").write_text(labels, encoding="utf-8", newline="\n")
    if sample.album is not None:
        _sprite(sample.album, entries).save(folder / "sprite.jpg", quality=85)
    config = _CONFIG.format(name=name, sprite="" if sample.album is None else _SPRITE)
    (folder / "projector_config.pbtxt").write_text(config, encoding="utf-8")
    EventFile(folder).close()


def _sprite(album: Album, entries: np.ndarray) -> Image.Image:
    """The projector wants a square of thumbnails, row by row."""
    album.load(entries)
    across = math.ceil(math.sqrt(len(entries)))
    sprite = Image.new("RGB", (across * _SPRITE_SIDE,) * 2, "white")
    for place, entry in enumerate(entries):
        corner = place % across * _SPRITE_SIDE, place // across * _SPRITE_SIDE
        sprite.paste(album.square(entry, _SPRITE_SIDE), corner)
    return sprite
