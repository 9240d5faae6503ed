"""A pretrained transformer with its tokeniser and its pooling."""

import hashlib

import keras
import tensorflow as tf
import tensorflow_text as tf_text

from keras_llda.encoders.pretrained.backbone import Backbone
from keras_llda.layers.base import serializable

POOLINGS = ("mean", "cls", "max")
_TEXTS = [tf.TensorSpec([None], tf.string)]


@serializable
class TextBackbone(Backbone):
    """Gives each text one vector.

    Args:
        network: A keras-hub backbone of the BERT family.
        tokenizer: Its keras-hub tokeniser.
        max_length: The tokens that are read, counting the two that mark the ends.
        pooling: How the tokens' vectors become one: "mean", "cls" or "max".
        normalize: Whether vectors are scaled to unit length.
        clean: Whether control characters are dropped, and all spaces made plain, as BERT does.
        lowercase: Whether texts are put in lower case.
        strip_accents: Whether "é" becomes "e".
    """

    kind = "text"
    _preprocessing = (
        "tokenizer",
        "max_length",
        "pooling",
        "normalize",
        "clean",
        "lowercase",
        "strip_accents",
    )

    def __init__(
        self,
        network: keras.Model,
        tokenizer: keras.layers.Layer,
        max_length: int,
        pooling: str = "mean",
        normalize: bool = False,
        clean: bool = False,
        lowercase: bool = False,
        strip_accents: bool = False,
        **kwargs: object,
    ) -> None:
        super().__init__(network, **kwargs)
        self.tokenizer = tokenizer
        self.max_length = max_length
        self.pooling = pooling
        self.normalize = normalize
        self.clean = clean
        self.lowercase = lowercase
        self.strip_accents = strip_accents
        self.dimensions = _by_token(network.output).shape[-1]
        # Outside a graph, keras-hub would tokenise with other code than an export does.
        self.tokenize = tf.function(self._tokenize, input_signature=_TEXTS, autograph=False)
        self.infer = tf.function(
            lambda texts: self.encode(self.prepare(texts)), input_signature=_TEXTS, autograph=False
        )

    def _tokenize(self, texts: tf.Tensor) -> tf.RaggedTensor:
        texts = tf.strings.strip(tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8"))
        if self.clean:
            texts = tf.strings.regex_replace(texts, r"[\t\n\r\p{Z}]", " ")
            texts = tf.strings.regex_replace(texts, r"[\p{C}\x{FFFD}]", "")
        if self.strip_accents:
            texts = tf.strings.regex_replace(tf_text.normalize_utf8(texts, "NFD"), r"\p{Mn}", "")
        if self.lowercase:
            texts = tf.strings.lower(texts, "utf-8")
        tokens = tf.cast(self.tokenizer.tokenize(texts), tf.int32)[:, : self.max_length - 2]
        column = tf.ones([tf.size(texts), 1], tf.int32)
        start, end = self.tokenizer.start_token_id, self.tokenizer.end_token_id
        return tf.concat([start * column, tokens, end * column], axis=1)

    def prepare(self, items: tf.Tensor) -> dict[str, tf.Tensor]:
        tokens = self.tokenize(items)
        ids = tokens.to_tensor(self.tokenizer.pad_token_id)
        return {
            "token_ids": ids,
            "padding_mask": tf.ones_like(tokens).to_tensor(),
            "segment_ids": tf.zeros_like(ids),
        }

    def encode(self, prepared: dict[str, tf.Tensor], training: bool = False) -> tf.Tensor:
        inputs = {name: prepared[name] for name in self.network.input}
        states = tf.cast(_by_token(self.network(inputs, training=training)), tf.float32)
        mask = tf.cast(prepared["padding_mask"], tf.float32)[..., None]
        if self.pooling == "cls":
            vectors = states[:, 0]
        elif self.pooling == "max":
            vectors = tf.reduce_max(tf.where(mask > 0, states, states.dtype.min), axis=1)
        else:
            vectors = tf.reduce_sum(states * mask, axis=1) / tf.reduce_sum(mask, axis=1)
        return tf.math.l2_normalize(vectors, axis=1) if self.normalize else vectors

    def _vocabulary(self) -> object:
        # A SentencePiece model also holds its pieces' scores, and rules of normalisation.
        proto = getattr(self.tokenizer, "proto", None) or b""
        return [self.tokenizer.get_vocabulary(), hashlib.sha256(proto).hexdigest()]


def _by_token(outputs: tf.Tensor | dict[str, tf.Tensor]) -> tf.Tensor:
    return outputs["sequence_output"] if isinstance(outputs, dict) else outputs
