"""An `Online` step beside a plain Keras classifier's: `python steps.py FOLDER ENCODER BATCH_SIZE`.

Both get the same encoder, optimiser, cached batches and steps an execution. The documents are the
arXiv authors. "terms" is the default encoder of their titles. "network" is the paper's for posts:
layers of 256 and 128 units, here on 300 random numbers an item.
"""

import sys
import time
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from clock import report

import keras_llda
from keras_llda.training.optimizers import RowAdagrad

TOPICS, ROUNDS = 40, 5


class Classifier(keras.Model):
    def __init__(self, encoder: keras.layers.Layer) -> None:
        super().__init__()
        self.encoder, self.built = encoder, True

    def call(self, x: dict) -> tf.Tensor:
        if isinstance(self.encoder, keras_llda.encoders.TextEncoder):
            return self.encoder(x["items"], weights=x["weights"])[:, 0]
        return self.encoder(x["items"][:, 0])


def main(folder: str, kind: str, batch_size: str) -> None:
    table = pd.read_parquet(Path(folder, "arxiv", "train.parquet"))
    items = table["title"]
    if kind == "network":
        items = np.random.default_rng(0).normal(size=(len(table), 300)).astype(np.float32)
    corpus = keras_llda.Corpus.from_rows(
        items, table["author"], table["author_label"].factorize()[0]
    )
    if kind == "network":
        hidden = [keras.layers.Dense(units, activation="relu") for units in (256, 128)]
        encoder = keras.Sequential([keras.Input([300]), *hidden, keras.layers.Dense(TOPICS)])
    else:
        encoder = keras_llda.encoders.TextEncoder.from_corpus(corpus, TOPICS)
        corpus = encoder.prepare(corpus)
    batches = keras_llda.item_batches(corpus, int(batch_size))
    # A plain classifier has no label for the rows that pad the last batch.
    batches = batches.map(lambda x, y: (x, tf.maximum(y, 0))).cache()

    models = {}
    for xla in ("no", "yes"):
        online = keras_llda.objectives.Online(corpus.num_documents)
        for name, model, loss in (
            ("plain", Classifier(encoder), keras.losses.SparseCategoricalCrossentropy(True)),
            ("online", keras_llda.LogisticLDA(encoder, TOPICS, online), None),
        ):
            optimizer = keras.optimizers.Adam() if kind == "network" else RowAdagrad(0.2)
            model.compile(optimizer, loss=loss, steps_per_execution=32, jit_compile=xla == "yes")
            models[f"{name} {xla}"] = model

    # They take turns, so that a slow spell of the machine hits all alike. Round 0 compiles.
    seconds = {name: [] for name in models}
    for _ in range(1 + ROUNDS):
        for name, model in models.items():
            started = time.perf_counter()
            model.fit(batches, shuffle=False, verbose=0)
            seconds[name].append(time.perf_counter() - started)
    report(
        **{name: len(table) / np.median(times[1:]) for name, times in seconds.items()},
        **{f"first epoch, {name}": times[0] for name, times in seconds.items()},
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
