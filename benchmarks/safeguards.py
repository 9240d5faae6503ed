"""Measures what the defaults do with odd texts, with copies, and with further training.

    python benchmarks/safeguards.py DATA_FOLDER

Do not choose settings with this: it reads the test splits.
"""

import argparse
import copy
import string
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from pages import line
from quality import read

import keras_llda

COLUMNS = {"text": "text", "label": "label", "verbose": False}
SURE = 0.9


def random_letters(count: int, rng: np.random.Generator) -> list[str]:
    """Texts of 1 to 20 words of 2 to 9 letters."""

    def word() -> str:
        return "".join(rng.choice(list(string.ascii_lowercase), rng.integers(2, 10)))

    return [" ".join(word() for _ in range(rng.integers(1, 21))) for _ in range(count)]


def accuracy(model: keras_llda.TopicModel, test: pd.DataFrame) -> float:
    return 100 * model.evaluate(test)["document_accuracy"]


def odd_texts(training: pd.DataFrame, test: pd.DataFrame, foreign: pd.DataFrame) -> dict[str, str]:
    model = keras_llda.TopicModel().fit(training, **COLUMNS)

    def sure(texts: list[str] | pd.Series) -> float:
        return 100 * (model.predict(list(texts))["predicted_probability"] > SURE).mean()

    letters = sure(random_letters(2000, np.random.default_rng(0)))
    worst = foreign.groupby("language")["text"].apply(sure).max()
    cut = test.assign(text=test["text"].str.split().str[:2].str.join(" "))
    error, cut_error = (model.evaluate(rows)["document_calibration_error"] for rows in (test, cut))
    return {
        f"Random letters over {SURE}, %": f"{letters:.1f}",
        f"Texts in another language over {SURE}, in the worst of seven, %": f"{worst:.1f}",
        "ECE": f"{error:.3f}",
        "ECE of the first two words": f"{cut_error:.3f}",
    }


def copies(training: pd.DataFrame, test: pd.DataFrame) -> dict[str, str]:
    """The test split may be harder than held-out training texts, so both runs are shown."""
    once = training.sample(3000, random_state=0)
    twice = pd.concat([once, once.assign(text="Fwd: " + once["text"].str.upper())])
    found = {}
    for name, table in (("3,000 texts", once), ("The same with a near copy of each", twice)):
        model = keras_llda.TopicModel().fit(table, **COLUMNS)
        validation = 100 * model._trained.training["held_out"]["accuracy"]
        found[f"{name}: validation, test, %"] = f"{validation:.1f}, {accuracy(model, test):.1f}"
    return found


def further_training(training: pd.DataFrame, test: pd.DataFrame) -> dict[str, str]:
    shuffled = training.sample(frac=1, random_state=0)
    first, rest = shuffled[:5000], shuffled[5000:]
    model = keras_llda.TopicModel().fit(first, **COLUMNS)
    largest = rest[rest["label"] == rest["label"].mode()[0]]
    found = {"Accuracy from 5,000 texts, %": f"{accuracy(model, test):.1f}"}
    for name, new in (("the others of the largest class", largest), ("2,000 others", rest[:2000])):
        further = copy.deepcopy(model).partial_fit(new, verbose=False)
        found[f"After further training on {name}"] = f"{accuracy(further, test):.1f}"
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds newsgroups/, banking/ and languages/")
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore", keras_llda.TopicWarning)
    (sentences,) = read(folder, "languages", "train")
    foreign = sentences[sentences["language"] != "eng"]
    results = {}
    for name in ("newsgroups", "banking"):
        splits = read(folder, name, "train", "test")
        results[name] = odd_texts(*splits, foreign) | copies(*splits) | further_training(*splits)
    print(line("", *results) + line(*["---"] * (1 + len(results))), end="")
    for title, row in pd.DataFrame(results).iterrows():
        print(line(title, *row), end="")


if __name__ == "__main__":
    main()
