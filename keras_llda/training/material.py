"""A table's documents, in the forms that encoders read."""

from typing import NamedTuple

import numpy as np

from keras_llda.data.columns import Columns
from keras_llda.data.corpus import Corpus
from keras_llda.encoders.base import LinearEncoder
from keras_llda.encoders.counting import TermCounts, count_terms
from keras_llda.encoders.repeats import Repeats
from keras_llda.encoders.terms import TermEncoder, count_corpus_terms
from keras_llda.errors import InputError
from keras_llda.settings import Settings
from keras_llda.streaming.census import Census
from keras_llda.training.noise import without_noise
from keras_llda.training.plan import label_counts


class Material(NamedTuple):
    """A table's documents, with their texts tokenised once for every use."""

    columns: Columns
    raw: Corpus
    terms: TermCounts | None  # a row for each item of `raw`; None unless they are texts
    census: Census | None = None  # of all documents, if `raw` is only a sample
    repeats: Repeats | None = None  # in the texts to train on

    @classmethod
    def for_training(cls, columns: Columns, raw: Corpus, settings: Settings) -> "Material":
        if columns.text is None:
            return cls(columns, raw, None)
        table = count_corpus_terms(raw, settings.vocabulary, not settings._classic)
        return cls._cleaned(columns, raw, table, settings.vocabulary is None)

    @classmethod
    def _cleaned(
        cls, columns: Columns, raw: Corpus, table: TermCounts, chooses_words: bool
    ) -> "Material":
        raw, table, repeats = without_noise(raw, table, chooses_words)
        return cls(columns, raw, table, repeats=repeats)

    @classmethod
    def for_encoder(
        cls, columns: Columns, raw: Corpus, encoder: LinearEncoder, new_terms: bool = False
    ) -> "Material":
        """Counts only the encoder's own terms, unless `new_terms` are wanted too."""
        if isinstance(encoder, TermEncoder):
            if new_terms:
                return cls._cleaned(columns, raw, count_terms(raw.items, encoder.phrases), True)
            return cls(columns, raw, count_terms(raw.items, encoder.phrases, encoder.terms))
        if columns.vector is not None and raw.items.shape[1] != encoder.dimensions:
            raise InputError(
                f"The model takes vectors of {encoder.dimensions} numbers. Column "
                f"{columns.vector!r} has {raw.items.shape[1]}."
            )
        return cls(columns, raw, None)

    @property
    def name(self) -> str:
        """What to call the texts, in a message about a word that they lack."""
        return "the sample of the texts (raise sample_size)" if self.census else "the texts"

    def prepared(self, encoder: LinearEncoder) -> Corpus:
        if self.census:  # The rows outside the sample are prepared next, and hold copies too.
            self.census.repeats = self.repeats
        return (
            encoder.prepare(self.raw)
            if self.terms is None
            else encoder._prepare(self.raw, self.terms)
        )

    def label_counts(self, prepared: Corpus, num_topics: int) -> np.ndarray:
        """As `plan.label_counts`, in all documents. A sample overstates rare classes."""
        counts = label_counts(prepared, num_topics)
        if self.census is None:
            return counts
        return np.pad(self.census.label_counts, (0, num_topics))[:num_topics] * (counts > 0)
