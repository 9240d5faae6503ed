"""The tokeniser's patterns, in RE2's syntax, for each version of the word rules.

Saved models depend on them, so those of a released version never change.
"""

from typing import NamedTuple

Rewrites = tuple[tuple[str, str], ...]


class Patterns(NamedTuple):
    markup: Rewrites  # of a text as it is written
    words: Rewrites  # of a case-folded text, which leave spaces between its words
    symbols: str  # the ASCII punctuation that a word may hold


_EMOJI = r"\x{1F000}-\x{1FAFF}\x{2600}-\x{27BF}\x{231A}\x{231B}\x{23E9}-\x{23FA}\x{2B50}\x{2B55}"
_FLAG = r"[\x{1F1E6}-\x{1F1FF}]{2}"
# Skin tones, keycaps, Arabic's tatweel, and the vowel marks that Arabic and Hebrew mostly omit.
_OPTIONAL = (
    r"\x{1F3FB}-\x{1F3FF}\x{20E3}\x{640}\x{610}-\x{61A}\x{64B}-\x{65F}\x{670}\x{6D6}-\x{6ED}"
    r"\x{591}-\x{5BD}\x{5BF}\x{5C1}\x{5C2}\x{5C4}\x{5C5}\x{5C7}"
)
_SOUTHEAST_ASIAN = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# Thai and Lao write some vowels as letters of their own, before or after their consonant.
_VOWEL_BEFORE = r"\x{E40}-\x{E44}\x{EC0}-\x{EC4}"
_VOWEL_AFTER = r"\x{E30}\x{E32}\x{E45}\x{EB0}\x{EB2}"
_RUNS = (
    r"(?:\p{Han}\p{M}*)+",
    r"\p{Hiragana}[\p{Hiragana}\x{30FC}\p{M}]*",
    r"[\p{Katakana}\x{30FC}]+",
    rf"[{_SOUTHEAST_ASIAN}]+",
)
WORD_CHARACTERS = rf"\p{{L}}\p{{M}}\p{{N}}{_EMOJI}"

_LETTERS = (
    (rf"[{_OPTIONAL}]+", ""),
    # Letters that are written for one another: Turkish's two i's, and alef with or without hamza.
    (r"i\x{307}|\x{131}", "i"),
    (r"[\x{623}\x{625}\x{671}]", "\u0627"),
)
_SCRIPTS = (
    ("|".join([_FLAG, f"[{_EMOJI}]", *_RUNS]), r" \0 "),
    (r"(?:^|[ \n])\p{M}+", " "),
    # Without spaces, words are mostly one or two characters: ABC → A AB B BC C.
    (r"\p{Han}\p{M}*", r"\0< \0 >\0"),
    (r" \p{Han}\p{M}*<| >\p{Han}\p{M}*( )|[<>]", r"\1"),
    # Where a character is only a sound, pairs alone: ABC → A AB BC C.
    (
        rf"[{_VOWEL_BEFORE}]?[{_SOUTHEAST_ASIAN}\p{{Hiragana}}][\p{{M}}{_VOWEL_AFTER}]*",
        r"\0 \0",
    ),
    # Korean joins endings to a root that is mostly two syllables: ABCD → AB ABCD.
    (r"(\p{Hangul}{2})\p{Hangul}+", r" \1 \0"),
)
# R&D, C++ and C# keep their symbols. Any other &, + or # ends a word.
_NAME = r"\b[a-z]{1,2}&[a-z]{1,2}\b|[a-z](?:\+\+|[+#]\B)"
# Only an underscore within a word stays: new_york.
_LOOSE_UNDERSCORES = ((r"(?:^|[ \n])_[_\p{M}]*", " "), (r"_+(?:[ \n]|$)", " "))

_ACCENTS = {
    "grave": "\u0300",
    "acute": "\u0301",
    "circ": "\u0302",
    "tilde": "\u0303",
    "uml": "\u0308",
    "ring": "\u030a",
    "cedil": "\u0327",
}
_TAG_NAME = r"[a-z][\w:-]*"
_ATTRIBUTE = rf"""\s+{_TAG_NAME}\s*=\s*(?:"[^"]*"|'[^']*'|[^\s<>]+)"""
# An attribute without a value may only follow one that has a value, or "x<y and z>w" were a tag.
_TAG = rf"</?{_TAG_NAME}(?:{_ATTRIBUTE}(?:{_ATTRIBUTE}|\s+{_TAG_NAME})*)?\s*/?>"
_HIDDEN = r"<script\b.*?</script>|<style\b.*?</style>|<!--.*?-->|<!doctype[^>]*>"
_BBCODE = r"\[/?(?:b|i|u|url|img|quote|code|color|size|font|list|center|spoiler)(?:=[^\]\n]*)?\]"
_MARKUP = (
    ("&amp;", "&"),
    ("&lt;", "<"),
    ("&gt;", ">"),
    (f"(?is){_HIDDEN}|{_TAG}|{_BBCODE}", " "),
    *((f"&([A-Za-z]){name};", rf"\1{mark}") for name, mark in _ACCENTS.items()),
    ("&szlig;", "ß"),
    (r"&(?:#\w+|[A-Za-z]\w+);", " "),
)
# Few texts have even this much, and the others need no search for markup.
SIGN_OF_MARKUP = r"<[!/A-Za-z]|&#?\w+;|\[[/A-Za-z]"

PATTERNS = {
    1: Patterns(
        markup=(),
        words=(*_LETTERS, (rf"[^{WORD_CHARACTERS} \n]+", " "), *_SCRIPTS),
        symbols="",
    ),
    2: Patterns(
        markup=_MARKUP,
        words=(
            *_LETTERS,
            (rf"({_NAME})|[&+#]", r"\1 "),
            (rf"[^{WORD_CHARACTERS}&+#_ \n]+", " "),
            *_SCRIPTS,
            *_LOOSE_UNDERSCORES,
        ),
        symbols="&+#_",
    ),
}
