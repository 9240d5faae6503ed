"""The words and items that spoke for and against answers, as the cells of a table."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from keras_llda.common.errors import InputError
from keras_llda.common.progress import progress_bar
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.inference.leaving_out import LeavingOut
from keras_llda.inference.odds import calibrated_logits, log_odds
from keras_llda.inference.pieces import Items, Pieces, Words, costs_of, in_batches
from keras_llda.inference.predictions import Level, Predictions
from keras_llda.inference.tables import TableReader
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.tables.columns import Columns
from keras_llda.tables.labels import name_column
from keras_llda.text.excerpt import excerpt

Reason = dict[str, Any]  # names a word or an item, and has its "weight"
Cells = dict[str, np.ndarray]  # by column, a list of reasons for each answer

REASON_COLUMNS = ("words_for", "words_against", "items_for", "items_against")
COLUMNS = (*REASON_COLUMNS, "context_weight")
MOST_SHOWN = 5  # on each side
# A weight is shown if it is above rounding errors, and has this share of its answer's largest.
_LEAST_WEIGHT, _LEAST_SHARE = 1e-4, 0.01
_ITEM_LENGTH = 60


def check_explainable(columns: Columns) -> None:
    if columns.text is None and not columns.has_groups:
        raise InputError(
            "explain (--explain) names words, or the items of a group. This model reads each "
            "vector or image whole and alone, so leave it out. distribution (--distribution) "
            "shows an answer's rivals."
        )


def explain_documents(
    reader: TableReader, corpus: Corpus, found: Predictions, documents: np.ndarray | None = None
) -> Cells:
    """Returns those of `REASON_COLUMNS` that the model has: words of texts, and items of groups.

    Args:
        corpus: Prepared. Items are named by its `rows`.
        found: The answers for all its documents.
        documents: The positions of those to explain. By default, all.
    """
    documents = np.arange(corpus.num_documents) if documents is None else documents
    model, raw, asked = reader.network, _bare(corpus.raw), found.take(documents)
    places = np.flatnonzero(asked.topics != UNKNOWN)
    topics = asked.topics[places]
    if asked.label_sets is not None:  # Each of a document's labels is an answer.
        places, topics = asked.label_sets.nonzero()
    cells = _empty_cells(len(documents), _reason_columns(reader.columns, "documents"))
    costs, answers = costs_of(model, raw)[documents[places]], np.arange(len(places))
    with progress_bar("Explaining", len(places), "answer", _is_slow(reader)) as bar:
        for some in in_batches(answers, costs):
            own, sheet = documents[places[some]], _Sheet(model, cells, places[some], topics[some])
            if "words_for" in cells:
                sheet.add_words(Words(reader, raw.subset(own), "document"))
            if "items_for" in cells:
                prepared = _bare(corpus).subset(own)
                name = _item_namer(reader.columns, raw.subset(own), prepared.rows)
                sheet.add_items(Items(model, prepared, costs[some]), name)
            bar.update(len(some))
    return cells


def explain_items(reader: TableReader, corpus: Corpus, topics: np.ndarray) -> Cells:
    """Returns `context_weight` and, for texts, the words that weighed as each was read alone.

    Args:
        topics: The items' answers in context, in the order of the prepared corpus.
    """
    model = reader.network
    cells = _empty_cells(len(topics), _reason_columns(reader.columns, "items"))
    if cells:
        answered, raw = np.flatnonzero(topics != UNKNOWN), _bare(corpus.raw)
        singles = raw._singles(answered)
        with progress_bar("Explaining", len(answered), "answer", _is_slow(reader)) as bar:
            for some in in_batches(np.arange(len(answered)), costs_of(model, singles)):
                sheet = _Sheet(model, cells, answered[some], topics[answered[some]])
                sheet.add_words(Words(reader, singles.subset(some), "item_alone"))
                bar.update(len(some))
    return cells | {"context_weight": _context_weights(model, _bare(corpus), topics)}


def _context_weights(model: LogisticLDA, corpus: Corpus, topics: np.ndarray) -> np.ndarray:
    """The log odds of each item's answer in its document, less those of the item alone."""
    weights, filled = np.zeros(len(topics)), np.flatnonzero(corpus.sizes)
    for documents in in_batches(filled, corpus.sizes[filled] * model.num_topics):
        own = slice(corpus.offsets[documents[0]], corpus.offsets[documents[-1] + 1])
        within, alone = (
            log_odds(model, calibrated_logits(model, corpus.subset(documents), kind), topics[own])
            for kind in ("item", "item_alone")
        )
        weights[own] = within - alone
    return np.where(topics == UNKNOWN, np.nan, weights.round(3) + 0.0)  # never −0.0


@dataclasses.dataclass(frozen=True)
class _Sheet:
    """Fills the cells at `places` with the reasons for `topics`."""

    model: LogisticLDA
    cells: Cells
    places: np.ndarray
    topics: np.ndarray

    def add_words(self, words: Words) -> None:
        weights = LeavingOut(self.model, words, self.topics).jointly()
        self._add("words", words, weights, lambda piece: {"word": words.written[piece]})

    def add_items(self, items: Items, name: Callable[[int], Reason]) -> None:
        self._add("items", items, LeavingOut(self.model, items, self.topics).singly(), name)

    def _add(
        self, kind: str, pieces: Pieces, weights: np.ndarray, name: Callable[[int], Reason]
    ) -> None:
        labels = name_column(list(dict.fromkeys(self.model.topic_names)), self.topics).tolist()
        for piece in _weightiest(pieces.owners, weights):
            owner, weight = pieces.owners[piece], float(f"{weights[piece]:.3g}")
            label = {"topic": labels[owner]} if self.model.has_label_sets else {}
            column = self.cells[f"{kind}_for" if weight > 0 else f"{kind}_against"]
            column[self.places[owner]].append(label | name(piece) | {"weight": weight})


def _weightiest(owners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Returns the pieces to show, the weightiest of each document first."""
    table = pd.DataFrame({"owner": owners, "is_for": weights > 0, "size": np.abs(weights)})
    largest = table.groupby("owner")["size"].transform("max")
    table = table[table["size"] >= np.maximum(_LEAST_SHARE * largest, _LEAST_WEIGHT)]
    table = table.sort_values(["owner", "size"], ascending=[True, False], kind="stable")
    return table.groupby(["owner", "is_for"]).head(MOST_SHOWN).index.to_numpy()


def _item_namer(columns: Columns, raw: Corpus, rows: np.ndarray) -> Callable[[int], Reason]:
    def name(item: int) -> Reason:
        cell, place = raw.items[item], {"row": int(rows[item]) + 1}
        if raw.spans is not None:
            place = dict(zip(("start", "end"), raw.spans[item].tolist(), strict=True))
        if not isinstance(cell, str):  # A vector, or an image's bytes.
            return place | {"item": ""}
        return place | {"item": cell if columns.text is None else excerpt(cell, _ITEM_LENGTH)}

    return name


def _reason_columns(columns: Columns, level: Level) -> list[str]:
    names = []
    if columns.text is not None and not (level == "items" and columns.items_are_words):
        names += ["words_for", "words_against"]
    if columns.has_groups and level == "documents":
        names += ["items_for", "items_against"]
    return names


def _empty_cells(count: int, names: list[str]) -> Cells:
    return {name: np.fromiter(([] for _ in range(count)), object, count) for name in names}


def _bare(corpus: Corpus) -> Corpus:
    """Spares each subset a copy of the raw texts."""
    return dataclasses.replace(corpus, unprepared=None)


def _is_slow(reader: TableReader) -> bool:
    return reader.verbose and reader.backbone is not None


def as_prose(table: pd.DataFrame, columns: Columns, level: Level) -> pd.DataFrame:
    """Spells out the reasons in a table of predictions, for a spreadsheet: "card (+2.13); …"."""
    return table.assign(
        **{name: table[name].map(_prose) for name in _reason_columns(columns, level)}
    )


def _prose(reasons: list[Reason]) -> str:
    return "; ".join(map(_phrase, reasons))


def _phrase(reason: Reason) -> str:
    row = f"row {reason['row']}" if "row" in reason else ""
    name = ": ".join(filter(None, [row, reason.get("word") or reason["item"]]))
    topic = f" for {reason['topic']}" if "topic" in reason else ""
    return f"{name} ({reason['weight']:+g}{topic})"
