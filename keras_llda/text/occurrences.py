"""Finds a text's words as its reader sees them, and where each one stands."""

import functools
from collections.abc import Iterator

import regex

from keras_llda.text.unspaced import CHARACTER

_LETTER = r"[\p{L}\p{M}\p{N}]"
_NAME = rf"\p{{L}}{{1,2}}&\p{{L}}{{1,2}}(?!{_LETTER})"  # R&D
_WORD = rf"[\p{{L}}\p{{N}}](?:['’_\u200c\u200d\xad]?{_LETTER})*(?:(?:\+\+|#)(?!{_LETTER}))?"
_EMOJI = r"(?=[\p{Emoji_Presentation}\u2600-\u27bf\U0001f000-\U0001faff])\X"

Span = tuple[int, int]


def word_spans(text: str, whole_words: frozenset[str] = frozenset()) -> Iterator[Span]:
    """Yields each word's start and end, in order. `whole_words` keep their punctuation."""
    is_spaced = text.isascii() or not CHARACTER.search(text)
    for match in _pattern(whole_words).finditer(text):
        if is_spaced or not CHARACTER.search(match[0]):
            yield match.span()
        else:
            yield from _by_dictionary(match[0], match.start())


@functools.lru_cache(maxsize=8)
def _pattern(whole_words: frozenset[str]) -> regex.Pattern:
    usual = "|".join([_NAME, _WORD, _EMOJI])
    if not whole_words:
        return regex.compile(usual)
    return regex.compile(rf"(?i:\L<whole>)(?!{_LETTER})|{usual}", whole=whole_words)


def _by_dictionary(run: str, start: int) -> Iterator[Span]:
    from icu4py.breakers import WordBreaker  # Other scripts need not load it.

    for word in WordBreaker(run, "und"):
        yield start, start + len(word)
        start += len(word)
