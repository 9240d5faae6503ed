"""The topics' scores, and their table in Markdown, with the user's text escaped."""

import re
import string
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.plugins.text.summary_v2 import text_pb

from keras_llda.analysis.scores import coherences, diversity
from keras_llda.analysis.topics import TopicTable
from keras_llda.inspection.board.beliefs import SampleBeliefs
from keras_llda.inspection.board.sample import Sample
from keras_llda.tables.labels import Name
from keras_llda.text.excerpt import excerpt

_CAPTION_LENGTH = 80
_EXAMPLES_BESIDE_WORDS, _EXAMPLES_ALONE = 1, 3
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\ufeff]")
# A backslash protects only some characters in Markdown; a character reference protects any.
_REFERENCES = {ord(mark): f"&#{ord(mark)};" for mark in string.punctuation}


def one_line(value: object) -> str:
    """The start of a text, without tabs, line breaks or other control characters."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return excerpt(_CONTROLS.sub(" ", text[: 10 * _CAPTION_LENGTH]), _CAPTION_LENGTH)


def topic_summaries(
    sample: Sample, beliefs: SampleBeliefs, names: Sequence[Name]
) -> Iterator[Summary]:
    table = topic_table(sample, beliefs, list(names))
    records = table.records()
    columns = {
        "Topic": [_escape(one_line(record["topic"])) for record in records],
        "Name": [_escape(one_line(title)) for title in table.titles],
        "Share": [f"{record['share']:.1%}" for record in records],
    }
    if sample.words is None or not table.numbered_topics:
        del columns["Name"]
    if sample.words is not None:
        top_words = table.top_words()
        shown = np.flatnonzero(pd.Index(sample.words.terms).isin(set().union(*top_words)))
        counts = sample.words.counts[:, shown]
        if not sample.items_are_words:  # Few pairs of words meet within one short item.
            counts = sample.corpus.membership @ counts
        scores = coherences(top_words, sample.words.terms[shown].tolist(), counts)
        columns["NPMI"] = [f"{score:.2f}" for score in scores]
        yield scalar_pb("topics/coherence", scores.mean())
        yield scalar_pb("topics/diversity", diversity(top_words))
    columns["Most typical"] = [_describe(record["words"], record["examples"]) for record in records]
    # TensorBoard squeezes columns until their words break, unless the headers are padded.
    header = [f"&emsp;{name}&emsp;" for name in columns]
    rows = [header, ["---"] * len(columns), *zip(*columns.values(), strict=True)]
    yield text_pb("topics/table", "\n".join(f"| {' | '.join(row)} |" for row in rows))


def topic_table(sample: Sample, beliefs: SampleBeliefs, names: list[Name]) -> TopicTable:
    words, word_counts = [], np.zeros((0, len(names)))
    if sample.words is not None:
        words = sample.words.terms.tolist()
        word_counts = sample.words.counts[beliefs.example_ids].T @ beliefs.in_context
    typical = beliefs.typical(_EXAMPLES_BESIDE_WORDS if words else _EXAMPLES_ALONE)
    return TopicTable(
        names=names,
        first_names=names,
        label_counts=[0] * len(names),
        sizes=beliefs.documents.sum(axis=0).tolist(),
        examples=[
            [one_line(sample.captions[example]) for example in beliefs.example_ids[best]]
            for best in typical
        ],
        words=words,
        word_counts=word_counts,
    )


def _describe(words: list[str], examples: list[str]) -> str:
    heading = [f"**{_escape(', '.join(words))}**"] if words else []
    return "<br>".join([*heading, *map(_escape, examples)])


def _escape(line: str) -> str:
    return line.translate(_REFERENCES)
