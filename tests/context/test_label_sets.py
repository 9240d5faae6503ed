"""Several labels a document."""

import copy

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import keras_llda
from keras_llda import Corpus, InputError, TopicModel
from keras_llda.analysis.scores import SetAgreement
from keras_llda.cli.main import main
from keras_llda.tables.labels import new_classes, read_label_lists
from tests.planted import NAMES, planted, tagged, with_vectors

COLUMNS = {"text": "text", "label": "labels", "verbose": False}


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        ([["a", "b"], None, [], "b"], None),
        ([np.array(["b", "a", "b"]), [None], [""], ("b",)], None),
        (["['a', 'b']", "", "[]", '["b"]'], None),
        (["['a' 'b']", None, "[]", "b"], None),
        (["a; b;", " ", ";", "b"], ";"),
        (["[a, b]", None, "[]", "b"], ","),
    ],
)
def test_lists_as_people_write_them(cells, separator):
    read = read_label_lists(pd.Series(cells, dtype=object), separator)
    classes = new_classes({"labels": read.counts()})
    assert classes.names == ["a", "b"]
    assert read.numbers(classes.numbers).toarray().tolist() == [[1, 1], [0, 0], [0, 0], [0, 1]]


def test_numbers_in_brackets_are_a_list_unless_other_cells_are_not():
    assert read_label_lists(pd.Series(["[1, 2]", "", "[2 30]"])).spellings == ["1", "2", "30"]
    for cells in (["[0, 2]", "(2, 5]"], ["[draft]", "[1]"]):
        assert read_label_lists(pd.Series(cells)).spellings == cells


def test_a_document_has_the_labels_of_all_its_rows():
    corpus = Corpus.from_rows(list("abc"), [0, 1, 0], [[1, 0, 0], [0, 0, 0], [1, 0, 1]])
    assert corpus.label_sets.toarray().tolist() == [[1, 0, 1], [0, 0, 0]]
    assert corpus.supervised.tolist() == [True, False]
    with pytest.raises(InputError, match="only 0 and 1"):
        Corpus.from_rows(["a"], labels=[[0, 2]])


def test_the_f1_scores_are_scikit_learns(rng):
    labels, found = rng.random((2, 50, 6)) < 0.3
    sums = SetAgreement()
    sums.add(*map(sparse.csr_array, (labels * 1.0, found * 1.0, found * 0.9)))
    scores = sums.scores()
    for average in ("micro", "macro"):
        assert scores[f"{average}_f1"] == pytest.approx(f1_score(labels, found, average=average))


@pytest.mark.parametrize("settings", [{"model": "mlp"}, {"prior": "uniform"}, {"num_topics": 7}])
def test_settings_that_do_not_apply_are_refused(settings):
    frame = tagged(40)
    with pytest.raises(InputError, match="With several labels"):
        TopicModel(**settings).fit(frame.assign(labels=frame["labels"][:30]), **COLUMNS)


@pytest.fixture(scope="module")
def model():
    return TopicModel().fit(tagged(), **COLUMNS)


@pytest.mark.slow
def test_known_label_sets_and_the_words_that_carry_them(model):
    test = tagged(seed=1)
    found = model.predict(test, distribution=True)
    assert (found["predicted_topics"] == test["labels"]).mean() > 0.95
    assert found.filter(like="probability_").sum(axis=1).mean() == pytest.approx(2, abs=0.2)
    scores = model.evaluate(test)
    assert scores["document_micro_f1"] > 0.98
    assert scores["document_calibration_error"] < 0.05
    words = model.predict_items(test).query("predicted_probability > 0.5")
    words = words[words["word"].str.isalpha()]
    assert (words["word"].str[2:] == words["predicted_topic"]).mean() > 0.95
    assert words["text_row"].nunique() > 0.5 * len(test)
    assert model.predict(["unheard"])["predicted_topics"].tolist() == [[]]


@pytest.mark.slow
def test_tuning_draws_only_settings_that_apply():
    assert TopicModel().tune(tagged(80), trials=3, **COLUMNS).score(tagged(seed=1)) > 0.9


@pytest.mark.slow
def test_a_few_labels_are_enough():
    frame = tagged()
    model = TopicModel().fit(frame.assign(labels=frame["labels"][:30]), **COLUMNS)
    assert model.score(tagged(seed=1)) > 0.85


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["text", "vector"])
def test_groups_whose_items_carry_the_labels(scatter, kind):
    def groups(seed):
        frame = with_vectors(planted((40,) * 4, items=3, signal=0.9, stray=0.6, seed=seed), 0.15)
        frame["labels"] = frame["item_label"].map(lambda name: [name])
        return frame.assign(vector=frame["vector"].map(np.ndarray.tolist))

    model = TopicModel().fit(groups(0), group_by="author", label="labels", **{kind: kind})
    folder, frame = scatter(groups(1))
    scores = model.evaluate(frame, item_label="item_label")
    assert scores["document_micro_f1"] > 0.9
    assert scores["item_accuracy"] > 0.9
    for predict in (model.predict_items, model.predict):
        found, expected = (predict(table, distribution=True) for table in (folder, frame))
        assert_allclose(found.filter(regex="^pro"), expected.filter(regex="^pro"), atol=1e-4)
    assert found["predicted_topics"].tolist() == expected["predicted_topics"].tolist()


@pytest.mark.slow
def test_the_command_line_on_streamed_shards(scatter, tmp_path, capsys):
    frame = tagged(400)
    folder, _ = scatter(frame.assign(labels=frame["labels"].str.join("|")))
    flags = "--text text --label labels --label-separator | --sample-size 200"
    main(["train", str(folder), *flags.split(), f"--output={tmp_path}/model"])
    main(["evaluate", f"{tmp_path}/model", str(folder)])
    assert "\nmicro F1" in capsys.readouterr().out
    for name in ("out.csv", "out.parquet", "out.jsonl", "out.xlsx"):
        main(["predict", f"{tmp_path}/model", str(folder), f"--output={tmp_path / name}"])
        again = keras_llda.load(tmp_path / "model").evaluate(
            tmp_path / name, label="predicted_topics"
        )
        assert again["document_micro_f1"] == 1
    assert keras_llda.load(tmp_path / "model").score(tagged(seed=1)) > 0.95


@pytest.mark.slow
def test_an_export_of_merged_labels_answers_as_predict(model, tmp_path):
    merged, texts = (
        copy.deepcopy(model).rename({"cars": "birds"}),
        [*tagged(20, 1)["text"], "unheard"],
    )
    merged.export(tmp_path / "export")
    served = tf.saved_model.load(tmp_path / "export").signatures["serving_default"]
    answer = served(items=tf.constant(texts)[:, None])
    sets = [[name.decode() for name in row if name] for row in answer["document_topics"].numpy()]
    assert sets == merged.predict(texts)["predicted_topics"].tolist()
    assert_allclose(answer["document_probabilities"], merged.transform(texts), atol=1e-4)
    assert_allclose(merged.transform(texts)[:, 0], model.transform(texts)[:, :2].max(axis=1))


@pytest.mark.slow
def test_further_training_and_tensorboard(model, tmp_path):
    further = copy.deepcopy(model).partial_fit(tagged(seed=2), log_dir=tmp_path, verbose=False)
    assert further.score(tagged(seed=1)) > 0.97
    assert list(tmp_path.rglob("*tfevents*"))


@pytest.mark.slow
def test_the_public_parts_train_it_too():
    frame, test, marks = tagged(), tagged(seed=1), MultiLabelBinarizer(classes=NAMES[:5])
    corpus = Corpus.from_rows(frame["text"], labels=marks.fit_transform(frame["labels"]))
    encoder = keras_llda.encoders.WordEncoder.from_corpus(corpus, 5)
    training, validation = encoder.prepare(corpus).split()
    network = keras_llda.MultiLabelLDA(encoder, 5)
    keras_llda.initialize(network, training)
    network.compile(keras_llda.optimizers.RowAdagrad(0.5))
    callbacks = [keras_llda.callbacks.Validation(validation), keras.callbacks.TerminateOnNaN()]
    batches = keras_llda.document_batches(training, 16, shuffle=True)
    network.fit(batches, epochs=10, shuffle=False, callbacks=callbacks, verbose=0)
    keras_llda.calibrate(network, validation)
    found = keras_llda.predict(network, Corpus.from_rows(test["text"])).label_sets
    assert np.mean(found == marks.transform(test["labels"])) > 0.98
