"""Names each topic by the phrases that best cover its most telling words.

A name depends only on the topic's own counts and the totals of all, which merging and splitting
other topics leave as they are, unless another topic has the better claim to the same words.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import regex

from keras_llda.analysis.wording import Wording
from keras_llda.tables.labels import Name, name_key

# A word's weight is n_kw p(k | w)^_SPECIFICITY.
_SPECIFICITY = 0.6
# A phrase earns each of its words' weight, times (its share of the word's texts)^_SUPPORT.
_SUPPORT, _LEAST_SHARE = 0.2, 0.04
# Factors on what a name earns: for a function word, for a comma, and for being a single word.
_LINK, _COMMA, _LONE_WORD = 0.95, 0.72, 0.6
_STARTS, _NEARLY = 6, 0.85
# English words that say little of any subject, and the factor on their weight. Model-written.
_LIGHT_WORDS = (
    "able actually ago article ask based came come coming doing getting going gone good got gotten "
    "help keeps kind know let look looking make making maybe need needed people possible really "
    "lately recently said say sure tell thing things think tried try trying use used using "
    "want wanted way went writes wrote yesterday"
)
_LIGHT = 0.05
_WORDS_WEIGHED, _PHRASES_WEIGHED = 24, 150
_MOST_WORDS, _MOST_TELLING_WORDS = 5, 3
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}+#]+")


class _Part(NamedTuple):
    """A word or a phrase, as part of a name."""

    text: str
    earnings: dict[str, float]  # for each of its singular words

    @property
    def worth(self) -> float:
        return sum(self.earnings.values())


def distinct_titles(
    ids: Sequence[Name],
    is_numbered: Sequence[bool],
    written: Sequence[str | None],
    wording: Wording,
    counts: np.ndarray,
) -> list[str]:
    """Returns a title for each topic. No two that are made here have the same words.

    Args:
        is_numbered: Whether an id needs a name. Any other is its own title.
        written: The title that each topic was given, if any.
        counts: n_kw, [topics, words].
    """
    titles = {t: str(ids[t]) for t in range(len(ids)) if not (is_numbered[t] or written[t])}
    taken = {_words_in(title, wording) for title in titles.values()}
    totals, sizes = counts.sum(axis=0) + 1e-9, counts.sum(axis=1)
    # Written titles choose first, and then the larger topics.
    for topic in sorted(range(len(ids)), key=lambda topic: (not written[topic], -sizes[topic])):
        if topic in titles:
            continue
        parts = _parts(wording, counts[topic], totals)
        for title in _proposals(ids[topic], written[topic], parts):
            if (words := _words_in(title, wording)) not in taken:
                titles[topic] = title
                taken.add(words)
                break
    return [titles[topic] for topic in range(len(ids))]


def _words_in(title: str, wording: Wording) -> frozenset[str]:
    """What titles share if they differ only in order, number, case or function words."""
    words = [wording.singular(word) for word in _WORD.findall(name_key(title))]
    return frozenset([word for word in words if word not in wording.links] or [title])


def _proposals(number: Name, written: str | None, parts: list[_Part]) -> Iterator[str]:
    """Yields titles without end, the best first."""
    if written:
        yield written
        yield from (
            f"{written} ({p.text})" for p in _further(_WORD.findall(written.lower()), parts)
        )
    elif parts:
        names = sorted((_grown(part, parts) for part in parts[:_STARTS]), key=_score, reverse=True)
        name = names[0]
        yield _text(_as_phrase(name, parts))
        # Another topic has that name: take one nearly as good, change the last part, or add one.
        yield from (_text(other) for other in names if _score(other) > _NEARLY * _score(name))
        for kept in filter(None, [name[:-1], name]):
            further = _further([word for part in kept for word in part.earnings], parts)
            yield from (_text([*kept, p]) for p in further if _fits([*kept, p], spare=1))
        yield from (_text(_grown(part, parts)) for part in parts[1:])
    yield f"topic {number}"
    yield from (f"topic {number} ({count})" for count in itertools.count(2))


def _parts(wording: Wording, counts: np.ndarray, totals: np.ndarray) -> list[_Part]:
    """Returns a topic's most telling words and phrases, the best first."""
    scores = counts * (counts / totals) ** _SPECIFICITY
    best = [wording.terms[row] for row in _largest(scores * wording.is_word, _WORDS_WEIGHED)]
    words = list(dict.fromkeys(map(wording.singular, wording.distinct(best))))

    # Phrases with the same words count as one: "lost my card", "card is lost".
    variants: defaultdict[frozenset[str], list[str]] = defaultdict(list)
    for row in _largest(scores * ~wording.is_word, _PHRASES_WEIGHED):
        phrase = wording.singular(wording.terms[row])
        if phrase not in (same := variants[frozenset(wording.parts[phrase])]):
            same.append(phrase)
    sizes = {word: wording.count(word, counts) for word in set(words).union(*variants)}
    weights = {w: n * (n / wording.count(w, totals)) ** _SPECIFICITY for w, n in sizes.items()}
    for word in weights.keys() & wording.singular(_LIGHT_WORDS).split():
        weights[word] *= _LIGHT

    parts = [_Part(wording.written(wording.commonest(w, counts)), {w: weights[w]}) for w in words]
    for own, phrases in variants.items():
        count, phrase = max((wording.count(phrase, counts), phrase) for phrase in phrases)
        text = wording.written(wording.commonest(phrase, counts))
        if len(own) == 1:  # "top up", where the word is mostly written so
            [word] = own
            if count > sizes[word] / 2:
                parts.insert(0, _Part(text, {word: weights[word]}))
            continue
        count = sum(wording.count(phrase, counts) for phrase in phrases)
        shares = {word: min(count / (sizes[word] + 1e-9), 1) for word in sorted(own)}
        if min(shares.values()) >= _LEAST_SHARE:
            brevity = _LINK ** (len(phrase.split()) - len(own))
            earnings = {w: brevity * weights[w] * share**_SUPPORT for w, share in shares.items()}
            parts.append(_Part(text, earnings))
    return sorted(parts, key=lambda part: -part.worth)


def _largest(scores: np.ndarray, count: int) -> list[int]:
    """The rows of the largest positive scores, in order."""
    least = np.partition(scores, -count)[-count] if len(scores) > count else 0
    rows = np.flatnonzero((scores >= least) & (scores > 0))
    return rows[np.argsort(-scores[rows], kind="stable")[:count]].tolist()


def _score(name: list[_Part]) -> float:
    """What a name earns, less for each comma. One word alone is seldom a name."""
    is_one_word = len(name) == 1 and len(name[0].earnings) == 1
    cost = _LONE_WORD if is_one_word else _COMMA ** (len(name) - 1)
    return cost * sum(part.worth for part in name)


def _grown(first: _Part, parts: list[_Part]) -> list[_Part]:
    """Adds parts while they make the name better."""
    name = [first]
    while True:
        words = [word for part in name for word in part.earnings]
        part = next((part for part in _further(words, parts) if _fits([*name, part])), None)
        if part is None or _score([*name, part]) <= _score(name):
            return name
        name.append(part)


def _as_phrase(name: list[_Part], parts: list[_Part]) -> list[_Part]:
    """A phrase of the same words reads better: "payment is pending" for "pending, payment"."""
    words = {word for part in name for word in part.earnings}
    return next(([part] for part in parts if part.earnings.keys() == words), name)


def _further(words: list[str], parts: list[_Part]) -> Iterator[_Part]:
    """Yields the parts that repeat none of the words."""
    for part in parts:
        if not any(_are_akin(*pair) for pair in itertools.product(words, part.earnings)):
            yield part


def _are_akin(word: str, other: str) -> bool:
    """Whether two words differ only in their affixes, as "verify" and "verification" do."""
    shorter = min(len(word), len(other))
    root = min(shorter, max(3, shorter - 2))
    return word[:root] == other[:root] or (shorter > 3 and (word in other or other in word))


def _fits(name: list[_Part], spare: int = 0) -> bool:
    telling = sum(len(part.earnings) for part in name)
    return telling <= _MOST_TELLING_WORDS + spare and len(_text(name).split()) <= _MOST_WORDS


def _text(name: list[_Part]) -> str:
    return ", ".join(part.text for part in sorted(name, key=lambda part: -part.worth))
