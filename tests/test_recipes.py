import runpy
import sys
from pathlib import Path

import pytest

from tests.planted import long_texts, planted

RECIPES = Path(__file__).parent.parent / "recipes"


def titles(seed):
    return planted(seed=seed).rename(columns={"text": "title", "label": "author_label"})


@pytest.mark.parametrize(("recipe", "make"), [("newsgroups", long_texts), ("authors", titles)])
def test_a_recipe_learns_logs_and_exports(recipe, make, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    make(seed=0).to_parquet("train.parquet")
    make(seed=1).to_parquet("test.parquet")
    monkeypatch.setattr(sys, "argv", [recipe, "train.parquet", "test.parquet", "--epochs", "15"])
    runpy.run_path(str(RECIPES / f"{recipe}.py"), run_name="__main__")
    last_accuracy = capsys.readouterr().out.split()[-1]
    assert float(last_accuracy.rstrip("%")) > 85
    assert (tmp_path / "saved_models" / recipe / "1" / "saved_model.pb").exists()
    assert any((tmp_path / "logs" / recipe).rglob("events.*"))
