"""Carries a training through, and describes the model that comes of it."""

import contextlib
import dataclasses
import os
import warnings

from keras_llda.encoders.pretrained import PretrainedEncoder, head_of
from keras_llda.encoders.privacy import hide
from keras_llda.encoders.terms import take_terms
from keras_llda.errors import InputError, TopicWarning
from keras_llda.evaluation.topics import TopicTable
from keras_llda.fitted import Fitted
from keras_llda.inspection.tensorboard import board_watchers
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.pretrained import Backbone
from keras_llda.saving.folder import Description
from keras_llda.streaming.table import Table
from keras_llda.training.base import BaseTrainer, Outcome
from keras_llda.training.fitting import sibling
from keras_llda.training.material import Material
from keras_llda.training.site import Site


def train(
    trainer: BaseTrainer,
    material: Material,
    table: Table,
    site: Site,
    log_dir: str | os.PathLike | None,
    backbone: Backbone | None,
    earlier: TopicTable | None = None,
) -> Fitted:
    """Trains, and returns a model that reads raw items.

    Args:
        backbone: What made the table's vectors, if anything.
        earlier: The topics of a model that trains on.
    """
    site.equip(trainer, table)
    if log_dir is not None:
        trainer.watchers = board_watchers(log_dir, material, trainer.corpus)
    if table.vector is not None:  # A model holds no path.
        columns = dataclasses.replace(material.columns, vector=table.vector)
        material = material._replace(columns=columns)
    try:
        outcome = trainer.train()
    except KeyboardInterrupt as interruption:
        if site.folder and trainer.checkpointer.saved_on_signal:
            interruption.add_note(f"Run it again to resume from {site.folder.path}.")
            description, network = _finish(trainer, material, trainer.unfinished(), earlier)
            with contextlib.suppress(InputError, OSError):  # The checkpoint matters more.
                model = site.folder.write_model(description, _whole(network, backbone))
                interruption.add_note(f"The model as it stands is in {model}.")
        raise
    description, network = _finish(trainer, material, outcome, earlier)
    for message in description.training["notes"]:
        warnings.warn(message, TopicWarning, stacklevel=4)
    return Fitted(_whole(network, backbone), description)


def _whole(network: LogisticLDA, backbone: Backbone | None) -> LogisticLDA:
    if backbone is None:
        return network
    head = head_of(network.encoder)
    head.trainable, backbone.trainable = True, False
    return sibling(network, encoder=PretrainedEncoder(backbone, head))


def _finish(
    trainer: BaseTrainer, material: Material, outcome: Outcome, earlier: TopicTable | None
) -> tuple[Description, LogisticLDA]:
    """Returns the model as it may be stored: without the terms that only one document had."""
    description, network = _describe(trainer, material, outcome, earlier), trainer.network
    if material.terms is None:
        return description, network
    head = head_of(network.encoder)
    terms, sources = hide(head.terms, material.private_terms(head.terms))
    if totals := description.totals:
        sums = take_terms(totals.sums, len(head.terms), sources)
        description = description._replace(totals=totals._replace(sums=sums))
    return description, sibling(network, encoder=head._with_vocabulary(terms, sources))


def _describe(
    trainer: BaseTrainer, material: Material, outcome: Outcome, earlier: TopicTable | None
) -> Description:
    plan, verdict, notes, problems = outcome
    topics, dead = trainer.summarize(material)
    if not trainer.settings.keep_examples:
        topics = topics.with_unsaved_examples()
    if earlier is not None:
        topics = earlier + topics
    elif not problems and dead:
        problems = [dead]
    training = {
        "settings": dataclasses.asdict(plan),
        "held_out": {"count": len(verdict.losses), **verdict.scores},
        "notes": notes + problems,
    }
    settings = trainer.settings._as_json()
    return Description(settings, material.columns, topics, training, trainer.totals())
