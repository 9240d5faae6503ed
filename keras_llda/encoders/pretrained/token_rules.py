"""What a publisher does to a text around the look-up in its vocabulary."""

import dataclasses
from collections.abc import Sequence

import keras
import tensorflow as tf
import tensorflow_text as tf_text


@dataclasses.dataclass(frozen=True)
class TokenRules:
    """The steps from a text to its tokens, in this order. Saved models store them.

    Args:
        unicode_form: The normal form, such as "NFKC".
        clean: Whether control characters are dropped, and all spaces made plain, as BERT does.
        strip_accents: Whether "é" becomes "e".
        lowercase: Whether texts are put in lower case.
        replacements: Pairs of a regular expression and what takes its place.
        word_pattern: What a word is, for a tokeniser that does not split texts itself.
        skipped_token: A token that is left out, as Model2Vec leaves out the unknown one.
        markers: The tokens before and after a text, or none. By default the tokeniser names them.
    """

    unicode_form: str | None = None
    clean: bool = False
    strip_accents: bool = False
    lowercase: bool = False
    replacements: Sequence[Sequence[str]] = ()
    word_pattern: str | None = None
    skipped_token: int | None = None
    markers: Sequence[int] | None = None

    def tokenize(self, tokenizer: keras.Layer, texts: tf.Tensor) -> tf.RaggedTensor:
        """Returns the tokens of whole texts, without the markers."""
        texts = self._normalize(texts)
        if self.word_pattern:
            texts = tf.strings.regex_replace(texts, self.word_pattern, r" \0 ")
            texts = tf_text.WhitespaceTokenizer().tokenize(texts)
        tokens = tf.cast(tokenizer.tokenize(texts), tf.int32)
        if self.skipped_token is None:
            return tokens
        return tf.ragged.boolean_mask(tokens, tokens != self.skipped_token)

    def _normalize(self, texts: tf.Tensor) -> tf.Tensor:
        texts = tf.strings.strip(tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8"))
        if self.unicode_form:
            texts = tf_text.normalize_utf8(texts, self.unicode_form)
        if self.clean:
            texts = tf.strings.regex_replace(texts, r"[\t\n\r\p{Z}]", " ")
            texts = tf.strings.regex_replace(texts, r"[\p{C}\x{FFFD}]", "")
        if self.strip_accents:
            texts = tf.strings.regex_replace(tf_text.normalize_utf8(texts, "NFD"), r"\p{Mn}", "")
        if self.lowercase:
            texts = tf.strings.lower(texts, "utf-8")
        for pattern, replacement in self.replacements:
            texts = tf.strings.regex_replace(texts, pattern, replacement)
        return texts
