"""Chooses among a few counted starts, on held-out documents."""

import dataclasses
from collections.abc import Sequence

import tensorflow as tf

from keras_llda.common.plan import Plan
from keras_llda.common.progress import progress_bar
from keras_llda.common.settings import Settings
from keras_llda.data.corpus import Corpus
from keras_llda.data.padding import Arrays
from keras_llda.distribute.broadcast import broadcast
from keras_llda.encoders.base import Encoder
from keras_llda.procedure.job import Job

_MANY_ITEMS = 10


def other_starts(
    encoder: Encoder, corpus: Corpus, settings: Settings, plan: Plan
) -> list[dict[str, object]]:
    """Returns changes to the plan. Only a closed form is quick enough to try several."""
    if plan.start != "counts" or not encoder.has_closed_form:
        return []
    counts = corpus.label_counts(encoder.num_outputs)
    if not counts.all():
        # Documents that each mix many topics make poor clusters.
        could_mix = plan.discovers_in_groups and corpus.sizes.mean() >= _MANY_ITEMS
        return [{"clusters": "items"}] if could_mix and plan.clusters != "items" else []
    if plan.clusters == "neighbours":  # Labels may cut across all that is alike.
        return [{"unlabelled_weight": 0.0}] if settings.unlabelled_weight is None else []
    changes: list[dict[str, object]] = [
        {name: getattr(plan, name) * factor}
        for name, factor in encoder._other_starts()
        if getattr(settings, name, None) is None
    ]
    if corpus.label_sets is not None:  # Its start says little of where training will end.
        return []
    if corpus.supervised[corpus.masses > 0].all():
        return changes
    # Counts more even than chance would leave them were chosen, and say nothing of the shares.
    if plan.shares == "estimated" and counts.var() > counts.mean() / 4:
        changes.insert(0, {"shares": "prior"})
    if settings.unlabelled_weight is None:
        changes.append({"unlabelled_weight": 0.0})
    return changes


def choose_start(
    job: Job, validation_sets: Sequence[Corpus], strategy: tf.distribute.Strategy, verbose: bool
) -> tuple[Plan, list[str]]:
    """Leaves the usual start only for one that is clearly better. Also returns any notes.

    Where the documents are streamed, and some lack a label, it compares starts on the sample.
    """
    if not (job.other_starts and validation_sets):
        return job.plan, []
    scorer = job.scorer
    counted = job.documents if job.documents.is_labelled else job.documents.only_sample()
    total = (1 + len(job.other_starts)) * len(validation_sets)
    with progress_bar("Comparing starts", total, " fits", verbose) as bar:

        def observe(plan: Plan) -> list[Arrays]:
            observations = []
            for validation in validation_sets:
                documents = counted.without(validation._split.held_out)
                job.initialize(job.network.encoder, documents, plan=plan)
                observations.append(broadcast(strategy, scorer.observe_beliefs(validation, {})))
                bar.update()
            return observations

        plan, best = job.plan, observe(job.plan)
        for change in job.other_starts:
            rival = dataclasses.replace(plan, **change)  # type: ignore[arg-type]
            seen = observe(rival)
            if scorer.score(seen).beats(scorer.score(best)):
                plan, best = rival, seen
    scorer.fit_scales(best)  # Training then begins with the classes' offsets.
    if plan.unlabelled_weight != job.plan.unlabelled_weight:
        return plan, [
            "The unlabelled documents made held-out results worse, so the model learnt from the "
            "labelled ones alone."
        ]
    return plan, []
