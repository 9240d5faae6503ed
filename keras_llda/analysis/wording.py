"""How a topic's words are shown: as written, with fixed phrases as one, and no plural twins."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from keras_llda.text.plurals import singulars

# A phrase stands for a word if it is in this share of the topic's texts that have the word,
# and in the second share of those with any of its other words.
_FIXED, _BOUND = 0.5, 0.25
# A word that hardly occurs without the phrase needs no second share: "york" in "new york".
_INSEPARABLE, _FEWEST_TEXTS = 0.8, 5


class Wording:
    """How the rows of a `TopicTable` relate. A row with spaces is a phrase."""

    def __init__(self, terms: Sequence[str], spellings: dict[str, str]) -> None:
        self.terms, self.spellings = terms, spellings
        self.is_word = np.array([" " not in term for term in terms], bool)
        words = [term for term in terms if " " not in term]
        self._singulars = singulars(words)
        # The rows that differ only in number, by their singular.
        self.forms: defaultdict[str, list[int]] = defaultdict(list)
        for row, term in enumerate(terms):
            self.forms[self.singular(term)].append(row)
        # The words of each phrase less its function words, and the reverse. All are singular.
        self.parts = {
            term: [word for word in term.split() if word in self.forms] for term in self.forms
        }
        self.links = {word for term in self.forms for word in term.split()} - self.forms.keys()
        self.phrases: defaultdict[str, list[str]] = defaultdict(list)
        for term, parts in self.parts.items():
            for word in parts if " " in term else ():
                self.phrases[word].append(term)

    def singular(self, term: str) -> str:
        return " ".join([self._singulars.get(word, word) for word in term.split()])

    def count(self, term: str, counts: np.ndarray) -> float:
        """Adds up the forms of a singular term."""
        return sum([counts.item(row) for row in self.forms[term]])

    def commonest(self, term: str, counts: np.ndarray) -> str:
        """Returns the form of a singular term that a topic has most."""
        return self.terms[max(self.forms[term], key=counts.item)]

    def written(self, term: str) -> str:
        return self.spellings.get(term, term)

    def shown(self, ranked: list[str], counts: np.ndarray, top: int) -> list[str]:
        """Returns the entries for a topic's ranked words, given its count of each row."""
        entries: dict[str, str] = {}  # by their singular
        covered: dict[str, str] = {}  # the entry that shows each singular word
        for word in self.distinct(ranked):
            if len(entries) > top:  # One more, as it may complete a phrase with an earlier word.
                break
            if (singular := self.singular(word)) in covered:
                continue
            entry = self._fixed_phrase(singular, counts, covered) or singular
            for part in self.parts[entry]:
                entries.pop(part, None)
                covered[part] = entry
            entries[entry] = word if entry == singular else self.commonest(entry, counts)
        return [self.written(term) for term in entries.values()][:top]

    def _fixed_phrase(self, word: str, counts: np.ndarray, covered: dict[str, str]) -> str | None:
        """Returns the longest phrase that the word is mostly part of."""
        size, fixed = self.count(word, counts), []
        for phrase in self.phrases.get(word, ()):
            count, parts = self.count(phrase, counts), self.parts[phrase]
            if count < _FIXED * size:
                continue
            loose = [part for part in parts if count < _BOUND * self.count(part, counts)]
            earlier = {covered[part] for part in parts if part in covered}
            extends = any(" " in entry and entry in phrase for entry in earlier)
            is_inseparable = count >= max(_INSEPARABLE * size, _FEWEST_TEXTS)
            if not extends and (not loose or (is_inseparable and earlier.isdisjoint(loose))):
                fixed.append((len(parts), count, phrase))
        return max(fixed)[-1] if fixed else None

    def distinct(self, words: list[str]) -> list[str]:
        """Leaves out scraps of longer words, and words that overlap one before them."""
        spelt = {self.spellings[word] for word in words if word in self.spellings}
        kept, seen = dict[str, str](), set[str]()
        for word in words:
            form = self.spellings.get(word)
            if form is None:
                kept.setdefault(word, word)
            elif _is_short(form) and any(form in other for other in spelt - {form}):
                continue
            elif not any(_repeats(form, other, is_grown=word in form) for other in seen):
                kept.setdefault(form, word)
                seen.add(form)
        return list(kept.values())


def _repeats(form: str, other: str, is_grown: bool) -> bool:
    """In format 1, pairs from one set phrase grew into windows on it, which mostly overlap."""
    if form in other or (other in form and len(other) > 1):
        return True
    most = 1 + max(2, min(len(form), len(other)) // 2)
    return is_grown and any(form[at : at + most] in other for at in range(len(form) - most + 1))


def _is_short(word: str) -> bool:
    """A wide character is a whole syllable, so it counts as two letters."""
    return sum(1 + (unicodedata.east_asian_width(char) == "W") for char in word) < 3
