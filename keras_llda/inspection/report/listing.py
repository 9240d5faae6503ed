"""Chooses the documents and items that the page lists, within a number of bytes."""

import json
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jinja2.utils import htmlsafe_json_dumps

from keras_llda.data.corpus import UNKNOWN
from keras_llda.inspection.report.findings import Findings
from keras_llda.inspection.report.records import Limits, Record, Recorder
from keras_llda.inspection.report.survey import Survey

MOST_DOCUMENTS = 5000
_TYPICAL, _TYPICAL_IN_ALL, _SUSPECTS = 6, 1200, 100
# The typical and the suspect may take this share of the room. The rest is for a random sample.
_CHOSEN_SHARE = 0.65
_BATCH = 250


class Listing(NamedTuple):
    documents: list[Record]
    typical_documents: list[list[int]]  # each topic's, as documents' numbers
    typical_items: list[list[Record]]
    suspect_documents: list[int]
    suspect_items: list[Record]


def to_json(value: Any) -> str:
    """Compact JSON that is safe inside a script element."""
    return htmlsafe_json_dumps(value, json.dumps, ensure_ascii=False, separators=(",", ":"))


def _bytes(value: Any) -> int:
    return len(to_json(value).encode(errors="replace"))


def choose_listing(findings: Findings, room: int) -> Listing:
    survey = findings.survey
    each = int(np.clip(_TYPICAL_IN_ALL // survey.num_topics, 1, _TYPICAL))
    typical = _best_of_each(survey.documents.topics, _document_scores(survey), survey, each)
    typical_items = _typical_items(survey, each) if survey.kind == "groups" else []
    doubted = findings.comparison.suspects if findings.comparison else {}
    suspects = [int(number) for number in doubted.get("document", ())[:_SUSPECTS]]
    suspect_items = [int(item) for item in doubted.get("item", ())[:_SUSPECTS]]
    chosen = list(dict.fromkeys([*(number for best in typical for number in best), *suspects]))
    shuffled = np.random.default_rng(0).permutation(survey.corpus.num_documents)
    others = shuffled[~np.isin(shuffled, chosen)][: MOST_DOCUMENTS - len(chosen)].tolist()
    recorder = Recorder(survey, [*chosen, *others])

    for limits in Limits.from_generous_to_tight(survey):
        listing = Listing(
            recorder.documents(chosen, limits),
            typical,
            [[recorder.lone_item(item, limits) for item in best] for best in typical_items],
            suspects,
            [recorder.lone_item(item, limits) for item in suspect_items],
        )
        if _bytes(listing) <= (_CHOSEN_SHARE if others else 1) * room:
            break
    room -= _bytes(listing)
    for start in range(0, len(others), _BATCH):
        for record in recorder.documents(others[start : start + _BATCH], limits):
            room -= _bytes(record) + 1
            if room < 0:
                return listing
            listing.documents.append(record)
    return listing


def _best_of_each(
    topics: np.ndarray, scores: np.ndarray, survey: Survey, each: int
) -> list[list[int]]:
    order = np.lexsort((-scores, topics))
    starts = np.searchsorted(topics[order], np.arange(survey.num_topics + 1))
    return [part[:each].tolist() for part in np.split(order, starts)[1:-1]]


def _document_scores(survey: Survey) -> np.ndarray:
    """Many documents are all but certain. Of those, the one whose items agree most is typical."""
    agrees = survey.alone.topics == survey.documents.topics[survey.item_documents]
    support = survey.corpus.membership @ (agrees * survey.alone.confidences)
    return survey.documents.confidences * support / (survey.corpus.masses + 2)


def _typical_items(survey: Survey, each: int) -> list[list[int]]:
    """A typical item needs no context to show its topic."""
    topics = np.where(survey.changed, UNKNOWN, survey.alone.topics)
    if survey.material.terms is None:
        return _best_of_each(topics, survey.alone.confidences, survey, each)
    texts = survey.material.raw.items
    return [
        pd.Series(texts[best], index=best, dtype=object).drop_duplicates().index[:each].tolist()
        for best in _best_of_each(topics, survey.alone.confidences, survey, 20 * each)
    ]
