"""Chooses the number of topics, where neither labels nor settings give it."""

import warnings

import numpy as np

from keras_llda.common.errors import TopicWarning
from keras_llda.common.limits import MOST_DIMENSIONS
from keras_llda.common.settings import Settings
from keras_llda.data.graph import FEWEST_LINKED
from keras_llda.encoders import clusters
from keras_llda.encoders.linear import LinearEncoder
from keras_llda.encoders.space import Neighbours
from keras_llda.procedure.encoder_choice import new_encoder
from keras_llda.procedure.training_data import TrainingData

# Without a graph, and in a run that began in format 1.
_ROWS_A_TOPIC, _USUAL_TOPICS = 10, 20


def topic_counts(data: TrainingData, settings: Settings, filled: int) -> list[int]:
    """Returns the best number of topics, and then any coarser and finer ones that suit the data.

    Args:
        filled: The number of rows that are not empty.
    """
    usual = [int(np.clip(filled // _ROWS_A_TOPIC, 2, _USUAL_TOPICS))]
    raw = data.documents.sample
    is_too_wide = data.columns.vector is not None and raw.items.shape[1] > MOST_DIMENSIONS
    if filled < FEWEST_LINKED or is_too_wide or raw.word_rules.version == 1:
        return usual
    return data.documents.cached(topic_counts, lambda: _from_graph(data, settings)) or usual


def _from_graph(data: TrainingData, settings: Settings) -> list[int]:
    phrases = False if settings._classic else getattr(settings._own_encoder, "phrases", None)
    documents = data.cleaned(settings.vocabulary, phrases, all_terms=False)
    built_in = settings._with(encoder=None, hidden_units=())
    with warnings.catch_warnings(action="ignore", category=TopicWarning):  # Training gives them.
        encoder = new_encoder(documents, data.columns, 2, built_in, ())
    assert isinstance(encoder, LinearEncoder)
    corpus = encoder.prepare(documents.sample)
    reads_items = corpus.num_documents < FEWEST_LINKED or data.columns.split
    if reads_items and data.columns.has_groups:
        corpus = corpus._singles(np.arange(len(corpus.weights)))
    if np.count_nonzero(corpus.masses) < FEWEST_LINKED:
        return []
    near = Neighbours.of(corpus, encoder.features(corpus), settings.seed)
    return clusters.count_topics(near.graph(len(near.documents) ** 0.5 / 4), settings.seed)
