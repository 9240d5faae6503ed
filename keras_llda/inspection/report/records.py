"""Documents and items as the page's script reads them. Probabilities are in percent."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from keras_llda.analysis.summary import excerpt
from keras_llda.data.corpus import UNKNOWN
from keras_llda.inspection.examples import file_name
from keras_llda.inspection.report.results import Results
from keras_llda.inspection.report.spans import WordFinder
from keras_llda.inspection.report.topics import short_name
from keras_llda.tables.labels import as_name
from keras_llda.tables.names import find_column

Record = dict[str, Any]  # a JSON object

_RUNNERS_UP = 3
_LEAST_SHOWN, _MOST_MIXED = 0.02, 12  # of a document's proportions
# A table of fewer documents than this shows more of each.
_FEW_DOCUMENTS = 1000


class Limits(NamedTuple):
    """How much of one document is shown."""

    items: int
    characters: int  # of one text


def shrinking_limits(results: Results) -> Iterator[Limits]:
    """Yields limits to try until the listing fits, the largest first."""
    scale = float(np.clip(_FEW_DOCUMENTS / results.corpus.num_documents, 1, 16))
    characters = 400 if results.kind == "groups" or results.has_images else 2000
    if results.columns.split is not None:  # Whole parts, if there is room.
        scale, characters = max(scale, 4), 800
    while scale > 2**-7:
        yield Limits(max(int(100 * scale), 1), max(int(characters * scale**0.5), 20))
        scale /= 2 if results.kind == "groups" else 2.5


class Recorder:
    """Makes the records of documents. `numbers` holds all that may be asked for."""

    def __init__(self, results: Results, numbers: Sequence[int]) -> None:
        self.results, self.raw = results, results.raw
        self._found = results.in_full(np.array(numbers))
        self._places = {number: place for place, number in enumerate(numbers)}

    def documents(self, numbers: Sequence[int], limits: Limits) -> list[Record]:
        records = [self._document(number) for number in numbers]
        if self.results.kind == "groups" or self.results.has_images:
            for record in records:
                record |= self._items(record["number"], limits)
        elif self.results.kind == "words":
            texts = [_opening(self.raw.items[number], limits.characters) for number in numbers]
            assert self.raw.terms is not None
            finder = WordFinder(texts, self.raw.terms.rules)
            for record, text in zip(records, texts, strict=True):
                record |= self._words(record["number"], text, finder)
        elif self.results.columns.text is not None:
            for record in records:
                whole = self.raw.items[record["number"]]
                record |= {"text": _opening(whole, limits.characters), "characters": len(whole)}
        return records

    def lone_item(self, item: int, limits: Limits) -> Record:
        """An item that is listed whether or not its document is."""
        number = int(self.results.item_documents[item])
        return {"document": number, "name": self._name(number), "item": self._item(item, limits)}

    def _document(self, number: int) -> Record:
        results, found, place = self.results, self._found, self._places[number]
        assert found.probabilities is not None
        assert found.proportions is not None
        probabilities, proportions = found.probabilities[place], found.proportions[place]
        topic, label = int(results.documents.topics[number]), results.corpus.labels[number]
        record = {
            "number": number,
            "name": self._name(number),
            "topic": topic,
            "percent": _percent(results.documents.confidences[number]),
            "label": self._label(label),
            "others": [
                (int(other), _percent(probabilities[other]))
                for other in np.argsort(-probabilities)[: _RUNNERS_UP + 1]
                if topic not in (other, UNKNOWN) and _percent(probabilities[other])
            ],
        }
        if results.kind != "rows":
            record["changed"] = int(results.changed[self._range(number)].sum())
        if results.kind != "rows" and topic != UNKNOWN:
            record["mix"] = _percents(proportions, proportions >= _LEAST_SHOWN)[:_MOST_MIXED]
        if found.label_sets is not None:
            record["topics"] = _percents(probabilities, found.label_sets[place])
        if results.corpus.label_sets is not None and label != UNKNOWN:
            record["labels"] = [*map(self._label, results.corpus.label_sets[[number]].indices)]
        return record

    def _name(self, number: int) -> str:
        frame, group_by = self.results.frame, self.results.columns.group_by
        row = self.raw.rows[self.raw.offsets[number]]
        name = None if group_by is None else as_name(frame[find_column(frame, group_by)].iloc[row])
        return f"Row {row + 1}" if name is None else short_name(name)

    def _label(self, label: int) -> int | str | None:
        """A topic's position, or the label's name if it names no topic."""
        if label == UNKNOWN:
            return None
        if self.results.labels_are_topics and label < self.results.num_topics:
            return int(label)
        return short_name(self.results.classes[label])

    def _range(self, number: int) -> np.ndarray:
        return np.arange(*self.results.corpus.offsets[number : number + 2])

    def _beliefs(self, item: int) -> list[int]:
        """The topic and its probability in context, and then alone."""
        beliefs = []
        for found in (self.results.items, self.results.alone):
            beliefs += [int(found.topics[item]), _percent(found.confidences[item])]
        return beliefs

    def _item(self, item: int, limits: Limits) -> list[int | str | None]:
        cell = None if self.results.columns.vector is not None else self.raw.items[item]
        name = file_name(cell) if self.results.has_images else cell
        text = None if name is None else excerpt(name, limits.characters)
        label = self._label(self.results.corpus.item_labels[item])
        return [int(self.raw.rows[item]) + 1, text, label, *self._beliefs(item)]

    def _items(self, number: int, limits: Limits) -> Record:
        items = self._range(number)
        evenly = np.linspace(0, len(items) - 1, min(len(items), limits.items)).round().astype(int)
        return {"size": len(items), "items": [self._item(item, limits) for item in items[evenly]]}

    def _words(self, number: int, text: str, finder: WordFinder) -> Record:
        """`spans` has three numbers a word: the gap before it, its length, its place in `words`."""
        items = self._range(number)
        known = dict(zip(self.results.words(items), items, strict=True))
        places: dict[str, int] = {}
        spans, position = [], 0
        for start, end, word in finder.spans(text, known):
            spans += [start - position, end - start, places.setdefault(word, len(places))]
            position = end
        return {
            "text": text,
            "characters": len(self.raw.items[number]),
            "spans": spans,
            "words": [self._beliefs(known[word]) for word in places],
        }


def _percent(probability: float) -> int:
    return round(100 * probability)


def _percents(values: np.ndarray, is_shown: np.ndarray) -> list[tuple[int, int]]:
    """Returns topics with their values, the largest first."""
    order = np.argsort(-values, kind="stable")
    return [(int(topic), _percent(values[topic])) for topic in order[is_shown[order]]]


def _opening(text: str, length: int) -> str:
    """The start of a text, up to the end of a word if one is near."""
    if len(text) > length:
        space = max(text.rfind(blank, length // 2, length + 1) for blank in " \n")
        text = text[: length if space < 0 else space]
    return text.encode(errors="replace").decode()
