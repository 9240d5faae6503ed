"""Measures the share of training time that `TopicBoard` takes.

python benchmarks/board_cost.py DATA, where DATA holds newsgroups/train.parquet and
arxiv/train.parquet. The hooks are timed inside one run, as two runs differ by more than they cost.
"""

import argparse
import collections
import functools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import pandas as pd

from keras_llda import Corpus, LogisticLDA, TopicModel, document_batches, item_batches
from keras_llda.encoders import TextEncoder, WordEncoder
from keras_llda.inspection.tensorboard import TopicBoard
from keras_llda.objectives import Online, Variational

SECONDS: dict[str, list[float]] = collections.defaultdict(list)


def time_hooks() -> None:
    def timed(name: str, hook: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(hook)
        def wrapper(*args: Any, **kwargs: Any) -> None:
            start = time.perf_counter()
            hook(*args, **kwargs)
            SECONDS[name].append(time.perf_counter() - start)

        return wrapper

    for name, hook in list(vars(TopicBoard).items()):
        if name.startswith("on_"):
            setattr(TopicBoard, name, timed(name, hook))


def measure(name: str, train: Callable[[], Any]) -> None:
    SECONDS.clear()
    start = time.perf_counter()
    train()
    total = time.perf_counter() - start
    logging, epochs = sum(map(sum, SECONDS.values())), SECONDS["on_epoch_end"]
    print(
        f"{name}: {total - logging:.1f} s of training, {logging:.2f} s of logging "
        f"({logging / (total - logging):.1%}); {len(epochs)} epochs logged in "
        f"{1000 * sum(epochs) / max(len(epochs), 1):.0f} ms each, "
        f"and {logging - sum(epochs):.2f} s besides"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--epochs", type=int, default=20, help="of each plain Keras run")
    parser.add_argument("--log-dir", type=Path, help="keep the logs here")
    parser.add_argument("--only", default="", help="run the cases whose name holds this")
    arguments = parser.parse_args()
    posts = pd.read_parquet(arguments.data / "newsgroups" / "train.parquet")
    titles = pd.read_parquet(arguments.data / "arxiv" / "train.parquet")

    def table(frame: pd.DataFrame, log_dir: Path, columns: dict[str, str], **settings: Any) -> Any:
        model = TopicModel(**settings)
        return functools.partial(model.fit, frame, **columns, log_dir=log_dir, verbose=False)

    def plain(model: LogisticLDA, batches: Any, corpus: Corpus, log_dir: Path) -> Any:
        model.compile(keras.optimizers.Adam(0.03))
        options = {"epochs": arguments.epochs, "shuffle": False, "verbose": 0}
        return lambda: model.fit(batches, callbacks=[TopicBoard(log_dir, corpus)], **options)

    def plain_words(log_dir: Path) -> Any:
        corpus = Corpus.from_rows(posts["text"])
        encoder = WordEncoder.from_corpus(corpus, 50)
        model = LogisticLDA(encoder, 50, Variational(label_weight=1.0))
        batches = document_batches(encoder.prepare(corpus), shuffle=True)
        return plain(model, batches, corpus, log_dir)

    def plain_titles(log_dir: Path) -> Any:
        labels, names = pd.factorize(titles["author_label"])
        corpus = Corpus.from_rows(titles["title"], titles["author"], labels)
        encoder = TextEncoder.from_corpus(corpus, len(names))
        objective = Online(corpus.num_documents)
        model = LogisticLDA(encoder, len(names), objective, topic_names=list(names))
        return plain(model, item_batches(encoder.prepare(corpus), 1024), corpus, log_dir)

    by_author = {"text": "title", "group_by": "author", "label": "author_label"}
    cases: dict[str, Callable[[Path], Any]] = {
        "table-words": lambda logs: table(posts, logs, {"text": "text"}, num_topics=50),
        "table-labels": lambda logs: table(posts, logs, {"text": "text", "label": "label"}),
        "table-titles": lambda logs: table(titles, logs, by_author),
        "keras-words": plain_words,
        "keras-titles": plain_titles,
    }
    time_hooks()
    with tempfile.TemporaryDirectory() as scratch:
        for name, case in cases.items():
            if arguments.only in name:
                keras.utils.set_random_seed(0)
                measure(name, case((arguments.log_dir or Path(scratch)) / name))


if __name__ == "__main__":
    main()
