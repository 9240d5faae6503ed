"""Trains on FOLDER/shards, or uses the model on them: `python streams.py COMMAND FOLDER`."""

import sys
import time
from pathlib import Path

import keras
import pyarrow.compute as pc
import pyarrow.parquet as pq
from clock import note_peak, report, timing

import keras_llda
from keras_llda.procedure.fitting import Fitter

# The default would hold this many rows in memory, and not stream them.
SMALLEST = 250_000


def train(folder: Path) -> None:
    rows = sum(pq.read_metadata(file).num_rows for file in (folder / "shards").iterdir())
    settings = {"sample_size": rows // 4} if rows <= SMALLEST else {}
    marks, fit = [], Fitter.fit

    def mark(*_: object) -> None:
        marks.append(time.perf_counter())

    def timed_fit(self, held_out, epochs, callbacks, position) -> None:
        timer = keras.callbacks.LambdaCallback(on_epoch_begin=mark, on_epoch_end=mark)
        fit(self, held_out, epochs, [timer, *callbacks], position)

    Fitter.fit = timed_fit
    with timing("train"):
        model = keras_llda.TopicModel(**settings).fit(
            folder / "shards",
            text="text",
            group_by="author",
            label="label",
            checkpoint_dir=folder / "checkpoints",
        )
    note_peak()
    model.save(folder / "model")
    epochs = [end - begin for begin, end in zip(marks[::2], marks[1::2], strict=True)]
    # The last epoch has nothing left to trace or to compile.
    report(epochs=len(epochs), epoch=epochs[-1])


def predict(folder: Path) -> None:
    with timing("predict"):
        model = keras_llda.load(folder / "model")
        model.predict_to_file(folder / "shards", folder / "items.parquet", level="items")
    note_peak()
    found = pq.read_table(folder / "items.parquet", columns=["truth", "predicted_topic"])
    report(right=100 * pc.mean(pc.equal(*found.columns)).as_py())


def evaluate(folder: Path) -> None:
    with timing("evaluate"):
        keras_llda.load(folder / "model").evaluate(folder / "shards", item_label="truth")
    note_peak()
    report()


def page(folder: Path) -> None:
    with timing("page"):
        keras_llda.load(folder / "model").report(folder / "shards").save(folder / "report.html")
    note_peak()
    report()


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
