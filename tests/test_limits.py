import keras
import numpy as np
import pandas as pd
import pytest

from keras_llda import InputError, LogisticLDA, TopicModel, limits
from keras_llda.classic import LDA, CountEncoder, GibbsSampler
from keras_llda.encoders import WordEncoder
from keras_llda.objectives import Online
from keras_llda.training.material import Material
from tests.planted import planted

COLUMNS = {"text": "text", "group_by": "author", "verbose": False}


@pytest.fixture
def memory(monkeypatch):
    return lambda size: monkeypatch.setattr(limits, "machine_memory", lambda: size)


def test_a_table_must_fit_the_limit_and_the_machine(memory):
    memory(10**12)
    limits.check_table("", documents=10**8, topics=200)
    with pytest.raises(InputError, match="100,000,000 documents × 201 topics is past the limit"):
        limits.check_table("", documents=np.int32(10**8), topics=np.int32(201))
    memory(15 * 10**9)
    with pytest.raises(InputError, match=r"16.0 GB, and this machine has 15.0 GB. Do less."):
        limits.check_table("Do less.", documents=10**8, topics=40)


def test_stored_counts_and_weights_are_refused_before_they_exist():
    with pytest.raises(InputError, match="2,000,000,000 documents × 2,000 topics"):
        LogisticLDA(keras.layers.Identity(), 2000, Online(2 * 10**9))
    with pytest.raises(InputError, match="2,000,000,000 documents × 2,000 topics"):
        LDA(CountEncoder("a\nb", 2000), GibbsSampler(2 * 10**9, burn_in=1))
    with pytest.raises(InputError, match="1,000,000 inputs × 1,000,000 outputs"):
        WordEncoder("a\nb", 2, hidden_units=[10**6, 10**6])


@pytest.mark.parametrize(
    ("frame", "message"),
    [(planted(), "90 documents × 20 topics"), (planted().assign(author=1), "360 items in one")],
)
def test_a_training_is_refused_before_its_texts_are_tokenised(memory, monkeypatch, frame, message):
    memory(20_000)
    monkeypatch.delattr(Material, "for_training")
    with pytest.raises(InputError, match=message):
        TopicModel().fit(frame, **COLUMNS)


def test_a_prediction_is_refused_too(memory, tmp_path):
    model = TopicModel(epochs=0).fit(planted(), **COLUMNS, label="label")
    planted().to_csv(tmp_path / "posts.csv")
    memory(2000)
    assert len(model.predict(planted())) == 90
    with pytest.raises(InputError, match="360 rows × 3 topics"):
        model.predict_items(planted(), distribution=True)
    with pytest.raises(InputError, match="360 items in one document"):
        model.predict(planted().assign(author=1))
    with pytest.raises(InputError, match="90 documents × 3 topics"):
        model.predict(tmp_path / "posts.csv")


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
