"""Makes the encoder that the settings ask for, or that suits the table."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from keras_llda.common.errors import InputError
from keras_llda.common.settings import LOCAL_ENCODER, OWN_ENCODER, Settings
from keras_llda.data.batches import document_batches
from keras_llda.data.corpus import Corpus
from keras_llda.data.documents import Documents
from keras_llda.encoders import Encoder, PretrainedEncoder, TextEncoder, VectorEncoder, WordEncoder
from keras_llda.encoders.base import copy_layer
from keras_llda.encoders.joined import JoinedEncoder
from keras_llda.encoders.own import LayerEncoder
from keras_llda.encoders.pretrained import DEFAULT_ENCODERS, Backbone, load_backbone
from keras_llda.encoders.pretrained.own import LayerBackbone
from keras_llda.encoders.word_vectors import with_word_vectors
from keras_llda.tables.columns import Columns
from keras_llda.tables.names import find_column
from keras_llda.tables.shards import Shards
from keras_llda.text.tokenizer import terms_of
from keras_llda.text.vocabulary import document_frequencies

_LONG_TEXT, _ROWS_MEASURED = 2500, 5000  # characters at the median, in the first rows


def choose_backbone(columns: Columns, settings: Settings) -> Backbone | None:
    """Loads the network that is to turn the items into vectors, if there is to be one."""
    own, name = settings._own_encoder, settings._encoder_name
    if name == LOCAL_ENCODER:
        raise InputError(
            "This model's encoder came from a local path, which a saved model does not keep. "
            "To train afresh, set encoder to that path again."
        )
    if name == OWN_ENCODER:
        raise InputError(
            "This model's encoder was given as a layer, of which only the trained copy is kept. "
            "To train afresh, set encoder to that layer again."
        )
    if name is not None and columns.vector is not None:
        raise InputError("Vectors are encoded already. Leave encoder (--encoder) out.")
    if settings._word_vectors is not None and columns.text is None:
        raise InputError(f"{name} is taken for a file of word vectors, and those need texts.")
    if columns.image is not None and own is not None:
        return LayerBackbone.around(own)
    if columns.image is not None:
        return load_backbone(name or DEFAULT_ENCODERS["image"], "image")
    if name is not None and settings._word_vectors is None:
        return load_backbone(name, "text")
    if settings.fine_tune:
        raise InputError(
            "fine_tune (--fine-tune) needs a pretrained network. Name one as encoder, such as "
            f"{DEFAULT_ENCODERS['text']}."
        )
    return None


def with_split(columns: Columns, settings: Settings, source: pd.DataFrame | Shards) -> Columns:
    """Says how to split texts. Long ones without labels have many topics, so they get passages."""
    if (split := settings._values["split"]) is not None:
        return dataclasses.replace(columns, split=None if split == "none" else split)
    needs_whole = settings._classic or getattr(settings._own_encoder, "items_are_words", False)
    if needs_whole or columns.names != columns.text_names:
        return columns
    chunks: Iterable[pd.DataFrame] = [source]
    if isinstance(source, Shards):
        chunks = (chunk.frame for chunk in source.chunks(columns.names))
    lengths: list[int] = []
    for frame in chunks:
        names = [find_column(frame, name) for name in columns.text_names]
        rows = frame[names].iloc[: _ROWS_MEASURED - len(lengths)].to_numpy(object)
        lengths += [sum(len(cell) for cell in row if isinstance(cell, str)) for row in rows]
        if len(lengths) == _ROWS_MEASURED:
            break
    is_long = np.median([*filter(None, lengths)] or [0]) >= _LONG_TEXT
    return dataclasses.replace(columns, split="passages") if is_long else columns


def with_item_kind(columns: Columns, settings: Settings, backbone: Backbone | None) -> Columns:
    """Says whether a text without a group is one item, or its words are the items."""
    own = settings._own_encoder
    reads_words = getattr(own, "items_are_words", own is None and backbone is None)
    if own is not None and reads_words and columns.has_groups:
        raise InputError("This encoder makes words the items, so it takes no group_by or split.")
    return dataclasses.replace(columns, whole_texts=columns.text is not None and not reads_words)


def new_encoder(
    documents: Documents,
    columns: Columns,
    num_topics: int,
    settings: Settings,
    seed_words: Sequence[Sequence[str]],
) -> Encoder:
    corpus, options = documents.sample, {"hidden_units": settings.hidden_units}
    if settings._own_encoder is not None and columns.image is None:
        return _own_encoder(settings._own_encoder, corpus, num_topics)
    if columns.text is None:
        return VectorEncoder.from_corpus(corpus, num_topics, **options)

    check_vocabulary(documents, settings)
    kind = TextEncoder if corpus.vectors is None else JoinedEncoder
    required = list(itertools.chain(*seed_words))
    encoder = (WordEncoder if columns.items_are_words else kind)._from_terms(
        corpus, num_topics, settings.vocabulary, required, **options
    )
    if settings._word_vectors is None:
        return encoder
    grows = bool(corpus.supervised.any()) and settings.vocabulary is None
    return with_word_vectors(encoder, settings._word_vectors, grows)


def check_vocabulary(documents: Documents, settings: Settings) -> None:
    table = documents.sample.terms
    if settings.vocabulary is None or table is None:
        return
    words = {word for entry in terms_of(settings.vocabulary, table.rules) for word in entry}
    if words.isdisjoint(table.terms[document_frequencies(table.counts) > 0]):
        where = "sample of the texts (raise sample_size)" if documents.is_streamed else "texts"
        raise InputError(f"No word of the vocabulary occurs in the {where}.")


def _own_encoder(given: object, corpus: Corpus, num_topics: int) -> Encoder:
    """Takes a subclass of `Encoder`, one of its instances, or any other layer, and copies it."""
    if isinstance(given, type) and issubclass(given, Encoder):
        given = given.from_corpus(corpus, num_topics)
    if isinstance(given, PretrainedEncoder):
        raise InputError("Give a pretrained network by its name, or by its folder.")
    if not isinstance(given, Encoder):
        return LayerEncoder.around(copy_layer(given), corpus, num_topics)
    # Its sublayers may make their weights on the first call.
    x, _ = next(iter(document_batches(given.prepare(corpus.subset(np.arange(1))))))
    example = given.preprocess(x["items"], x["weights"])
    given(example.items, weights=example.weights)
    if given.num_outputs != num_topics or not given.trainable_weights:
        raise InputError(
            f"The encoder must have trainable weights, and {num_topics} outputs, one a topic. It "
            f"has {len(given.trainable_weights)} and {given.num_outputs}."
        )
    return given._copy()
