"""The settings of one training of LDA, and the Keras model that follows from them."""

import dataclasses

import keras
import numpy as np

from keras_llda.classic.encoder import CONCENTRATION, SMOOTHING
from keras_llda.classic.gibbs import GibbsSampler
from keras_llda.classic.learner import Learner
from keras_llda.classic.model import ITERATIONS
from keras_llda.classic.variational import DELAY, VariationalEM
from keras_llda.data.padding import Part, Rows, ShuffledBatches
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.settings import Settings
from keras_llda.training.fitting import BaseFitter, sibling

# With more documents than this, updates within an epoch save many epochs.
_MOST_FOR_BATCH_EM = 50_000
_SWEEPS = 100
# Mean-field beliefs under a small α are sparse, so EM would never learn a large one from there.
_EM_CONCENTRATION = 0.5
# Large first steps on noisy batches would undo a counted start.
_DELAYS = {"counts": 1000, "random": DELAY}
# The words of a batch, times K, stay in the processor's cache.
_BELIEFS_A_BATCH = 2**20


@dataclasses.dataclass(frozen=True)
class ClassicPlan:
    objective: str  # "variational" (batch EM), "online" (streaming EM) or "gibbs"
    seed: int
    start: str
    smoothing: float
    concentration: float  # at the start
    learn_concentration: bool
    iterations: int
    batch_size: int
    epochs: int | None  # None until held-out documents have chosen it

    @property
    def last_epochs(self) -> int:
        """How many of the epochs see the held-out documents too. For Gibbs, those averaged."""
        if self.epochs is None:
            return 1
        return -(-self.epochs // 4) if self.objective == "gibbs" else min(self.epochs, 1)


def make_classic_plan(settings: Settings, num_documents: int) -> ClassicPlan:
    objective = "online" if num_documents > _MOST_FOR_BATCH_EM else "variational"
    objective = "gibbs" if settings.model == "gibbs-lda" else settings.objective or objective
    first_concentration = CONCENTRATION if objective == "gibbs" else _EM_CONCENTRATION
    return ClassicPlan(
        objective=objective,
        seed=settings.seed,
        start=settings.start,
        smoothing=settings.smoothing or SMOOTHING,
        concentration=settings.concentration or first_concentration,
        learn_concentration=settings.concentration is None,
        iterations=ITERATIONS if settings.iterations is None else settings.iterations,
        batch_size=settings.batch_size or (256 if objective == "online" else 1024),
        epochs=_SWEEPS if settings.epochs is None and objective == "gibbs" else settings.epochs,
    )


class ClassicFitter(BaseFitter[ClassicPlan]):
    def _compiled(self, encoder: keras.layers.Layer, first: ShuffledBatches) -> LogisticLDA:
        model = sibling(self.network, encoder=encoder, objective=self._learner())
        model.compile(steps_per_execution=self.steps_per_execution)
        return model

    def _learner(self) -> Learner:
        plan, count = self.plan, len(self.documents.masses)
        learns = plan.learn_concentration
        if plan.objective == "gibbs":
            burn_in = (plan.epochs or 0) - plan.last_epochs
            return GibbsSampler(count, burn_in=burn_in, learn_concentration=learns, seed=plan.seed)
        if plan.objective == "online":
            filled = int(np.count_nonzero(self.documents.masses))
            return VariationalEM(
                filled, streaming=True, delay=_DELAYS[plan.start], learn_concentration=learns
            )
        return VariationalEM(count, learn_concentration=learns)

    def _usable(self, held_out: np.ndarray) -> np.ndarray:
        return self.documents.usable(held_out)

    def _batches(self, part: Part) -> ShuffledBatches:
        most_cells = _BELIEFS_A_BATCH // self.network.num_topics
        return ShuffledBatches(
            part,
            Rows.of_documents(part.corpus),
            min(self.plan.batch_size, part.corpus.num_documents),
            False,
            None if self.plan.objective == "online" else most_cells,
            replicas=self._replicas,
        )
