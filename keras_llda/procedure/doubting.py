"""Finds a table's wrong labels, with the judge that suits it: the model, or cross-validation."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_llda.analysis.doubts import Beliefs, Doubts, by_row
from keras_llda.analysis.label_noise import LabelNoise
from keras_llda.analysis.part import Part
from keras_llda.analysis.topics import TopicTable
from keras_llda.analysis.trained import Trained
from keras_llda.common.errors import InputError, notify
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.inference.predictions import Level
from keras_llda.inference.tables import TableReader
from keras_llda.procedure.cross_validation import (
    LEVELS,
    CrossValidation,
    Probabilities,
    probabilities_of,
)
from keras_llda.tables.columns import Columns
from keras_llda.tables.labels import Name, name_key

# Two shares of agreement with the labels that differ by so much are clearly different.
_CLEARLY = 0.05
_NOTHING = pd.DataFrame({"doubt": np.zeros(0), "suggestion": np.zeros(0, object)})
Opinions = dict[str, Beliefs]  # of the judges "model" and "folds"


class Judge(NamedTuple):
    noise: LabelNoise
    least_doubt: float
    stands_in: bool  # whether it speaks only of the labels that the other cannot judge


def spelt_as_in(
    frame: pd.DataFrame, columns: Columns, topics: TopicTable, names: Sequence[Name]
) -> list[Name]:
    """A renamed topic takes the table's name for it, as training would read both as two classes."""
    numbers, own = topics.class_numbers, dict[int, dict[str, Name]]()
    for cells in filter(None, columns.labels(frame)):
        for name in cells.spellings:
            own.setdefault(numbers.get(name_key(name), UNKNOWN), {})[name_key(name)] = name
    spellings = [list(own.get(number, {}).values()) for number in range(len(names))]
    return [s[0] if len(s) == 1 else name for s, name in zip(spellings, names, strict=True)]


class LabelCheck:
    """Judges the labels of a sample, and then those of any further parts.

    A model repeats the wrong labels that it was trained on, so cross-validation judges them. The
    model itself judges a table that is too small to train a network as good.

    Args:
        classes: The names of the labels' numbers.
    """

    def __init__(
        self, reader: TableReader, trained: Trained, sample: Part, classes: list[Name], seed: int
    ) -> None:
        self._trained, self._columns, self._rows = trained, reader.columns, sample.frame.index
        self._names = spelt_as_in(sample.frame, reader.columns, trained.topics, classes)
        self._topics = np.unique([*trained.topics.class_numbers.values()]).astype(int)
        self._folds = self._cross_validation(sample.corpus, seed)
        out_of_fold = self._folds.out_of_fold(reader.verbose) if self._folds else {}
        opinions = self._beliefs(sample, out_of_fold)
        self._judges = {level: self._choose_judges(level, opinions[level]) for level in LEVELS}
        self._found: dict[Level, list[pd.DataFrame]] = {level: [] for level in LEVELS}
        self._note_doubts(sample, opinions, done=self._rows[:0])

    def add(self, part: Part) -> None:
        """Passes over the rows that the sample had."""
        if part.corpus.supervised.any():
            by_folds = self._folds.of_others(self._readable(part.corpus)) if self._folds else {}
            self._note_doubts(part, self._beliefs(part, by_folds), done=self._rows)

    def doubts(self) -> Doubts:
        return Doubts(*(_most_doubtful_first(self._found[level]) for level in LEVELS))

    def _cross_validation(self, corpus: Corpus, seed: int) -> CrossValidation | None:
        raw = self._readable(corpus)
        filled = raw.weights * (raw.items.astype(bool) if raw.has_texts else 1)
        counts = dataclasses.replace(raw, weights=filled).label_counts(len(self._names))
        # Held out, the only label of a class would leave nothing to learn it from.
        if len(classes := np.flatnonzero(counts > 1)) < 2:
            return None
        try:
            return CrossValidation(raw, self._columns, classes, seed)
        except InputError as error:
            notify(f"Only the model judges the labels, as they cannot be cross-validated. {error}")
            return None

    def _readable(self, corpus: Corpus) -> Corpus:
        """The vectors of a fine-tuned network give away the labels that it was trained on."""
        has_leak = self._trained.settings.get("fine_tune") and self._columns.text is not None
        return dataclasses.replace(corpus.raw, vectors=None) if has_leak else corpus.raw

    def _beliefs(self, part: Part, by_folds: Probabilities) -> dict[Level, Opinions]:
        corpus, raw, topics = part.corpus, part.corpus.raw, self._topics
        found: dict[Level, Opinions] = {level: {} for level in LEVELS}
        if self._folds:
            for level, values in by_folds.items():
                found[level]["folds"] = Beliefs.of(raw, level, values, self._folds.classes)
        is_same_kind = part.network.has_label_sets == (raw.label_sets is not None)
        if is_same_kind and len(topics) > 1 and raw.supervised.any():
            for level, values in probabilities_of(part.network, corpus).items():
                found[level]["model"] = Beliefs.of(raw, level, values[:, topics], topics)
        return found

    def _choose_judges(self, level: Level, opinions: Opinions) -> dict[str, Judge]:
        noises = {
            name: LabelNoise.fit(*beliefs.choices())
            for name, beliefs in opinions.items()
            if len(beliefs.units) and beliefs.tell_more_than(self._shares(name, beliefs))
        }
        second = self._second_best(level, opinions) if len(noises) > 1 else None
        return {
            name: Judge(noise, opinions[name].least_doubt, name == second)
            for name, noise in noises.items()
        }

    def _shares(self, judge: str, beliefs: Beliefs) -> np.ndarray:
        """Of the classes, in what the judge was trained on."""
        if judge == "folds":
            return beliefs.given.mean(axis=0)
        sizes = self._trained.topics.merged_sizes
        return sizes[self._topics] / sizes.sum()

    def _second_best(self, level: Level, opinions: Opinions) -> str | None:
        model, folds = opinions["model"], opinions["folds"]
        here, out_of_fold = model.among(folds.units).agreement, folds.among(model.units).agreement
        held_out = self._trained.training["held_out"]
        names = ["item_accuracy"] if level == "items" else ["accuracy", "micro_f1"]
        unseen = next((held_out[name] for name in names if name in held_out), here)
        if out_of_fold >= min(here, unseen) - _CLEARLY:
            return "model"
        # A model that agrees more than it did on its validation set may have learnt these labels.
        return None if here > unseen + _CLEARLY else "folds"

    def _note_doubts(self, part: Part, opinions: dict[Level, Opinions], done: pd.Index) -> None:
        for level, judges in self._judges.items():
            found, judged = [_NOTHING], np.zeros(0, int)
            for name, judge in sorted(judges.items(), key=lambda pair: pair[1].stands_in):
                if beliefs := opinions[level].get(name):
                    doubted = beliefs.doubted(judge.noise, judge.least_doubt, self._names)
                    found.append(
                        doubted[~doubted.index.isin(judged)] if judge.stands_in else doubted
                    )
                    judged = beliefs.units
            both = _most_doubtful_first(found)
            rows = by_row(both[~both.index.duplicated()], part.corpus, level, part.frame.index)
            self._found[level].append(rows[~rows.index.isin(done)])


def _most_doubtful_first(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables).sort_values("doubt", ascending=False, kind="stable")
