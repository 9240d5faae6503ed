import resource

import keras
import numpy as np
import pandas as pd
import pytest

from keras_llda import InputError, LogisticLDA, TopicModel
from keras_llda.classic import LDA, CountEncoder, GibbsSampler
from keras_llda.common import limits, ram
from keras_llda.encoders import WordEncoder
from keras_llda.objectives import Online
from keras_llda.procedure.training_data import TrainingData
from keras_llda.text import vocabulary
from tests.planted import planted

COLUMNS = {"text": "text", "group_by": "author", "verbose": False}


@pytest.fixture
def memory(monkeypatch):
    return lambda size: monkeypatch.setattr(
        limits, "free_memory", lambda: ram.Memory(size, "this machine")
    )


def test_a_table_must_fit_the_limit_and_the_machine(memory):
    memory(10**12)
    limits.check_table("", documents=10**8, topics=200)
    with pytest.raises(InputError, match="100,000,000 documents × 201 topics is past the limit"):
        limits.check_table("", documents=np.int32(10**8), topics=np.int32(201))
    memory(15 * 10**9)
    with pytest.raises(InputError, match=r"16.0 GB, and this machine leaves 15.0 GB. Do less."):
        limits.check_table("Do less.", documents=10**8, topics=40)


def test_stored_counts_and_weights_are_refused_before_they_exist():
    with pytest.raises(InputError, match="2,000,000,000 documents × 2,000 topics"):
        LogisticLDA(keras.layers.Identity(), 2000, Online(2 * 10**9))
    with pytest.raises(InputError, match="2,000,000,000 documents × 2,000 topics"):
        LDA(CountEncoder("a\nb", 2000), GibbsSampler(2 * 10**9, burn_in=1))
    with pytest.raises(InputError, match="1,000,000 inputs × 1,000,000 outputs"):
        WordEncoder("a\nb", 2, hidden_units=[10**6, 10**6])


@pytest.mark.filterwarnings("ignore:There are only 1 documents")
@pytest.mark.parametrize(
    ("frame", "message"),
    [(planted(), "90 documents × 20 topics"), (planted().assign(author=1), "360 items in one")],
)
def test_a_training_is_refused_before_its_texts_are_tokenised(memory, monkeypatch, frame, message):
    memory(20_000)
    monkeypatch.delattr(TrainingData, "cleaned")
    with pytest.raises(InputError, match=message):
        TopicModel(num_topics=20).fit(frame, **COLUMNS)


def test_a_prediction_is_refused_too(planted_model, memory, tmp_path):
    model = planted_model
    planted().to_csv(tmp_path / "posts.csv")
    memory(2000)
    assert len(model.predict(planted())) == 90
    with pytest.raises(InputError, match="360 rows × 3 topics"):
        model.predict_items(planted(), distribution=True)
    with pytest.raises(InputError, match="360 items in one document"):
        model.predict(planted().assign(author=1))
    with pytest.raises(InputError, match="A document of 4 rows"):
        model.predict(tmp_path / "posts.csv")


@pytest.mark.parametrize(
    ("groups", "file"),
    [
        ("0::/jobs/mine", "jobs/memory.max"),
        ("0::/", "memory.max"),
        ("5:cpu:/other\n4:memory:/docker/abc", "memory/memory.limit_in_bytes"),
    ],
)
def test_a_containers_limit_is_seen(monkeypatch, tmp_path, groups, file):
    monkeypatch.setattr(ram, "_PROCESS", tmp_path)
    monkeypatch.setattr(ram, "_GROUPS", tmp_path)
    (tmp_path / "cgroup").write_text(groups)
    for name, size in (("jobs/mine/memory.max", "max\n"), (file, "500000000\n")):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(size)
    with pytest.raises(InputError, match=r"0.8 GB, and the container's limit leaves 0.5 GB"):
        limits.check_table("", documents=10**7, topics=20)


@pytest.mark.parametrize(("kind", "flag"), [(resource.RLIMIT_AS, "v"), (resource.RLIMIT_DATA, "d")])
def test_ulimit_is_seen_less_what_is_taken(monkeypatch, kind, flag):
    def getrlimit(asked):
        return (10**8 if asked == kind else resource.RLIM_INFINITY), resource.RLIM_INFINITY

    monkeypatch.setattr(resource, "getrlimit", getrlimit)
    with pytest.raises(InputError, match=f"ulimit -{flag} leaves 0.0 GB"):
        limits.check_table("", documents=1000, topics=20)


def test_topics_times_terms_is_checked_before_training(memory):
    memory(200_000)
    with pytest.raises(InputError, match=r"20 topics × [\d,]+ features, for 90 documents"):
        TopicModel(num_topics=20).fit(planted(), **COLUMNS)


def test_many_classes_get_fewer_terms(monkeypatch):
    monkeypatch.setattr(vocabulary, "MOST_WEIGHTS", 300)
    model = TopicModel(epochs=0).fit(planted(), **COLUMNS, label="label")
    assert len(model.network.encoder.terms) == 100
    assert model.evaluate(planted(seed=1))["document_accuracy"] > 0.9


def test_very_long_vectors_are_refused():
    frame = pd.DataFrame({"v": list(np.eye(4, limits.MOST_DIMENSIONS + 1))})
    with pytest.raises(InputError, match="8,193 entries"):
        TopicModel().fit(frame, vector="v")


@pytest.mark.parametrize(
    "setting",
    [
        {"num_topics": 2001},
        {"iterations": 1001},
        {"concentration": 1e-50},
        {"concentration": 1e39},
        {"smoothing": 1e-50},
        {"label_weight": 1e39},
        {"balance": 1e39},
        {"unlabelled_weight": 1e39},
    ],
)
def test_a_setting_past_its_limit_is_refused_before_the_data_is_read(setting):
    with pytest.raises(InputError, match=rf"{next(iter(setting))} (can|must) be"):
        TopicModel(**setting).fit("missing.csv", text="text")
