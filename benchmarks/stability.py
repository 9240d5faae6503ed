"""Trains with defaults on many kinds of corpus, beside TF-IDF + LinearSVC on the same labels.

    python benchmarks/stability.py DATA_FOLDER [--split validation] [--runs 3 17] [--skewed]

It exits with 1 if a run collapses or is over 2 points behind the SVM, or if a share of the five
skewed classes is over 8 points wrong. Use the validation split while changing defaults. Documents
of several titles are simulated from the titles of one class's authors, so about a sixth of their
titles are off topic, as in the real data.
"""

import argparse
import sys
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import peers
from quality import MINILM, read
from scipy.optimize import linear_sum_assignment
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import normalized_mutual_info_score
from sklearn.svm import LinearSVC

import keras_llda


class Run(NamedTuple):
    source: str  # "posts", whose items are words, or "titles"
    documents: int
    items: int | str  # rows a document, or "mixed"
    classes: int
    skewed: bool
    labelled: float


class SkewedRun(NamedTuple):
    """Lone texts in five classes, which have `SHARES`."""

    source: str
    labels_a_class: int
    encoder: bool


SHAPES = [
    ("posts", 200, 1, 2, False),
    ("posts", 1000, 1, 10, True),
    ("posts", 5000, 1, 20, False),
    ("titles", 200, 5, 5, True),
    ("titles", 1000, 1, 2, True),
    ("titles", 10_000, 1, 40, True),
    ("titles", 10_000, 1, 10, False),
    ("titles", 2000, 5, 40, False),
    ("titles", 1000, 5, 10, True),
    ("titles", 200, 50, 4, False),
    ("titles", 1000, "mixed", 20, True),
]
RUNS = [
    *(Run(*shape, labelled) for shape in SHAPES for labelled in (0.0, 0.02, 0.2, 1.0)),
    *(
        SkewedRun(source, labels, encoder)
        for source in ("banking", "requests", "domains", "posts")
        for labels in (0, 5)
        for encoder in (False, True)
    ),
]
SHARES = np.array([0.6, 0.2, 0.1, 0.05, 0.05])
MOST_SKEWED_TEXTS, MOST_TEST_TEXTS_A_CLASS = 2000, 100
TEST_DOCUMENTS = 2000
ALLOWED_GAP, ALLOWED_SHARE_ERROR = 2.0, 8.0


def read_sources(folder: Path, split: str) -> dict[str, list[pd.DataFrame]]:
    """Returns the training and the scoring rows of each source, as `text` and `label`."""
    titles = [pd.read_parquet(folder / "arxiv" / f"{name}.parquet") for name in ("train", split)]
    titles = [part.rename(columns={"title": "text", "author_label": "label"}) for part in titles]
    posts = [pd.read_parquet(folder / "newsgroups" / "train.parquet")]
    if split == "test":
        posts.append(pd.read_parquet(folder / "newsgroups" / "test.parquet"))
    else:  # By thread, since replies quote each other.
        subjects = posts[0]["text"].str.split("\n").str[0].str.lower().str.replace("re: ", "")
        held_out = subjects.factorize()[0] % 4 == 0
        posts = [posts[0][~held_out], posts[0][held_out]]
    sources = {"posts": posts, "titles": titles}
    for name in ("banking", "requests"):
        if split == "test":
            sources[name] = read(folder, name, "train", "test")
        else:
            (rows,) = read(folder, name, "train")
            held_out = rows.groupby("label").sample(frac=0.2, random_state=0)
            sources[name] = [rows.drop(held_out.index), held_out]
    # A class of requests has 100 texts. Its domains give broad classes, and a larger corpus.
    sources["domains"] = [rows.assign(label=rows["domain"]) for rows in sources["requests"]]
    return sources


def class_sizes(run: Run, documents: int) -> np.ndarray:
    """Skewed: the largest class is half or more, sizes fall as 1/rank, and the last has 3."""
    if not run.skewed:
        return np.full(run.classes, documents // run.classes)
    if run.classes == 2:
        return np.array([0.9 * documents, 0.1 * documents], dtype=int)
    middle = 1 / np.arange(1, run.classes - 1)
    shares = [0.5, *(0.5 * middle / middle.sum()), 3 / run.documents]
    return np.maximum(np.array(shares) * documents, 1).round().astype(int)


def draw(
    rows: pd.DataFrame, run: Run, classes: list[str], documents: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Draws documents. A class that runs out of rows uses them again."""
    parts = []
    for label, count in zip(classes, class_sizes(run, documents), strict=True):
        mixed = rng.choice([1, 2, 5, 15, 50], count, p=[0.3, 0.25, 0.25, 0.15, 0.05])
        sizes = mixed if run.items == "mixed" else np.full(count, run.items)
        pool = rows[rows["label"] == label]
        # An author's titles stay together, except as documents of one title.
        order = rng.permutation(len(pool))
        if run.items != 1:
            authors = pool["author"].factorize()[0]
            order = np.argsort(rng.permutation(authors.max() + 1)[authors], kind="stable")
        texts = pool["text"].to_numpy()[np.resize(order, sizes.sum())]
        ids = np.repeat([f"{label} {number}" for number in range(count)], sizes)
        parts.append(pd.DataFrame({"document": ids, "text": texts, "label": label}))
    return pd.concat(parts, ignore_index=True)


def hide_labels(frame: pd.DataFrame, share: float, rng: np.random.Generator) -> pd.DataFrame:
    """Keeps the labels of a random share of the documents, and of one in each class."""
    documents = frame.drop_duplicates("document").sample(frac=1, random_state=rng)
    kept = ~documents["label"].duplicated() | (np.arange(len(documents)) < share * len(documents))
    return frame.assign(
        label=frame["label"].where(frame["document"].isin(documents["document"][kept]))
    )


def joined(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.groupby("document", sort=False).agg({"text": " ".join, "label": "first"})


def make_tables(run: Run, seed: int, sources: dict) -> tuple[pd.DataFrame, pd.DataFrame]:
    rng = np.random.default_rng(seed)
    training_rows, test_rows = sources[run.source]
    counts = training_rows["label"].value_counts()
    chosen = rng.choice(counts.index, run.classes, replace=False, p=counts / counts.sum())
    classes = counts[counts.index.isin(chosen)].index.tolist()
    training = draw(training_rows, run, classes, run.documents, rng)
    test = draw(test_rows, run, classes, TEST_DOCUMENTS // (5 if run.items == 50 else 1), rng)
    return hide_labels(training, run.labelled, rng), test


def measure(run: Run, seed: int, sources: dict) -> dict:
    training, test = make_tables(run, seed, sources)
    truth, started = joined(test), time.perf_counter()
    model = keras_llda.TopicModel(seed=seed, num_topics=run.classes).fit(
        training,
        text="text",
        group_by="document" if run.source == "titles" else None,
        label="label" if run.labelled else None,
        verbose=False,
    )
    result = {"seconds": round(time.perf_counter() - started)}
    topics = model.predict(test)["predicted_topic"].astype(str).to_numpy(dtype=str, na_value="")
    result["nmi"] = round(normalized_mutual_info_score(truth["label"], topics), 3)
    result["largest"] = round(pd.Series(topics).value_counts(normalize=True).iloc[0], 3)
    if run.labelled:
        known = joined(training).dropna()
        pairs = (1, 2 if run.source == "titles" else 1)
        features = TfidfVectorizer(sublinear_tf=True, ngram_range=pairs).fit(known["text"])
        svm = LinearSVC(random_state=0).fit(features.transform(known["text"]), known["label"])
        result["ours"] = round(100 * np.mean(topics == truth["label"]), 1)
        result["svm"] = round(100 * svm.score(features.transform(truth["text"]), truth["label"]), 1)
    result["collapsed"] = result["largest"] > 0.99
    result["behind"] = result.get("svm", 0) - result.get("ours", 0) > ALLOWED_GAP
    return result


def skewed_tables(source: str, seed: int, sources: dict) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Draws as many texts as the classes allow without repeats. Test texts are weighted instead."""
    rng = np.random.default_rng(seed)
    training_rows, test_rows = sources[source]
    counts = training_rows["label"].value_counts()
    chosen = rng.choice(counts.index, len(SHARES), replace=False, p=counts / counts.sum())
    counts = counts[counts.index.isin(chosen)]
    size = min(MOST_SKEWED_TEXTS, *(counts / SHARES))
    training, test = [], []
    for label, share in zip(counts.index, SHARES, strict=True):
        rows = training_rows[training_rows["label"] == label]
        training.append(rows.sample(round(share * size), random_state=rng))
        rows = test_rows[test_rows["label"] == label]
        rows = rows.sample(min(len(rows), MOST_TEST_TEXTS_A_CLASS), random_state=rng)
        test.append(rows.assign(weight=share / len(rows)))
    shuffled = pd.concat(training).sample(frac=1, random_state=rng, ignore_index=True)
    return shuffled, pd.concat(test, ignore_index=True)


def share_error(model: keras_llda.TopicModel, training: pd.DataFrame) -> float:
    """The largest error of a topic's share, in points, once topics are matched to classes."""
    shares = model.topics().set_index("topic")["share"]
    overlaps = pd.crosstab(model.predict(training)["predicted_topic"], training["label"])
    overlaps = overlaps.reindex(shares.index, fill_value=0)
    topics, classes = linear_sum_assignment(overlaps, maximize=True)
    truth = training["label"].value_counts(normalize=True)[overlaps.columns[classes]]
    return 100 * np.abs(shares.to_numpy()[topics] - truth.to_numpy()).max()


def measure_skewed(run: SkewedRun, seed: int, sources: dict) -> dict:
    training, test = skewed_tables(run.source, seed, sources)
    is_known = training.groupby("label").cumcount() < run.labels_a_class
    encoder, started = MINILM if run.encoder else None, time.perf_counter()
    model = keras_llda.TopicModel(seed=seed, num_topics=len(SHARES), encoder=encoder).fit(
        training.assign(label=training["label"].where(is_known)),
        text="text",
        label="label" if run.labels_a_class else None,
        verbose=False,
    )
    result = {"documents": len(training), "seconds": round(time.perf_counter() - started)}
    result["largest"] = round(model.topics()["share"].max(), 3)
    result["collapsed"] = result["largest"] > 0.99
    if not run.labels_a_class:
        error = share_error(model, training)
        return result | {"share_error": round(error, 1), "behind": error > ALLOWED_SHARE_ERROR}

    known, features = training[is_known], peers.words_and_characters()
    svm = LinearSVC(random_state=0).fit(features.fit_transform(known["text"]), known["label"])
    answers = {
        "ours": model.predict(test)["predicted_topic"].to_numpy(object, na_value=None),
        "svm": svm.predict(features.transform(test["text"])),
    }
    for name, topics in answers.items():
        result[name] = round(100 * test["weight"][test["label"] == topics].sum(), 1)
    return result | {"behind": result["svm"] - result["ours"] > ALLOWED_GAP}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder for each data set")
    parser.add_argument("--split", choices=("validation", "test"), default="test")
    parser.add_argument("--runs", type=int, nargs="+", default=range(len(RUNS)))
    parser.add_argument("--skewed", action="store_true", help="only the five skewed classes")
    parser.add_argument("--seed", type=int, default=0, help="draws other corpora")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", keras_llda.TopicWarning)
    warnings.filterwarnings("ignore", "The number of unique classes")
    sources, results = read_sources(arguments.folder, arguments.split), []
    for number in arguments.runs:
        run = RUNS[number]
        if isinstance(run, SkewedRun):  # A source's runs share their texts, to compare them.
            result = measure_skewed(run, arguments.seed, sources)
        elif arguments.skewed:
            continue
        else:
            result = measure(run, 100 * arguments.seed + number, sources)
        results.append({"run": number, **run._asdict(), **result})
        print(*results[-1].values(), file=sys.stderr, flush=True)
    for is_skewed in (False, True):
        if rows := [row for row in results if ("encoder" in row) == is_skewed]:
            print(pd.DataFrame(rows).to_string(index=False, na_rep=""), end="\n\n")
    table = pd.DataFrame(results)
    print(f"{table['collapsed'].sum()} collapsed, {table['behind'].sum()} behind, of {len(table)}")
    return int(table["collapsed"].any() or table["behind"].any())


if __name__ == "__main__":
    sys.exit(main())
