"""Sets the scale of a model's `novelty`, from documents like those it was trained on."""

from collections.abc import Sequence

import numpy as np

from keras_llda.data.corpus import Corpus
from keras_llda.data.padding import Arrays
from keras_llda.inference.running import run
from keras_llda.layers.base import Tensors
from keras_llda.layers.novelty import Novelty
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.ops.beliefs import Beliefs
from keras_llda.ops.evidence import Evidence

_ENOUGH, _MOST = 20, 2000


def observe_affinity(model: LogisticLDA, corpus: Corpus) -> Arrays:
    found = run(model, corpus, _affinity).get("document", np.zeros(0))
    return {"affinity": found[corpus.masses > 0]}


def calibrate_novelty(
    model: LogisticLDA, observations: Sequence[Arrays], whole: Corpus, seed: int
) -> None:
    """Prefers held-out documents, as those that were trained on look too familiar."""
    seen = np.concatenate([np.zeros(0), *(part.get("affinity", ()) for part in observations)])
    unlabelled = np.flatnonzero(~whole.supervised & (whole.masses > 0))
    # The model has learned far less from an unlabelled document than from a labelled one.
    others = unlabelled if len(unlabelled) or len(seen) else np.flatnonzero(whole.masses > 0)
    if len(seen) < min(_ENOUGH, len(others)):
        sample = np.sort(np.random.default_rng(seed).permutation(others)[:_MOST])
        seen = observe_affinity(model, whole.subset(sample))["affinity"]
    if not (len(seen) and np.isfinite(seen).all()):
        return
    with model._own_scope():
        novelty = Novelty()
    novelty.adapt(seen)
    model._replace_layer("novelty", novelty)


def _affinity(model: LogisticLDA, beliefs: Beliefs, evidence: Evidence) -> Tensors:
    return {"document": model._affinity(beliefs, evidence)}
