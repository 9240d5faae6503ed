"""Copies of a held-out document are held out too, and count in the topics' shares."""

import re

import numpy as np
import pandas as pd
import pytest

from keras_llda import Corpus, TopicModel, TopicWarning
from keras_llda.cli.main import main
from keras_llda.data.copies import Copies
from tests.marks import slow
from tests.planted import long_texts, planted

EDITS = {
    "exact": lambda text: text,
    "shouted": lambda text: text.upper() + "!",
    "forwarded": lambda text: f"RT @someone: {text}",
    "shortened": lambda text: text.rpartition(" ")[0],
}


def reverse(text):
    return " ".join(reversed(text.split()))


def unlearnable(count=300, seed=0):
    """The labels have nothing to do with the items, so only a leak can beat guessing."""
    rng = np.random.default_rng(seed)
    words = ["".join(letters) for letters in rng.choice(list("abcdefghij"), (3000, 6))]
    frame = pd.DataFrame({"text": [" ".join(rng.choice(words, 10)) for _ in range(count)]})
    frame["vector"] = list(rng.normal(size=(count, 300)))
    frame["author"] = np.arange(count) // 3
    return frame.assign(label=rng.choice(["x", "y"], count)[frame["author"]])


@pytest.fixture
def validation_accuracy(tmp_path, capsys):
    def train(frame, flags):
        frame.to_parquet(tmp_path / "table.parquet")
        files = [str(tmp_path / "table.parquet"), "--output", str(tmp_path / "model")]
        assert main(["train", *files, "--epochs", "0", *flags.split()]) == 0
        return float(re.search(r"Validation accuracy: ([\d.]+)%", capsys.readouterr().out)[1])

    return train


@pytest.mark.parametrize("edit", [*EDITS.values(), reverse], ids=[*EDITS, "reversed"])
def test_near_copies_are_of_one_family_and_other_texts_are_not(edit):
    texts = unlearnable()["text"].tolist()
    families = Copies(Corpus.from_rows([*texts, *map(edit, texts)])).documents
    assert families.tolist() == [*range(300), *range(300)]


def test_short_texts_that_differ_in_a_name_and_an_id_are_copies():
    texts = [" ".join(text.split()[:3]) for text in unlearnable(100)["text"]] * 2
    filled = [f"user{row} {text} 9{row}" for row, text in enumerate(texts)]
    assert Copies(Corpus.from_rows(filled)).documents.tolist() == [*range(100), *range(100)]


@pytest.mark.parametrize("count", [20, 300])
def test_a_long_footer_makes_no_family(count):
    footer = " ".join(unlearnable(10, seed=1)["text"])
    families = Copies(Corpus.from_rows(unlearnable(count)["text"] + " " + footer)).documents
    assert len(set(families)) == count


@pytest.mark.parametrize("flags", ["", slow("--sample-size 300")], ids=["whole", "streamed"])
def test_copied_texts_do_not_inflate_the_validation_score(validation_accuracy, flags):
    frame = unlearnable()
    frame = pd.concat([frame.assign(text=frame["text"].map(edit)) for edit in EDITS.values()])
    assert validation_accuracy(frame, f"--text text --label label --epochs 1 {flags}") < 65


def test_nor_do_vectors_with_a_little_noise(validation_accuracy, rng):
    frame = unlearnable(150)
    noisy = [vector + rng.normal(0, 0.01, 300) for vector in frame["vector"]]
    frame = pd.concat([frame, frame.assign(vector=noisy)])
    assert validation_accuracy(frame, "--vector vector --label label") < 65


@pytest.mark.slow
def test_nor_do_groups_under_other_ids(validation_accuracy):
    frame = unlearnable(450)
    frame = pd.concat([frame, frame.assign(author=frame["author"] + 1000)])
    assert validation_accuracy(frame, "--text text --group-by author --label label") < 65


@pytest.mark.slow
def test_nor_do_items_that_recur_in_other_groups(validation_accuracy, rng):
    frame = unlearnable().assign(label=rng.choice(["x", "y"], 300))
    recurring = frame.sample(frac=1, random_state=0).assign(author=1000 + np.arange(300) // 3)
    frame = pd.concat([frame, recurring, unlearnable(seed=1).assign(author=2000 + frame["author"])])
    frame["label"] = np.concatenate([frame["label"][:600], rng.choice(["x", "y"], 300)])
    assert validation_accuracy(frame, "--text text --group-by author --item-label label") < 65


@pytest.mark.parametrize("model", ["logistic-lda", slow("variational-lda")])
def test_a_share_counts_every_copy(model):
    texts = long_texts((40,) * 3, signal=0.8)["text"].tolist()
    with pytest.warns(TopicWarning, match="of 240 texts are copies"):
        topics = TopicModel(num_topics=3, model=model).fit(texts + texts[:1] * 120, verbose=False)
    assert topics.topics()["share"].max() == pytest.approx(160 / 240, abs=0.05)


def test_unrelated_groups_stay_apart():
    frame = planted()
    assert len(set(Copies(Corpus.from_rows(frame["text"], frame["author"])).documents)) == 90
