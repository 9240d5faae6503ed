"""A fitted model can change its calibration, or lend its weights to a model like it."""

import keras
import numpy as np
import pytest

from keras_llda import Corpus, LogisticLDA, document_batches
from keras_llda.encoders import TextEncoder
from keras_llda.layers.calibration import EvidenceCalibration
from keras_llda.objectives import Discriminative
from tests import toys
from tests.planted import NAMES, planted
from tests.toys import assert_same_weights

QUIET = {"verbose": 0, "shuffle": False}


def test_a_fitted_model_follows_evidence_through_further_training_and_saving(rng, tmp_path):
    frame = planted((4, 4))
    corpus = Corpus.from_rows(frame["text"], frame["author"], frame["label"].map(NAMES.index))
    encoder = TextEncoder.from_corpus(corpus, 2)
    batches = document_batches(encoder.prepare(corpus))
    model = LogisticLDA(encoder, 2, Discriminative(), iterations=0, item_dropout=0.0)
    model.compile(keras.optimizers.Adam(0.1))
    model.fit(batches, **QUIET)
    model.calibration.scales.assign([2, 3, 4])
    before, count = model.predict(batches, verbose=0), len(model.weights)

    model._follow_evidence()
    calibration = model.calibration
    model._follow_evidence()
    assert model.calibration is calibration
    assert isinstance(calibration, EvidenceCalibration)
    assert len(model.weights) == count + 3
    assert_same_weights(model.predict(batches, verbose=0).values(), before.values())

    # The steps that were traced must read the new layer's variables.
    calibration.enough.assign(1e3)
    calibration.exponent.assign(1.0)
    doubtful = model.predict(batches, verbose=0)["document_probabilities"]
    assert (doubtful.max(axis=1) < before["document_probabilities"].max(axis=1)).all()
    calibration.offsets.assign([[50, 0]] * 3)
    assert model.fit(batches, **QUIET).history["loss"][0] > 10

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.follows_evidence
    for each in (model, loaded):
        each.fit(batches, **QUIET)
    assert_same_weights(loaded.get_weights(), model.get_weights())
    x, _ = next(iter(batches))
    assert_same_weights(loaded(x).values(), model(x).values())


def test_following_evidence_makes_its_variables_on_every_replica(strategy):
    with strategy.scope():
        model = toys.linear_model(np.eye(3))
    model._follow_evidence()
    assert len(strategy.experimental_local_results(model.calibration.enough.value)) == 2


@pytest.mark.parametrize("width", [toys.TOPICS, 8], ids=["logits", "with a head"])
def test_a_variant_predicts_as_its_model_but_for_what_was_changed(rng, width):
    items, _ = toys.planted_vectors(rng)
    model = LogisticLDA(keras.layers.Dense(width), toys.TOPICS, concentration=0.3)
    model.calibration.scales.assign([2, 3, 4])
    expected = model(items)
    variant = model._variant(objective=Discriminative())
    assert variant.encoder is model.encoder
    assert_same_weights(variant(items).values(), expected.values(), atol=0)
    variant.calibration.scales.assign([1, 1, 1])
    assert_same_weights(model(items).values(), expected.values(), atol=0)
    assert model._variant(iterations=7).document_beliefs.iterations == 7
