"""The Images tab: topics' top images (Appendix H), and documents' images (Appendix G)."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image
from scipy.special import softmax
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.image.metadata import create_summary_metadata
from tensorboard.util.tensor_util import make_tensor_proto

from keras_llda.data.corpus import Corpus
from keras_llda.inspection.board import sheets
from keras_llda.inspection.board.beliefs import SampleBeliefs
from keras_llda.inspection.board.sample import Sample
from keras_llda.inspection.board.table import one_line
from keras_llda.inspection.examples import Thumbnails, encode_image
from keras_llda.tables.labels import Name

_MOST_TOPICS = 100
_DOCUMENTS, _IMAGES_OF_A_DOCUMENT = 6, 6


def images_are_due(step: int) -> bool:
    """Steps 0, 1, 2, 4, 8 and so on: a step's images take megabytes, and change less and less."""
    return step & (step - 1) == 0


def image_summaries(
    sample: Sample, beliefs: SampleBeliefs, topic_names: Sequence[Name]
) -> Iterator[Summary]:
    if (thumbnails := sample.thumbnails) is None:
        return
    names, tags = _names(topic_names)
    alone = softmax(beliefs.logits, axis=1)
    shares = beliefs.documents.mean(axis=0)
    # One image may be in many documents.
    typical = beliefs.typical(sheets.COLUMNS**2, thumbnails.cells[beliefs.example_ids])
    for topic, best in enumerate(typical[:_MOST_TOPICS]):
        images = thumbnails.squares(beliefs.example_ids[best], sheets.SIDE)
        title = f"{shares[topic]:.1%} of documents: {names[topic]}"
        sheet = sheets.topic_sheet(title, images, alone[best, topic])
        yield _summary(f"top_images/{tags[topic]}", sheet)
    yield from _documents(thumbnails, sample.corpus, beliefs, names)


def _names(names: Sequence[Name]) -> tuple[list[str], list[str]]:
    """Returns what to draw for each topic, and its tag.

    Pillow's font has only ASCII. Any other name is drawn as a number, which its tag explains.
    """
    lines = [one_line(name) for name in names]
    counts, drawn, tags = Counter(lines), [], []
    for number, line in enumerate(lines, start=1):
        is_clear = line and line.isascii() and counts[line] == 1
        drawn.append(line if is_clear else f"#{number}")
        tags.append(line if is_clear else f"#{number} {line}")
    return drawn, tags


def _documents(
    thumbnails: Thumbnails, corpus: Corpus, beliefs: SampleBeliefs, names: list[str]
) -> Iterator[Summary]:
    """The choice does not depend on the model, so the slider follows the same documents."""

    def belief(probabilities: np.ndarray) -> sheets.Belief:
        return sheets.Belief(names[probabilities.argmax()], probabilities.max())

    alone = softmax(beliefs.logits, axis=1)
    owners = corpus.item_documents[beliefs.example_ids]
    with_context = np.flatnonzero(np.bincount(owners) > 1)
    chosen = np.random.default_rng(0).permutation(with_context)[:_DOCUMENTS]
    for number, document in enumerate(chosen, start=1):
        items = np.flatnonzero(owners == document)[:_IMAGES_OF_A_DOCUMENT]
        images = thumbnails.squares(beliefs.example_ids[items], sheets.ROW_SIDE)
        rows = [
            sheets.Row(image, belief(alone[item]), belief(beliefs.in_context[item]))
            for image, item in zip(images, items, strict=True)
        ]
        [whole] = beliefs.documents[beliefs.document_ids == document]
        label = corpus.labels[document]
        sheet = sheets.document_sheet(belief(whole), names[label] if label >= 0 else None, rows)
        yield _summary(f"in_context/document {number}", sheet)


def _summary(tag: str, sheet: Image.Image) -> Summary:
    data = encode_image(sheet, "JPEG", quality=90)
    tensor = make_tensor_proto(np.array([b"%d" % sheet.width, b"%d" % sheet.height, data], object))
    metadata = create_summary_metadata(display_name=None, description=None)
    return Summary(value=[Summary.Value(tag=tag, metadata=metadata, tensor=tensor)])
