"""Makes the encoder, the network and the trainer that suit a table."""

import contextlib
import random
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from keras_llda.data.columns import Columns
from keras_llda.data.labels import Name, name_key, numbered
from keras_llda.data.names import listed
from keras_llda.encoders import TextEncoder, VectorEncoder, WordEncoder
from keras_llda.encoders.base import LinearEncoder
from keras_llda.encoders.joined import JoinedEncoder
from keras_llda.encoders.terms import TermEncoder
from keras_llda.encoders.tokenizer import terms_of
from keras_llda.encoders.vocabulary import most_terms, normalize_words
from keras_llda.encoders.word_vectors import read_word_vectors
from keras_llda.errors import InputError, TopicWarning
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.models.mlp import MajorityVote
from keras_llda.pretrained import DEFAULT_ENCODERS, Backbone, load_backbone
from keras_llda.settings import LOCAL_ENCODER, Settings
from keras_llda.training.capacity import check_training
from keras_llda.training.material import Material
from keras_llda.training.plan import make_plan
from keras_llda.training.start import Start
from keras_llda.training.trainer import Trainer

_FURTHER_WORDS = 50_000
_VECTOR_SPREAD = 0.3


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Keras draws the seed of each unseeded layer from `random`, which is put back afterwards."""
    state = random.getstate()
    random.seed(int(seed))
    try:
        yield
    finally:
        random.setstate(state)


def choose_backbone(columns: Columns, settings: Settings) -> Backbone | None:
    """Loads the pretrained network that is to read the items, if there is to be one."""
    name = settings.encoder
    if name == LOCAL_ENCODER:
        raise InputError(
            "This model's encoder came from a local path, which a saved model does not keep. "
            "To train afresh, set encoder to that path again."
        )
    if name is not None and columns.vector is not None:
        raise InputError("Vectors are encoded already. Leave encoder (--encoder) out.")
    if settings._word_vectors is not None and columns.text is None:
        raise InputError(f"{name} is taken for a file of word vectors, and those need texts.")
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


def new_trainer(
    material: Material, names: Sequence[Name], settings: Settings, **options: Any
) -> Trainer:
    """`options` are the keyword arguments of `Trainer`."""
    seed_words = {
        numbered(names)[name_key(name)]: normalize_words(words, "seed words")
        for name, words in (settings.seed_words or {}).items()
    }
    encoder = _encoder(material, len(names), settings, seed_words)
    word_vectors = None
    if settings._word_vectors is not None:
        labelled = bool(material.raw.supervised.any()) and settings.vocabulary is None
        encoder, word_vectors = _with_word_vectors(encoder, settings._word_vectors, labelled)
    corpus = material.prepared(encoder)
    check_training(encoder, corpus)
    counts = material.label_counts(corpus, len(names))
    labels = np.union1d(material.raw.labels, material.raw.item_labels)
    if empty := [names[k] for k in labels if k >= 0 and not counts[k]]:
        raise InputError(
            f"Everything with the label(s) {listed(empty)} is empty or has no known word, so there "
            "is nothing to learn them from. Remove those labels, or fill the rows in."
        )
    plan = make_plan(settings, corpus, encoder, names, counts)
    network = (MajorityVote if plan.objective == "mlp" else LogisticLDA)(
        encoder,
        len(names),
        concentration=plan.concentration,
        label_weight=plan.label_weight,
        iterations=plan.iterations,
        topic_names=names,
        follows_evidence=True,
    )
    start = None
    if plan.start == "counts":
        rows = {k: _seed_row(encoder, names[k], words, material) for k, words in seed_words.items()}
        start = Start(encoder, corpus, rows, plan.seed, word_vectors)
    return Trainer(network, material, corpus, settings, plan, start, **options)


def check_vocabulary(material: Material, settings: Settings) -> None:
    if settings.vocabulary is None or material.terms is None:
        return
    words = {word for entry in terms_of(settings.vocabulary) for word in entry}
    if words.isdisjoint(material.terms.terms):
        raise InputError(f"No word of the vocabulary occurs in {material.name}.")


def _encoder(
    material: Material, num_topics: int, settings: Settings, seed_words: dict[int, list[str]]
) -> LinearEncoder:
    if material.terms is None:
        return VectorEncoder.from_corpus(
            material.raw, num_topics, hidden_units=settings.hidden_units
        )
    check_vocabulary(material, settings)
    kind = TextEncoder if material.raw.vectors is None else JoinedEncoder
    return (WordEncoder if material.columns.items_are_words else kind)._from_terms(
        material.raw,
        material.terms,
        num_topics,
        settings.vocabulary,
        settings.hidden_units,
        required=[word for words in seed_words.values() for word in words],
    )


def _with_word_vectors(
    encoder: TermEncoder, path: str, grow: bool
) -> tuple[TermEncoder, np.ndarray]:
    """Also returns a vector for each term: centred and of length 1, or 0 where there is none.

    Args:
        grow: Whether to add the file's commonest words, which new texts may have.
    """
    found = read_word_vectors(path, encoder.terms, most_common=_FURTHER_WORDS if grow else 0)
    new = pd.Index(found).difference(encoder.terms, sort=False).to_numpy(object)
    new = new[: max(most_terms(encoder.num_outputs) - len(encoder.terms), 0)]
    encoder = encoder._with_terms(new, np.full(len(new), np.max(encoder.idf.numpy())))
    found = {word: found[word] for word in pd.Index(found).intersection(encoder.terms, sort=False)}
    rows = pd.Index(encoder.terms).get_indexer(list(found))
    values = normalize(np.array(list(found.values())))
    vectors = np.zeros((len(encoder.terms), values.shape[1]), np.float32)
    vectors[rows] = normalize(values - values.mean(axis=0))
    # The first layer begins as a random map of the vectors, so that like words begin alike.
    for table in (encoder.kernel, *([encoder.hidden_kernel] if encoder.hidden_units else [])):
        weights = table.numpy()
        mixing = keras.initializers.RandomNormal(stddev=_VECTOR_SPREAD)
        weights[rows] = vectors[rows] @ mixing((vectors.shape[1], weights.shape[1])).numpy()
        table.assign(weights)
    return encoder, vectors


def _seed_row(
    encoder: TermEncoder, name: Name, words: list[str], material: Material
) -> sparse.csr_array:
    """Returns the features of a document that holds just these words."""
    known = pd.Index(encoder.terms).isin(words)
    if not known.any():
        raise InputError(f"No seed word of {name!r} occurs in {material.name}: {listed(words)}.")
    if missing := sorted(set(words) - set(encoder.terms[known])):
        message = (
            f"These seed words of {name!r} do not occur in {material.name}: {listed(missing)}."
        )
        warnings.warn(message, TopicWarning, stacklevel=2)
    row = np.pad(known, (encoder.first_term, 0)).astype(np.float32)
    return normalize(sparse.csr_array(row[None]))
