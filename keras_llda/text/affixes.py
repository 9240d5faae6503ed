"""Takes off the particles that Korean, Arabic and Hebrew join to their words, for top words.

A word's first or last letters may only look like a particle, so the texts' other words decide.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

import regex

_KOREAN = regex.compile(r"\p{Hangul}+")
# What follows only a noun: particles, the copula, and the verbs that make a noun a verb.
_AFTER_A_NOUN = regex.compile(
    "를|에|에[서게는도].*|으로.*|로[는서써부].*|[와과][의는]|부터.*|까지.*|보다|처럼|마다"
    "|들(?:[이은을의에과도로만].*)?|이[다고며었].*|이라[고는면]|입니.+|적[인으이].*"
    "|[하되][다고는며면여어었였기게지도려겠세십].*|[했됐].+|[합됩]니.+|[한된]다.*|해[서야도왔].*"
    "|시[키켜켰킬킨].*"
)
# Particles that many nouns end in by chance, and those that verbs have too.
_LIKE_A_NOUN = regex.compile("[이가의로도과와만해함한된할될인]|이나|이란")
_LIKE_A_VERB = regex.compile("[은는을]")
_VERB = regex.compile(
    ".+(?:[는은던른]|[으아어여해]서|[아어여][야진]|지만|도록|[세어아예에]요)|..+[을운며면게져려워킨킬릴]"
    "|.*[었았였했있없않겠같많].*|.+[는니한된온간진린인]다.*|아니.+"
)
# Arabic's "and", "with" and "for" before its article, which stays, as words are cited with it.
_PREFIX = regex.compile("[وف]?[بك]?(?=ال...)|[وف]?ل(?=ل...)")
# The same without an article, and Hebrew's.
_POSSIBLE_PREFIX = regex.compile("[وفبل](?=...)|[והבלמשכ](?=...)")
# What is left of a long Arabic word is hardly ever another by chance.
_LONG_ARABIC = regex.compile(r"\p{Arabic}{5,}")


class Affixes:
    """Knows how often the texts write each word."""

    def __init__(self, counts: Counter[str]) -> None:
        self._counts = counts
        self._endings: defaultdict[str, set[str]] = defaultdict(set)
        for word in filter(_KOREAN.fullmatch, counts):
            for stem, ending in _with_particles(word):
                self._endings[stem].add(ending)

    def bare(self, word: str) -> str:
        """Returns the word without its particles, or "" if it is an inflected Korean verb."""
        if _KOREAN.fullmatch(word):
            return self._noun(word)
        if prefix := _PREFIX.match(word):
            rest = word[prefix.end() :]
            return rest if rest.startswith("ال") else "ا" + rest
        if not _POSSIBLE_PREFIX.match(word):
            return word
        rest = word[1:]
        least = 0 if _LONG_ARABIC.fullmatch(word) else self._counts[word]
        return self.bare(rest) if self._counts[rest] + self._counts["ال" + rest] > least else word

    def _noun(self, word: str) -> str:
        splits = list(_with_particles(word))
        for stem, ending in splits:
            if len(stem) > 1 and _AFTER_A_NOUN.fullmatch(ending):
                return stem
        if self._takes_particles(word):
            return word
        for stem, ending in splits:
            is_elsewhere = self._counts[stem] > 0 or len(self._endings[stem]) > 1
            is_likely = len(stem) > 1 and is_elsewhere and not _VERB.fullmatch(stem)
            if is_likely or self._takes_particles(stem, ending):
                return stem
        is_inflected = _VERB.fullmatch(word) or any(_AFTER_A_NOUN.fullmatch(e) for _, e in splits)
        return "" if is_inflected else word

    def _takes_particles(self, stem: str, besides: str = "") -> bool:
        endings = self._endings.get(stem, set()) - {besides}
        return any(map(_AFTER_A_NOUN.fullmatch, endings)) or len(endings) > 2


def _with_particles(word: str) -> Iterator[tuple[str, str]]:
    """Yields each way to read a Korean word as a stem and a particle, the shortest stem first."""
    for cut in range(1, len(word)):
        ending = word[cut:]
        if any(kind.fullmatch(ending) for kind in (_AFTER_A_NOUN, _LIKE_A_NOUN, _LIKE_A_VERB)):
            yield word[:cut], ending
