"""Makes a model's probabilities as sure as a validation set warrants."""

import warnings
from collections.abc import Sequence

import numpy as np

from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.data.corpus import Corpus
from keras_llda.data.padding import Arrays
from keras_llda.encoders.base import prepare
from keras_llda.inference.running import check_model
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.training.callbacks import Validation, scorer_for
from keras_llda.training.scorers import Scorer

_FEWEST_DOCUMENTS = 20


def calibrate(
    model: LogisticLDA,
    validation: Corpus | Validation | Sequence[Validation],
    *,
    prior: Sequence[float] | None = None,
) -> None:
    """Fits `model.calibration`, which is saved and exported with the model.

    With labels it fits a scale and class offsets for each kind of belief, and without, a scale
    from the agreement of documents' halves. With a built-in encoder of texts, the model also
    learns to be less sure of a short text, or of one with few known words.

    Args:
        validation: Documents that the model was not trained on. Or the `Validation` callback that
            watched them, or those of several folds: their beliefs at `best_epoch` are then pooled,
            so the model may since have been refitted on all documents.
        prior: The topics' expected shares in new data. By default, those of the labels.
    """
    check_model(model)
    if isinstance(validation, Corpus) and (count := validation.num_documents) < _FEWEST_DOCUMENTS:
        message = f"Only {count} validation document(s): the probabilities may be far off."
        warnings.warn(message, TopicWarning, stacklevel=2)
    scorer, observations = observed(model, validation)
    if prior is not None:
        shares = np.asarray(prior, float)
        if shares.shape != (model.num_topics,) or not (np.isfinite(shares) & (shares > 0)).all():
            raise InputError(f"prior must be {model.num_topics} positive shares. Received: {prior}")
        if model.has_label_sets:
            raise InputError("With several labels a document, set calibration.thresholds instead.")
        if not scorer.uses_labels:
            raise InputError("Without labels for every topic, give the prior to initialize.")
        scorer.prior = shares / shares.sum()
    scorer.calibrate(observations)


def observed(
    model: LogisticLDA, validation: Corpus | Validation | Sequence[Validation]
) -> tuple[Scorer, list[Arrays]]:
    """Returns the model's scorer, and what each validation set shows or showed of it."""
    if isinstance(validation, Corpus):
        validation = prepare(model.encoder, validation)
        scorer = scorer_for(model, validation)
        return scorer, [scorer.observe(validation, {})]
    folds = [validation] if isinstance(validation, Validation) else list(validation)
    if not folds or not all(isinstance(fold, Validation) and fold.scorer for fold in folds):
        raise InputError("Give a Corpus, or Validation callbacks that model.fit has used.")
    own = folds[0].scorer
    if own is None or own.model is not model:
        own = scorer_for(model, prepare(model.encoder, folds[0].validation))
    return own, [fold.curve.observations[fold.best_epoch] for fold in folds]
