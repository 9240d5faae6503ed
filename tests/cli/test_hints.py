import pandas as pd
import pytest

from keras_llda.analysis.trained import Description
from keras_llda.cli.hints import encoder_hint
from keras_llda.cli.main import main
from keras_llda.tables.columns import Columns
from keras_llda.tables.shards import Shards
from tests.planted import planted

ENGLISH = "Where is the card that I ordered?"


def hint(path, text, settings=None, **columns):
    pd.DataFrame({"text": [text, text, None], "author": "a"}).to_csv(path)
    description = Description(settings or {}, Columns(text="text", **columns), None, {})
    return encoder_hint(description, Shards(path, ["text"]))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (ENGLISH, "all-MiniLM-L6-v2"),
        ("garlic oven pasta", "all-MiniLM-L6-v2"),
        ("Wo ist die Karte, die ich bestellt habe?", "paraphrase-multilingual-MiniLM-L12-v2"),
        ("注文したカードはどこですか", "paraphrase-multilingual-MiniLM-L12-v2"),
    ],
)
def test_names_an_encoder_for_the_language(tmp_path, text, name):
    assert hint(tmp_path / "t.csv", text).endswith(f"--encoder hf://sentence-transformers/{name}")


def test_is_only_for_lone_short_texts_without_an_encoder(tmp_path):
    path = tmp_path / "t.csv"
    assert hint(path, ENGLISH * 20) is None
    assert hint(path, ENGLISH, group_by="author") is None
    assert hint(path, ENGLISH, {"encoder": "hf://someone/model"}) is None
    assert hint(path, ENGLISH, {"model": "gibbs-lda"}) is None


def test_train_ends_with_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    planted().to_csv("t.csv")
    assert (
        main(
            [
                "train",
                "t.csv",
                "--text",
                "text",
                "--label",
                "label",
                "--epochs",
                "0",
                "--output",
                "model",
            ]
        )
        == 0
    )
    assert capsys.readouterr().out.splitlines()[-2].startswith("  --encoder hf://")
