"""Prepares a trained network to learn from further documents."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binom

from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.labels import Classes, Name, Spellings, name_key
from keras_llda.data.names import listed
from keras_llda.encoders.base import LinearEncoder
from keras_llda.encoders.counting import look_up
from keras_llda.encoders.terms import TermEncoder
from keras_llda.encoders.vocabulary import MOST_TERMS, choose_vocabulary, most_terms, pool_terms
from keras_llda.errors import InputError
from keras_llda.evaluation.topics import TopicTable
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.saving.folder import Description
from keras_llda.settings import Settings
from keras_llda.training.answers import Answerer
from keras_llda.training.capacity import check_training
from keras_llda.training.fitting import sibling
from keras_llda.training.material import Material
from keras_llda.training.plan import make_plan
from keras_llda.training.start import FurtherStart
from keras_llda.training.trainer import Trainer

# In a fair sample, the average topic has this much of its earlier share,
_FAIR = 0.7
# and none has less than this much, beyond that chance.
_SCARCE, _CHANCE = 0.25, 0.05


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
    network: LogisticLDA,
    material: Material,
    earlier: Description,
    settings: Settings,
    **options: Any,
) -> Trainer:
    """Returns a trainer of a copy of `network`. `options` go to `Trainer`."""
    topics, totals = earlier.topics, earlier.totals
    encoder = _copy(network.encoder, material, grow=settings.vocabulary is None)
    corpus = material.prepared(encoder)
    if not corpus.masses.any():
        raise InputError("The new documents hold nothing that the model can read.")
    check_training(encoder, corpus)
    counts = material.label_counts(corpus, network.num_topics)
    plan = make_plan(settings, corpus, encoder, topics.first_names, counts + topics.label_counts)
    copy = sibling(network, encoder=encoder)
    start = None
    if totals is not None:
        sums = np.pad(totals.sums, [(0, encoder.kernel.shape[0] - len(totals.sums)), (0, 0)])
        shares = _unlabelled_shares(copy, corpus)
        start = FurtherStart(encoder, corpus, totals._replace(sums=sums), shares, plan.seed)

    # Gradient steps know only the new documents, and would teach that other topics do not occur.
    notes = []
    if scarce := _scarce_topics(copy, corpus, topics):
        lack = f"The new documents have few or none of the topic(s) {listed(scarce)}"
        if start is None:
            notes = [
                f"{lack}, and this model has no totals of its earlier ones. Training would make it "
                "forget, so the weights stay. Mix in documents of every topic, or train afresh."
            ]
        elif plan.epochs:
            notes = [f"{lack}, so they were counted, without any epoch of gradient steps."]
        plan = dataclasses.replace(plan, epochs=0)
    trainer = Trainer(copy, material, corpus, settings, plan, start, continues=True, **options)
    trainer.notes += notes
    return trainer


def _unlabelled_shares(network: LogisticLDA, corpus: Corpus) -> np.ndarray:
    """Unless held to these, many new documents of one topic would seep into all the others."""
    found = Answerer(sibling(network, topic_names=None))(corpus, ("document",))["document"].topics
    found = found[(found != UNKNOWN) & (corpus.labels == UNKNOWN)]
    return np.bincount(found, minlength=network.num_topics) + 0.1


def _scarce_topics(network: LogisticLDA, corpus: Corpus, topics: TopicTable) -> list[Name]:
    """Returns none if the documents are a fair sample."""
    merged = topics.merged_numbers
    found = Answerer(network)(corpus, ("document",))["document"].topics
    found = np.where(corpus.labels == UNKNOWN, found, merged[corpus.labels])
    before = np.bincount(merged, topics.sizes) / sum(topics.sizes)
    now = np.bincount(found[found != UNKNOWN], minlength=len(before))
    kept = np.minimum((now / now.sum() + 1e-9) / (before + 1e-9), 1)
    is_scarce = binom.cdf(now, now.sum(), _SCARCE * before) < _CHANCE
    if kept.mean() < _FAIR:
        is_scarce |= kept < _FAIR
    return [topics.merged_names[topic] for topic in np.flatnonzero(is_scarce)]


def _copy(encoder: LinearEncoder, material: Material, grow: bool) -> LinearEncoder:
    """With `grow`, new terms join the vocabulary, with no leaning towards any topic."""
    if not (isinstance(encoder, TermEncoder) and material.terms is not None and grow):
        return encoder._copy()
    # A hashed word that the new documents have is judged anew, and hidden again if it is rare.
    _, spelt = look_up(material.terms.terms, encoder.terms)
    pooled = pool_terms(material.raw, material.terms)
    terms, idf = choose_vocabulary(pooled, bool(material.raw.supervised.any()))
    new = np.flatnonzero(~pd.Index(terms).isin(spelt))
    most = 2 * min(MOST_TERMS, most_terms(encoder.num_outputs))
    new = new[: max(most - len(spelt), 0)]
    spelt_out = encoder._with_vocabulary(spelt, np.arange(len(spelt)))
    return spelt_out._with_terms(terms[new], idf[new])
