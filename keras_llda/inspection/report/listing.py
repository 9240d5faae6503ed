"""Chooses the documents and items that the page lists, within a number of bytes."""

import itertools
import json
from typing import NamedTuple

import numpy as np
from jinja2.utils import htmlsafe_json_dumps

from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.inspection.examples import Thumbnails, top_examples
from keras_llda.inspection.report.records import Record, Recorder, shrinking_limits
from keras_llda.inspection.report.results import Results

MOST_DOCUMENTS, MOST_PICTURES = 5000, 2000
# Typical examples and suspect labels may take this share of the bytes. A sample takes the rest.
_CHOSEN_SHARE = 0.65
_BATCH = 250
# Typical examples: at most so many of each topic, and so many in all.
_TYPICAL, _SUSPECTS = (6, 1200), 100
# Thumbnails are large, so fewer documents are chosen, and each can show more of its images.
_TOP_IMAGES, _TYPICAL_OF_IMAGES, _SUSPECTS_OF_IMAGES = (9, 600), (4, 90), 24


class Listing(NamedTuple):
    documents: list[Record]
    typical_documents: list[list[int]]  # each topic's, as documents' numbers
    typical_items: list[list[Record]]
    suspect_documents: list[int]
    suspect_items: list[Record]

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


def choose_listing(results: Results, suspects: dict[str, np.ndarray], room: int) -> Listing:
    """`suspects` holds the documents and the items whose label looks wrong, by level."""
    typical, typical_items = _typical_documents(results), _typical_items(results)
    most_suspects = _SUSPECTS_OF_IMAGES if results.has_images else _SUSPECTS
    suspect_documents = [int(number) for number in suspects.get("document", ())[:most_suspects]]
    suspect_items = [int(item) for item in suspects.get("item", ())[:most_suspects]]
    chosen = list(dict.fromkeys(itertools.chain(*typical, suspect_documents)))
    shuffled = np.random.default_rng(0).permutation(results.corpus.num_documents)
    others = shuffled[~np.isin(shuffled, chosen)][: MOST_DOCUMENTS - len(chosen)].tolist()
    recorder = Recorder(results, [*chosen, *others])

    share = _CHOSEN_SHARE if others else 1
    has_too_many = results.has_images and len(results.corpus.rows) > MOST_PICTURES
    for limits in shrinking_limits(results):
        listing = Listing(
            recorder.documents(chosen, limits),
            typical,
            [[recorder.lone_item(item, limits) for item in best] for best in typical_items],
            suspect_documents,
            [recorder.lone_item(item, limits) for item in suspect_items],
        )
        pictured = set(listing.rows() if has_too_many else ())
        if _bytes(listing) <= share * room and len(pictured) <= share * MOST_PICTURES:
            break
    room -= _bytes(listing)
    for start in range(0, len(others), _BATCH):
        for record in recorder.documents(others[start : start + _BATCH], limits):
            room -= _bytes(record) + 1
            pictured.update(_rows([record]) if has_too_many else ())
            if room < 0 or len(pictured) > MOST_PICTURES:
                return listing
            listing.documents.append(record)
    return listing


def embed_pictures(raw: Corpus, listing: Listing) -> dict[int, str | None]:
    """Returns thumbnails by row number, from 1, with None for a missing or skipped image."""
    rows = list(dict.fromkeys(listing.rows()))[:MOST_PICTURES]
    items = np.argsort(raw.rows)[np.array(rows, int) - 1]
    thumbnails = Thumbnails(np.where(raw.weights > 0, raw.items, ""))
    return dict(zip(rows, thumbnails.webps(items), strict=True))


def _typical_documents(results: Results) -> list[list[int]]:
    """Many documents are all but certain. Of those, the one whose items agree most is typical."""
    agrees = results.alone.topics == results.documents.topics[results.item_documents]
    support = results.corpus.membership @ (agrees * results.alone.confidences)
    scores = results.documents.confidences * support / (results.corpus.masses + 2)
    quota = _TYPICAL
    if results.has_images:
        quota = _TYPICAL_OF_IMAGES if results.kind == "groups" else _TOP_IMAGES
    count = _per_topic(quota, results.num_topics)
    return top_examples(results.documents.topics, scores, results.num_topics, count)


def _typical_items(results: Results) -> list[list[int]]:
    """A typical item needs no context to show its topic."""
    if results.kind != "groups" and not results.has_images:
        return []
    topics = np.where(results.changed, UNKNOWN, results.alone.topics)
    count = _per_topic(_TOP_IMAGES if results.has_images else _TYPICAL, results.num_topics)
    cells = results.raw.items if results.columns.vector is None else None
    return top_examples(topics, results.alone.confidences, results.num_topics, count, cells)


def _per_topic(quota: tuple[int, int], num_topics: int) -> int:
    each, in_all = quota
    return int(np.clip(in_all // num_topics, 1, each))
