import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from keras_llda import Corpus, TopicModel, predict
from keras_llda.encoders import TextEncoder
from tests import workers
from tests.boards import boards
from tests.marks import slow
from tests.planted import NAMES, few_labels, long_texts, planted, words_of
from tests.presets import save_image_preset

RECIPES = workers.ROOT / "recipes"
TABLES = ["train.parquet", "test.parquet"]
TOPICS = NAMES[:3]
WORD_VECTORS = ["--word-vectors", "vectors.txt"]


def titles(seed):
    """Each title is too short to be sure of alone."""
    frame = planted(items=8, length=3, signal=0.5, stray=0.05, seed=seed)
    frame = frame.assign(author_label_5pct=few_labels(frame, each=4)["label"])
    return frame.rename(columns={"text": "title", "label": "author_label"})


def photographs(seed):
    return boards(seed=seed).rename(columns={"label": "board_label"})


def write_tables(make):
    for seed, name in enumerate(TABLES):
        make(seed=seed).to_parquet(name)


def scores(output):
    """Returns the numbers of each line of scores, by its title. A later line counts."""
    lines = re.findall(r"^([A-Z].*?):?((?: +-?\d+\.\d+%?)+)$", output, re.MULTILINE)
    return {title: [float(n.rstrip("%")) for n in numbers.split()] for title, numbers in lines}


def serve(recipe, items):
    export = tf.saved_model.load(f"saved_models/{recipe}/1")
    answer = export.signatures["serving_default"](items=tf.constant(items))
    return [topic.decode() for topic in answer["document_topic"].numpy()]


def typical_texts():
    return [[" ".join(words_of(topic, 8))] for topic in TOPICS]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(RECIPES)
    monkeypatch.setenv("KERAS_LLDA_CACHE", str(tmp_path / "cache"))
    rng = np.random.default_rng(0)
    lines = [
        " ".join([word, *map(str, 2 * centre + rng.normal(0, 0.2, 4))])
        for topic, centre in zip((*TOPICS, "any"), np.eye(4), strict=True)
        for word in words_of(topic)
    ]
    Path("vectors.txt").write_text("\n".join(lines))


@pytest.fixture
def run(monkeypatch, capsys):
    def run(recipe, *flags, tables=TABLES):
        monkeypatch.setattr(sys, "argv", [recipe, *tables, *map(str, flags)])
        runpy.run_path(str(RECIPES / f"{recipe}.py"), run_name="__main__")
        assert any(Path("logs", recipe).rglob("events.*"))
        return capsys.readouterr().out

    return run


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    return save_image_preset(tmp_path_factory.mktemp("network"))


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--paper", "--epochs", 2, *WORD_VECTORS]])
def test_newsgroups(run, flags):
    write_tables(long_texts)
    found = scores(run("newsgroups", *flags))
    assert list(found) == ["Documents"]
    assert min(found["Documents"]) > 85
    assert serve("newsgroups", typical_texts()) == list(TOPICS)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--paper", "--epochs", 20, *WORD_VECTORS]])
def test_newsgroups_unsupervised(run, flags):
    write_tables(long_texts)
    vocabulary = [word for topic in TOPICS for word in words_of(topic, 12)]
    Path("words.txt").write_text("\n".join(vocabulary))
    output = run("newsgroups_unsupervised", "--num-topics", 3, "--vocabulary", "words.txt", *flags)
    tops = [line.split()[1:] for line in output.splitlines() if re.match(r" +\d ", line)]
    assert len(tops) == 2 * 3
    assert {word for top in tops for word in top} <= set(vocabulary)
    found = scores(output)
    served = set(serve("newsgroups_unsupervised", typical_texts()))
    if flags:  # From random weights, so few steps part the topics only in part.
        assert found["NMI of documents"][0] > 0.2
        assert len(served) > 1
        return
    assert all(len({word[2:] for word in top}) == 1 for top in tops)
    assert found["NMI of documents"][0] > 0.8
    assert 0.1 < found["NPMI by relevance"][0] < 1
    assert len(served) == 3


@pytest.mark.parametrize(
    ("recipe", "flags"),
    [
        ("authors", []),
        slow("authors", ["--paper", "--epochs", 5]),
        slow("few_labels", ["--paper", "--epochs", 5, *WORD_VECTORS]),
        slow("own_encoder", ["--epochs", 8]),
        slow("own_encoder", ["--paper", "--epochs", 12]),
    ],
)
def test_texts_in_context_beat_the_baseline(run, recipe, flags):
    write_tables(titles)
    ours, mlp = scores(run(recipe, *flags))["Items in context"]
    assert ours > 85
    assert ours > mlp > 50
    assert serve(recipe, typical_texts()) == list(TOPICS)


@pytest.mark.slow
def test_an_encoder_of_ones_own_discovers_topics(run):
    write_tables(titles)
    assert scores(run("own_encoder", "--num-topics", 3))["NMI of items in context"][0] > 0.55


@pytest.mark.slow
def test_the_defaults_in_twenty_lines_match_topic_model():
    source = (RECIPES / "defaults.py").read_text(encoding="utf-8")
    assert len(source.splitlines()) <= 20
    assert source.partition("\n\n\n")[2] in (RECIPES.parent / "docs/keras.md").read_text("utf-8")

    frame, test = titles(0), titles(1)
    labels, names = pd.factorize(frame["author_label_5pct"])
    corpus = Corpus.from_rows(frame["title"], frame["author"], labels)
    train = runpy.run_path(str(RECIPES / "defaults.py"))["train"]
    model = train(corpus, TextEncoder.from_corpus(corpus, len(names)))
    found = predict(model, Corpus.from_rows(test["title"], test["author"]), level="items")

    columns = {"text": "title", "group_by": "author", "label": "author_label_5pct"}
    usual = TopicModel(epochs=0).fit(frame, **columns, verbose=False).predict_items(test)
    assert np.mean(names[found.topics] == usual["predicted_topic"]) > 0.93


@pytest.mark.slow
def test_a_dozen_labelled_authors_beat_the_baseline_and_the_others_help(run):
    write_tables(titles)
    first, last = map(scores, run("few_labels").split("From all authors"))
    ours, mlp = last["Items in context"]
    assert ours > first["Items in context"][0] > mlp > 50
    assert ours > mlp + 10
    assert serve("few_labels", typical_texts()) == list(TOPICS)


@pytest.mark.slow
@pytest.mark.parametrize("flags", [["--epochs", 30], ["--paper", "--epochs", 15]])
def test_boards(run, network, flags):
    write_tables(photographs)
    ours, mlp = scores(run("boards", "--encoder", network, *flags))["Items in context"]
    assert ours > mlp > 60
    board = photographs(0).query("board == 'b0-0'")
    assert serve("boards", [list(board["image"])]) == [board["board_label"].iloc[0]]


@pytest.mark.slow
@pytest.mark.parametrize(("flags", "least"), [([], 0.5), (["--paper", "--epochs", 2], 0)])
def test_boards_unsupervised(run, network, flags, least):
    write_tables(photographs)
    photographs(0)[["board", "image"]].to_parquet(TABLES[0])
    found = scores(run("boards_unsupervised", "--encoder", network, "--num-topics", 3, *flags))
    assert found["NMI of items in context"][0] > least
    assert serve("boards_unsupervised", [[photographs(0)["image"][0]]])[0] in ("0", "1", "2")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("count", "flags"), [(2, []), (1, ["--paper", "--epochs", 3, *WORD_VECTORS])]
)
def test_only_the_chief_of_the_workers_exports(tmp_path, count, flags):
    write_tables(titles)

    def command(index):
        folder = tmp_path if index == 0 else tmp_path / "other"
        return [
            RECIPES / "workers.py",
            *(tmp_path / table for table in TABLES),
            *("--export", folder / "saved_models/workers/1", "--log-dir", folder / "logs"),
            *("--backup-dir", tmp_path / "backup"),
            *(tmp_path / flag if flag == "vectors.txt" else flag for flag in flags),
        ]

    results = workers.run(command, count)
    for result in results:
        assert result.returncode == 0, result.stderr
    ours, mlp = scores(results[0].stdout)["Items in context"]
    assert ours > mlp > 50
    assert serve("workers", typical_texts()) == list(TOPICS)
    assert any(Path("logs").rglob("events.*"))
    assert not Path("other").exists()


@pytest.mark.slow
def test_tables_may_have_their_own_columns_and_unseen_labels(run):
    names = {"title": "body", "author": "user", "author_label": "community"}
    test = titles(1).drop(columns="item_label")
    test.loc[test["author_label"] == "food", "author_label"] = "unseen"
    for name, frame in (("a.csv", titles(0)), ("b.csv", test)):
        frame.rename(columns=names).to_csv(name)
    flags = ["--item", "body", "--group-by", "user", "--label", "community"]
    found = scores(run("authors", *flags, tables=["a.csv", "b.csv"]))
    assert list(found) == ["Documents"]
    assert 60 < found["Documents"][0] <= 66.7


def test_word_vectors_need_the_papers_encoder(run, capsys):
    with pytest.raises(SystemExit):
        run("authors", *WORD_VECTORS)
    assert "--word-vectors needs --paper" in capsys.readouterr().err
