"""Makes the job that trains a model on, with further documents."""

import dataclasses

import numpy as np
from scipy.stats import binom

from keras_llda.analysis.topics import TopicTable
from keras_llda.analysis.trained import Trained
from keras_llda.common.errors import InputError
from keras_llda.common.plan import Plan
from keras_llda.common.settings import Settings
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.documents import Documents
from keras_llda.data.totals import Totals
from keras_llda.encoders import em
from keras_llda.encoders.linear import LinearEncoder
from keras_llda.encoders.pretrained.encoder import head_of
from keras_llda.inference.predictions import predict
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.procedure.building import new_scorer, stopping_for
from keras_llda.procedure.capacity import check_training
from keras_llda.procedure.job import Job
from keras_llda.procedure.training_data import TrainingData
from keras_llda.tables.labels import (
    Name,
)
from keras_llda.training.defaults import choose_objective, make_plan

# In a fair sample, the average topic has this much of its earlier share,
_FAIR = 0.7
# and none has less than this much, beyond that chance.
_SCARCE, _CHANCE = 0.25, 0.05
_UNVALIDATED_EPOCHS = 3


def further_job(trained: Trained, data: TrainingData, settings: Settings) -> Job:
    """It trains a copy of the network, whose vocabulary has grown by the new words."""
    topics, old = trained.topics, head_of(trained.network.encoder)
    documents = data.cleaned(None, phrases=old.phrases)
    encoder = old._grown(documents.sample) if settings.vocabulary is None else old._copy()
    documents = documents.prepared(encoder)
    corpus, network = documents.sample, trained.network._variant(encoder=encoder)
    if not corpus.masses.any():
        raise InputError("The new documents hold nothing that the model can read.")

    counts = documents.label_counts(network.num_topics) + topics.label_counts
    if network.has_label_sets and not corpus.supervised.any():
        raise InputError("A model of several labels a document learns only from labelled ones.")
    if corpus.label_sets is not None and not network.has_label_sets:
        raise InputError("This model gives a document one label. For several, train a new one.")
    labels_every_topic = bool(counts.all() and corpus.supervised.any())
    objective = choose_objective(settings, labels_every_topic, network.has_label_sets)
    check_training(encoder, objective, documents)
    plan = make_plan(
        settings, corpus, encoder, topics.first_names, counts, objective, continues=True
    )
    # The context stays as it is, so f must stay what that context expects.
    earlier = Plan.from_json(trained.training["settings"])
    alone = earlier.items_alone and plan.discovers_in_groups == earlier.discovers_in_groups
    plan = dataclasses.replace(plan, context=earlier.context, items_alone=alone)
    scorer = new_scorer(network, corpus, objective, plan)
    scorer.is_calibrated, scorer.fits_evidence, scorer.fits_context = True, False, False

    # Gradient steps know only the new documents, and would teach that other topics do not occur.
    notes = []
    if scarce := _scarce_topics(network, corpus, topics):
        if trained.totals is None and counts[np.add(topics.sizes, topics.label_counts) == 0].any():
            raise InputError(
                "This model has no totals of its earlier documents, so it learns a new class only "
                f"beside all topics. Mix in more documents of {topics.listed(scarce)}, or train "
                "afresh."
            )
        notes = _scarcity_notes(topics.listed(scarce), plan, has_totals=trained.totals is not None)
        plan = dataclasses.replace(plan, epochs=0)
    start = _FurtherStart(network, corpus, trained.totals)
    unvalidated_epochs = _UNVALIDATED_EPOCHS if trained.totals is None else 0
    terms = [] if encoder.terms is None else list(encoder.terms)
    return Job(
        network=network,
        objective=objective,
        documents=documents,
        settings=settings,
        plan=plan,
        scorer=scorer,
        stopping=stopping_for(network, plan)._replace(unvalidated_epochs=unvalidated_epochs),
        totals=start.totals,
        initialize=start.initialize,
        continues=True,
        public_terms=() if old.terms is None else frozenset(old.terms),
        identity=(*encoder.get_weights(), terms),
        notes=tuple(notes),
    )


class _FurtherStart:
    """Moves trained weights by as much as new documents change the estimate from all documents.

    The estimate does not depend on the order of documents, so no topic is forgotten. Without
    `earlier`, the totals of the documents so far, the weights stay as they are.
    """

    def __init__(self, network: LogisticLDA, corpus: Corpus, earlier: Totals | None) -> None:
        self.encoder, self.earlier, self.had_margin = network.encoder, earlier, network.one_topic
        if earlier is None:
            return
        self.kernel = self.encoder.kernel.numpy()
        new_terms = len(self.kernel) - len(earlier.sums)
        self.earlier = earlier._replace(sums=np.pad(earlier.sums, [(0, new_terms), (0, 0)]))
        # Unless held to these shares, many new documents of one topic would seep into the others.
        found = predict(network._variant(topic_names=None), corpus).topics
        found = found[(found != UNKNOWN) & (corpus.labels == UNKNOWN)]
        self.shares = np.bincount(found, minlength=network.num_topics) + 0.1

    def totals(self, documents: Documents, plan: Plan) -> Totals | None:
        if self.earlier is None:
            return None
        return self.earlier.plus(em.count(self.encoder, documents, self.kernel, self.shares, plan))

    def initialize(self, encoder: LinearEncoder, documents: Documents, plan: Plan) -> None:
        before, now = self.earlier, self.totals(documents, plan)
        if before is None or now is None:
            return
        plan = dataclasses.replace(plan, smoothing=now.smoothing, vector_weight=now.vector_weight)
        estimate = encoder.m_step(now.sums, now.covariance, plan)
        earlier_estimate = encoder.m_step(before.sums, before.covariance, plan)
        # Steps with a margin fit few texts closely, so what they learned counts as those texts do.
        kept = np.abs(before.sums).sum() / np.abs(now.sums).sum() if self.had_margin else 1.0
        learned = min(kept, 1.0) * (self.kernel - earlier_estimate)
        # Steps have raised each class's logit on its own documents. A new class would lose to that.
        is_new = ~before.sums.any(axis=0)
        centred = learned - learned.mean(axis=1, keepdims=True)
        gain = np.vdot(before.sums, centred) / (np.vdot(before.sums, earlier_estimate) + 1e-9)
        learned[:, is_new] += gain * estimate[:, is_new]
        encoder.kernel.assign(estimate + learned)


def _scarce_topics(network: LogisticLDA, corpus: Corpus, topics: TopicTable) -> list[Name]:
    """Returns none if the documents are a fair sample."""
    merged, found = topics.merged_numbers, predict(network, corpus).topics
    found = np.where(corpus.labels == UNKNOWN, found, merged[corpus.labels])
    before = topics.merged_sizes / sum(topics.sizes)
    if network.has_label_sets:
        before = np.bincount(merged, topics.label_counts) / sum(topics.label_counts)
        found = merged[corpus._targets(network.num_topics).indices]
    now = np.bincount(found[found != UNKNOWN], minlength=len(before))
    kept = np.minimum((now / now.sum() + 1e-9) / (before + 1e-9), 1)
    is_scarce = binom.cdf(now, now.sum(), _SCARCE * before) < _CHANCE
    if kept.mean() < _FAIR:
        is_scarce |= kept < _FAIR
    return [topics.merged_names[topic] for topic in np.flatnonzero(is_scarce)]


def _scarcity_notes(scarce: str, plan: Plan, has_totals: bool) -> list[str]:
    lack = f"The new documents have few or none of the topic(s) {scarce}"
    if not has_totals:
        return [
            f"{lack}, and this model has no totals of its earlier ones. Training would make it "
            "forget, so the weights stay. Mix in documents of every topic, or train afresh."
        ]
    return (
        [f"{lack}, so they were counted, without any epoch of gradient steps."]
        if plan.epochs
        else []
    )
