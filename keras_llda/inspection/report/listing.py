"""Chooses the documents and items that the page lists, within a number of bytes."""

import itertools
import json
from typing import NamedTuple

import numpy as np
from jinja2.utils import htmlsafe_json_dumps

from keras_llda.data.corpus import UNKNOWN
from keras_llda.inspection.examples import Thumbnails
from keras_llda.inspection.report.excerpts import Record, shrinking_limits
from keras_llda.inspection.report.records import Recorder
from keras_llda.inspection.report.shortlist import Shortlist

MOST_PICTURES = 2000
# Without thumbnails. More would open more slowly.
_MOST_BYTES = 3_500_000
# Typical examples and those to review may take this share of the bytes. A sample takes the rest.
_CHOSEN_SHARE = 0.65
_BATCH = 250


class Listing(NamedTuple):
    documents: list[Record]
    typical_documents: list[list[int]]  # each topic's, as documents' numbers
    typical_items: list[list[Record]]
    suspect_documents: list[int]
    suspect_items: list[Record]
    next_documents: list[int]
    novel_documents: list[list[int]]  # each candidate's

    def rows(self) -> list[int]:
        """The rows of the items listed, the most needed first."""
        lone = [*(record for best in self.typical_items for record in best), *self.suspect_items]
        return [record["item"][0] for record in lone] + _rows(self.documents)


def _rows(documents: list[Record]) -> list[int]:
    return [item[0] for record in documents for item in record["items"]]


def to_json(value: object) -> str:
    """Compact JSON that is safe inside a script element."""
    return htmlsafe_json_dumps(value, json.dumps, ensure_ascii=False, separators=(",", ":"))


def _bytes(value: object) -> int:
    return len(to_json(value).encode(errors="replace"))


def choose_listing(shortlist: Shortlist) -> Listing:
    results, numbers, items = shortlist.results, shortlist.documents["number"], shortlist.items
    typical = [numbers[best].tolist() for best in shortlist.example_documents()]
    typical_items = [items[best] for best in shortlist.example_items()]
    flagged = shortlist.flagged
    suspect_documents = shortlist.numbers_at(flagged.wrong_documents)
    chosen = [*itertools.chain(*typical), *shortlist.numbers_at(flagged.documents)]
    chosen = list(dict.fromkeys(chosen))
    others = shortlist.others(chosen)
    recorder = Recorder(results, shortlist.excerpts, flagged)

    share = _CHOSEN_SHARE if others else 1
    has_too_many = results.has_images and results.num_items > MOST_PICTURES
    for limits in shrinking_limits(results):
        listing = Listing(
            recorder.documents(chosen, limits),
            typical,
            [[recorder.lone_item(item, limits) for item in best] for best in typical_items],
            suspect_documents,
            [recorder.lone_item(item, limits) for item in shortlist.suspect_items()],
            shortlist.numbers_at(flagged.to_label),
            [shortlist.numbers_at(candidate.examples) for candidate in flagged.candidates],
        )
        pictured = set(listing.rows() if has_too_many else ())
        if _bytes(listing) <= share * _MOST_BYTES and len(pictured) <= share * MOST_PICTURES:
            break
    room = _MOST_BYTES - _bytes(listing)
    for start in range(0, len(others), _BATCH):
        for record in recorder.documents(others[start : start + _BATCH], limits):
            room -= _bytes(record) + 1
            pictured.update(_rows([record]) if has_too_many else ())
            if room < 0 or len(pictured) > MOST_PICTURES:
                return listing
            listing.documents.append(record)
    return listing


def embed_pictures(shortlist: Shortlist, listing: Listing) -> dict[int, str | None]:
    """Returns thumbnails by row number, from 1, with None for a missing or skipped image."""
    rows = list(dict.fromkeys(listing.rows()))[:MOST_PICTURES]
    items = itertools.chain(shortlist.items, *(kept.items for kept in shortlist.excerpts.values()))
    usable = {item["row"] + 1: item["cell"] for item in items if item["alone"] != UNKNOWN}
    thumbnails = Thumbnails(np.array([usable.get(row, "") for row in rows], object))
    return dict(zip(rows, thumbnails.webps(range(len(rows))), strict=True))
