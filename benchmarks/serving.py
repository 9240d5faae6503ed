"""Times requests to an exported model of arXiv titles, and measures the export's size.

python benchmarks/serving.py DATA, where DATA holds arxiv/train.parquet and arxiv/test.parquet.
"""

import argparse
import itertools
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from keras_llda.data.corpus import Corpus
from keras_llda.encoders import TextEncoder
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.models.serving import export_model
from keras_llda.objectives import Online

WARM_UP_CALLS = 20


def time_requests(
    name: str, signature: Callable[..., Any], requests: np.ndarray, calls: int, **state: tf.Tensor
) -> None:
    """Times the whole round trip, from Python strings to NumPy arrays."""
    milliseconds = []
    for request in itertools.islice(itertools.cycle(requests), WARM_UP_CALLS + calls):
        start = time.perf_counter()
        for tensor in signature(items=tf.constant(request), **state).values():
            tensor.numpy()
        milliseconds.append(1000 * (time.perf_counter() - start))
    median, tail = np.percentile(milliseconds[WARM_UP_CALLS:], [50, 99])
    print(
        f"{name}: median {median:.2f} ms, 99th percentile {tail:.2f} ms, "
        f"first call {milliseconds[0]:.0f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--calls", type=int, default=1000)
    arguments = parser.parse_args()
    train = pd.read_parquet(arguments.data / "arxiv" / "train.parquet")
    titles = pd.read_parquet(arguments.data / "arxiv" / "test.parquet")["title"].to_numpy(object)

    keras.utils.set_random_seed(0)
    labels, names = pd.factorize(train["author_label"])
    corpus = Corpus.from_rows(train["title"], train["author"], labels)
    # The work of a request does not depend on the weights' values, so nothing is trained.
    encoder = TextEncoder.from_corpus(corpus, len(names))
    print(f"{len(encoder.terms):,} terms, {len(names)} topics")

    with tempfile.TemporaryDirectory() as folder:
        for num_documents in (corpus.num_documents, 1_000_000):
            objective = Online(num_documents)
            model = LogisticLDA(encoder, len(names), objective, topic_names=list(names))
            export_model(model, folder)
            size = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())
            print(f"Export with statistics for {num_documents:,} documents: {size / 1e6:.2f} MB")
        served = tf.saved_model.load(folder)

    def requests(documents: int, items: int) -> np.ndarray:
        return titles[: len(titles) - len(titles) % (documents * items)].reshape(
            -1, documents, items
        )

    predict, stream = served.signatures["serving_default"], served.signatures["stream"]
    state = {"counts": tf.ones([1, len(names)]), "document_size": tf.zeros([1])}
    time_requests("serving_default, 1 × 10 titles", predict, requests(1, 10), arguments.calls)
    time_requests("serving_default, 64 × 10 titles", predict, requests(64, 10), arguments.calls)
    time_requests("stream, 1 × 1 title", stream, requests(1, 1), arguments.calls, **state)
    time_requests("stream, 1 × 10 titles", stream, requests(1, 10), arguments.calls, **state)


if __name__ == "__main__":
    main()
