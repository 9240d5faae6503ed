"""How often an answer changes without its three weightiest words, and without three at random.

python benchmarks/explanations.py DATA_FOLDER
"""

import sys
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from pages import line
from quality import MINILM, fit, read

from keras_llda import TopicModel
from keras_llda.common.errors import TopicWarning
from keras_llda.inference.pieces import cut_out
from keras_llda.text.occurrences import word_spans

REMOVED, DRAWS = 3, 5
CASES = {  # the data, the settings and the most test texts
    "Banking77": ("banking", {}, 3080),
    "Banking77, MiniLM": ("banking", {"encoder": MINILM}, 1000),
    "20 Newsgroups": ("newsgroups", {}, 1000),
}
COLUMNS = ["Texts", "Weightiest, %", "Random, %", "Ratio"]


def words_of(text: str) -> list[str]:
    return list(dict.fromkeys(text[start:end].casefold() for start, end in word_spans(text)))


def without(text: str, words: Iterable[str]) -> str:
    folded = {word.casefold() for word in words}
    spans = [span for span in word_spans(text) if text[slice(*span)].casefold() in folded]
    return cut_out(text, spans)


def measure(model: TopicModel, texts: pd.Series) -> list[str]:
    explained = model.predict(texts.tolist(), explain=True)

    def changed(removed: Iterable[Iterable[str]]) -> float:
        answers = model.predict(list(map(without, texts, removed)))["predicted_topic"]
        return (answers != explained["predicted_topic"]).mean()

    weightiest = changed([r["word"] for r in cell[:REMOVED]] for cell in explained["words_for"])
    rng, words = np.random.default_rng(0), list(map(words_of, texts))
    draws = [changed(rng.permutation(own)[:REMOVED] for own in words) for _ in range(DRAWS)]
    return [
        f"{len(texts):,}",
        f"{100 * weightiest:.1f}",
        f"{100 * np.mean(draws):.1f}",
        f"{weightiest / np.mean(draws):.2f}",
    ]


if __name__ == "__main__":
    warnings.simplefilter("ignore", TopicWarning)
    print(line("Data", *COLUMNS), line(*["---"] * (1 + len(COLUMNS))), sep="", end="")
    for title, (name, settings, count) in CASES.items():
        training, test = read(Path(sys.argv[1]), name, "train", "test")
        model = fit(training, 0, settings, text="text", label="label")
        sample = test["text"].sample(count, random_state=0)
        print(line(title, *measure(model, sample)), end="", flush=True)
