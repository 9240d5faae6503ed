"""Goes through a table's parts, and gathers all that the page needs."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_llda.analysis.part import Part
from keras_llda.analysis.profile import Profile
from keras_llda.analysis.shares import GroupShares
from keras_llda.analysis.trained import Trained
from keras_llda.analysis.tree import Tree
from keras_llda.inference.tables import TableReader
from keras_llda.inspection.report import Request
from keras_llda.inspection.report.cosines import Cosines
from keras_llda.inspection.report.flagged import Flagged
from keras_llda.inspection.report.groups import Groups
from keras_llda.inspection.report.listing import Listing, choose_listing
from keras_llda.inspection.report.reasons import add_reasons
from keras_llda.inspection.report.results import Results
from keras_llda.inspection.report.shortlist import Shortlist
from keras_llda.inspection.report.similarity import ItemSample
from keras_llda.inspection.report.timeline import DatedTopics, Timeline
from keras_llda.inspection.report.tree import nested_topics
from keras_llda.tables.names import find_column


class Survey(NamedTuple):
    results: Results
    shortlist: Shortlist
    similarity: np.ndarray  # [topics, topics]
    coherences: np.ndarray  # [topics]
    listing: Listing
    tree: Tree | None
    timeline: Timeline | None
    groups: Groups | None
    changes: pd.DataFrame | None


def survey(
    reader: TableReader, trained: Trained, frames: Iterable[pd.DataFrame], request: Request
) -> Survey:
    topics, (review, date, by, compare) = trained.topics, request
    results, has_texts = Results(reader, topics), reader.columns.text is not None
    shortlist, dated = Shortlist(results, Flagged(review, results.has_images)), DatedTopics()
    sample, cosines = ItemSample(results.num_topics), Cosines(results.num_topics)
    shares, profile = GroupShares(topics, by), Profile(topics)
    for part in results.labels.read(frames, with_items=True):
        if date is not None:  # First, so that a mistake in the dates comes before the predictions.
            moments = dated.reader.read(part.frame[find_column(part.frame, date)])
            dated.add(moments, _row_topics(results, part))
        if by is not None:
            shares.add(part)
        if compare is not None:
            profile.add(part)
        results.add(part)
        shortlist.add(part)
        sample.add(part)
        if not has_texts:
            cosines.add(part)
    listing = choose_listing(shortlist)
    add_reasons(reader, frames, listing, shortlist.excerpts)
    return Survey(
        results,
        shortlist,
        sample.similarity(),
        results.word_pairs.coherences() if has_texts else cosines.means(reader, frames),
        listing,
        nested_topics(trained),
        timeline=None if date is None else Timeline(dated, results.num_topics),
        groups=None if by is None else Groups(by, shares.frame(), results.num_topics),
        changes=None if compare is None else compare(profile),
    )


def _row_topics(results: Results, part: Part) -> np.ndarray:
    """The topic of each row, in the frame's order."""
    if results.columns.group_by is None:
        return part.documents.topics
    return part.items.topics[np.argsort(part.corpus.rows)]
