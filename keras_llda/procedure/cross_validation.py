"""Beliefs about labelled documents, from networks that were trained without them."""

import dataclasses
import warnings

import numpy as np
import pandas as pd

from keras_llda.common.errors import TopicWarning
from keras_llda.common.progress import progress_bar
from keras_llda.common.settings import Settings
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.documents import Documents
from keras_llda.data.splits import originals, stratified_folds, with_copies
from keras_llda.inference.predictions import Level, Predictions, predict, predict_both
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.procedure.building import new_job, seeded
from keras_llda.procedure.loop import Training
from keras_llda.procedure.training_data import TrainingData
from keras_llda.tables.columns import Columns
from keras_llda.tables.labels import Name, rarest
from keras_llda.text.rules import CURRENT_RULES

LEVELS: tuple[Level, ...] = ("documents", "items")
_FOLDS = 5
Probabilities = dict[Level, np.ndarray]  # NaN where there is no evidence


def probabilities_of(network: LogisticLDA, corpus: Corpus) -> Probabilities:
    """Takes a prepared corpus. It has those of items only if some have labels."""
    found: dict[Level, Predictions]
    if not (corpus.item_labels != UNKNOWN).any():
        found = {"documents": predict(network, corpus, distribution=True)}
    else:
        found = dict(zip(LEVELS, predict_both(network, corpus, distribution=True), strict=True))
    return {
        level: np.where(own.topics[:, None] == UNKNOWN, np.nan, np.asarray(own.probabilities))
        for level, own in found.items()
    }


def default_data(raw: Corpus, columns: Columns) -> TrainingData:
    """The documents as a built-in encoder reads them, whichever encoder has read them before."""
    raw = dataclasses.replace(raw, word_rules=CURRENT_RULES, terms=None, repeats=None)
    columns = dataclasses.replace(columns, whole_texts=raw.vectors is not None)
    return TrainingData(Documents(raw), columns, None, "", columns)


class CrossValidation:
    """Trains a default model on the labelled documents, and again without each fold of them.

    Attributes:
        classes: The numbers of those that it can learn, which are the columns of probabilities.
    """

    def __init__(self, raw: Corpus, columns: Columns, classes: np.ndarray, seed: int) -> None:
        self.classes, self._raw, self._columns = classes, raw, columns
        renumbered = _with_classes(raw, classes)
        self._documents = np.flatnonzero(renumbered.supervised)
        data = default_data(renumbered.subset(self._documents), columns)
        # The counted start judges nearly as well as gradient steps, in a fraction of the time.
        # Only label sets need those. The items' context is learned only after an epoch.
        epochs = None if raw.label_sets is not None else int((raw.item_labels != UNKNOWN).any())
        settings = Settings(epochs=epochs, seed=seed)
        names: list[Name] = list(range(len(classes)))
        with seeded(seed), warnings.catch_warnings(action="ignore", category=TopicWarning):
            self._job = new_job(data, names, settings)
            self._training = Training(self._job)
            self._plan = self._training.run().plan

    def out_of_fold(self, verbose: bool) -> Probabilities:
        """Every fold has the calibration and the context that validation chose."""
        corpus, raw, count = self._job.documents.sample, self._raw, len(self.classes)
        families = corpus.copies.documents
        documents = originals(np.flatnonzero(corpus.masses > 0), families)
        folds = stratified_folds(documents, corpus.labels[documents], _FOLDS, self._plan.seed)
        found: Probabilities = {}
        with progress_bar("Checking labels", len(folds), " folds", verbose) as bar:
            for fold in folds:
                held_out = with_copies(fold, families)
                self._training.train_without(held_out, self._plan.epochs or 0)
                own = probabilities_of(self._job.network, corpus.subset(held_out))
                # Of a class that is all in this fold, nothing has been learnt.
                trained = corpus.subset(np.setdiff1d(documents, held_out))
                unlearnt = self.classes[trained.label_counts(count) == 0]
                is_held = np.isin(np.arange(raw.num_documents), self._documents[held_out])
                for level, values in own.items():
                    is_item = level == "items"
                    labels = raw.item_labels if is_item else raw.labels
                    whole = found.setdefault(level, np.full((len(labels), count), np.nan, "f4"))
                    units = np.flatnonzero(is_held[raw.item_documents] if is_item else is_held)
                    whole[units] = np.where(
                        np.isin(labels[units], unlearnt)[:, None], np.nan, values
                    )
                bar.update()
        return found

    def of_others(self, raw: Corpus) -> Probabilities:
        """For documents that no fold has, from the network of the last."""
        network, raw = self._job.network, default_data(raw, self._columns).documents.sample
        return probabilities_of(network, network.encoder.prepare(raw))


def _with_classes(raw: Corpus, classes: np.ndarray) -> Corpus:
    """Numbers the labels by their places in `classes`. Any other becomes unknown."""

    def places(labels: np.ndarray) -> np.ndarray:
        return pd.Index(classes).get_indexer(labels).astype(np.int32)

    sets = None if raw.label_sets is None else raw.label_sets[:, classes]
    labels = places(raw.labels) if sets is None else rarest(sets)
    return dataclasses.replace(
        raw, labels=labels, item_labels=places(raw.item_labels), label_sets=sets
    )
