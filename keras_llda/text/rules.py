"""The rules by which texts become terms. A saved encoder names those it was trained under."""

import dataclasses
import functools
from typing import Any, Self

import numpy as np

from keras_llda.common.errors import InputError
from keras_llda.text.patterns import PATTERNS

VERSION = max(PATTERNS)
# No word or pair begins with a space, so an n-gram cannot be mistaken for one.
NGRAM_MARK = " "


@dataclasses.dataclass(frozen=True)
class WordRules:
    """How texts are read.

    Attributes:
        version: Selects the tokeniser's patterns, and how a vocabulary is chosen. Saved models
            rely on each version, so a change to either needs a new one.
        ngrams: Whether character n-grams are terms. None leaves that to the corpus.
        whole_words: Case-folded words that keep their punctuation, such as "covid-19".
        stop_words: Case-folded words that are skipped, as if the texts did not have them.
        seed_words: Those that must not become stop words. They change no count.
    """

    version: int = VERSION
    ngrams: bool | None = None
    whole_words: frozenset[str] = frozenset()
    stop_words: frozenset[str] = frozenset()
    seed_words: frozenset[str] = dataclasses.field(default=frozenset(), compare=False)

    def __post_init__(self) -> None:
        if self.version not in PATTERNS:
            raise InputError(
                f"The word rules must be a version from 1 to {VERSION}. A later one needs a newer "
                f"keras-llda. Received: {self.version!r}"
            )

    @functools.cached_property
    def symbols(self) -> str:
        """The punctuation that a word may hold."""
        own = {char for char in "".join(self.whole_words) if not char.isalnum()}
        return "".join(sorted(own.union(PATTERNS[self.version].symbols)))

    def for_terms(self, terms: np.ndarray) -> Self:
        """Returns the rules that find just what a vocabulary can use."""
        return dataclasses.replace(self, ngrams=bool(is_ngram(terms).any()))

    def get_config(self) -> dict[str, Any]:
        """Returns an encoder's arguments. Its terms show whether it has n-grams."""
        return {
            "rules": self.version,
            "whole_words": sorted(self.whole_words),
            "stop_words": sorted(self.stop_words),
        }

    def covers(self, other: Self) -> bool:
        """Whether terms that were counted under these rules can serve for the other ones."""
        return self in (other, dataclasses.replace(other, ngrams=True))


CURRENT_RULES = WordRules()
FORMAT_1_RULES = WordRules(version=1, ngrams=False)


def is_ngram(terms: np.ndarray) -> np.ndarray:
    return np.array([term[:1] == NGRAM_MARK for term in terms], dtype=bool)
