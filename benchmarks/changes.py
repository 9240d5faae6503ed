"""Measures what `compare` finds, what it flags in vain, and how often `shares` covers the truth.

python benchmarks/changes.py DATA banking
python benchmarks/changes.py DATA arxiv
python benchmarks/changes.py DATA coverage
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from keras_llda import TopicModel, TopicWarning
from keras_llda.text.excerpt import excerpt

SOURCES = {
    "banking": ({}, None),
    "arxiv": ({"title": "text", "author_label": "label"}, "author"),
}
TOPICS = 40
# Of each half's documents, a third are its table, and at most so many others train its model.
MOST_TRAINED = {"banking": 4000, "arxiv": 1200}
FEWEST_PLANTED = 120  # documents of the class, in all
PLANTED = {"banking": 5, "arxiv": 3}  # classes a draw


def draw(table: pd.DataFrame, name: str, seed: int) -> Iterator[dict]:
    """Halves the documents, and gives some classes to the second half alone."""
    rng, group_by = np.random.default_rng([1, seed]), SOURCES[name][1]
    documents = pd.factorize(table[group_by])[0] if group_by else np.arange(len(table))
    sizes = table.groupby(documents)["label"].first().value_counts().sort_index()
    order = np.random.default_rng(100).permutation(sizes.index[sizes >= FEWEST_PLANTED])
    classes = order[seed * PLANTED[name] :][: PLANTED[name]]  # No class is in two draws.
    half, third = (rng.integers(n, size=documents.max() + 1)[documents] for n in (2, 3))
    is_trained = rng.random(documents.max() + 1) < 3 * MOST_TRAINED[name] / (documents.max() + 1)
    is_planted = table["label"].isin(classes)
    masks = ~is_planted & (half == 0), ~is_planted & (half == 1), is_planted | (half == 1)
    first, second, planted = (table[mask & (third == 0)] for mask in masks)
    training = [table[mask & (third > 0) & is_trained[documents]] for mask in masks]

    for labels in ("label", None):
        old, like, new = (
            TopicModel(num_topics=None if labels else TOPICS, seed=seed).fit(
                rows, text="text", group_by=group_by, label=labels, verbose=False
            )
            for rows in training
        )
        cases = {
            "one model, trained with the class": (new, [first, second], None, new),
            "one model, trained without it": (old, [first, second], None, old),
            "two models": (old, [like], [new], new),
            "two models, one table": (old, [like, second], [new, planted], new),
            "two models, two tables": (old, [like, first, second], [new, first, planted], new),
        }
        for case, (model, unchanged, changed, reader) in cases.items():
            flagged = model.compare(*unchanged)["status"] != "unchanged"
            rows = model.compare(*changed) if changed else None
            for label in classes:
                if not changed:  # With one model, each class is planted by itself.
                    rows = model.compare(
                        first, pd.concat([second, planted[planted["label"] == label]])
                    )
                statuses = statuses_of(rows, reader, planted, label)
                is_new, is_found = "new" in statuses, bool(statuses & {"new", "grown"})
                yield result(labels, case, label, is_new, is_found, flagged.mean())

        found = candidates(old, pd.concat([first, planted]))
        false = len(candidates(old, pd.concat([first, second])))
        for label in classes:
            is_found = any((own == label).mean() > 0.5 for own in found)
            yield result(labels, "review; candidates in vain", label, is_found, is_found, false)


def result(labels: str | None, *values: object) -> dict:
    names = "labels", "case", "class", "new", "new or grown", "flagged"
    return dict(zip(names, (labels is not None, *values), strict=True))


def candidates(model: TopicModel, table: pd.DataFrame) -> list[pd.Series]:
    """The true labels of each of `review`'s candidates for a new topic."""
    rows = model.review(table.rename(columns={"label": "truth"}), count=0)
    return [own for _, own in rows.query("reason == 'novel'").groupby("suggestion")["truth"]]


def statuses_of(rows: pd.DataFrame, model: TopicModel, table: pd.DataFrame, label: str) -> set[str]:
    """Of the topic that has most of the class, and of candidates whose examples are mostly its."""
    own = table[table["label"] == label]
    topic = model.predict(own)["predicted_topic"].mode()[0]
    starts = tuple(excerpt(text).rstrip("…") for text in own["text"])
    return {
        row["status"]
        for row in rows.to_dict("records")
        if topic in row.get("topics", [row["topic"]])
        or sum(example.startswith(starts) for example in row["examples"]) >= 2
    }


def coverage(data: Path, groups: int = 200) -> Iterator[dict]:
    """Each group is a random draw of documents, and the truth is the whole table's shares."""
    titles = pd.read_parquet(data / "arxiv" / "train.parquet")
    authors = TopicModel().fit(
        titles[:20_000], text="title", group_by="author", label="author_label", verbose=False
    )
    speeches = pd.read_parquet(data / "speeches" / "all.parquet").assign(speech=lambda t: t.index)
    passages = TopicModel(num_topics=10).fit(speeches, text="text", verbose=False)
    rng = np.random.default_rng(0)
    cases = {"arxiv": (authors, titles, "author"), "speeches": (passages, speeches, "speech")}
    for name, (model, table, unit) in cases.items():
        truth = model.shares(table.assign(all=1), "all")["share"].to_numpy()
        documents = pd.factorize(table[unit])[0]
        for size in (1, 10, 100) if name == "arxiv" else (1, 10):
            count = groups if name == "arxiv" else groups // size
            draws = [rng.choice(documents.max() + 1, size, replace=False) for _ in range(count)]
            drawn = [table[np.isin(documents, own)].assign(group=n) for n, own in enumerate(draws)]
            rows = pd.concat(drawn, ignore_index=True)
            rows[unit] = rows[unit].astype(str) + " " + rows["group"].astype(str)
            found = model.shares(rows, "group")
            true = np.tile(truth, count)
            yield {
                "table": name,
                "documents a group": size,
                "coverage": ((found["low"] <= true) & (true <= found["high"])).mean(),
                "width": (found["high"] - found["low"]).mean(),
            }


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("task", choices=[*SOURCES, "coverage"])
    parser.add_argument("--draws", type=int, default=2)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", TopicWarning)
    if arguments.task == "coverage":
        print(pd.DataFrame(coverage(arguments.data)).round(3).to_string(index=False))
        return
    table = pd.read_parquet(arguments.data / arguments.task / "train.parquet")
    table, results = table.rename(columns=SOURCES[arguments.task][0]), []
    for seed in range(arguments.draws):
        for row in draw(table, arguments.task, seed):
            print(*row.values(), sep="\t", flush=True)
            results.append(row)
    by_case = pd.DataFrame(results).groupby(["labels", "case"], sort=False)
    sums = {"new": "sum", "new or grown": "sum", "flagged": ["mean", "max"]}
    print(by_case.agg(sums).round(3).to_string())


if __name__ == "__main__":
    main()
