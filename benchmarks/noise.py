"""Adds noise to clean texts, and shows how much of the topics it takes. It reads no test split.

    python benchmarks/noise.py DATA_FOLDER [--sources titles] [--kinds copies] [--model gibbs-lda]

NMI is that of the texts that the corpus had before, with any noise that was added to them. A noisy
word is a top word that is mostly due to the noise, and a noisy topic has three among its ten.
"""

import argparse
import re
import time
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import normalized_mutual_info_score

import keras_llda

CLASSES, POSTS, TITLES, COPIES = 10, 3000, 8000, 3000
DISCLAIMER = (
    "This message and any attachments are confidential and intended solely for the addressee. If "
    "you have received it in error, please notify the sender immediately and delete all copies. "
    "Northwind Holdings accepts no liability for damage caused by viruses. Unsubscribe here."
)
SIGNATURES = [
    "Kind regards, Maria Keller, senior consultant, Harbour Street office, phone 555 0134",
    "Posted through the Daily Digest mailing list. Manage your subscription in your profile.",
    "Follow our channel for weekly giveaways, coupons and exclusive behind the scenes videos!",
]
TEMPLATES = [
    "Hello {0}, your order {2} has shipped and will arrive within {3} days. Track the parcel.",
    "{0} {1} commented on your photo. Reply to this notification or change your settings.",
    "Build {2} failed on agent {1} after {3} minutes, see the console output for details",
]
SITES = ["youtube.com/watch", "news.example.org/story", "bit.ly", "blog.example.com/archive/post"]
REMARKS = ["", "", "wow", "so true", "please share", "must read", "lol", "agreed"]


def read_source(folder: Path, source: str) -> pd.DataFrame:
    """Returns `text`, `label` and `author` for the largest classes."""
    if source == "posts":
        rows = pd.read_parquet(folder / "newsgroups" / "train.parquet").assign(author="")
    else:
        rows = pd.read_parquet(folder / "arxiv" / "train.parquet")
        rows = rows.rename(columns={"title": "text", "item_label": "label"})
    rows = rows[rows["label"].isin(rows["label"].value_counts().index[:CLASSES])]
    rows = rows.sample(frac=1, random_state=0)
    if source == "authors":
        rows = rows.sort_values("author", kind="stable")
    return rows[["text", "label", "author"]].head(POSTS if source == "posts" else TITLES)


def kinds(rows: pd.DataFrame, rng: np.random.Generator) -> dict[str, Callable[[], pd.DataFrame]]:
    names = ["".join(rng.choice(list("abcdefghiklmnoprstu"), 7)) for _ in range(300)]
    popular = rows["text"].str[:200].sample(5, random_state=0).tolist()

    def name() -> str:
        return names[min(rng.zipf(1.3), len(names)) - 1]

    def url() -> str:
        return f"https://{rng.choice(SITES)}/{rng.integers(2**40):x}?utm_source=feed"

    def appended(share: float, make: Callable[[], str]) -> pd.DataFrame:
        texts = [f"{text}\n{make()}" if rng.random() < share else text for text in rows["text"]]
        return rows.assign(text=texts)

    def added(make: Callable[[], str]) -> pd.DataFrame:
        # Half come from robots, and half from the authors themselves.
        robots = [f"robot {number}" for number in rng.integers(200, size=COPIES // 2)]
        authors = [*robots, *rng.choice(rows["author"], COPIES // 2)]
        return pd.concat(
            [rows, pd.DataFrame({"text": [make() for _ in authors], "author": authors})]
        )

    def notification() -> str:
        return rng.choice(TEMPLATES).format(name(), name(), rng.integers(10**6), rng.integers(9))

    return {
        "none": lambda: rows,
        "addresses": lambda: appended(0.6, lambda: f"@{name()} {url()} {name()}@mail.example.com"),
        "numbers": lambda: appended(
            0.6, lambda: f"{rng.integers(1990, 2020)}-{rng.integers(12)} 9:30am"
        ),
        "disclaimer": lambda: appended(0.6, lambda: DISCLAIMER),
        "signatures": lambda: appended(0.3, lambda: rng.choice(SIGNATURES)),
        "footer": lambda: appended(0.1, lambda: "Sent from my iPhone"),
        "copies": lambda: added(lambda: rng.choice(popular)),
        "retweets": lambda: added(
            lambda: f"{rng.choice(REMARKS)} RT @{name()}: {rng.choice(popular)} {url()}"
        ),
        "notifications": lambda: added(notification),
    }


def word_counts(rows: pd.DataFrame) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", " ".join(rows["text"]).lower()))


def trial(clean: pd.DataFrame, noisy: pd.DataFrame, grouped: bool, **settings: object) -> str:
    started, noisy = time.process_time(), noisy.reset_index(drop=True)
    model = keras_llda.TopicModel(num_topics=CLASSES, **settings)
    model.fit(noisy, text="text", group_by="author" if grouped else None, verbose=False)
    seconds = time.process_time() - started
    topics = (model.predict_items if grouped else model.predict)(noisy)["predicted_topic"]
    nmi = normalized_mutual_info_score(clean["label"], topics[: len(clean)].fillna(-1).astype(int))
    before, after = word_counts(clean), word_counts(noisy)
    taken = [sum(after[w] > 2 * before[w] for w in words) for words in model.topics()["words"]]
    return f"{nmi:.3f} | {sum(count >= 3 for count in taken)} | {sum(taken)} | {seconds:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sources", nargs="+", default=["posts", "titles", "authors"])
    parser.add_argument("--kinds", nargs="+")
    parser.add_argument("--model", default="logistic-lda")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", keras_llda.TopicWarning)
    print("| Texts | Noise | NMI | Noisy topics | Noisy words | CPU, s |")
    for source in arguments.sources:
        clean = read_source(arguments.data, source)
        for kind in arguments.kinds or kinds(clean, np.random.default_rng(0)):
            noisy = kinds(clean, np.random.default_rng(0))[kind]()
            grouped = source == "authors"
            result = trial(clean, noisy, grouped, model=arguments.model, seed=arguments.seed)
            print(f"| {source} | {kind} | {result} |", flush=True)


if __name__ == "__main__":
    main()
