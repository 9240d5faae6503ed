"""The words that a user gives: a vocabulary, seed words and stop words."""

import dataclasses
import itertools
import warnings
from collections.abc import Iterable, Sequence

import regex

from keras_llda.common.errors import TopicWarning
from keras_llda.common.settings import Settings
from keras_llda.text.rules import CURRENT_RULES, WordRules
from keras_llda.text.tokenizer import as_tensor, folded, stems_of, terms_of
from keras_llda.text.unspaced import is_unspaced

_ONE_WITH_A_SYMBOL = regex.compile(r"\S*[\p{P}\p{S}]\S*")
_SENTENCE_ENDS = ".,;:!?"


def rules_for(settings: Settings) -> WordRules:
    """Returns the rules that keep the given words whole, and skip the stop words."""
    seed_words = list(itertools.chain(*(settings.seed_words or {}).values()))
    vocabulary = () if settings.vocabulary is None else settings.vocabulary
    rules = WordRules(seed_words=frozenset(itertools.chain(*terms_of(seed_words))))
    return skipping(keeping(rules, [*vocabulary, *seed_words]), settings.stop_words)


def keeping(rules: WordRules, words: Sequence[str] | None) -> WordRules:
    """Returns rules that do not split those words at their punctuation."""
    if words is None or rules.version == 1:
        return rules
    entries = [word.decode().strip() for word in folded(as_tensor(words)).numpy()]
    entries = list(filter(_ONE_WITH_A_SYMBOL.fullmatch, entries))
    whole = [
        entry
        for entry, parts in zip(entries, terms_of(entries), strict=True)
        if "".join(parts) != entry.rstrip(_SENTENCE_ENDS)
    ]
    return dataclasses.replace(rules, whole_words=rules.whole_words.union(whole))


def skipping(rules: WordRules, words: Sequence[str] | None) -> WordRules:
    """Returns rules that have those stop words too."""
    if words is None:
        return rules
    rules = keeping(rules, words)
    split = _split(list(words), "stop words", dataclasses.replace(rules, stop_words=frozenset()))
    terms = (term for parts in split for term in _distinctive(parts))
    return dataclasses.replace(rules, stop_words=rules.stop_words.union(terms))


def _distinctive(terms: list[str]) -> Iterable[str]:
    """Leaves out a word's single characters, and its Korean root, which other words have too."""
    if len(set(terms)) == 1 or (len(terms) == 2 and terms[0] in stems_of(terms[1])):
        return terms[-1:]
    return (term for term in terms if len(term) > 1 or not is_unspaced(term))


def normalize_words(
    words: Sequence[str], source: str, rules: WordRules = CURRENT_RULES
) -> list[str]:
    """Spells the user's words as the tokeniser does, and names any that it would split."""
    return [part for parts in _split(words, source, rules) for part in parts]


def _split(words: Sequence[str], source: str, rules: WordRules) -> list[list[str]]:
    split = terms_of(words, rules)
    # One word of Chinese or Korean has several terms too, but nothing between them.
    unusable = [
        word
        for word, parts in zip(words, split, strict=True)
        if len(parts) > 1 and not all(char.isalnum() or is_unspaced(char) for char in word.strip())
    ]
    if unusable:
        warnings.warn(
            f"{len(unusable)} entries of the {source} are more than one word, and are used as "
            f"their parts: {', '.join(map(repr, unusable[:5]))}.",
            TopicWarning,
            stacklevel=3,
        )
    return split
