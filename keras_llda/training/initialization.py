"""Gives an encoder weights that are nearly right, before any gradient step."""

import dataclasses
import warnings
from collections.abc import Mapping, Sequence

import keras
import numpy as np
import pandas as pd
from scipy.special import softmax

from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.common.plan import Plan
from keras_llda.common.settings import Settings
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.documents import Documents
from keras_llda.encoders.base import Encoder, prepare
from keras_llda.encoders.linear import LinearEncoder
from keras_llda.encoders.own import LayerEncoder
from keras_llda.encoders.pretrained.encoder import head_of
from keras_llda.inference.running import check_model, document_logits
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.objectives import Objective
from keras_llda.tables.labels import Name
from keras_llda.tables.names import listed
from keras_llda.text.counting import count_terms
from keras_llda.text.tokenizer import terms_of
from keras_llda.training.defaults import descriptions_by_topic, make_plan, seed_words_by_topic
from keras_llda.training.imitation import imitate

# How many documents a neighbourhood counts as.
_NEIGHBOURS = 10.0


def initialize(
    model: LogisticLDA | Encoder,
    corpus: Corpus | Documents,
    *,
    prior: str | Mapping[Name, float] | None = None,
    seed_words: Mapping[str, Sequence[str]] | None = None,
    topic_names: Sequence[str] | Mapping[str, str] | None = None,
    smoothing: float | None = None,
    unlabelled_weight: float | None = None,
    seed: int = 0,
    plan: Plan | None = None,
) -> None:
    """Sets the encoder's weights from a corpus with all labels, a few or none.

    Labels, names and seed words anchor their topics, clustering finds the others, and EM refines
    them all around the encoder's closed form, with its neighbours as a lone document's context.
    A layer of your own is fitted to the beliefs of a built-in
    encoder that was started so. If it is frozen, the dense layer above it has the closed form.

    Args:
        model: A `LogisticLDA`, or just its encoder if that is one of `keras_llda.encoders`.
        corpus: The training documents, raw or prepared.
        prior: This and the next five are the settings of `TopicModel`, with its defaults.
        plan: In their place, all the settings of a training, such as a `TopicModel`'s `plan`.

    Example:
        >>> corpus = keras_llda.Corpus.from_rows(["red wine", "dark star"], labels=[0, 1])
        >>> encoder = keras_llda.encoders.WordEncoder.from_corpus(corpus, num_topics=2)
        >>> keras_llda.initialize(encoder, corpus)
        >>> keras_llda.predict(keras_llda.LogisticLDA(encoder, 2), corpus).topics.tolist()
        [0, 1]
    """
    if not isinstance(model, keras.Layer):
        check_model(model)
    network = model if isinstance(model, LogisticLDA) else None
    layer = network.encoder if network else model
    documents = corpus if isinstance(corpus, Documents) else Documents(prepare(layer, corpus))
    if isinstance(layer, Encoder):
        encoder = layer
    elif network:
        with network._own_scope():
            encoder = LayerEncoder.around(layer, documents.sample, network.num_topics, network.head)
        network.built = True
    else:
        raise InputError("For a layer of your own, pass its LogisticLDA, which knows the topics.")
    if plan is None:
        settings = Settings(
            prior=prior,
            seed_words=seed_words,
            topic_names=topic_names,
            smoothing=smoothing,
            unlabelled_weight=unlabelled_weight,
            seed=seed,
        )
        names = network.topic_names if network else range(encoder.num_outputs)
        plan = _usual_plan(settings, documents, encoder, list(names))

    if len(plan.prior) not in (0, encoder.num_outputs):
        raise InputError(f"The plan is for {len(plan.prior)} topics, not {encoder.num_outputs}.")
    if network and network.has_label_sets:
        network.calibration.set_rates(documents.sample._label_rates(network.num_topics))
    if plan.start == "random":
        return
    if encoder.has_closed_form:
        encoder.initialize(documents, plan)
    else:
        imitate(encoder, documents, plan)
    if network:
        give_context(network.objective, network, documents, plan)


def give_context(
    objective: Objective, model: LogisticLDA, documents: Documents, plan: Plan
) -> None:
    """Fills the stored counts of an objective that has any, unless all documents have labels.

    Without any context, its first epoch would wear the start away.
    """
    has_memory = objective.reads_items or objective.reads_neighbours
    memory = getattr(objective, "memory", None) if has_memory else None
    if memory is None or (documents.labels[documents.wanted] != UNKNOWN).all():
        return
    if len(documents.labels) > memory.num_documents:
        raise InputError(
            f"The objective was made for {memory.num_documents:,} documents, and the corpus has "
            f"{len(documents.labels):,}."
        )
    counts = np.zeros(memory.counts.shape, np.float32)
    head = head_of(model.encoder)
    has_graph = plan.clusters == "neighbours" and isinstance(head, LinearEncoder)
    if objective.reads_neighbours and has_graph:
        linked, beliefs = head._estimator(documents).context(documents.sampled, plan)
        counts[linked] = _NEIGHBOURS * beliefs
        # Those beyond the graph have only their own beliefs.
        documents = documents.only_sample().without(np.union1d(documents.held_out, linked))
    for corpus, ids, _ in documents.parts():
        beliefs = softmax(document_logits(model, corpus), axis=1)
        masses = _NEIGHBOURS if objective.reads_neighbours else corpus.masses[:, None]
        np.add.at(counts, ids, beliefs * masses)
    memory.counts.assign(counts)


def check_seed_words(
    plan: Plan, names: Sequence[Name], encoder: Encoder, documents: Documents
) -> None:
    if not plan._seed_texts:
        return
    raw = documents.sample.raw
    setting = "seed_words" if plan.seed_words else "topic_names"
    if not (raw.has_texts or encoder.terms is not None):
        raise InputError(f"{setting} need a column of text.")
    if encoder.terms is None and encoder.has_closed_form:
        raise InputError(f"A frozen encoder of your own cannot take {setting}. Give a few labels.")
    terms = (raw.terms or count_terms(raw.items)).terms if encoder.terms is None else encoder.terms
    if raw.vectors is None:  # A sentence encoder reads any name.
        has_other_anchor = documents.label_counts(len(names)) > 0
        has_other_anchor[[topic for topic, words in enumerate(plan.seed_words) if words]] = True
        _check_descriptions(plan, names, set(terms), has_other_anchor)
    for name, words in zip(names, plan.seed_words, strict=False):
        missing = sorted(pd.Index(words).difference(terms, sort=False))
        if words and len(missing) == len(set(words)):
            raise InputError(f"No seed word of {name!r} occurs in the texts: {listed(words)}.")
        if missing:
            message = f"These seed words of {name!r} do not occur in the texts: {listed(missing)}."
            warnings.warn(message, TopicWarning, stacklevel=2)


def _check_descriptions(
    plan: Plan, names: Sequence[Name], terms: set[str], has_other_anchor: np.ndarray
) -> None:
    unread = [
        names[topic]
        for topic, words in enumerate(terms_of(plan.descriptions))
        if plan.descriptions[topic] and terms.isdisjoint(words) and not has_other_anchor[topic]
    ]
    if unread:
        warnings.warn(
            f"No word of the topic name(s) {listed(unread)} occurs in the texts, so they may get "
            "the wrong texts. Describe them in the texts' own words, or give an encoder.",
            TopicWarning,
            stacklevel=3,
        )


def _usual_plan(
    settings: Settings, documents: Documents, encoder: Encoder, names: list[Name]
) -> Plan:
    settings._check()
    corpus = documents.sample
    highest = max(corpus.labels.max(initial=0), corpus.item_labels.max(initial=0))
    if highest >= len(names):
        raise InputError(f"A label must be below num_topics, {len(names)}. Received: {highest}")
    if not corpus.masses.any():
        raise InputError("The corpus holds nothing that the encoder can read.")
    plan = make_plan(settings, corpus, encoder, names, documents.label_counts(len(names)))
    plan = dataclasses.replace(
        plan,
        seed_words=seed_words_by_topic(settings, names),
        descriptions=descriptions_by_topic(settings, names),
    )
    check_seed_words(plan, names, encoder, documents)
    return plan
