"""Classic LDA through `TopicModel` and the command line."""

import json
import math
import shlex
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import keras_llda
from keras_llda import InputError, TopicModel
from keras_llda.classic import sample_corpus
from keras_llda.cli.main import main
from keras_llda.procedure import fitting, resuming
from keras_llda.saving.checkpoints import CheckpointFolder
from tests.marks import first_quick, slow

KINDS = {
    "batch": {"model": "variational-lda"},
    "streaming": {"model": "variational-lda", "objective": "online", "batch_size": 64},
    "gibbs": {"model": "gibbs-lda", "epochs": 16},
}
SAMPLED = sample_corpus(900, 4, 120, length=60)
ALL = pd.DataFrame({"text": SAMPLED.texts, "label": SAMPLED.proportions.argmax(axis=1)})
TRAIN, TEST = ALL[:600], ALL[600:].reset_index(drop=True)


def fit(table=TRAIN, options=None, **settings):
    model = TopicModel(**{"num_topics": 4, "vocabulary": SAMPLED.vocabulary} | settings)
    return model.fit(table, text="text", **{"verbose": False} | (options or {}))


@pytest.mark.parametrize(
    "flags", ["--model variational-lda", slow("--model gibbs-lda --epochs 24")]
)
def test_every_command_works(flags, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TRAIN.to_csv("train.csv")
    test = pd.concat([TEST, pd.DataFrame({"text": ["", "unheard", "xaa"]})], ignore_index=True)
    test.to_parquet("test.parquet")

    def run(command):
        assert main(shlex.split(command)) == 0
        return capsys.readouterr().out

    said = run(f"train train.csv --text text --num-topics 4 {flags} --output m --log-dir logs")
    assert "Perplexity" in said
    assert ("Bound" in said) == ("variational" in flags)
    tags = EventAccumulator("logs/training").Reload().Tags()["tensors"]
    assert {"validation/perplexity", "topics/table"} <= set(tags)
    assert [run.name for run in (tmp_path / "logs").iterdir()] == ["training"]

    scores = json.loads(run("evaluate m test.parquet --label label --json"))
    assert scores["document_purity"] > 0.9
    assert 1 < scores["perplexity"] < 30
    leading = {topic["words"][0] for topic in json.loads(run("topics m --json"))}
    likeliest = np.array(SAMPLED.vocabulary)[np.argsort(-SAMPLED.topics)[:, :3]]
    assert all(leading.intersection(words) for words in likeliest)

    run("predict m test.parquet --distribution --output out.parquet")
    found = pd.read_parquet("out.parquet")
    assert found["predicted_topic"].isna().tolist()[-3:] == [True, True, False]
    again = keras_llda.load("m").predict(test[::-1], distribution=True)[::-1]
    expected = found.filter(like="probability_").to_numpy()
    assert_allclose(again.filter(like="probability_"), expected, atol=1e-5)
    run("predict m test.parquet --level items --output words.csv")
    words = pd.read_csv("words.csv")["word"]
    assert set(words.dropna()) <= set(SAMPLED.vocabulary)
    assert words.isna().tolist()[-3:] == [True, True, False]

    run("rename m 0 --to first")
    run("report m test.parquet --label label --output report.html")
    assert leading.pop() in (tmp_path / "report.html").read_text(encoding="utf-8")
    run("export m served")
    signatures = tf.saved_model.load("served").signatures
    served = signatures["serving_default"](items=tf.constant(test[["text"]].to_numpy(object)))
    assert_allclose(served["document_probabilities"], expected, atol=1e-4)
    assert list(signatures) == ["serving_default"]


@pytest.mark.parametrize("alpha", [0.3, slow(1.0)])
def test_the_defaults_learn_alpha(alpha):
    sampled = sample_corpus(2000, 4, 120, length=40, concentration=alpha)
    model = fit(pd.DataFrame({"text": sampled.texts}), model="variational-lda")
    assert model.network.encoder.concentration.numpy().mean() == pytest.approx(alpha, rel=0.4)


@pytest.mark.slow
def test_held_out_perplexity_is_best_near_the_true_number_of_topics():
    found = {
        count: fit(model="variational-lda", num_topics=count).evaluate(TEST)["perplexity"]
        for count in (2, 3, 4, 12, 40)
    }
    assert min(found, key=found.get) == 4


@pytest.mark.parametrize("kind", first_quick(KINDS))
def test_files_larger_than_the_sample_are_streamed(kind, tmp_path):
    TRAIN.to_csv(tmp_path / "train.csv")
    model = fit(tmp_path / "train.csv", sample_size=150, **KINDS[kind])
    assert model.network.encoder.counts.numpy().sum() == pytest.approx(600 * 60, rel=0.05)
    assert model.evaluate(TEST, label="label")["document_purity"] > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_killed_run_ends_as_an_unbroken_one(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(resuming, "_LEAST_INTERVAL", -1)
    monkeypatch.setattr(resuming, "_COST_FACTOR", -1)
    monkeypatch.setattr(fitting, "_STEPS_PER_EXECUTION", 2)
    settings = KINDS[kind] | {"epochs": 5, "batch_size": 128}
    write, kills = CheckpointFolder.write, [(1, 2), (4, 2)]

    def dying(folder, fingerprint, state):
        write(folder, fingerprint, state)
        if kills and (state["position"]["epoch"], state["position"]["step"]) == kills[0]:
            raise SystemExit(kills.pop(0))

    monkeypatch.setattr(CheckpointFolder, "write", dying)
    for _ in range(2):
        with pytest.raises(SystemExit):
            fit(options={"checkpoint_dir": tmp_path}, **settings)
    resumed, unbroken = fit(options={"checkpoint_dir": tmp_path}, **settings), fit(**settings)
    assert_allclose(resumed.network.encoder.topics, unbroken.network.encoder.topics, rtol=1e-6)
    assert resumed._trained.training == unbroken._trained.training


@pytest.mark.parametrize("kind", first_quick(KINDS))
def test_a_checkpoint_of_format_1_resumes_before_and_after_validation(
    kind, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(resuming, "_LEAST_INTERVAL", -1)
    monkeypatch.setattr(resuming, "_COST_FACTOR", -1)
    # That format has only the last bound, so a run whose bound creeps may stop an epoch sooner.
    settings = KINDS[kind] | ({"epochs": 5} if kind == "streaming" else {})
    write, saves = CheckpointFolder.write, []
    monkeypatch.setattr(CheckpointFolder, "write", lambda _, *save: saves.append(deepcopy(save)))
    unbroken = fit(options={"checkpoint_dir": tmp_path / "unbroken"}, **settings)
    held_out = unbroken._trained.training["held_out"]

    early = next(state for _, state in saves if state["position"]["epoch"] == 2)
    early_progress = {
        "bound": -early["curves"][0]["losses"][-1],
        "perplexity": math.nan,
        "held_out_epochs": None,
    }
    name, late = saves[-1]
    late_progress = {
        "bound": held_out.get("bound", -math.inf),
        "perplexity": held_out["perplexity"],
        "held_out_epochs": unbroken.plan.epochs - unbroken.plan.last_epochs,
    }
    for state, progress in ((early, early_progress), (late, late_progress)):
        path = tmp_path / f"epoch {state['position']['epoch']}"
        with CheckpointFolder(path) as folder:
            write(folder, name, {"progress": progress, "position": state["position"]})
        resumed = fit(options={"checkpoint_dir": path, "verbose": True}, **settings)
        assert f"of epoch {state['position']['epoch'] + 1}." in capsys.readouterr().err
        assert_allclose(resumed.network.encoder.topics, unbroken.network.encoder.topics, rtol=1e-6)
        assert resumed._trained.training["held_out"] == pytest.approx(held_out)
        assert resumed.plan == unbroken.plan


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_two_replicas_learn_what_one_does(kind, strategy):
    settings = {"epochs": 4} | KINDS[kind]
    one, two = (fit(options=options, **settings) for options in ({}, {"strategy": strategy}))
    # Each replica of a sampler draws other random numbers.
    tolerance = 0.02 if kind == "gibbs" else 1e-4
    assert_allclose(two.network.encoder.topics, one.network.encoder.topics, atol=tolerance)
    assert two.network.encoder.counts.numpy().sum() == pytest.approx(600 * 60, rel=0.05)


@pytest.mark.parametrize("model", [slow("variational-lda"), "gibbs-lda"])
def test_a_tiny_table_trains_and_a_seed_gives_one_model(model):
    table = pd.DataFrame({"text": ["cats purr", "", "dogs", "cats nap", "dogs bark dogs"]})
    settings = {"model": model, "epochs": 4, "concentration": 0.3, "smoothing": 0.2}
    first, second = (
        TopicModel(**settings, start="random").fit(table, text="text", verbose=False)
        for _ in range(2)
    )
    assert_frame_equal(*(m.predict(table, distribution=True) for m in (first, second)))
    assert_allclose(first.network.encoder.concentration.numpy(), 0.3)
    assert first.network.encoder.smoothing == 0.2
    with pytest.raises(InputError, match="partial_fit"):
        first.partial_fit(table)
    with pytest.raises(InputError, match="tune"):
        first.tune(table, text="text")


@pytest.mark.parametrize(
    "flag",
    [
        *("--label label", "--group-by label", "--label-weight 2", "--balance 1", "--fine-tune"),
        *("--hidden-units 8", "--learning-rate 0.1", "--seed-words a=xaa", "--prior uniform"),
        *("--encoder x", "--item-dropout 0.1", "--objective discriminative", "--skip-broken"),
        "--objective online --model gibbs-lda",
    ],
)
def test_a_flag_that_does_not_apply_is_refused_by_name(flag, tmp_path, capsys):
    command = f"train absent.csv --text text --model variational-lda --output {tmp_path} {flag}"
    assert main(command.split()) == 2
    assert f"({flag.split()[0]})" in capsys.readouterr().err
