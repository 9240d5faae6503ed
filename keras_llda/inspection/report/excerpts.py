"""What is kept of a document or an item, so that it can be listed once its part is gone."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from keras_llda.analysis.part import Part
from keras_llda.data.corpus import UNKNOWN
from keras_llda.inference.predictions import Predictions, predict
from keras_llda.inspection.report.results import Results
from keras_llda.tables.names import find_column
from keras_llda.text.excerpt import excerpt

Record = dict[str, Any]  # a JSON object, with probabilities in percent

_RUNNERS_UP, _LEAST_PROBABILITY = 3, 1e-30
_LEAST_SHOWN, _MOST_MIXED = 0.02, 12  # of a document's proportions
# A table of fewer documents than this shows more of each.
_FEW_DOCUMENTS = 1000
_OPENING_ITEMS = 10


class Limits(NamedTuple):
    """How much of one document is shown."""

    items: int
    characters: int  # of one text


class Excerpt(NamedTuple):
    """As much of a document as the largest limits show."""

    beliefs: Record
    profile: np.ndarray  # the logarithm of each topic's probability, or of its share in a mix
    group: object  # its id
    first_row: int
    label: int  # of several, the one that the confusions count
    labels: list[int]
    size: int
    changed: int
    items: np.ndarray  # all its words, or an even sample of its other items
    text: str  # the start of an ungrouped text
    characters: int
    rows: np.ndarray  # all of its own in the table
    length: int  # the characters of all its texts, or the number of its other items

    @property
    def opening(self) -> str:
        """The start of its text, or of its items' texts."""
        return self.text or " ".join(self.items["cell"][:_OPENING_ITEMS])


def shrinking_limits(results: Results) -> Iterator[Limits]:
    """Yields limits to try until the listing fits, the largest first. Further parts lower them."""
    scale = float(np.clip(_FEW_DOCUMENTS / results.num_documents, 1, 16))
    characters = 400 if results.kind == "groups" or results.has_images else 2000
    if results.columns.split is not None:  # Whole parts, if there is room.
        scale, characters = max(scale, 4), 800
    while scale > 2**-7:
        yield Limits(max(int(100 * scale), 1), max(int(characters * scale**0.5), 20))
        scale /= 2 if results.kind == "groups" else 2.5


def excerpts(results: Results, part: Part, documents: np.ndarray, first: int) -> dict[int, Excerpt]:
    """`documents` are positions in the part, whose own first has the number `first`."""
    corpus, limits, changed = part.corpus, next(shrinking_limits(results)), results.changed(part)
    found = predict(part.network, corpus.subset(documents), distribution=True, proportions=True)
    groups, first_rows = _origins(results, part, documents)
    has_texts, kept = results.columns.text is not None, {}
    columns, profiles = _item_columns(results, part), _profiles(results, found)
    for place, document in enumerate(documents.tolist()):
        own = np.arange(*corpus.offsets[document : document + 2])
        shown = own if results.kind == "words" else evenly(own, limits.items)
        items = _items(results, part, columns, shown)
        if has_texts and results.kind == "groups":
            items["cell"] = [excerpt(cell, limits.characters) for cell in items["cell"]]
        text = corpus.raw.items[document] if has_texts and results.kind != "groups" else ""
        labels = part.targets.indices[slice(*part.targets.indptr[document : document + 2])]
        whole = slice(*corpus.raw.offsets[document : document + 2])
        kept[first + document] = Excerpt(
            beliefs=_beliefs(results, found, place),
            profile=profiles[place],
            group=groups[place],
            first_row=int(first_rows[place]),
            label=int(part.labels[document]),
            labels=labels.tolist(),
            size=len(own),
            changed=int(changed[own].sum()),
            items=items,
            text=text[: limits.characters + 1],
            characters=len(text),
            rows=part.frame.index.to_numpy()[corpus.raw.rows[whole]],
            length=sum(map(len, corpus.raw.items[whole])) if has_texts else len(own),
        )
    return kept


def lone_items(results: Results, part: Part, first: int, rng: np.random.Generator) -> np.ndarray:
    """Returns the items that may be listed whether or not their document is, with random keys."""
    has_any = results.kind == "groups" or results.has_images
    items = np.arange(len(part.corpus.rows) if has_any else 0)
    documents = part.corpus.item_documents[items]
    groups, first_rows = _origins(results, part, documents)
    keys = rng.random(len(items), np.float32)
    origins = {"document": first + documents, "group": groups, "first_row": first_rows}
    return _items(results, part, _item_columns(results, part), items, key=keys, **origins)


def _origins(results: Results, part: Part, documents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the documents' ids, and the numbers of their first rows in the table."""
    frame, raw, group_by = part.frame, part.corpus.raw, results.columns.group_by
    rows = raw.rows[raw.offsets[documents]]
    groups = np.full(len(rows), None)
    if group_by is not None:
        groups = frame[find_column(frame, group_by)].iloc[rows].to_numpy(object)
    return groups, frame.index.to_numpy()[rows]


def _item_columns(results: Results, part: Part) -> dict[str, np.ndarray]:
    return {
        "label": part.corpus.item_labels,
        "topic": part.items.topics,
        "confidence": part.items.confidences,
        "alone": part.alone.topics,
        "confidence_alone": part.alone.confidences,
        "changed": results.changed(part),
    }


def _items(
    results: Results,
    part: Part,
    columns: dict[str, np.ndarray],
    items: np.ndarray,
    **more: np.ndarray,
) -> np.ndarray:
    """An item's `cell` is its word, text or image. A vector is not shown."""
    corpus, raw = part.corpus, part.corpus.raw
    if results.kind == "words":
        assert raw.terms is not None
        cells = raw.terms.terms[corpus.items[items]].astype(object)
    else:
        cells = raw.items[items] if results.columns.vector is None else np.full(len(items), None)
    rows = part.frame.index.to_numpy()[corpus.rows[items]]
    own = {name: column[items] for name, column in columns.items()}
    return as_table(row=rows, cell=cells, **own, **more)


def as_table(**columns: np.ndarray) -> np.ndarray:
    """Returns one array with named fields, which is far lighter than a data frame."""
    fields = [(name, column.dtype) for name, column in columns.items()]
    table = np.empty(len(next(iter(columns.values()))), fields)
    for name, column in columns.items():
        table[name] = column
    return table


def _profiles(results: Results, found: Predictions) -> np.ndarray:
    is_mix = results.network.mixes_topics or results.columns.split is not None
    shares = found.proportions if is_mix else found.probabilities
    assert shares is not None
    return np.log(shares + _LEAST_PROBABILITY).astype(np.float16)


def _beliefs(results: Results, found: Predictions, place: int) -> Record:
    assert found.probabilities is not None
    assert found.proportions is not None
    probabilities, proportions = found.probabilities[place], found.proportions[place]
    topic = int(found.topics[place])
    record = {
        "topic": topic,
        "percent": percent(found.confidences[place]),
        "others": [
            (int(other), percent(probabilities[other]))
            for other in np.argsort(-probabilities)[: _RUNNERS_UP + 1]
            if topic not in (other, UNKNOWN) and percent(probabilities[other])
        ],
    }
    if results.kind != "rows" and topic != UNKNOWN:
        record["mix"] = _percents(proportions, proportions >= _LEAST_SHOWN)[:_MOST_MIXED]
    if found.label_sets is not None:
        record["topics"] = _percents(probabilities, found.label_sets[place])
    return record


def evenly(items: np.ndarray, most: int) -> np.ndarray:
    if len(items) <= most:
        return items
    return items[np.linspace(0, len(items) - 1, most).round().astype(int)]


def percent(probability: float) -> int:
    return round(100 * probability)


def _percents(values: np.ndarray, is_shown: np.ndarray) -> list[tuple[int, int]]:
    """Returns topics with their values, the largest first."""
    order = np.argsort(-values, kind="stable")
    return [(int(topic), percent(values[topic])) for topic in order[is_shown[order]]]
