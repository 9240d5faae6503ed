"""Explains the answers for some of the listed documents, within a fixed amount of reading."""

import itertools
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd

from keras_llda.common.errors import TopicWarning
from keras_llda.data.corpus import UNKNOWN
from keras_llda.inference.explanations import Reason, explain_documents
from keras_llda.inference.predictions import predict
from keras_llda.inference.tables import TableReader
from keras_llda.inspection.examples import file_name
from keras_llda.inspection.report.excerpts import Excerpt, Record
from keras_llda.inspection.report.listing import Listing
from keras_llda.inspection.report.topics import short_name
from keras_llda.text.occurrences import word_spans

# Each document is read about forty times, which takes a pretrained network far longer.
_MOST_DOCUMENTS, _MOST_LENGTH, _MOST_LENGTH_PRETRAINED = 300, 100_000, 2500
# A text that is shown with its words' topics is shown again with marks only up to this length.
_SHORT_TEXT = 500


def add_reasons(
    reader: TableReader,
    frames: Iterable[pd.DataFrame],
    listing: Listing,
    excerpts: dict[int, Excerpt],
) -> None:
    """Gives records their `reasons`. It reads the parts again, as an excerpt may be cut."""
    has_texts = reader.columns.text is not None
    if not (has_texts or reader.columns.has_groups):
        return
    room = _MOST_LENGTH_PRETRAINED if has_texts and reader.backbone else _MOST_LENGTH
    chosen = _affordable(listing, excerpts, room)
    if not chosen:
        return
    rows = np.concatenate([excerpts[record["number"]].rows for record in chosen])
    by_first_row = {record["row"] - 1: record for record in chosen}
    for frame in frames:
        if len(own := frame[frame.index.isin(rows)]):
            with warnings.catch_warnings(action="ignore", category=TopicWarning):  # given before
                corpus = reader.in_table(own)
            cells = explain_documents(reader, corpus, predict(reader.network, corpus))
            for place, row in enumerate(corpus.raw.rows[corpus.raw.offsets[:-1]]):
                reasons = {name: cells[name][place] for name in cells}
                _record(by_first_row[row], reasons, has_texts)


def _affordable(listing: Listing, excerpts: dict[int, Excerpt], room: int) -> list[Record]:
    """Takes turns between the doubted documents and each topic's examples, and then any others."""
    examples = _in_turns(*listing.typical_documents)
    records = {record["number"]: record for record in listing.documents}
    chosen = []
    for number in dict.fromkeys([*_in_turns(listing.suspect_documents, examples), *records]):
        if excerpts[number].length <= room and records[number]["topic"] != UNKNOWN:
            room -= excerpts[number].length
            chosen.append(records[number])
    return chosen[:_MOST_DOCUMENTS]


def _in_turns(*lists: list[int]) -> list[int]:
    return [n for n in itertools.chain(*itertools.zip_longest(*lists)) if n is not None]


def _record(record: Record, cells: dict[str, list[Reason]], has_texts: bool) -> None:
    """`marks` are the places of the weighty words in the text."""
    record["reasons"] = {
        name: [_shown(reason, has_texts) for reason in own] for name, own in cells.items()
    }
    if "text" in record and ("spans" not in record or record["characters"] <= _SHORT_TEXT):
        text, words = record["text"], cells["words_against"] + cells["words_for"]
        is_for = {reason["word"].casefold(): reason["weight"] > 0 for reason in words}
        spans = ((start, end, text[start:end].casefold()) for start, end in word_spans(text))
        record["marks"] = [(*span, is_for[word]) for *span, word in spans if word in is_for]


def _shown(reason: Reason, has_texts: bool) -> tuple[str, float, str | None]:
    """The word or item, its weight, and which of several labels it is about."""
    row = f"Row {reason['row']}" if "row" in reason else ""
    cell = reason.get("word") or reason["item"]
    name = ": ".join(filter(None, [row, cell if has_texts else file_name(cell)]))
    label = short_name(reason["topic"]) if "topic" in reason else None
    return short_name(name), reason["weight"], label
