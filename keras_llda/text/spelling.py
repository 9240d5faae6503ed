"""Spells terms as the texts do: "straße" for strasse, and 足球队 for the pair 球队."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

import regex

from keras_llda.text.affixes import Affixes
from keras_llda.text.counting import count_terms, prose_of
from keras_llda.text.languages import is_listed
from keras_llda.text.rules import CURRENT_RULES, WordRules
from keras_llda.text.segmenting import written_words
from keras_llda.text.tokenizer import as_bytes, terms_of
from keras_llda.text.unspaced import is_fragment, is_unspaced

_MOST_CHARACTERS = 2_000_000
_KOREAN = regex.compile(r"\p{Hangul}")
# Characters stand for a word that has this share of their places.
_LEAST_SHARE = 0.4


def spellings(
    terms: Collection[str], texts: Iterable[str], rules: WordRules = CURRENT_RULES
) -> dict[str, str]:
    """Has the terms that are written otherwise, and those that may be part of a word.

    A term that stands for no word, or only for a function word or a stop word, has "".
    """
    text = _sample(texts, rules)
    if not text:
        return {}
    counts = Counter(written_words(text))
    forms: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for form, parts in zip(counts, terms_of(counts, rules), strict=True):
        for part in set(parts):
            forms[part][form] += counts[form]
    table = count_terms([text], rules=rules)
    places = dict(zip(table.terms, table.counts.sum(axis=0), strict=True))

    affixes, known, found = Affixes(counts), set(terms), {}
    for term in terms:
        form, count = max(forms[term].items(), key=lambda pair: pair[1], default=(term, 0))
        if is_unspaced(term):
            is_word = count >= _LEAST_SHARE * places.get(term, 1) and not is_fragment(form)
            found[term] = form if is_word else ""
            continue
        if _KOREAN.match(term):  # A root stands for a longer word only if that may be shown.
            form = term if term in counts else form if form in known else ""
        if term not in rules.whole_words and (bare := affixes.bare(form)) != term:
            found[term] = bare

    for (term, form), parts in zip(found.items(), terms_of(found.values()), strict=True):
        if (form != term and is_listed(form)) or not rules.stop_words.isdisjoint(parts):
            found[term] = ""
    return found


def _sample(texts: Iterable[str], rules: WordRules) -> str:
    """Joins some of the texts that are more than ASCII."""
    written = [text for text in dict.fromkeys(texts) if isinstance(text, str)]
    written = [text for text in written if not text.isascii()]
    written = written[:: 1 + sum(map(len, written)) // _MOST_CHARACTERS]
    text = b"\n".join(prose_of(as_bytes(written), rules)).decode()[:_MOST_CHARACTERS]
    return unicodedata.normalize("NFKC", text).replace("İ", "i").lower()
