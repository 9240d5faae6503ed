import json

import optuna
import pytest

from keras_llda import InputError, TopicModel, TopicWarning
from keras_llda.common.settings import Settings
from keras_llda.procedure.training_data import read_training_data
from keras_llda.procedure.tuning import space
from keras_llda.procedure.tuning.search import Search
from keras_llda.tables.columns import Columns
from tests.marks import slow
from tests.planted import long_texts, planted

COLUMNS = Columns(text="text", group_by="author", label="label")


def new_search(frame, columns, settings, journal, log_dir):
    data = read_training_data(frame, columns, settings, backbone=None, workspace=None)
    return Search(data, settings, journal, log_dir)


@pytest.mark.parametrize("true_count", [3, slow(6)])
def test_the_planted_number_of_topics_is_chosen(true_count):
    search = new_search(
        long_texts((40,) * true_count), Columns(text="text"), Settings(), None, None
    )
    while search._next_num_topics() is not None:
        search._try_next(deadline=float("inf"))
    assert search._best() == {"num_topics": true_count}


@pytest.mark.parametrize("peak", [2, 7, 13, 50, 200])
def test_the_ladder_finds_a_peak_in_few_steps(peak):
    scores = {}
    while (count := space.next_num_topics(scores, 2, 200)) is not None:
        assert count not in scores
        scores[count] = -abs(count - peak)
    assert max(scores, key=scores.get) == pytest.approx(peak, rel=0.1)
    assert len(scores) < 16


@pytest.mark.parametrize("given", [{}, {"model": "mlp"}, {"balance": 2.0}, {"start": "random"}])
def test_draws_are_valid_and_leave_given_settings_alone(given):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for _ in range(30):
        drawn = space.draw_settings(study.ask(), Settings(**given), 50_000, True, False)
        Settings(**given, **drawn)._check()
        assert drawn.get("hidden_units", [128]) == [128]


def test_a_search_resumes_on_the_same_data_only(tmp_path):
    def search(frame):
        return new_search(
            frame, COLUMNS, Settings(epochs=0), tmp_path / "trials", tmp_path / "logs"
        )

    search(planted()).run(5, 2, verbose=False)
    resumed = search(planted())
    assert [record["kind"] for record in resumed._done()] == ["defaults", "random"]
    resumed.run(5, 3, verbose=False)
    assert len({json.dumps(record["changes"]) for record in resumed._done()}) == 3
    assert len(list((tmp_path / "logs").iterdir())) == 3
    assert search(planted(seed=1))._done() == []


@pytest.mark.slow
def test_a_spent_budget_still_gives_a_model_and_says_what_is_open():
    with pytest.warns(TopicWarning, match="before it had settled num_topics"):
        model = TopicModel().tune(long_texts(), text="text", minutes=1e-6, verbose=False)
    assert model.num_topics == len(model.topics()) == 2
    assert model.tune(long_texts(), text="text", trials=5, verbose=False).num_topics == 3


def test_another_file_is_not_taken_for_a_journal(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="not a journal"):
        new_search(planted(), COLUMNS, Settings(), tmp_path / "notes", None)
    assert (tmp_path / "notes").read_text() == "mine"
