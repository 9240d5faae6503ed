"""Everything that a report counts over all rows."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_llda.data.columns import Columns
from keras_llda.data.corpus import UNKNOWN
from keras_llda.data.tables import find_column
from keras_llda.fitted import Fitted
from keras_llda.inspection.report.dates import read_dates
from keras_llda.inspection.report.labels import Comparison, compare_with_labels
from keras_llda.inspection.report.similarity import map_positions, topic_similarity
from keras_llda.inspection.report.survey import Survey, commonest_pairs
from keras_llda.inspection.report.timeline import Timeline, make_timeline
from keras_llda.inspection.report.topics import Topic, describe_topics

_MOVES = 8


class Context(NamedTuple):
    """What context did to the items."""

    changed: int
    moves: list[tuple[int, int, int]]  # the topic alone, the topic in context, and how often
    mended: int | None  # None unless items have labels that name topics
    spoilt: int | None


class Findings(NamedTuple):
    survey: Survey
    topics: list[Topic]
    positions: np.ndarray  # on the map, [topics, 2]
    context: Context | None
    comparison: Comparison | None
    timeline: Timeline | None

    @property
    def largest_first(self) -> list[int]:
        sizes = [(topic.documents, topic.items) for topic in self.topics]
        return sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True)


def gather(fitted: Fitted, frame: pd.DataFrame, columns: Columns, date: str | None) -> Findings:
    # First, so that a mistake in the dates is reported before the long work.
    dates = None if date is None else read_dates(frame[find_column(frame, date)])
    survey = Survey(fitted, frame, columns)
    similarity = topic_similarity(survey)
    return Findings(
        survey=survey,
        topics=describe_topics(survey, similarity),
        positions=map_positions(similarity),
        context=None if survey.kind == "rows" else _context(survey),
        comparison=compare_with_labels(survey),
        timeline=dates and make_timeline(dates, survey.row_topics, survey.num_topics),
    )


def _context(survey: Survey) -> Context:
    changed = survey.changed
    before, after = survey.alone.topics[changed], survey.items.topics[changed]
    labels, mended, spoilt = survey.corpus.item_labels, None, None
    if survey.labels_are_topics and (labels != UNKNOWN).any():
        mended, spoilt = (int((topics == labels[changed]).sum()) for topics in (after, before))
    return Context(len(before), commonest_pairs(before, after, _MOVES), mended, spoilt)
