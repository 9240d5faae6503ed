"""Goes through a table's parts, and gathers all that the page needs."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_llda.analysis.part import Part
from keras_llda.analysis.topics import TopicTable
from keras_llda.inference.tables import TableReader
from keras_llda.inspection.report.cosines import Cosines
from keras_llda.inspection.report.results import Results
from keras_llda.inspection.report.shortlist import Shortlist
from keras_llda.inspection.report.similarity import ItemSample
from keras_llda.inspection.report.timeline import DatedTopics, Timeline
from keras_llda.tables.names import find_column


class Survey(NamedTuple):
    results: Results
    shortlist: Shortlist
    similarity: np.ndarray  # [topics, topics]
    coherences: np.ndarray  # [topics]
    timeline: Timeline | None


def survey(
    reader: TableReader, topics: TopicTable, frames: Iterable[pd.DataFrame], date: str | None
) -> Survey:
    results, has_texts = Results(reader, topics), reader.columns.text is not None
    shortlist, dated = Shortlist(results), DatedTopics()
    sample, cosines = ItemSample(results.num_topics), Cosines(results.num_topics)
    for part in results.labels.read(frames, with_items=True):
        if date is not None:  # First, so that a mistake in the dates comes before the predictions.
            moments = dated.reader.read(part.frame[find_column(part.frame, date)])
            dated.add(moments, _row_topics(results, part))
        results.add(part)
        shortlist.add(part)
        sample.add(part)
        if not has_texts:
            cosines.add(part)
    timeline = None if date is None else Timeline(dated, results.num_topics)
    coherences = results.word_pairs.coherences() if has_texts else cosines.means(reader, frames)
    return Survey(results, shortlist, sample.similarity(), coherences, timeline)


def _row_topics(results: Results, part: Part) -> np.ndarray:
    """The topic of each row, in the frame's order."""
    if results.columns.group_by is None:
        return part.documents.topics
    return part.items.topics[np.argsort(part.corpus.rows)]
