"""Runs a job with checkpoints and logs, and describes the model that comes of it."""

import contextlib
import dataclasses
import functools
import os
import warnings

from keras_llda.analysis.summary import summarize
from keras_llda.analysis.topics import TopicTable
from keras_llda.analysis.trained import Trained
from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.common.ram import release_unused
from keras_llda.common.settings import Settings
from keras_llda.data.fingerprints import fingerprint
from keras_llda.data.privacy import hide, private_terms, witnesses
from keras_llda.encoders.pretrained.encoder import PretrainedEncoder, head_of
from keras_llda.encoders.terms import take_terms
from keras_llda.inspection.tensorboard import boards
from keras_llda.procedure.diagnosis import dead_topics
from keras_llda.procedure.job import Job
from keras_llda.procedure.loop import Result, Training
from keras_llda.procedure.resuming import Checkpointer
from keras_llda.procedure.training_data import TrainingData
from keras_llda.procedure.workspace import Workspace
from keras_llda.training.scores import NO_SCORE

_INTERRUPTED = "Training was interrupted, so the probabilities may be poorly calibrated."


def run_name(data: TrainingData, settings: Settings, *identity: object) -> str:
    """What a run's checkpoint is found by."""
    given = settings._with(split=None)._as_json()  # The data shows how it was split.
    return fingerprint(data.fingerprint, data.columns.names, given, *identity)


def train(
    job: Job,
    data: TrainingData,
    workspace: Workspace,
    log_dir: str | os.PathLike | None,
    verbose: bool,
    earlier: TopicTable | None = None,
) -> Trained:
    """`earlier` holds the topics of a model that trains on."""
    name = data.run or run_name(data, job.settings, *job.identity)
    checkpointer = Checkpointer(workspace.folder, name, workspace.strategy)
    callbacks = None if log_dir is None else boards(log_dir, job.documents.sample, job.scorer.every)
    training = Training(job, checkpointer, callbacks, verbose)
    try:
        result = training.run()
    except KeyboardInterrupt as interruption:
        if workspace.folder and checkpointer.saved_on_signal:
            interruption.add_note(f"Run it again to resume from {workspace.folder.path}.")
            result = Result(training.state.plan, NO_SCORE, training.state.notes, [_INTERRUPTED])
            with contextlib.suppress(InputError, OSError):  # The checkpoint matters more.
                alone = dataclasses.replace(job, documents=job.documents.alone())
                folder = workspace.folder.write_model(_finish(alone, data, result, earlier))
                interruption.add_note(f"The model as it stands is in {folder}.")
        raise
    del training  # Frees the optimiser's state and the validation sets.
    trained = _finish(job, data, result, earlier)
    for message in trained.training["notes"]:
        warnings.warn(message, TopicWarning, stacklevel=4)
    return trained


def _finish(job: Job, data: TrainingData, result: Result, earlier: TopicTable | None) -> Trained:
    """Returns a model that reads raw items, and shows no term that only one document had."""
    raw, encoder = job.documents.sample.raw, head_of(job.network.encoder)
    release_unused()
    others = witnesses(job.documents, encoder.terms)
    is_private = functools.partial(
        private_terms, corpus=raw, public=job.public_terms, others=others
    )
    with_phrases = job.settings.vocabulary is None  # It lists all that a topic may show.
    topics, wins = summarize(job.network, job.documents, data.columns, is_private, with_phrases)
    if not job.settings.keep_examples:
        topics = topics.with_unsaved_examples()

    totals = job.totals(job.documents, result.plan)
    if encoder.terms is not None:
        terms, sources = hide(encoder.terms, is_private(encoder.terms))
        if totals is not None:
            totals = totals._replace(sums=take_terms(totals.sums, len(encoder.terms), sources))
        encoder = encoder._with_vocabulary(terms, sources)
    if data.backbone is not None:
        encoder.trainable, data.backbone.trainable = True, False
        encoder = PretrainedEncoder(data.backbone, encoder)

    record = {
        "settings": dataclasses.asdict(result.plan),
        "held_out": {"count": len(result.score.losses), **result.score.metrics},
        "other_num_topics": job.other_counts,
        "notes": result.notes + (result.problems or dead_topics(job, wins)),
    }
    return Trained(
        settings=job.settings._as_json(),
        columns=data.stored_columns,
        topics=topics if earlier is None else earlier + topics,
        training=record,
        network=job.network._variant(encoder=encoder),
        totals=totals,
    )
