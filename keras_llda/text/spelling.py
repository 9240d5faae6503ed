"""Spells terms as the texts do: "straße" for strasse, and 机器学习 for the pair 器学."""

import itertools
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

import regex

from keras_llda.text.tokenizer import terms_of
from keras_llda.text.unspaced import CHARACTER, is_unspaced

_MOST_CHARACTERS = 2_000_000
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}\u200c\u200d]*")
_AFTER = regex.compile(rf"(?!\p{{Hiragana}}){CHARACTER.pattern}")
_BEFORE = regex.compile(f"(?r){_AFTER.pattern}")
_KOREAN = regex.compile(r"\p{Hangul}")
# A pair grows by a neighbour that it has in this share of its places.
_LEAST_SHARE, _FEWEST_PLACES, _MOST_PLACES = 0.7, 3, 100
_MOST_GROWTH = 6


def spellings(terms: Collection[str], texts: Iterable[str]) -> dict[str, str]:
    """Has the terms that are written otherwise, and those that may be part of a word."""
    written = [
        text for text in dict.fromkeys(texts) if isinstance(text, str) and not text.isascii()
    ]
    written = written[:: 1 + sum(map(len, written)) // _MOST_CHARACTERS]
    text = unicodedata.normalize("NFKC", "\n".join(written)[:_MOST_CHARACTERS])
    found = _commonest_forms(terms, text)
    found |= {term: _grown(term, text) for term in terms if is_unspaced(term)}
    # Normalising splits the vowel "am" of Thai and of Lao in two.
    return {
        term: form.replace("\u0e4d\u0e32", "\u0e33").replace("\u0ecd\u0eb2", "\u0eb3")
        for term, form in found.items()
    }


def _commonest_forms(terms: Collection[str], text: str) -> dict[str, str]:
    counts = Counter(_WORD.findall(text.replace("İ", "i").lower()))
    forms = [form for form in counts if not CHARACTER.search(form)]
    by_term: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for form, parts in zip(forms, terms_of(forms), strict=True):
        for part in parts:
            by_term[part][form] += counts[form]
    found = {}
    for term in filter(by_term.__contains__, terms):
        form = by_term[term].most_common(1)[0][0]
        if _KOREAN.match(term):  # A root that also stands alone is a word.
            found[term] = term if term in counts else form
        elif form != term and not _KOREAN.search(form):
            found[term] = form
    return found


def _grown(term: str, text: str) -> str:
    places = [m.span() for m in itertools.islice(regex.finditer(term, text), _MOST_PLACES)]
    least = max(_LEAST_SHARE * len(places), _FEWEST_PLACES)
    for _ in range(_MOST_GROWTH):
        longer = defaultdict(list)
        for start, end in places:
            if after := _AFTER.match(text, end):
                longer[text[start : after.end()]].append((start, after.end()))
            if before := _BEFORE.match(text, 0, start):
                longer[text[before.start() : end]].append((before.start(), end))
        best = max(longer, key=lambda form: len(longer[form]), default=None)
        if best is None or len(longer[best]) < least:
            break
        term, places = best, longer[best]
    return term
