"""How far mean-field beliefs are from the posterior, which Gibbs sampling (Eqs. 8 to 10) gives.

    python benchmarks/posterior.py DATA_FOLDER

A second chain shows how much of a distance is the sampler's own noise.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from pages import line
from quality import fit, read
from scipy import stats

from keras_llda import Corpus, TopicModel
from keras_llda.inference.intervals import sample_proportions
from keras_llda.inference.running import encode_documents

DOCUMENTS, SAMPLES, TAILS = 300, 5000, (0.05, 0.95)
COLUMNS = ["Distance", "Between chains", "Same top topic, %", "Width", "Mass inside, %"]


def cases(folder: Path) -> Iterator[tuple[str, TopicModel, Corpus]]:
    training, test = read(folder, "arxiv", "train", "test")
    test = test[
        test["author"].isin(test["author"].drop_duplicates().sample(DOCUMENTS, random_state=0))
    ]
    model = fit(training, 0, {}, text="title", group_by="author", label="author_label")
    yield "arXiv authors, labels", model, Corpus.from_rows(test["title"], test["author"])
    training, test = read(folder, "newsgroups", "train", "test")
    posts = Corpus.from_rows(test["text"].sample(DOCUMENTS, random_state=0))
    for name in ("logistic-lda", "variational-lda"):
        model = fit(training, 0, {"model": name, "num_topics": 50}, text="text")
        yield f"Posts, 50 topics, `{name}`", model, posts


def draws(model: TopicModel, corpus: Corpus, seed: int) -> np.ndarray:
    """Returns [samples, documents, K]."""
    found = np.empty((SAMPLES, corpus.num_documents, model.network.num_topics), np.float32)
    for documents, samples in sample_proportions(model.network, corpus, SAMPLES, seed):
        found[:, documents] = samples
    return found


def compare(model: TopicModel, raw: Corpus) -> list[str]:
    network = model.network
    corpus = network.encoder.prepare(raw)
    corpus = corpus.subset(np.flatnonzero(corpus.masses > 0))
    alpha = np.empty((corpus.num_documents, network.num_topics))
    for rows, (logits, weights, _) in encode_documents(network, corpus):
        alpha[rows.documents] = network._posterior(logits, weights)[: len(rows.documents)]
    samples, other = draws(model, corpus, 0), draws(model, corpus, 1).mean(axis=0)
    mean, guess = samples.mean(axis=0), alpha / alpha.sum(axis=1, keepdims=True)

    rows, top = np.arange(len(alpha)), guess.argmax(axis=1)
    leading = samples[:, rows, top]
    marginal = stats.beta(alpha[rows, top], alpha.sum(axis=1) - alpha[rows, top])
    low, high = (marginal.ppf(tail) for tail in TAILS)
    widths = (high - low) / np.diff(np.quantile(leading, TAILS, axis=0), axis=0)[0]
    return [
        *(f"{np.abs(mean - either).sum(axis=1).mean() / 2:.3f}" for either in (guess, other)),
        f"{100 * np.mean(mean.argmax(axis=1) == top):.0f}",
        f"{np.median(widths):.2f}",
        f"{100 * np.mean((low < leading) & (leading < high)):.0f}",
    ]


if __name__ == "__main__":
    print(line("Documents", *COLUMNS), line(*["---"] * (1 + len(COLUMNS))), sep="", end="")
    for title, model, corpus in cases(Path(sys.argv[1])):
        print(line(title, *compare(model, corpus)), end="", flush=True)
