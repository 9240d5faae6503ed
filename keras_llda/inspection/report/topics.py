"""What the report says about each topic."""

import colorsys
import itertools
import re
from typing import NamedTuple

import numpy as np

from keras_llda.analysis.topics import TopicTable
from keras_llda.inspection.report.results import Results
from keras_llda.tables.labels import Name
from keras_llda.text.excerpt import excerpt

_WORDS, _NEIGHBOURS = 20, 5
_NAME_LENGTH, _WORD_LENGTH = 80, 30
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_GOLDEN_TURN = 0.381966


class Topic(NamedTuple):
    tag: str  # its number, in its address and beside its colour
    name: str  # as in `predicted_topic`
    title: str
    colour: str
    words: list[str]
    documents: int
    items: int
    coherence: float | None
    near: list[tuple[int, float]]  # other topics, with their similarity

    @property
    def caption(self) -> str:
        return f"{self.tag} · {self.title}"


def describe_topics(
    results: Results, similarity: np.ndarray, coherences: np.ndarray
) -> list[Topic]:
    """A coherence is NaN for a topic without a pair to compare."""
    table = results.topic_table
    names, titles = table.merged_names, table.titles
    words = [
        [excerpt(word, _WORD_LENGTH) for word in record["words"]]
        for record in table.records(_WORDS)
    ]
    if results.columns.text is not None:
        coherences = np.where([len(top) > 1 for top in words], coherences, np.nan)
    return [
        Topic(
            tag=tag,
            name=short_name(names[topic]),
            title=short_name(titles[topic]),
            colour=_colour(topic),
            words=words[topic],
            documents=int(results.topic_documents[topic]),
            items=int(results.topic_items[topic]),
            coherence=None if np.isnan(coherences[topic]) else float(coherences[topic]),
            near=_neighbours(topic, similarity[topic]),
        )
        for topic, tag in enumerate(_tags(table))
    ]


def largest_first(topics: list[Topic]) -> list[int]:
    sizes = [(topic.documents, topic.items) for topic in topics]
    return sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True)


def short_name(name: Name) -> str:
    return excerpt(str(name), _NAME_LENGTH)


def _tags(table: TopicTable) -> list[str]:
    """A topic whose name is, or was, a number keeps it. The others take unused numbers."""
    now = [str(name) for name in table.names]
    before = [str(name) for name in table.first_names]
    used = {*now, *before}
    free = (tag for tag in map(str, itertools.count(1)) if tag not in used)
    tags = []
    for name in map(str, table.merged_names):
        first = before[now.index(name)]
        own = [name] if first in now else [name, first]
        numbers = [tag for tag in own if _NUMBER.fullmatch(tag)]
        tags.append(numbers[0] if numbers else next(free))
    return tags


def _colour(topic: int) -> str:
    """Light enough for dark text."""
    hue = (0.58 + topic * _GOLDEN_TURN) % 1
    lightness = (0.74, 0.82, 0.7)[topic % 3]
    channels = colorsys.hls_to_rgb(hue, lightness, 0.62)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def _neighbours(topic: int, similarities: np.ndarray) -> list[tuple[int, float]]:
    others = [int(other) for other in np.argsort(-similarities, kind="stable") if other != topic]
    return [(other, round(float(similarities[other]), 2)) for other in others[:_NEIGHBOURS]]
