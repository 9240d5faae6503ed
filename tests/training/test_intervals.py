import copy
import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from scipy.special import softmax

from keras_llda import Corpus, InputError, LogisticLDA, TopicModel
from keras_llda.classic import LDA, CountEncoder, sample_corpus
from keras_llda.cli.main import main
from keras_llda.encoders import VectorEncoder
from keras_llda.inference.intervals import intervals, sample_proportions
from tests.planted import planted

LOGITS = np.array([[1.5, 0, -1], [0, 1, 0.3], [2, -1, 0]], np.float32)
GROUPED = {"text": "text", "group_by": "author", "label": "label", "verbose": False}


def exact_moments(weights, alpha, label_weight):
    """E[π] and E[π²] by the midpoint rule, on the square that stick-breaking makes uniform."""
    grid = (np.arange(400) + 0.5) / 400
    sticks = stats.beta(alpha, 2 * alpha).ppf(grid), stats.beta(alpha, alpha).ppf(grid)
    first, second = np.array(list(itertools.product(*sticks))).T
    points = np.stack([first, (1 - first) * second, (1 - first) * (1 - second)], axis=1)
    logs = np.log(points @ softmax(LOGITS, axis=1).T) @ weights
    chances = softmax(logs + np.log((points**label_weight).sum(axis=1)))
    return chances @ points, chances @ points**2


@pytest.mark.parametrize(
    ("weights", "label_weight"), [([1, 1, 1], 1), ([2, 3, 0], 3), ([0.2, 2.5, 0.6], 2)]
)
def test_the_chain_matches_the_exact_posterior(weights, label_weight, monkeypatch):
    encoder = VectorEncoder(3, 3)
    monkeypatch.setattr(encoder, "call", lambda items, weights, training=False: items)
    network = LogisticLDA(encoder, 3, concentration=0.7, label_weight=label_weight)
    corpus = Corpus.from_rows(np.tile(LOGITS, (200, 1)), np.arange(600) // 3)
    corpus.weights[:] = np.tile(weights, 200)
    ((_, samples),) = sample_proportions(network, corpus)
    mean, square = exact_moments(np.array(weights), 0.7, label_weight)
    assert_allclose(samples.mean(axis=(0, 1)), mean, atol=0.01)
    assert_allclose((samples**2).mean(axis=(0, 1)), square, atol=0.01)


def test_chains_agree_on_an_ambiguous_word_under_a_small_and_uneven_prior():
    alpha, chances = np.array([0.01, 0.02, 0.04]), np.array([0.6, 0.3, 0.1])
    encoder = CountEncoder("aa\nbb", 3)
    encoder.set_parameters(1e6 * np.array([chances, 1 - chances]), alpha)
    corpus = encoder.prepare(Corpus.from_rows(["aa"] * 200))
    means = intervals(LDA(encoder), corpus, 0.9)[0]
    exact = (alpha + alpha * chances / (alpha @ chances)) / (alpha.sum() + 1)
    assert_allclose(means.mean(axis=0), exact, atol=0.015)
    assert means.std(axis=0).max() < 0.06


@pytest.mark.slow
def test_nine_in_ten_intervals_hold_the_true_proportion():
    sampled = sample_corpus(2000, 3, 30, length=25, concentration=0.5, smoothing=0.3)
    encoder = CountEncoder("\n".join(sampled.vocabulary), 3)
    encoder.set_parameters(1e6 * sampled.topics.T, 0.5)
    corpus = encoder.prepare(Corpus.from_rows(sampled.texts))
    _, low, high = intervals(LDA(encoder), corpus, 0.9)
    inside = (low < sampled.proportions) & (sampled.proportions < high)
    assert inside.mean() == pytest.approx(0.9, abs=0.03)


def test_predict_gives_intervals_for_tables_and_files_alike(planted_model, tmp_path, capsys):
    model = copy.copy(planted_model)
    model.rename(dict.fromkeys(model.topics()["topic"][:2], "both")).save(tmp_path / "model")
    table = planted(seed=1)
    table.to_parquet(tmp_path / "test.parquet")
    found = model.predict(table, interval=0.8)
    assert_allclose(found.filter(like="proportion_").sum(axis=1), 1, atol=1e-5)
    assert found.filter(like="proportion_").shape[1] == 2
    assert (found["low_both"] < found["proportion_both"]).all()
    assert (found["proportion_both"] < found["high_both"]).all()
    assert ((found["proportion_both"] > 0.5) == (found["predicted_topic"] == "both")).mean() > 0.9

    command = f"predict {tmp_path}/model {tmp_path}/test.parquet --output {tmp_path}/o.parquet"
    assert main(f"{command} --interval 0.8".split()) == 0
    assert_frame_equal(pd.read_parquet(tmp_path / "o.parquet").iloc[:, 3:], found.iloc[:, 3:])
    for flags, message in (("90", "below 1"), ("0.9 --level items", "is for documents")):
        assert main(f"{command} --interval {flags}".split()) == 2
        assert message in capsys.readouterr().err


def test_the_baseline_has_no_intervals():
    with pytest.raises(InputError, match="takes no interval"):
        TopicModel(model="mlp", epochs=0).fit(planted(), **GROUPED).predict(planted(), interval=0.9)
