"""Times the defaults beside their peers, and prints the tables of docs/speed.md.

    python benchmarks/speed DATA_FOLDER [--tasks topics labels steps streams scoring images]
    python benchmarks/speed DATA_FOLDER --tasks beside --checkout OTHER

Each job has a fresh process, and they run one at a time. It needs Linux, and
`pip install ".[benchmarks,pretrained]"`.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import generated

CHECKOUT = Path(__file__).parents[2]
Row = list[str]


def job(
    script: str, *arguments: object, repeats: int = 1, checkout: Path = CHECKOUT
) -> dict[str, float]:
    """Returns the median of each figure that the job prints."""
    command = [sys.executable, checkout / f"benchmarks/speed/{script}.py", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    runs = []
    for _ in range(repeats):
        result = subprocess.run(command, capture_output=True, text=True, env=environment)
        if result.returncode:
            raise SystemExit(result.stderr)
        runs.append(json.loads(result.stdout))
        print(script, *arguments, runs[-1], file=sys.stderr)
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}


def compared(figures: dict[str, dict[str, float]], work: str) -> Iterator[Row]:
    """The first entry is ours. A ratio is a peer's time over ours."""
    ours = next(iter(figures.values()))
    for name, own in figures.items():
        with_imports = (own[work] + own["imports"]) / (ours[work] + ours["imports"])
        yield [
            name,
            f"{own[work]:.2f}",
            f"{own[work] / ours[work]:.2f}",
            f"{own['imports']:.1f}",
            f"{with_imports:.2f}",
            f"{own['peak']:.2f}",
        ]


COLUMNS = ["Seconds", "Ratio", "Imports, s", "Ratio with imports", "Peak, GB"]


def topics(arguments: argparse.Namespace) -> Iterator[Row]:
    def run(*method: object) -> dict[str, float]:
        return job("newsgroups", arguments.folder, *method, repeats=arguments.repeats)

    figures = {
        "keras_llda": run("our_topics"),
        "tomotopy, 200 sweeps": run("tomotopy_topics", 200),
        "tomotopy, 1,000 sweeps": run("tomotopy_topics", 1000),
        "LSA + k-means": run("lsa_topics"),
    }
    yield ["Fit 50 topics", *COLUMNS, "NMI"]
    for row, own in zip(compared(figures, "fit"), figures.values(), strict=True):
        yield [*row, f"{own['nmi']:.3f}"]
    yield []
    yield ["Topics for 7,532 posts", *COLUMNS[:-1]]
    peer = figures["tomotopy, 1,000 sweeps"]
    predicting = {
        "keras_llda": figures["keras_llda"],
        "tomotopy": peer,
        "tomotopy, its `infer` call alone": peer | {"predict": peer["infer"]},
    }
    yield from (row[:-1] for row in compared(predicting, "predict"))


def labels(arguments: argparse.Namespace) -> Iterator[Row]:
    def run(*method: object) -> dict[str, float]:
        return job("newsgroups", arguments.folder, *method, repeats=arguments.repeats)

    figures = {
        "keras_llda": run("our_labels"),
        "TF-IDF, all bigrams + LinearSVC": run("svm_labels", 2),
        "The same, words only": run("svm_labels", 1),
    }
    yield ["Fit 20 labels", *COLUMNS, "Error, %"]
    for row, own in zip(compared(figures, "fit"), figures.values(), strict=True):
        yield [*row, f"{own['error']:.1f}"]


def steps(arguments: argparse.Namespace) -> Iterator[Row]:
    yield ["Encoder", "Items a step", "XLA", "Plain, items/s", "`Online`, items/s", "Share"]
    for encoder, batch_size in (("terms", 512), ("network", 512), ("network", 64)):
        found = job("steps", arguments.folder, encoder, batch_size)
        for xla in ("no", "yes"):
            plain, online = found[f"plain {xla}"], found[f"online {xla}"]
            speeds = f"{plain:,.0f}", f"{online:,.0f}", f"{online / plain:.0%}"
            yield [encoder, str(batch_size), xla, *speeds]


def streams(arguments: argparse.Namespace) -> Iterator[Row]:
    yield [
        "Items",
        "Documents",
        "Train, s",
        "µs an item",
        "Epochs",
        "µs an item an epoch",
        "Peak, GB",
        "Predict, µs an item",
        "Peak, GB",
        "Right, %",
    ]
    for count, largest in [*((count, 0) for count in arguments.items), (2_000_000, 1_000_000)]:
        with tempfile.TemporaryDirectory() as folder:
            documents = generated.write_shards(
                Path(folder, "shards"), count, largest, arguments.words
            )
            fit, predict = job("streams", "train", folder), job("streams", "predict", folder)
        yield [
            f"{count:,}" + (", half in one document" if largest else ""),
            f"{documents:,}",
            f"{fit['train']:.0f}",
            f"{1e6 * fit['train'] / count:.0f}",
            f"{fit['epochs']:.0f}",
            f"{1e6 * fit['epoch'] / count:.1f}",
            f"{fit['peak']:.2f}",
            f"{1e6 * predict['predict'] / count:.1f}",
            f"{predict['peak']:.2f}",
            f"{predict['right']:.1f}",
        ]


def scoring(arguments: argparse.Namespace) -> Iterator[Row]:
    count = max(arguments.items)
    yield [f"On {count:,} items", "Seconds", "Peak, GB"]
    with tempfile.TemporaryDirectory() as folder:
        generated.write_shards(Path(folder, "shards"), count)
        job("streams", "train", folder)
        for command, name in (("evaluate", "evaluate"), ("report", "page")):
            own = job("streams", name, folder)
            yield [f"`{command}`", f"{own[name]:.0f}", f"{own['peak']:.2f}"]


def images(arguments: argparse.Namespace) -> Iterator[Row]:
    yield ["Training on 2,936 photographs with resnet18", "Seconds", "Ratio", "Peak, GB"]
    with tempfile.TemporaryDirectory() as cache:
        first, second = (job("images", arguments.folder, cache) for _ in range(2))
    for name, own in (("With an empty cache", first), ("Again", second)):
        yield [name, f"{own['fit']:.0f}", f"{own['fit'] / second['fit']:.1f}", f"{own['peak']:.2f}"]


def command(arguments: argparse.Namespace) -> Iterator[Row]:
    yield ["Command", "Seconds"]
    for flags in ("--help", "train --wrong"):
        seconds = []
        for _ in range(5):
            started = time.perf_counter()
            program = Path(sys.executable).with_name("keras-llda")
            subprocess.run([program, *flags.split()], capture_output=True)
            seconds.append(time.perf_counter() - started)
        yield [f"`keras-llda {flags}`", f"{statistics.median(seconds):.2f}"]


def beside(arguments: argparse.Namespace) -> Iterator[Row]:
    """Runs our jobs in turns with those of another checkout, such as the last release."""
    if arguments.checkout is None:
        return
    yield ["Job", "Figure", "This", "Other", "Ratio"]
    with tempfile.TemporaryDirectory() as folder:
        generated.write_shards(Path(folder, "shards"), arguments.items[0], 0)

        def run(checkout: Path) -> dict[str, dict[str, float]]:
            for earlier in ("model", "checkpoints"):
                shutil.rmtree(Path(folder, earlier), ignore_errors=True)
            return {
                "50 topics": job("newsgroups", arguments.folder, "our_topics", checkout=checkout),
                "20 labels": job("newsgroups", arguments.folder, "our_labels", checkout=checkout),
                "Train on a stream": job("streams", "train", folder, checkout=checkout),
                "Predict a stream": job("streams", "predict", folder, checkout=checkout),
            }

        turns = [(run(CHECKOUT), run(arguments.checkout)) for _ in range(arguments.repeats)]
    for name, figures in turns[0][0].items():
        for figure in figures:
            this, other = (
                statistics.median(turn[name][figure] for turn in side)
                for side in zip(*turns, strict=True)
            )
            yield [name, figure, f"{this:.2f}", f"{other:.2f}", f"{this / other:.2f}"]


TASKS = {
    task.__name__: task
    for task in (topics, labels, steps, streams, scoring, images, command, beside)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds newsgroups/, arxiv/ and grocery/")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--repeats", type=int, default=3, help="of each newsgroups job")
    parser.add_argument("--items", type=int, nargs="+", default=[10**5, 10**6, 10**7])
    parser.add_argument("--words", type=int, default=generated.WORDS_A_TEXT, help="of a text")
    parser.add_argument("--checkout", type=Path, help="another one, for the task `beside`")
    arguments = parser.parse_args()
    for task in map(TASKS.get, arguments.tasks):
        is_header = True
        for row in [*task(arguments), []]:
            print(f"| {' | '.join(row)} |" if row else "", flush=True)
            if is_header:
                print("|---" * len(row) + "|")
            is_header = not row


if __name__ == "__main__":
    main()
