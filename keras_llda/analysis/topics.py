"""What a model's topics held in its training data."""

import dataclasses
import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from keras_llda.analysis.titles import distinct_titles
from keras_llda.analysis.wording import Wording
from keras_llda.common.checks import check_count
from keras_llda.common.errors import InputError
from keras_llda.tables.labels import Name, as_name, name_key, numbered
from keras_llda.tables.names import listed

RANKINGS = ("relevance", "probability")
# Relevance is ln n_kw − 0.4 ln n_w: λ = 0.6 in Sievert and Shirley (2014).
_FREQUENCY_DISCOUNT = 0.4
# A word describes a topic only if it is this much more common there than in the corpus.
_LEAST_LIFT = 1.2
# Several terms may stand for one written word.
_TERMS_A_WORD = 6
_CHANGED_BY_SPLIT = "first_names", "label_counts", "sizes", "examples", "unsaved_examples"


@dataclasses.dataclass(frozen=True, eq=False)
class TopicTable:
    """Each of the network's K topics. Those that share a name are reported as one."""

    names: list[Name]
    first_names: list[Name]  # before any renaming, so that the training labels still apply
    label_counts: list[int]  # 0 for a discovered topic
    sizes: list[float]  # numbers of documents
    examples: list[list[str]]  # the most typical first
    words: list[str]  # and phrases, which have spaces
    word_counts: np.ndarray  # n_kw, the expected number of texts with the word, [words, K]
    # How the texts write a word. A pair of characters stands for the word that it is part of.
    spellings: dict[str, str] = dataclasses.field(default_factory=dict)
    earlier_names: list[list[Name]] = dataclasses.field(default_factory=list)  # of each renaming
    before_splits: list[dict[str, list]] = dataclasses.field(default_factory=list)
    # Examples that are shown until the model is saved. Those in `examples` are saved with it.
    unsaved_examples: list[list[str]] = dataclasses.field(default_factory=list)
    # What `name_topics` was given, by the topic's `name_key`. It outlasts the topic, for an undo.
    written_titles: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def merged_names(self) -> list[Name]:
        return list(dict.fromkeys(self.names))

    @property
    def numbers(self) -> dict[str, int]:
        """The topic that each `name_key` means, counted before merging."""
        return numbered(self.first_names) | numbered(self.names)

    @property
    def class_numbers(self) -> dict[str, int]:
        """The merged topic that each `name_key` names. A discovered topic's number is no class."""
        merged, numbers = self.merged_numbers.tolist(), {}
        for names in (self.first_names, self.names):
            for name, count, number in zip(names, self.label_counts, merged, strict=True):
                if count > 0 or isinstance(name, str):
                    numbers[name_key(name)] = number
        titled = self.written_titles.items()
        return {name_key(title): numbers[key] for key, title in titled if key in numbers} | numbers

    @property
    def merged_numbers(self) -> np.ndarray:
        """The position of each topic in `merged_names`."""
        positions = numbered(self.merged_names)
        return np.array([positions[name_key(name)] for name in self.names])

    @property
    def merged_sizes(self) -> np.ndarray:
        """The number of training documents of each of `merged_names`."""
        return np.bincount(self.merged_numbers, self.sizes)

    @property
    def numbered_topics(self) -> list[Name]:
        """Those of `merged_names` that are only numbers: no labels, and no names from the user."""
        topics = zip(self.names, self.first_names, self.label_counts, strict=True)
        labels = {name for name, first, count in topics if count > 0 and name == first}
        return [n for n in self.merged_names if n not in labels and name_key(n).isdecimal()]

    @functools.cached_property
    def titles(self) -> list[str]:
        """What a reader is shown for each of `merged_names`. No two are the same."""
        names, unnamed = self.merged_names, set(self.numbered_topics)
        written = [self.written_titles.get(name_key(name)) for name in names]
        if not (unnamed or any(written)):
            return list(map(str, names))
        is_numbered = [name in unnamed for name in names]
        return distinct_titles(names, is_numbered, written, self._wording, self._merged_counts())

    @functools.cached_property
    def _wording(self) -> Wording:
        return Wording(self.words, self.spellings)

    def _merged_counts(self) -> np.ndarray:
        """[merged topics, words]"""
        ones, topics = np.ones(len(self.names), np.float32), np.arange(len(self.names))
        return sparse.csr_array((ones, (self.merged_numbers, topics))) @ self.word_counts.T

    def top_words(self, top: int = 10, ranking: str = "relevance") -> list[list[str]]:
        """Single terms as the model has them, for scores. `records` has them for a reader."""
        check_count("top", top)
        if ranking not in RANKINGS:
            raise InputError(f"ranking must be {' or '.join(RANKINGS)}. Received: {ranking!r}")
        rows = np.flatnonzero(self._wording.is_word)
        totals, result = self.word_counts.sum(axis=1)[rows] + 1e-9, []
        for counts in self._merged_counts()[:, rows]:
            if ranking == "relevance":
                scores = counts / totals**_FREQUENCY_DISCOUNT
            else:  # p(topic | word), Appendix I. The 1 keeps a word seen once off the top.
                scores = counts / (totals + 1)
            share = counts.sum() / max(totals.sum(), 1e-9)
            telling = np.flatnonzero(counts / totals > min(_LEAST_LIFT * share, (1 + share) / 2))
            best = telling[np.argsort(-scores[telling], kind="stable")[:top]]
            result.append([self.words[row] for row in rows[best]])
        return result

    def records(self, top: int = 10, ranking: str = "relevance") -> list[dict[str, Any]]:
        records, ranked = [], self.top_words(_TERMS_A_WORD * check_count("top", top), ranking)
        examples, counts = _joined(self.examples, self.unsaved_examples), self._merged_counts()
        for number, name in enumerate(self.merged_names):
            parts = [topic for topic, other in enumerate(self.names) if other == name]
            records.append(
                {
                    "topic": name,
                    "name": self.titles[number],
                    "share": sum(self.sizes[topic] for topic in parts) / sum(self.sizes),
                    "words": self._wording.shown(ranked[number], counts[number], top),
                    "examples": _interleave([examples[topic] for topic in parts]),
                }
            )
        return records

    @functools.cached_property
    def captions(self) -> list[str]:
        """Each merged topic's id and, where that says more, its title: "3: exchange rate"."""
        return [
            str(name) if title in (str(name), f"topic {name}") else f"{name}: {title}"
            for name, title in zip(self.merged_names, self.titles, strict=True)
        ]

    def listed(self, topics: Sequence[Name]) -> str:
        """Some topics for a message."""
        captions = dict(zip(self.merged_names, self.captions, strict=True))
        return listed([name if captions[name] == str(name) else captions[name] for name in topics])

    def renamed(self, changes: Mapping[Name, Name]) -> Self:
        if not isinstance(changes, Mapping):
            raise InputError(f"Give the names as {{old: new}}. Received: {changes!r:.80}")
        current, wanted = self.merged_names, {}
        for old, new in changes.items():
            if (name := as_name(new)) is None:
                raise InputError(f"The new name of {old!r} is empty.")
            wanted[name_key(current[self.number_of(old)])] = name
        names = [wanted.get(name_key(name), name) for name in self.names]
        # Names that differ only as labels may, such as 3 and "3", are one name.
        first = numbered(names)
        if len(first) < 2:
            raise InputError("That would merge all topics into one. Keep at least two.")
        names = [names[first[name_key(name)]] for name in names]
        return dataclasses.replace(
            self, names=names, earlier_names=[*self.earlier_names, self.names]
        )

    def before_renaming(self) -> Self:
        """Undoes the last renaming. Format 1 has only the first names, so there it undoes all."""
        if self.was_just_split:
            advice = "Take that back first, with undo."
            advice = advice if self.before_splits else "Further training has made it final."
            raise InputError(f"The last change was a split. {advice}")
        if not self.earlier_names and self.names == self.first_names:
            raise InputError(
                "No topic has been renamed, merged or split, so there is nothing to undo."
            )
        *earlier, names = self.earlier_names or [self.first_names]
        return dataclasses.replace(self, names=names, earlier_names=earlier)

    def number_of(self, topic: Name) -> int:
        """The position in `merged_names` of a topic's id, or else of its title."""
        numbers = numbered(self.titles) | numbered(self.merged_names)
        if name_key(topic) not in numbers:
            known = self.listed(self.merged_names)
            raise InputError(f"There is no topic {topic!r}. There are {known}.")
        return numbers[name_key(topic)]

    def unused_numbers(self) -> Iterator[int]:
        """Ids for new topics, above all that the model has or has had."""
        had = self.names, self.first_names, self.written_titles, *self.earlier_names
        keys = map(name_key, itertools.chain(*had))
        numbers = [int(key) for key in keys if re.fullmatch("[0-9]{1,15}", key)]
        return itertools.count(1 + max(len(self.first_names) - 1, *numbers, 1))

    @property
    def was_just_split(self) -> bool:
        return bool(self.earlier_names) and len(self.earlier_names[-1]) < len(self.names)

    def remembering_split(self) -> Self:
        """Keeps what `before_split` needs."""
        kept = {name: getattr(self, name) for name in _CHANGED_BY_SPLIT}
        history = [*self.earlier_names, self.names]
        return dataclasses.replace(
            self, earlier_names=history, before_splits=[*self.before_splits, kept]
        )

    def before_split(self, word_counts: np.ndarray) -> Self:
        """Undoes the last split, and any renaming since."""
        *earlier, names = (own for own in self.earlier_names if len(own) < len(self.names))
        *splits, last = self.before_splits
        kept: dict[str, Any] = {"unsaved_examples": []} | last
        return dataclasses.replace(
            self,
            names=names,
            earlier_names=earlier,
            before_splits=splits,
            word_counts=word_counts,
            **kept,
        )

    def with_unsaved_examples(self) -> Self:
        empty: list[list[str]] = [[] for _ in self.names]
        return dataclasses.replace(self, examples=empty, unsaved_examples=self.examples)

    def __add__(self, other: Self) -> Self:
        """Adds what the same topics held in further documents."""
        words = {word: row for row, word in enumerate(dict.fromkeys(self.words + other.words))}
        counts = np.zeros((len(words), len(self.names)), dtype=np.float32)
        for table in (self, other):
            counts[[words[word] for word in table.words]] += table.word_counts
        return dataclasses.replace(
            self,
            label_counts=np.add(self.label_counts, other.label_counts).tolist(),
            sizes=np.add(self.sizes, other.sizes).tolist(),
            examples=_joined(self.examples, other.examples),
            unsaved_examples=_joined(self.unsaved_examples, other.unsaved_examples),
            words=list(words),
            word_counts=counts,
            spellings=other.spellings | self.spellings,
        )


def _joined(first: list[list[str]], second: list[list[str]]) -> list[list[str]]:
    """Joins each topic's examples. Either may have no topics at all."""
    if not (first and second):
        return first or second
    return [_interleave(pair) for pair in zip(first, second, strict=True)]


def _interleave(rankings: Sequence[list[str]]) -> list[str]:
    """Takes from each ranking in turn, as many as the longest holds."""
    turns = itertools.chain.from_iterable(itertools.zip_longest(*rankings))
    return list(dict.fromkeys(filter(None, turns)))[: max(map(len, rankings))]


def topics_chosen(count: int, others: list[int], setting: str) -> str:
    """Tells the user which number of topics was chosen, and which others suit the data."""
    others_too = f" Also worth trying: {setting} {' or '.join(map(str, sorted(others)))}."
    return f"Chose {count} topics." + (others_too if others else "")
