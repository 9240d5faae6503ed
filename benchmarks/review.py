"""How many wrong labels `review` finds, and what its choice of documents to label gains.

python benchmarks/review.py DATA wrong-labels [--python PEERS]
python benchmarks/review.py DATA label-next
"""

import argparse
import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from keras_llda import TopicModel, TopicWarning

SETS, NOISES = ("banking", "newsgroups"), ("random", "next", "none")
WRONG_SHARE = 0.1
FIRST_LABELS, ROUNDS, COUNT = 2, 5, 100


def fitted(frame: pd.DataFrame) -> TopicModel:
    return TopicModel().fit(frame, text="text", label="label", verbose=False)


def with_wrong_labels(frame: pd.DataFrame, noise: str, seed: int) -> pd.DataFrame:
    """A wrong label is "random", or always the "next" class in alphabetical order."""
    rng, (codes, names) = np.random.default_rng(seed), frame["label"].factorize(sort=True)
    if noise != "none":
        rows = rng.permutation(len(frame))[: round(WRONG_SHARE * len(frame))]
        codes[rows] += rng.integers(1, len(names), len(rows)) if noise == "random" else 1
    return frame.assign(label=names[codes % len(names)])


def by_review(frame: pd.DataFrame) -> list[int]:
    found = fitted(frame).review(frame)
    return found.index[found["reason"] == "wrong_label"].tolist()


def by_cleanlab(frame: pd.DataFrame, python: str) -> list[int]:
    with tempfile.TemporaryDirectory() as folder:
        frame.to_parquet(path := Path(folder, "labels.parquet"))
        command = [python, Path(__file__).with_name("review_peer.py"), path]
        return json.loads(subprocess.check_output(command))


def wrong_labels(arguments: argparse.Namespace) -> None:
    for name in arguments.sets:
        clean = pd.read_parquet(arguments.data / name / "train.parquet", columns=["text", "label"])
        for noise in arguments.noise:
            frame = with_wrong_labels(clean, noise, arguments.seed)
            is_wrong = (frame["label"] != clean["label"]).to_numpy()
            doubts = {"review": by_review(frame), "cleanlab": by_cleanlab(frame, arguments.python)}
            for method, rows in doubts.items():
                line, hits = f"{name}, {noise}, {method}: {len(rows)} doubts", is_wrong[rows].sum()
                if is_wrong.any():
                    line += f", found {hits / is_wrong.sum():.1%}, right {hits / len(rows):.1%}"
                print(line, flush=True)


def label_next(arguments: argparse.Namespace) -> None:
    folder, rng = arguments.data / "banking", np.random.default_rng(arguments.seed)
    train, test = (pd.read_parquet(folder / f"{split}.parquet") for split in ("train", "test"))
    train = train[["text", "label"]].sample(frac=1, random_state=rng, ignore_index=True)
    first = train.groupby("label").cumcount() < FIRST_LABELS

    def only(known: pd.Series) -> pd.DataFrame:
        return train.assign(label=train["label"].where(known))

    known = first.copy()
    model = fitted(only(known))
    print(f"{known.sum()} labels: {model.score(test):.1%}", flush=True)
    for _ in range(ROUNDS):
        found = model.review(only(known), count=COUNT)
        known[found.index[found["reason"] == "label_next"]] = True
        model = fitted(only(known))
        print(f"{known.sum()} labels, by review: {model.score(test):.1%}", flush=True)
    # Random rounds do not depend on the models between them.
    known = first.copy()
    known[rng.permutation(train.index[~first])[: ROUNDS * COUNT]] = True
    print(f"{known.sum()} labels, at random: {fitted(only(known)).score(test):.1%}")


def main() -> None:
    tasks = {"wrong-labels": wrong_labels, "label-next": label_next}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with banking/ and newsgroups/")
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--noise", nargs="+", choices=NOISES, default=NOISES)
    parser.add_argument("--seed", type=int, default=0, help="of the wrong or the first labels")
    parser.add_argument("--python", default=sys.executable, help="an interpreter with cleanlab")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", TopicWarning)
    tasks[arguments.task](arguments)


if __name__ == "__main__":
    main()
