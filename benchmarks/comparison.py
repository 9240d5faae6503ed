"""Appendix I's comparison: our three models, ProdLDA, GSM and other libraries' LDA, in one run.

    python benchmarks/comparison.py DATA_FOLDER [--models gibbs-lda tomotopy] [--validate]

It prints the generative models' figures in docs/quality.md and docs/speed.md, and the words in
docs/classic-lda.md. It needs `pip install ".[benchmarks]"`. Choose settings only with --validate,
which scores a fifth of the training posts and reads no test post.
"""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import autoencoders
import keras
import numpy as np
import pandas as pd
import peers
from pages import line
from scipy import sparse

import keras_llda
from keras_llda.analysis import scores
from keras_llda.inference.completion import halve

TOPICS = 50
SAMPLE_GROUPS = ("sci.space", "rec.autos")


class Data:
    def __init__(self, folder: Path, validate: bool) -> None:
        self.training = pd.read_parquet(folder / "train.parquet")
        if validate:
            self.test = self.training.sample(frac=0.2, random_state=0)
            self.training = self.training.drop(self.test.index)
        else:
            self.test = pd.read_parquet(folder / "test.parquet")
        self.words = (folder / "vocabulary_5k.txt").read_text(encoding="utf-8").split()
        self.counts = peers.Counts(self.training["text"], self.test["text"], vocabulary=self.words)
        self.seen, self.hidden = self.counts.test.copy(), self.counts.test.copy()
        self.seen.data, self.hidden.data = halve(self.counts.test.data, np.random.default_rng(0))
        self.seen.eliminate_zeros()

    def recounted(self) -> peers.Counts:
        """So that a peer's time, like ours, includes tokenising the training posts."""
        return peers.Counts(self.training["text"], self.test["text"][:1], vocabulary=self.words)


class Model(NamedTuple):
    infer: Callable[[sparse.csr_matrix], np.ndarray]
    topics: np.ndarray | None  # p(word | topic)
    log_words: Callable[[np.ndarray], np.ndarray] | None = None  # if it is no mixture of those
    relevant_words: list[list[str]] | None = None  # if it ranks them itself


def ours(name: str, data: Data, seed: int, **settings: object) -> Model:
    model = keras_llda.TopicModel(
        model=name, num_topics=TOPICS, vocabulary=data.words, seed=seed, **settings
    ).fit(data.training, text="text", verbose=False)

    def infer(counts: sparse.csr_matrix) -> np.ndarray:
        texts = pd.DataFrame({"text": list(map(" ".join, data.counts.tokens(counts)))})
        found = model.predict(texts, distribution=True).filter(regex=r"^probability_")
        return found.fillna(1 / TOPICS).to_numpy(float)

    encoder = model.network.encoder
    topics = data.counts.in_order(encoder.topics, encoder.terms) if name != "logistic-lda" else None
    return Model(infer, topics, relevant_words=model._trained.topics.top_words())


def library(method: Callable[..., peers.Mixture], data: Data, seed: int) -> Model:
    return Model(*method(data.recounted(), TOPICS, seed))


def prodlda(data: Data, seed: int) -> Model:
    keras.utils.set_random_seed(seed)
    model = autoencoders.ProdLDA(TOPICS, len(data.words))
    model.train(data.recounted().training, keras.optimizers.Adam(0.002, beta_1=0.99), epochs=60)
    return Model(model.infer, model.topics().numpy(), lambda rows: model.log_words(rows).numpy())


def gsm(data: Data, seed: int) -> Model:
    keras.utils.set_random_seed(seed)
    model = autoencoders.GSM(TOPICS, len(data.words))
    model.train(data.recounted().training, keras.optimizers.Adam(0.002, clipnorm=100.0), epochs=60)
    return Model(model.infer, model.topics().numpy())


MODELS = {
    **{name: partial(ours, name) for name in ("logistic-lda", "variational-lda", "gibbs-lda")},
    "ProdLDA": prodlda,
    "GSM": gsm,
    "scikit-learn": partial(library, peers.sklearn_lda),
    "gensim": partial(library, peers.gensim_lda),
    "tomotopy": partial(library, peers.tomotopy_lda),
}
FORMATS = {
    "NMI": ".3f",
    "Purity": ".3f",
    "NPMI": ".3f",
    "NPMI by relevance": ".3f",
    "Diversity": ".2f",
    "Perplexity": ",.0f",
    "Seconds": ".1f",
}


def measure(fit: Callable[[Data, int], Model], data: Data, seed: int) -> tuple[dict, list[str]]:
    """Returns the scores, and the words of the commonest topic of each of `SAMPLE_GROUPS`."""
    started = time.perf_counter()
    model = fit(data, seed)
    row, counts, labels = (
        {"Seconds": time.perf_counter() - started},
        data.counts,
        data.test["label"],
    )

    def coherence(words: list[list[str]]) -> float:
        return scores.coherences(words, counts.words, counts.test).mean()

    topics = model.infer(counts.test).argmax(axis=1)
    found = scores.clustering_scores(labels.factorize()[0], topics)
    row |= {"NMI": found["nmi"], "Purity": found["purity"]}
    words = relevant = model.relevant_words
    if model.topics is not None:
        words = counts.top(model.topics)
        proportions = model.infer(data.seen)
        if model.log_words:  # Such weights are already relative to the words' frequencies.
            logs = model.log_words(proportions)
        else:
            logs = np.log(proportions @ model.topics)
            relevant = relevant or counts.top(model.topics / (counts.training.sum(0).A1 + 1) ** 0.4)
        row["Perplexity"] = np.exp(-data.hidden.multiply(logs).sum() / data.hidden.sum())
        row["NPMI"] = coherence(words)
    if relevant:
        row["NPMI by relevance"] = coherence(relevant)
    row["Diversity"] = scores.diversity(words)
    leading = (np.bincount(topics[labels == group]).argmax() for group in SAMPLE_GROUPS)
    return row, [" ".join(words[topic][:7]) for topic in leading]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds newsgroups/")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--seeds", type=int, default=1, help="the table holds medians")
    parser.add_argument("--validate", action="store_true")
    arguments = parser.parse_args()
    data = Data(arguments.folder / "newsgroups", arguments.validate)
    table = line("Model", *FORMATS) + line(*["---"] * (1 + len(FORMATS)))
    samples = line("Model", *SAMPLE_GROUPS) + line(*["---"] * (1 + len(SAMPLE_GROUPS)))
    for name in arguments.models:
        rows, words = zip(
            *(measure(MODELS[name], data, s) for s in range(arguments.seeds)), strict=True
        )
        print(name, pd.DataFrame(rows).round(3).to_dict("list"), file=sys.stderr)
        row = pd.DataFrame(rows).median()
        table += line(name, *(format(row[c], f) if c in row else "" for c, f in FORMATS.items()))
        samples += line(name, *words[0])
    print(table, samples, sep="\n")


if __name__ == "__main__":
    main()
