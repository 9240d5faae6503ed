"""A table's documents, in the forms that encoders read."""

import itertools
from typing import NamedTuple

import numpy as np

from keras_llda.data.columns import Columns
from keras_llda.data.corpus import Corpus
from keras_llda.encoders.base import LinearEncoder
from keras_llda.encoders.copies import Copies
from keras_llda.encoders.counting import TermCounts, count_terms
from keras_llda.encoders.pretrained import Embedder
from keras_llda.encoders.privacy import private_terms
from keras_llda.encoders.repeats import Repeats
from keras_llda.encoders.terms import TermEncoder, count_corpus_terms
from keras_llda.encoders.tokenizer import terms_of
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
    # The others are for training only.
    repeats: Repeats | None = None
    copies: Copies | None = None
    unthinned: "Material | None" = None  # if surplus copies have lost their weight
    public: frozenset[str] = frozenset()  # terms that the user gave, or that a model shows already
    embed: Embedder | None = None  # what gave `raw` its vectors

    @classmethod
    def for_training(cls, columns: Columns, raw: Corpus, settings: Settings) -> "Material":
        if columns.text is None:
            return cls(columns, raw, None, copies=Copies(raw, are_texts=False))
        table = count_corpus_terms(raw, settings.vocabulary, not settings._classic)
        given = itertools.chain(settings.vocabulary or (), *(settings.seed_words or {}).values())
        public = frozenset(itertools.chain.from_iterable(terms_of(given)))
        return cls(columns, raw, table, public=public)._cleaned(settings.vocabulary is None)

    @classmethod
    def for_further_training(
        cls, columns: Columns, raw: Corpus, encoder: LinearEncoder
    ) -> "Material":
        """Counts the terms that are new to the encoder too."""
        if not isinstance(encoder, TermEncoder):
            material = cls.for_encoder(columns, raw, encoder)
            return material._replace(copies=Copies(raw, are_texts=False))
        table = count_terms(raw.items, encoder.phrases)
        return cls(columns, raw, table, public=frozenset(encoder.terms))._cleaned(True)

    def _cleaned(self, chooses_words: bool) -> "Material":
        assert self.terms is not None
        raw, table, repeats = without_noise(self.raw, self.terms, chooses_words)
        return self._replace(
            raw=raw,
            terms=table,
            repeats=repeats,
            copies=Copies(self.raw, known=repeats.family_numbers(raw.items)),
            unthinned=None if raw is self.raw else self,
        )

    @classmethod
    def for_encoder(cls, columns: Columns, raw: Corpus, encoder: LinearEncoder) -> "Material":
        """Counts only the encoder's own terms."""
        if isinstance(encoder, TermEncoder):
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

    @property
    def families(self) -> np.ndarray:
        """A number for each document, which its copies share."""
        return self.copies.documents if self.copies else np.arange(self.raw.num_documents)

    def words(self, ids: np.ndarray) -> np.ndarray:
        """Spells an encoder's terms as these texts have them, hashed ones too."""
        assert self.terms is not None
        return self.terms.terms[ids]

    def private_terms(self, terms: np.ndarray) -> np.ndarray:
        """Marks those of `terms` that a stored model must not show."""
        whole = self.unthinned or self  # A surplus copy may have a name or a number of its own.
        assert whole.terms is not None
        return private_terms(terms, whole.raw, whole.terms, self.families, self.public)

    def prepared(self, encoder: LinearEncoder) -> Corpus:
        if self.census:  # The rows outside the sample are prepared next, and hold copies too.
            self.census.repeats, self.census.copies = self.repeats, self.copies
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
