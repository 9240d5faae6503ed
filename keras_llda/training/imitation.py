"""Starts an encoder that has no closed form, by training it on the beliefs of one that has."""

import dataclasses
import itertools

import keras
import numpy as np
import tensorflow as tf
from scipy.special import softmax

from keras_llda.common.errors import InputError
from keras_llda.common.limits import MOST_DIMENSIONS
from keras_llda.common.plan import Plan
from keras_llda.data.corpus import Corpus
from keras_llda.data.documents import Documents
from keras_llda.data.noise import without_noise
from keras_llda.encoders.base import Encoder
from keras_llda.encoders.linear import LinearEncoder
from keras_llda.encoders.own import as_items
from keras_llda.encoders.texts import TextEncoder
from keras_llda.encoders.vectors import VectorEncoder
from keras_llda.text.counting import count_terms
from keras_llda.text.tokenizer import terms_of

_MOST_CELLS = 2**24
_EPOCHS, _FEWEST_STEPS, _MOST_STEPS = 5, 200, 3000
_BATCH_SIZE, _LEARNING_RATE = 256, 0.01
_STEPS_PER_EXECUTION = 20
# Few texts would be learnt by heart, and the teacher can label as many variations as are needed.
_FEWEST_TEXTS, _MOST_WORDS = 10_000, 500
# The teacher's logits are this many times too faint for an item alone.
_SHARPNESS = 2.0
_LETTERS = str.maketrans("0123456789-", "bcdfghjklmn")


class _ItemByItem(keras.Model):
    """Makes each item a document, so that the encoder gives its logits f."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__(name="item_by_item", autocast=False)
        self.encoder, self.built = encoder, True

    def call(self, items: tf.Tensor, training: bool = False) -> tf.Tensor:
        read = self.encoder.preprocess(items[:, None], tf.ones([tf.shape(items)[0], 1]))
        logits = self.encoder(read.items, weights=read.weights, training=training)
        return logits[:, 0]


def imitate(encoder: Encoder, documents: Documents, plan: Plan) -> None:
    """Minimises KL(softmax(s f_teacher) ‖ softmax(s f)) over single items."""
    if encoder.items_are_words:
        raise InputError("An encoder whose items are words needs a closed form of its own.")
    if tf.distribute.has_strategy():
        raise InputError("For a layer of your own, call initialize outside the strategy's scope.")
    raw = documents.sample.raw
    teacher, taught = documents.cached(encoder, lambda: _teacher(raw, encoder, plan))
    taught = taught.without(documents.held_out)
    teacher.initialize(taught, plan)

    rng, corpus = np.random.default_rng(plan.seed), taught.sample
    items = np.flatnonzero(np.isin(corpus.item_documents, taught.sampled) & (corpus.weights > 0))
    items = rng.permutation(items)[: _MOST_CELLS // encoder.num_outputs]
    logits = teacher.features(corpus).items(items) @ teacher.kernel.numpy()
    inputs = raw.items[items]
    if raw.has_texts and len(items) < _FEWEST_TEXTS:
        further = _with_words_dropped(rng.choice(inputs, _FEWEST_TEXTS - len(items)), rng)
        rows = teacher.prepare(Corpus.from_rows(further)).items
        inputs = np.concatenate([inputs, further])
        logits = np.concatenate([logits, rows @ teacher.kernel.numpy()])
    targets = softmax(_SHARPNESS * logits, axis=1).astype(np.float32)

    batch_size = min(_BATCH_SIZE, encoder.most_items or _BATCH_SIZE, len(inputs))
    steps = int(np.clip(_EPOCHS * len(inputs) // batch_size, _FEWEST_STEPS, _MOST_STEPS))
    steps -= steps % _STEPS_PER_EXECUTION
    pairs = tf.data.Dataset.from_tensor_slices((as_items(inputs), targets))
    batches = pairs.shuffle(len(inputs), seed=plan.seed + 1).repeat().batch(batch_size)
    is_mirrored = isinstance(encoder.weights[0].value, tf.distribute.DistributedValues)
    student = _ItemByItem(encoder._copy() if is_mirrored else encoder)
    student.compile(
        keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(_LEARNING_RATE, steps)),
        loss=_cross_entropy,
        steps_per_execution=_STEPS_PER_EXECUTION,
        jit_compile=False,
    )
    student.fit(batches, steps_per_epoch=steps, shuffle=False, verbose=0)
    if is_mirrored:
        encoder.set_weights(student.encoder.get_weights())


def _with_words_dropped(texts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Keeps a random share of each text's words, and at least one."""
    variations = []
    for text in texts:
        words = text.split(maxsplit=_MOST_WORDS)[:_MOST_WORDS]
        draws = rng.random(len(words))
        is_kept = draws <= max(rng.random(), draws.min(initial=1))
        variations.append(" ".join(itertools.compress(words, is_kept)))
    return np.array(variations, object)


def _cross_entropy(targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    return tf.nn.softmax_cross_entropy_with_logits(targets, _SHARPNESS * logits)


def _teacher(raw: Corpus, student: Encoder, plan: Plan) -> tuple[LinearEncoder, Documents]:
    raw, num_topics = dataclasses.replace(raw, prepared_for=None), student.num_outputs
    if _are_ids(raw.items, student):
        texts = np.array([*map(_as_words, raw.items)], object)
        raw = dataclasses.replace(raw, items=texts, terms=count_terms(texts))
    if raw.has_texts:
        raw = raw if raw.terms else without_noise(raw)
        required = list(itertools.chain(*plan.seed_words, *terms_of(plan.descriptions)))
        teacher = TextEncoder._from_terms(raw, num_topics, required=required)
    elif raw.items.dtype != object and raw.items[0].size <= MOST_DIMENSIONS:
        raw = dataclasses.replace(raw, items=raw.items.reshape(len(raw.items), -1))
        teacher = VectorEncoder.from_corpus(raw, num_topics)
    else:
        raise InputError(
            f"Only texts and arrays of up to {MOST_DIMENSIONS:,} numbers have a start. For other "
            "items, freeze the encoder while you call initialize, or train from random weights."
        )
    return teacher, Documents(teacher.prepare(raw))


def _are_ids(items: np.ndarray, encoder: Encoder) -> bool:
    """Whole numbers that an embedding looks up are tokens, and no coordinates."""
    embeds = any(isinstance(part, keras.layers.Embedding) for part in encoder._flatten_layers())
    return embeds and items.dtype != object and not (items % 1).any()


def _as_words(ids: np.ndarray) -> str:
    """Spells them with letters, as the vocabulary takes numbers for noise."""
    return " ".join(f"xq{int(token)}" for token in np.ravel(ids)).translate(_LETTERS)
