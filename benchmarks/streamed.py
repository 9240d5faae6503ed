"""Compares a streamed training with one on the whole table: `python benchmarks/streamed.py DATA`.

The sample is a tenth of the rows. Both models are scored on the same split.
"""

import argparse
import statistics
import warnings
from pathlib import Path

import pandas as pd

import keras_llda

COLUMNS = {
    "banking": {"text": "text", "label": "label"},
    "arxiv": {"text": "title", "group_by": "author", "label": "author_label"},
}


def overlap(first: keras_llda.TopicModel, second: keras_llda.TopicModel) -> float:
    """The share of each topic's ten top words that both have, on average."""
    pairs = zip(first.topics()["words"], second.topics()["words"], strict=True)
    return statistics.mean(len({*some} & {*others}) / max(len(some), 1) for some, others in pairs)


def compare(training: Path, test: Path, columns: dict[str, str], seed: int) -> dict[str, float]:
    rows = len(pd.read_parquet(training))
    whole, streamed = (
        keras_llda.TopicModel(sample_size=size, seed=seed).fit(training, **columns, verbose=False)
        for size in (100 * rows, rows // 10)
    )
    scores = [100 * model.evaluate(test)["document_accuracy"] for model in (whole, streamed)]
    return {
        "whole": scores[0],
        "streamed": scores[1],
        "overlap": overlap(whole, streamed),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="DATA")
    parser.add_argument("--sets", nargs="+", choices=COLUMNS, default=list(COLUMNS))
    parser.add_argument("--split", default="test")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", keras_llda.TopicWarning)
    for name in arguments.sets:
        files = [arguments.folder / name / f"{own}.parquet" for own in ("train", arguments.split)]
        runs = pd.DataFrame(compare(*files, COLUMNS[name], seed) for seed in range(arguments.seeds))
        print(name, runs.round(3), "Mean:", runs.mean().round(3).to_dict(), sep="\n", flush=True)


if __name__ == "__main__":
    main()
