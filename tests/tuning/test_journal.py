"""A search resumes from whatever a kill has left of its journal."""

import shutil

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend

from keras_llda import InputError, TopicModel
from tests.marks import slow
from tests.planted import planted

COLUMNS = {"text": "text", "group_by": "author", "label": "label", "verbose": False}


def tune(journal, trials):
    TopicModel(epochs=0).tune(planted(), journal=journal, trials=trials, **COLUMNS)


def finished(journal):
    """Returns the end of each finished trial, as Optuna's own reader finds them."""
    storage = optuna.storages.JournalStorage(JournalFileBackend(str(journal)))
    study = optuna.load_study(study_name=None, storage=storage)
    return [trial.datetime_complete for trial in study.trials if trial.datetime_complete]


@pytest.fixture(scope="module")
def two_trials(tmp_path_factory):
    file = tmp_path_factory.mktemp("journal") / "trials.log"
    tune(file, 2)
    assert list(file.parent.iterdir()) == [file]
    return file


@pytest.fixture
def journal(two_trials, tmp_path):
    return shutil.copy(two_trials, tmp_path / "trials.log")


@pytest.mark.parametrize("tail", [slow(b"{"), b'{"op_code":8,"worker_id":"\xc3', slow(b"\0" * 50)])
def test_a_torn_last_line_costs_no_finished_trial(journal, tail):
    before = finished(journal)
    journal.write_bytes(journal.read_bytes() + tail)
    tune(journal, 3)
    after = finished(journal)
    assert (after[:2], len(after)) == (before, 3)


@pytest.mark.parametrize(("end", "kept"), [slow(4, 0), slow(30, 0), (-30, 1), slow(-1, 1)])
def test_a_trial_that_was_cut_off_is_run_again(journal, end, kept):
    before = finished(journal)
    journal.write_bytes(journal.read_bytes()[:end])
    tune(journal, 2)
    after = finished(journal)
    assert (len(after), len(set(after) & set(before))) == (2, kept)


@pytest.mark.parametrize("ending", [b"", slow(b"\n")])
def test_entries_after_a_torn_one_count(journal, ending):
    first, *others = journal.read_bytes().splitlines(keepends=True)
    torn = b"".join([first, *(line[:25] + ending + line for line in others)])
    journal.write_bytes(torn)
    tune(journal, 2)
    # Opening the study adds a line, and any trial would add more.
    assert journal.read_bytes().removeprefix(torn).count(b"\n") == 1


@pytest.mark.parametrize("is_relative", [True, slow(False)])
def test_the_locks_of_a_killed_search_block_nothing(journal, monkeypatch, is_relative):
    monkeypatch.chdir(journal.parent.parent)
    path = journal.relative_to(journal.parent.parent) if is_relative else journal
    journal.with_name("trials.log.lock").symlink_to(path)
    journal.with_name(".trials.log.keras-llda-lock").touch()
    tune(path, 3)
    assert list(journal.parent.iterdir()) == [journal]
    assert len(finished(journal)) == 3


@pytest.mark.parametrize("text", ['{\n "a": 1}', '{"a": 1}', "\nmine", 'a {"op_code": 1}'])
def test_a_file_that_is_nearly_a_journal_is_left_alone(tmp_path, text):
    (file := tmp_path / "notes").write_text(text)
    with pytest.raises(InputError, match="not a journal"):
        tune(file, 1)
    assert file.read_text() == text
