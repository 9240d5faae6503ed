"""Fills in the settings of classic LDA that the user left open."""

import math

from keras_llda.classic.encoder import SMOOTHING
from keras_llda.classic.gibbs import GibbsSampler
from keras_llda.classic.learner import Learner
from keras_llda.classic.model import ITERATIONS
from keras_llda.classic.variational import StreamingEM, VariationalEM
from keras_llda.common.plan import Plan
from keras_llda.common.settings import Settings

_LEARNERS: dict[str, type[Learner]] = {
    "variational": VariationalEM,
    "online": StreamingEM,
    "gibbs": GibbsSampler,
}
# With more documents than this, updates within an epoch save many epochs.
_MOST_FOR_BATCH_EM = 50_000


def classic_plan(settings: Settings, num_documents: int) -> tuple[type[Learner], Plan]:
    name = "online" if num_documents > _MOST_FOR_BATCH_EM else "variational"
    name = "gibbs" if settings.model == "gibbs-lda" else str(settings.objective or name)
    learner = _LEARNERS[name]
    epochs = learner.default_epochs if settings.epochs is None else settings.epochs
    last_epochs = (
        1 if epochs is None else max(min(epochs, 1), math.ceil(learner.averaged_share * epochs))
    )
    return learner, Plan(
        objective=name,
        seed=settings.seed,
        start=settings.start,
        smoothing=settings.smoothing or SMOOTHING,
        concentration=settings.concentration or learner.default_concentration,
        learn_concentration=settings.concentration is None,
        iterations=ITERATIONS if settings.iterations is None else settings.iterations,
        batch_size=settings.batch_size or learner.default_batch_size,
        epochs=epochs,
        last_epochs=last_epochs,
    )
