"""Prepares a trained network to learn from further documents."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from keras_llda.data.labels import Classes, Spellings, name_key
from keras_llda.data.names import listed
from keras_llda.encoders.base import LinearEncoder
from keras_llda.encoders.terms import TermEncoder
from keras_llda.encoders.vocabulary import MOST_TERMS, choose_vocabulary, pool_terms
from keras_llda.errors import InputError, TopicWarning
from keras_llda.evaluation.topics import TopicTable
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.settings import Settings
from keras_llda.training.fitting import sibling
from keras_llda.training.material import Material
from keras_llda.training.plan import make_plan
from keras_llda.training.trainer import Trainer


def known_classes(topics: TopicTable, columns: Spellings) -> Classes:
    numbers = topics.numbers
    if new := [
        name for names in columns.values() for name in names if name_key(name) not in numbers
    ]:
        raise InputError(
            f"The model has no topic for the label(s) {listed(new)}. Rename a topic to match, "
            "or train a new model on all the data."
        )
    return Classes(topics.names, numbers)


def further_trainer(
    network: LogisticLDA, material: Material, topics: TopicTable, settings: Settings, **options: Any
) -> Trainer:
    """Returns a trainer of a copy of `network`. `options` go to `Trainer`."""
    encoder = _copy(network.encoder, material, grow=settings.vocabulary is None)
    corpus = material.prepared(encoder)
    if not corpus.masses.any():
        raise InputError("The new documents hold nothing that the model can read.")
    counts = material.label_counts(corpus, network.num_topics)
    before, now = (np.bincount(topics.merged_numbers, n) for n in (topics.label_counts, counts))
    absent = [topics.merged_names[k] for k in np.flatnonzero((before > 0) & (now == 0))]
    if absent and counts.any():
        warnings.warn(
            f"No new document has the label(s) {listed(absent)}, so the model may partly forget "
            "them. Mix in some earlier documents to prevent that.",
            TopicWarning,
            stacklevel=2,
        )
    plan = make_plan(settings, corpus, encoder, topics.first_names, counts + topics.label_counts)
    copy = sibling(network, encoder=encoder)
    return Trainer(copy, corpus, settings, plan, None, continues=True, **options)


def _copy(encoder: LinearEncoder, material: Material, grow: bool) -> LinearEncoder:
    """With `grow`, new terms join the vocabulary, with no leaning towards any topic."""
    if not (isinstance(encoder, TermEncoder) and material.terms is not None and grow):
        return encoder._copy()
    pooled = pool_terms(material.raw, material.terms)
    terms, idf = choose_vocabulary(pooled, bool(material.raw.supervised.any()))
    new = np.flatnonzero(~pd.Index(terms).isin(encoder.terms))
    new = new[: max(2 * MOST_TERMS - len(encoder.terms), 0)]
    return encoder._with_terms(terms[new], idf[new])
