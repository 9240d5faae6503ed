"""What the recipes share: arguments, settings, scoring and the MLP baseline."""

import argparse
import dataclasses
import math
from pathlib import Path
from typing import Any

import keras
import numpy as np
import pandas as pd
import tensorflow as tf
from sklearn.metrics import normalized_mutual_info_score

import keras_llda
from keras_llda import Corpus, LogisticLDA

# The default columns of each kind of table.
POSTS = {"item": "text", "label": "label"}
TITLES = {"item": "title", "group-by": "author", "label": "author_label"}
PHOTOGRAPHS = {"item": "image", "group-by": "board", "label": "board_label"}
NETWORK = "hf://timm/resnet18.a1_in1k"

Topics = dict[str, np.ndarray]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    learning_rate: float
    batch_size: int
    epochs: int | None = None
    steps: int = 0  # in place of epochs, as the paper counts
    optimizer: type[keras.optimizers.Optimizer] = keras.optimizers.Adam
    decay: float = 1.0  # the learning rate's factor every 2,000 steps
    hidden_units: tuple[int, ...] = ()
    concentration: float = 0.5  # α
    label_weight: float = 1.0  # λ
    balance: float = 1.0  # γ
    iterations: int = 3

    def new_optimizer(self) -> keras.optimizers.Optimizer:
        schedules = keras.optimizers.schedules
        return self.optimizer(schedules.ExponentialDecay(self.learning_rate, 2000, self.decay))

    def epochs_over(self, batches: tf.data.Dataset) -> int:
        return math.ceil(self.steps / len(batches)) if self.epochs is None else self.epochs

    def of_beliefs(self) -> dict[str, Any]:
        """Returns the arguments that the model and the variational objectives both take."""
        names = "concentration", "label_weight", "iterations"
        return {name: getattr(self, name) for name in names}

    def of_predictions(self) -> dict[str, Any]:
        """A label needs a large λ to teach, but in predictions that would saturate the beliefs."""
        return self.of_beliefs() | {"label_weight": 1.0}


def new_parser(script: str, description: str, columns: dict[str, str]) -> argparse.ArgumentParser:
    name = Path(script).stem
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for table in ("training", "test"):
        parser.add_argument(table, type=Path, help="a .parquet or .csv file")
    if "group-by" in columns:
        columns = {**columns, "item-label": "item_label"}
    for role, column in columns.items():
        parser.add_argument(f"--{role}", default=column, metavar="COL", help=f"default: {column}")
    parser.add_argument("--paper", action="store_true", help="use the settings of Appendix E")
    parser.add_argument("--epochs", type=int, help="train for this long, whatever the settings")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--log-dir", default=f"logs/{name}")
    parser.add_argument("--export", default=f"saved_models/{name}/1")
    return parser


def choose(arguments: argparse.Namespace, tuned: Settings, paper: Settings) -> Settings:
    settings = paper if arguments.paper else tuned
    if arguments.epochs is None:
        return settings
    return dataclasses.replace(settings, epochs=arguments.epochs)


def read_table(path: Path) -> pd.DataFrame:
    return pd.read_csv(path) if path.suffix == ".csv" else pd.read_parquet(path)


def read_corpora(arguments: argparse.Namespace) -> tuple[Corpus, Corpus, list[str]]:
    """Returns the training and test documents, and the labels' names.

    An empty label, or a missing column of them, is unknown. Training never sees items' labels.
    """
    training, test = read_table(arguments.training), read_table(arguments.test)
    options = vars(arguments)
    label = options.get("training_label", arguments.label)

    def cells(table: pd.DataFrame, column: str | None) -> pd.Series:
        return table.get(column, pd.Series(None, table.index, object)).replace("", None)

    # Labels that only the test table has come last. No model learns them, so they count as errors.
    names = pd.Index(sorted(cells(training, label).dropna().unique()))
    truths = [cells(test, arguments.label), cells(test, options.get("item_label"))]
    known = pd.Index(dict.fromkeys([*names, *pd.concat(truths).dropna()]))

    def corpus(table: pd.DataFrame, *labels: pd.Series) -> Corpus:
        groups = table[arguments.group_by] if "group_by" in options else None
        return Corpus.from_rows(table[arguments.item], groups, *map(known.get_indexer, labels))

    return corpus(training, cells(training, label)), corpus(test, *truths), list(map(str, names))


def predict(model: LogisticLDA, corpus: Corpus) -> Topics:
    """Returns the topics of `documents`, and of `items` in context and `alone`."""
    documents = keras_llda.predict(model, corpus)
    items = keras_llda.predict(model, corpus, level="items", in_row_order=False)
    return {"documents": documents.topics, "items": items.topics, "alone": items.alone.topics}


class Classifier(keras.Model):
    """The paper's MLP baseline: an encoder that sees each item alone."""

    def __init__(self, encoder: keras.layers.Layer) -> None:
        super().__init__()
        self.encoder = encoder

    def call(self, x: dict[str, Any], training: bool = False) -> tf.Tensor:
        # The built-in encoders take whole documents, and any other a flat batch of items.
        if isinstance(self.encoder, keras_llda.encoders.Encoder):
            return self.encoder(x["items"], weights=x["weights"], training=training)
        logits = self.encoder(tf.reshape(x["items"], [-1]), training=training)
        return tf.reshape(logits, [*tf.unstack(tf.shape(x["weights"])), logits.shape[-1]])


def copy(encoder: keras.layers.Layer) -> keras.layers.Layer:
    twin = type(encoder).from_config(encoder.get_config())
    for new, old in zip(twin.weights, encoder.weights, strict=True):
        new.assign(old.numpy())
        new.trainable = old.trainable
    return twin


def baseline(
    encoder: keras.layers.Layer, training: Corpus, test: Corpus, settings: Settings
) -> Topics:
    """Trains a new `encoder` on each item with its document's label. Documents go by majority."""

    def by_item(x: dict[str, Any], y: tf.Tensor) -> tuple[Any, tf.Tensor, tf.Tensor]:
        labels = tf.broadcast_to(y[:, None], tf.shape(x["weights"]))
        inputs = {"items": x["items"], "weights": x["weights"]}
        return inputs, tf.maximum(labels, 0), tf.where(labels >= 0, x["weights"], 0.0)

    if isinstance(encoder, keras_llda.encoders.WordEncoder):  # Its settings count documents.
        batches = keras_llda.document_batches(training, settings.batch_size, shuffle=True)
    else:
        batches = keras_llda.item_batches(training, settings.batch_size)
    model = Classifier(encoder)
    loss = keras.losses.SparseCategoricalCrossentropy(
        from_logits=True, reduction="mean_with_sample_weight"
    )
    model.compile(settings.new_optimizer(), loss, jit_compile=False)
    model.fit(batches.map(by_item), epochs=settings.epochs_over(batches), shuffle=False, verbose=0)

    documents, items = [], []
    for x, _ in keras_llda.document_batches(test):
        chances = tf.nn.softmax(model.predict_on_batch(x)).numpy()
        # The small share of probability breaks ties.
        votes = (chances == chances.max(axis=-1, keepdims=True)) + 1e-3 * chances
        documents.append(np.einsum("dnk,dn->dk", votes, x["weights"]).argmax(axis=-1))
        is_item = np.arange(chances.shape[1]) < test.sizes[x["document_id"], None]
        items.append(chances.argmax(axis=-1)[is_item])
    return {"documents": np.concatenate(documents), "items": np.concatenate(items)}


def compare(test: Corpus, ours: Topics, mlp: Topics) -> None:
    """Prints accuracies on whatever has a label."""
    print(f"{'Accuracy':<18}{'Logistic LDA':>14}{'MLP':>8}")
    for title, truth, *answers in (
        ("Documents", test.labels, ours["documents"], mlp["documents"]),
        ("Items alone", test.item_labels, ours["alone"], mlp["items"]),
        ("Items in context", test.item_labels, ours["items"], mlp["items"]),
    ):
        if (known := truth >= 0).any():
            first, second = (np.mean(found[known] == truth[known]) for found in answers)
            print(f"{title:<18}{first:>14.1%}{second:>8.1%}")


def print_nmi(title: str, truth: np.ndarray, found: np.ndarray) -> None:
    if (known := truth >= 0).any():
        print(f"{title}: {normalized_mutual_info_score(truth[known], found[known]):.3f}")
