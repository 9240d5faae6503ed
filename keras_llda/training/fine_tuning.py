"""Trains the pretrained network itself, under the head that was learnt on its frozen vectors."""

import dataclasses
from typing import Any

import numpy as np

from keras_llda.data.corpus import Corpus
from keras_llda.encoders.pretrained import PretrainedEncoder
from keras_llda.pretrained import Backbone
from keras_llda.settings import Settings
from keras_llda.training.fitting import sibling
from keras_llda.training.plan import Plan
from keras_llda.training.trainer import Trainer

_LEARNING_RATE = 2e-5
_ITEMS_A_STEP = 32


def frozen_settings(settings: Settings) -> Settings:
    """With fine-tuning, these three are its own."""
    own: dict[str, Any] = {"epochs": None, "learning_rate": None, "batch_size": None}
    return Settings(**settings._as_json() | own) if settings.fine_tune else settings


class FineTuner(Trainer):
    """Its start is the frozen model, trained without the same held-out documents.

    An epoch is slow, so it judges on one fold only.
    """

    _most_folds = 1

    def __init__(
        self, frozen: Trainer, backbone: Backbone, raw: Corpus, settings: Settings
    ) -> None:
        self._frozen_plan = frozen.validate().plan
        self._frozen, self._frozen_fitter = frozen, frozen._fitter()
        head = frozen.network.encoder._copy()
        # Steps small enough for the network would do nothing for the head, at a great cost.
        head.trainable, backbone.trainable = False, True
        encoder = PretrainedEncoder(backbone, head)
        rows = _ITEMS_A_STEP / (1 if frozen.plan.objective == "online" else raw.sizes.mean())
        plan = dataclasses.replace(
            frozen.plan,
            start="frozen",
            optimizer="adam",
            learning_rate=settings.learning_rate or _LEARNING_RATE,
            batch_size=settings.batch_size or max(round(rows), 1),
            epochs=settings.epochs,
        )
        network = sibling(frozen.network, encoder=encoder)
        super().__init__(
            network,
            frozen.material,
            encoder.prepare(raw),
            settings,
            plan,
            None,
            verbose=frozen.verbose,
        )
        self.notes = frozen.notes

    def totals(self) -> None:
        """The frozen network's vectors say nothing of the tuned one's."""

    def _choose_start(self) -> None:
        """The frozen model has chosen it, and lent its calibration."""

    def _reset(self, held_out: np.ndarray, plan: Plan, streamed: bool = False) -> None:
        super()._reset(held_out, plan)
        self._frozen._reset(held_out, self._frozen_plan)
        self._frozen_fitter.fit(held_out, self._frozen_plan.epochs or 0, [])
        self.network.encoder.head.set_weights(self._frozen.network.encoder.get_weights())
