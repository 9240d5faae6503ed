"""Documents and items as the page's script reads them. Probabilities are in percent."""

from collections.abc import Sequence

import numpy as np

from keras_llda.data.corpus import UNKNOWN
from keras_llda.inspection.examples import file_name
from keras_llda.inspection.report.excerpts import Excerpt, Limits, Record, evenly, percent
from keras_llda.inspection.report.flagged import Flagged
from keras_llda.inspection.report.results import Results
from keras_llda.inspection.report.spans import WordFinder
from keras_llda.inspection.report.topics import short_name
from keras_llda.tables.labels import Name, as_name, name_key
from keras_llda.text.excerpt import excerpt


class Recorder:
    """Makes the records of documents. `excerpts` holds all that may be asked for, by number."""

    def __init__(self, results: Results, excerpts: dict[int, Excerpt], flagged: Flagged) -> None:
        self.results, self._excerpts, self._flagged = results, excerpts, flagged
        self._class_numbers = results.topic_table.class_numbers
        self._telling = results.telling_percent

    def documents(self, numbers: Sequence[int], limits: Limits) -> list[Record]:
        kept = [self._excerpts[number] for number in numbers]
        records = [
            {"number": n, **self._document(own)} for n, own in zip(numbers, kept, strict=True)
        ]
        if self.results.kind == "groups" or self.results.has_images:
            for record, own in zip(records, kept, strict=True):
                items = [self._item(item, limits) for item in evenly(own.items, limits.items)]
                record |= {"size": own.size, "items": items}
        elif self.results.columns.text is not None:
            for record, own in zip(records, kept, strict=True):
                record |= {
                    "text": _opening(own.text, limits.characters),
                    "characters": own.characters,
                }
        if self.results.kind == "words":
            finder = WordFinder([record["text"] for record in records], self.results.word_rules)
            for record, own in zip(records, kept, strict=True):
                record |= self._words(own.items, record["text"], finder)
        return records

    def lone_item(self, item: np.void, limits: Limits) -> Record:
        """An item that is listed whether or not its document is."""
        name = _name(item["group"], item["first_row"])
        record = {"document": int(item["document"]), "name": name, "item": self._item(item, limits)}
        return record | self._suggested(self._flagged.wrong_items.get(item["row"]))

    def _document(self, kept: Excerpt) -> Record:
        name = _name(kept.group, kept.first_row)
        record = {"name": name, "row": kept.first_row + 1, "label": self._label(kept.label)}
        record |= kept.beliefs | self._suggested(self._flagged.wrong_documents.get(kept.rows.min()))
        if self.results.kind == "groups":
            record["changed"] = kept.changed
        if self.results.labels.has_lists and kept.labels:
            record["labels"] = [*map(self._label, kept.labels)]
        return record

    def _label(self, label: int) -> int | str | None:
        """A topic's position, or the label's name if it names no topic."""
        if label == UNKNOWN:
            return None
        if self.results.labels_are_topics and label < self.results.num_topics:
            return int(label)
        return short_name(self.results.classes[label])

    def _suggested(self, suggestion: Name | list[Name] | None) -> Record:
        """The labels to replace a doubted one, as `_label` gives them."""
        if suggestion is None:
            return {}
        names = suggestion if isinstance(suggestion, list) else [suggestion]
        return {"suggested": [self._class_numbers.get(name_key(n), short_name(n)) for n in names]}

    def _item(self, item: np.void, limits: Limits) -> list[int | str | None]:
        name = file_name(item["cell"]) if self.results.has_images else item["cell"]
        text = None if name is None else excerpt(name, limits.characters)
        return [int(item["row"]) + 1, text, self._label(item["label"]), *_beliefs(item)]

    def _words(self, items: np.ndarray, text: str, finder: WordFinder) -> Record:
        """`spans` has three numbers a word: the gap before it, its length, its place in `words`."""
        known = {word: place for place, word in enumerate(items["cell"])}
        places: dict[str, int] = {}
        spans, position = [], 0
        for start, end, word in finder.spans(text, known):
            spans += [start - position, end - start, places.setdefault(word, len(places))]
            position = end
        is_telling = np.rint(100 * items["confidence_alone"]) >= self._telling
        return {
            "changed": int((items["changed"] & is_telling).sum()),
            "spans": spans,
            "words": [_beliefs(items[known[word]]) for word in places],
        }


def text_of(record: Record) -> str:
    """A document's text, or those of its items. Images have their files' names."""
    return record.get("text") or " · ".join(item[1] for item in record.get("items", ()) if item[1])


def _name(group: object, first_row: int) -> str:
    name = as_name(group)
    return f"Row {first_row + 1}" if name is None else short_name(name)


def _beliefs(item: np.void) -> list[int]:
    """The topic and its probability in context, and then alone."""
    in_context = [int(item["topic"]), percent(item["confidence"])]
    return [*in_context, int(item["alone"]), percent(item["confidence_alone"])]


def _opening(text: str, length: int) -> str:
    """The start of a text, up to the end of a word if one is near."""
    if len(text) > length:
        space = max(text.rfind(blank, length // 2, length + 1) for blank in " \n")
        text = text[: length if space < 0 else space]
    return text.encode(errors="replace").decode()
