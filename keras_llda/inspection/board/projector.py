"""Words or items for the embedding projector, placed by their logits."""

import math
from pathlib import Path

import numpy as np
import tensorflow as tf
from PIL import Image
from tensorboard.plugins.projector import ProjectorConfig, visualize_embeddings

from keras_llda.inspection.board.beliefs import SamplePredictor
from keras_llda.inspection.board.runs import EventFile, new_run
from keras_llda.inspection.board.table import one_line, topic_table
from keras_llda.ops.beliefs import Beliefs

_MOST_POINTS, _MOST_IMAGES = 2000, 1000
_SPRITE_SIDE = 64


def write_projector(run: Path, predictor: SamplePredictor) -> None:
    model, sample = predictor.model, predictor.sample
    beliefs, shown = predictor(), list(map(str, model.topic_names))
    if beliefs and sample.words is not None:
        table = topic_table(sample, beliefs, list(model.topic_names))
        shown = [table.captions[topic] for topic in table.merged_numbers]

    def names(scores: np.ndarray) -> list[str]:
        return [one_line(shown[topic]) for topic in scores.argmax(axis=1)]

    if sample.items_are_words and sample.words is not None:
        name = "words"
        words = sample.words.terms[:_MOST_POINTS].tolist()
        logits = model._encode(model.encoder._look_up(tf.constant([words]))).logits[0]
        logits = model.calibration(Beliefs(logits, logits, logits)).item_alone.numpy()
        columns = {"word": words, "topic": names(logits)}
    elif beliefs:
        most = _MOST_POINTS if sample.thumbnails is None else _MOST_IMAGES
        stride = math.ceil(len(beliefs.example_ids) / most)
        name = "items"
        logits, examples = beliefs.logits[::stride], beliefs.example_ids[::stride]
        columns = {
            "item": [one_line(sample.captions[example]) for example in examples],
            "topic": names(beliefs.in_context[::stride]),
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
    # Relative paths, so that the folder can be moved.
    embedding = {"tensor_name": name, "tensor_path": "logits.tsv", "metadata_path": "labels.tsv"}
    config = ProjectorConfig(embeddings=[embedding])
    if sample.thumbnails is not None:
        images = sample.thumbnails.squares(examples, _SPRITE_SIDE)
        _sprite(images).save(folder / "sprite.jpg", quality=85)
        config.embeddings[0].sprite.image_path = "sprite.jpg"
        config.embeddings[0].sprite.single_image_dim.extend([_SPRITE_SIDE, _SPRITE_SIDE])
    visualize_embeddings(str(folder), config)
    EventFile(folder).close()


def _sprite(images: list[Image.Image]) -> Image.Image:
    """The projector wants a square of thumbnails, row by row."""
    across = math.ceil(math.sqrt(len(images)))
    sprite = Image.new("RGB", (across * _SPRITE_SIDE, across * _SPRITE_SIDE), "white")
    for place, image in enumerate(images):
        row, column = divmod(place, across)
        sprite.paste(image, (column * _SPRITE_SIDE, row * _SPRITE_SIDE))
    return sprite
