"""Makes the job that trains a new model on a table."""

import contextlib
import dataclasses
import itertools
import random
from collections.abc import Iterator, Sequence

import numpy as np

from keras_llda.classic import LDA, CountEncoder
from keras_llda.classic.defaults import classic_plan
from keras_llda.classic.perplexity import PerplexityScorer
from keras_llda.common.errors import InputError
from keras_llda.common.plan import Plan
from keras_llda.common.ram import release_unused
from keras_llda.common.settings import Settings
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.encoders import Encoder
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.models.mlp import MajorityVote
from keras_llda.models.multi_label import MultiLabelLDA
from keras_llda.objectives import Objective
from keras_llda.procedure.capacity import check_training
from keras_llda.procedure.encoder_choice import check_vocabulary, new_encoder
from keras_llda.procedure.job import Job, Stopping
from keras_llda.procedure.starts import other_starts
from keras_llda.procedure.training_data import TrainingData
from keras_llda.tables.labels import Name
from keras_llda.tables.names import listed
from keras_llda.text.tokenizer import terms_of
from keras_llda.training.defaults import (
    choose_objective,
    descriptions_by_topic,
    has_neighbours,
    make_plan,
    seed_words_by_topic,
)
from keras_llda.training.initialization import check_seed_words
from keras_llda.training.label_sets import LabelSetScorer
from keras_llda.training.scorers import CompletionScorer, LabelScorer, Scorer

# For each start. From random weights, the topics stay alike for many epochs before they part.
_STOPPING = {
    "counts": Stopping(most_epochs=10, patience=2),
    "random": Stopping(most_epochs=100, patience=10, unvalidated_epochs=100),
}
# Counting ranks the labels, but only gradient steps find where each one begins.
_LABEL_SET_STOPPING = Stopping(most_epochs=30, patience=3, unvalidated_epochs=15)
_CLASSIC_STOPPING = {
    "counts": Stopping(most_epochs=100, patience=1, fewest_epochs=3),
    "random": Stopping(most_epochs=100, patience=1, fewest_epochs=15),
}


@contextlib.contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Keras draws the seed of each unseeded layer from `random`, which is put back afterwards."""
    state = random.getstate()
    random.seed(int(seed))
    try:
        yield
    finally:
        random.setstate(state)


def new_job(
    data: TrainingData, names: Sequence[Name], settings: Settings, encoder: Encoder | None = None
) -> Job:
    """For Logistic LDA or the MLP, with the topics `names`. By default it makes an encoder."""
    own = encoder or settings._own_encoder
    documents = data.cleaned(settings.vocabulary, getattr(own, "phrases", None), own is None)
    seed_words = seed_words_by_topic(settings, names)
    descriptions = descriptions_by_topic(settings, names)
    required = [*seed_words, *terms_of(descriptions)]
    encoder = encoder or new_encoder(documents, data.columns, len(names), settings, required)
    documents = documents.prepared(encoder)
    release_unused()
    corpus, counts = documents.sample, documents.label_counts(len(names))
    _check_labelled_rows(corpus, names, counts)

    by_neighbours = encoder.has_closed_form and has_neighbours(
        settings, corpus, encoder, len(names)
    )
    has_sets = corpus.label_sets is not None
    objective = choose_objective(settings, bool(counts.all()), has_sets, by_neighbours)
    check_training(encoder, objective, documents)
    plan = make_plan(
        settings, corpus, encoder, names, counts, objective, False, len(documents.labels)
    )
    plan = dataclasses.replace(plan, seed_words=seed_words, descriptions=descriptions)
    if data.columns.has_groups:  # New documents may have several rows, though these have not.
        plan = dataclasses.replace(plan, one_topic=False, margin=0.0)
    check_seed_words(plan, names, encoder, documents)
    kind = MajorityVote if settings.model == "mlp" else LogisticLDA
    network = (kind if corpus.label_sets is None else MultiLabelLDA)(
        encoder,
        len(names),
        concentration=plan.concentration,
        label_weight=plan.label_weight,
        iterations=plan.iterations,
        topic_names=names,
        follows_evidence=corpus.label_sets is None,
        split=data.columns.split,
        one_topic=plan.one_topic,
    )
    scorer = new_scorer(network, corpus, objective, plan)
    scorer.set_default_scales()
    return Job(
        network=network,
        objective=objective,
        documents=documents,
        settings=settings,
        plan=plan,
        scorer=scorer,
        stopping=stopping_for(network, plan),
        totals=encoder._totals,
        orders_rows=data.columns.order_by is not None,
        other_starts=tuple(other_starts(encoder, corpus, settings, plan)),
        public_terms=_given_terms(settings, None if own is None else encoder),
    )


def classic_job(data: TrainingData, names: Sequence[Name], settings: Settings) -> Job:
    documents = data.cleaned(settings.vocabulary, phrases=False)
    check_vocabulary(documents, settings)
    learner, plan = classic_plan(settings, len(documents.labels))
    encoder = CountEncoder._from_terms(
        documents.sample, len(names), settings.vocabulary, smoothing=plan.smoothing
    )
    encoder.set_parameters(encoder.counts.numpy(), plan.concentration)
    documents = documents.prepared(encoder)
    check_training(encoder, learner, documents)

    network = LDA(encoder, iterations=plan.iterations, topic_names=names)
    scorer = PerplexityScorer(network, documents.sample, plan.seed)
    scorer.every, scorer.stops_by_bound = learner.epochs_a_score, True
    too_many = f"There are more topics than words ({len(encoder.terms)}). Lower num_topics."
    return Job(
        network=network,
        objective=learner,
        documents=documents,
        settings=settings,
        plan=plan,
        scorer=scorer,
        stopping=_CLASSIC_STOPPING[plan.start],
        totals=encoder._totals,
        public_terms=_given_terms(settings, None),
        notes=(too_many,) if len(names) > len(encoder.terms) else (),
    )


def stopping_for(network: LogisticLDA, plan: Plan) -> Stopping:
    if plan.start == "counts" and network.has_label_sets:
        return _LABEL_SET_STOPPING
    if plan.start == "counts" and plan.items_alone and plan.discovers_in_groups:
        # The context gain would reward topics for naming the documents.
        return Stopping(most_epochs=0, patience=1)
    return _STOPPING[plan.start]


def new_scorer(
    network: LogisticLDA, corpus: Corpus, objective: type[Objective], plan: Plan
) -> Scorer:
    if network.has_label_sets:
        return LabelSetScorer(network, corpus, plan.seed)
    # Labels on some topics cannot show whether the others have fallen out of use.
    by_labels = objective.needs_labels or corpus.label_counts(network.num_topics).all()
    scorer = (LabelScorer if by_labels else CompletionScorer)(network, corpus, plan.seed)
    scorer.prior, scorer.items_alone = np.array(plan.prior), plan.items_alone
    scorer.fits_context &= plan.context == "learned"
    return scorer


def _check_labelled_rows(corpus: Corpus, names: Sequence[Name], counts: np.ndarray) -> None:
    labels = np.union1d(corpus.raw._targets(len(names)).indices, corpus.raw.item_labels)
    if empty := [names[label] for label in labels if label != UNKNOWN and not counts[label]]:
        raise InputError(
            f"Everything with the label(s) {listed(empty)} is empty or has no known word, so there "
            "is nothing to learn them from. Remove those labels, or fill the rows in."
        )


def _given_terms(settings: Settings, given: Encoder | None) -> frozenset[str]:
    if given is not None and given.terms is not None:
        return frozenset(given.terms)
    words = [*(settings.vocabulary or ()), *settings._descriptions.values()]
    words += itertools.chain(*(settings.seed_words or {}).values())
    return frozenset(itertools.chain.from_iterable(terms_of(words)))
