"""Finds a text's words as a reader sees them, by ICU's dictionaries where it has no spaces.

Only top words use this. A model's terms must come from its graph, which has no dictionary.
"""

import itertools
from collections import Counter
from collections.abc import Iterator

import regex

from keras_llda.text.languages import is_listed
from keras_llda.text.unspaced import CHARACTER

_RUN = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}\u200c\u200d]*")
_INFLECTED = regex.compile(r".*\p{Hiragana}")
# Hiragana after a lone kanji is a verb's or an adjective's ending, unless it is such a particle.
_ENDING = regex.compile(r"(?![をがはのにでともへや])\p{Hiragana}")
# Two words are one if each has the other beside it in this share of its places.
_LEAST_SHARE, _FEWEST_PLACES = 0.7, 3


def written_words(text: str) -> Iterator[str]:
    """Yields them in no order, and without Japanese particles and inflected words."""
    unspaced = []
    for run in _RUN.findall(text):
        if CHARACTER.search(run):
            unspaced += [*_by_dictionary(run), ""]
        else:
            yield run
    yield from filter(None, _with_compounds(unspaced))


def _by_dictionary(run: str) -> Iterator[str]:
    """Yields "" in place of what is Japanese grammar."""
    from icu4py.breakers import WordBreaker  # Other scripts need not load it.

    # Normalising splits the vowel "am" of Thai and of Lao in two.
    run = run.replace("\u0e4d\u0e32", "\u0e33").replace("\u0ecd\u0eb2", "\u0eb3")
    for word, following in itertools.pairwise([*WordBreaker(run, "und"), ""]):
        is_inflected = _INFLECTED.fullmatch(word) or (len(word) == 1 and _ENDING.match(following))
        yield "" if is_inflected else word


def _with_compounds(words: list[str]) -> Iterator[str]:
    """Joins the words that the dictionary has only apart, such as 机器 and 学习."""
    counts = Counter(words)
    compounds = {
        pair
        for pair, count in Counter(itertools.pairwise(words)).items()
        if count >= max(_FEWEST_PLACES, *(_LEAST_SHARE * counts[word] for word in pair))
        and all(word and not is_listed(word) for word in pair)
    }
    waiting = ""
    for word in words:
        if (waiting, word) in compounds:
            yield waiting + word
            waiting = ""
        else:
            yield waiting
            waiting = word
