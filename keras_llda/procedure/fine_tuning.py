"""Makes the job that trains a pretrained network itself, under a head learnt on its vectors."""

import dataclasses
from collections.abc import Sequence

import keras

from keras_llda.common.errors import InputError
from keras_llda.common.plan import Plan
from keras_llda.common.settings import Settings
from keras_llda.data.documents import Documents
from keras_llda.encoders import PretrainedEncoder
from keras_llda.procedure.building import new_job, new_scorer
from keras_llda.procedure.job import Job, Stopping
from keras_llda.procedure.loop import Training
from keras_llda.procedure.training_data import TrainingData
from keras_llda.tables.labels import Name
from keras_llda.training.defaults import choose_objective, name_of

_ITEMS_A_STEP = 32


def fine_tuning_job(
    data: TrainingData, names: Sequence[Name], settings: Settings, verbose: bool
) -> Job:
    """Its start is the frozen model, trained without the same held-out documents."""
    backbone = data.backbone
    assert backbone is not None
    if data.documents.is_streamed:
        raise InputError(
            "Fine-tuning cannot stream. Raise sample_size (--sample-size) to at least "
            f"{data.documents.size}, or give fewer rows."
        )
    # These three settings are for the fine-tuning alone.
    frozen = new_job(data, names, settings._with(epochs=None, learning_rate=None, batch_size=None))
    training = Training(frozen, verbose=verbose)
    frozen_epochs, score = training.validate()
    training.calibrate(score)

    def initialize(encoder: keras.Layer, documents: Documents, plan: Plan) -> None:
        training.train_without(documents.held_out, frozen_epochs)
        encoder.head.set_weights(frozen.network.encoder.get_weights())

    head, raw = frozen.network.encoder._copy(), frozen.documents.sample.raw
    # Steps small enough for the network would do nothing for the head, at a great cost.
    head.trainable, backbone.trainable = False, True
    network = frozen.network._variant(encoder=PretrainedEncoder(backbone, head))
    documents = Documents(network.encoder.prepare(raw), frozen.documents.classes)
    # The neighbours' beliefs have shaped the head already.
    objective = choose_objective(settings, frozen.scorer.uses_labels, network.has_label_sets)
    rows = _ITEMS_A_STEP / (1 if objective.reads_items else raw.sizes.mean())
    plan = dataclasses.replace(
        training.state.plan,
        objective=name_of(objective),
        start="frozen",
        optimizer="adam",
        learning_rate=settings.learning_rate or backbone.default_learning_rate,
        batch_size=settings.batch_size or max(round(rows), 1),
        epochs=settings.epochs,
    )
    return dataclasses.replace(
        frozen,
        network=network,
        objective=objective,
        documents=documents,
        settings=settings,
        plan=plan,
        scorer=new_scorer(network, documents.sample, objective, plan),
        stopping=Stopping(backbone.most_epochs, patience=1, unvalidated_epochs=3),
        totals=network.encoder._totals,  # none, as the vectors change
        initialize=initialize,
        other_starts=(),
        most_folds=1,  # An epoch is slow.
        notes=tuple(training.state.notes),
    )
