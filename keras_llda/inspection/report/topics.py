"""What the report says about each topic."""

import colorsys
import itertools
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from keras_llda.data.corpus import UNKNOWN
from keras_llda.data.labels import Name
from keras_llda.evaluation.topics import TopicTable
from keras_llda.inspection.report.survey import Survey
from keras_llda.training.summary import excerpt

_WORDS, _NEIGHBOURS = 20, 5
_NAME_LENGTH, _WORD_LENGTH = 80, 30
_GOLDEN_TURN = 0.381966


class Topic(NamedTuple):
    tag: str  # a number that goes wherever the colour does, as 40 colours cannot be told apart
    title: str
    colour: str
    words: list[str]
    documents: int
    items: int
    coherence: float | None
    near: list[tuple[int, float]]  # other topics, with their similarity


def describe_topics(survey: Survey, similarity: np.ndarray) -> list[Topic]:
    names = survey.fitted.names
    words = [
        [excerpt(word, _WORD_LENGTH) for word in record["words"]]
        for record in survey.fitted.topics.records(_WORDS)
    ]
    documents = survey.count(survey.documents.topics)
    items = survey.count(survey.items.topics)
    coherences = _coherences(survey, words)
    return [
        Topic(
            tag=tag,
            title=_title(names[topic], tag, words[topic]),
            colour=_colour(topic),
            words=words[topic],
            documents=int(documents[topic]),
            items=int(items[topic]),
            coherence=None if np.isnan(coherences[topic]) else float(coherences[topic]),
            near=_neighbours(topic, similarity[topic]),
        )
        for topic, tag in enumerate(_tags(survey.fitted.topics))
    ]


def short_name(name: Name) -> str:
    return excerpt(str(name), _NAME_LENGTH)


def _tags(table: TopicTable) -> list[str]:
    """A topic keeps a small number that it has, or had, as its name. Others take unused ones."""
    now, before = [*map(str, table.names)], [*map(str, table.first_names)]
    used = {*now, *before}
    free = (tag for tag in map(str, itertools.count(1)) if tag not in used)
    tags = []
    for name in map(str, table.merged_names):
        first = before[now.index(name)]
        own = [name] if first in now else [name, first]
        tags.append(next((n for n in own if n.isdecimal() and len(n) <= 3), None) or next(free))
    return tags


def _title(name: Name, tag: str, words: list[str]) -> str:
    return short_name(name) if str(name) != tag else " ".join(words[:3]) or f"Topic {tag}"


def _colour(topic: int) -> str:
    """Light enough for dark text."""
    hue, lightness = (0.58 + topic * _GOLDEN_TURN) % 1, (0.74, 0.82, 0.7)[topic % 3]
    return (
        "#" + bytes(round(255 * part) for part in colorsys.hls_to_rgb(hue, lightness, 0.62)).hex()
    )


def _neighbours(topic: int, similarities: np.ndarray) -> list[tuple[int, float]]:
    others = [int(other) for other in np.argsort(-similarities, kind="stable") if other != topic]
    return [(other, round(float(similarities[other]), 2)) for other in others[:_NEIGHBOURS]]


def _coherences(survey: Survey, words: list[list[str]]) -> np.ndarray:
    """NaN for a topic without a pair to compare."""
    if survey.material.terms is not None:
        has_pair = [len(top) > 1 for top in words]
        return np.where(has_pair, survey.fitted.coherences(survey.material), np.nan)
    return _mean_cosines(survey)


def _mean_cosines(survey: Survey) -> np.ndarray:
    """The mean cosine over all pairs of each topic's vectors, from the length of their sum."""
    present = np.flatnonzero(survey.alone.topics != UNKNOWN)
    topics, vectors = survey.items.topics[present], survey.corpus.items[present]
    vectors -= vectors.mean(axis=0)
    members = sparse.csr_array(
        (np.ones(len(topics), np.float32), (topics, np.arange(len(topics)))),
        shape=(survey.num_topics, len(topics)),
    )
    sums, sizes = members @ normalize(vectors, copy=False), survey.count(topics)
    pairs = np.where(sizes > 1, sizes * (sizes - 1), np.nan)
    return np.clip((np.square(sums, dtype=float).sum(axis=1) - sizes) / pairs, -1, 1)
