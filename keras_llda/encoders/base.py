"""What `TopicModel` and the public parts ask of an encoder."""

import copy
import dataclasses
from typing import Any, Self

import keras
import numpy as np

from keras_llda.common.errors import InputError
from keras_llda.common.plan import Plan
from keras_llda.data.corpus import Corpus
from keras_llda.data.documents import Documents
from keras_llda.data.totals import Totals
from keras_llda.models.inputs import DocumentEncoder
from keras_llda.text.rules import CURRENT_RULES


class Encoder(DocumentEncoder):
    """A layer that maps documents' items to logits, and knows its own start and defaults.

    A subclass sets `num_outputs`, which is K, and has `from_corpus`, `call(items, weights,
    training)` and `get_config`. `items` is [documents, items, ...], and `call` returns [documents,
    items, K]. `TopicModel(encoder=Subclass)` then trains it. All else is optional.

    Attributes:
        defaults_with_labels: Its `smoothing`, `concentration` and `iterations`,
        defaults_without_labels: and those for when topics are to be discovered.
        has_closed_form: Whether it has `initialize`. If not, it imitates a built-in encoder.
        has_sparse_gradients: Whether a step touches few rows of its weights, as `RowAdagrad` needs.
        items_are_words: Whether it splits a text into items.
        most_items: How many items fit in memory at once, where that is few.
        item_spec: A `tf.TensorSpec` of one raw item, for exports.
    """

    has_closed_form = False
    has_sparse_gradients = False
    terms: np.ndarray | None = None  # its vocabulary
    phrases: bool | None = None  # whether that has pairs of words and stems
    word_rules = CURRENT_RULES
    num_features = 0  # the rows of its largest table, which has a column for each topic
    dimensions = 0  # of the vectors that it reads
    _vocabulary_hash = 0

    @classmethod
    def from_corpus(cls, corpus: Corpus, num_topics: int) -> Self:
        """Makes an encoder that suits a raw corpus."""
        raise InputError(f"{cls.__name__} has no from_corpus. Define it, or give an instance.")

    def prepare(self, corpus: Corpus) -> Corpus:
        """Preprocesses a corpus once, which saves doing it in every epoch."""
        if corpus.prepared_for == self._vocabulary_hash:
            return corpus
        if corpus.prepared_for is not None:
            raise InputError("Another encoder has prepared this corpus. Give the raw one.")
        raw = self._read(corpus)
        return dataclasses.replace(
            self._prepare(raw),
            prepared_for=self._vocabulary_hash,
            unprepared=raw,
            split_from=corpus.split_from,
        )

    def initialize(self, documents: Documents, plan: Plan) -> None:
        """Sets the weights in closed form. Call it through `keras_llda.initialize`."""
        raise NotImplementedError

    @property
    def _reads_long_texts(self) -> bool:
        return self.items_are_words and not self._reads_short_texts

    @property
    def _reads_short_texts(self) -> bool:
        """Whether it was made for short texts that stand alone."""
        return self.terms is not None and bool(self.word_rules.ngrams)

    def _read(self, corpus: Corpus) -> Corpus:
        """Adds to a raw corpus what `_prepare` needs, such as its terms."""
        return corpus

    def _prepare(self, corpus: Corpus) -> Corpus:
        if self.dimensions not in (0, corpus.items.shape[-1]):
            raise InputError(
                f"The model takes vectors of {self.dimensions} numbers. These have "
                f"{corpus.items.shape[-1]}."
            )
        return _without_empty_texts(corpus)

    def _other_starts(self) -> list[tuple[str, float]]:
        """Factors on the plan's settings that are worth trying, where labels can judge them."""
        return []

    def _totals(self, documents: Documents, plan: Plan) -> Totals | None:
        """What further training needs of the data, if it can use any."""
        return None

    def _grown(self, corpus: Corpus) -> Self:
        """Returns a copy that also reads what is new in a corpus."""
        return self._copy()

    def _word_counts(self, words: list[str]) -> np.ndarray | None:
        """How often each word has had each topic, if the encoder itself counts that."""
        return None

    def _copy(self) -> Self:
        return copy_layer(self)


def prepare(encoder: keras.Layer, corpus: Corpus) -> Corpus:
    """As `encoder.prepare`, for any layer."""
    if not isinstance(corpus, Corpus):
        raise InputError(f"Give a Corpus, from Corpus.from_rows. Received: {type(corpus).__name__}")
    return encoder.prepare(corpus) if isinstance(encoder, Encoder) else _without_empty_texts(corpus)


def _without_empty_texts(corpus: Corpus) -> Corpus:
    if corpus.items.dtype != object or corpus.items.ndim != 1:
        return corpus
    return dataclasses.replace(corpus, weights=corpus.weights * corpus.items.astype(bool))


def copy_layer(layer: keras.Layer) -> Any:
    """Copies it by saving it, which keeps its vocabularies, and shows now if it cannot be saved."""
    if not isinstance(layer, keras.Layer):
        raise InputError(
            f"encoder must be a Keras layer, or a subclass of Encoder. Received: {layer}"
        )
    classes = {type(part).__name__: type(part) for part in layer._flatten_layers()}
    try:
        with keras.saving.custom_object_scope(classes):
            # A model folder is opened in safe mode, which a copy is not.
            config = keras.saving.serialize_keras_object(layer)
            keras.saving.deserialize_keras_object(config, safe_mode=True)
            return copy.deepcopy(layer)
    except (TypeError, ValueError, NotImplementedError) as error:
        raise InputError(
            "Keras must be able to save and load the encoder. Give each class of yours a "
            f"get_config and a build, and use no Lambda layer. It raised: {error!s:.300}"
        ) from error
