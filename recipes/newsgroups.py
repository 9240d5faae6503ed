"""Classifies texts with the paper's empirical loss (Section 5.2): the items are a text's words.

    python recipes/newsgroups.py train.parquet test.parquet

Both tables need the columns `text` and `label`, as 20 Newsgroups has.
"""

import argparse
from pathlib import Path

import keras
import pandas as pd
from sklearn.model_selection import train_test_split

import keras_llda

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("training", type=Path)
parser.add_argument("test", type=Path)
parser.add_argument("--epochs", type=int, default=15)
parser.add_argument("--log-dir", default="logs/newsgroups")
parser.add_argument("--export", default="saved_models/newsgroups/1")
arguments = parser.parse_args()
keras.utils.set_random_seed(0)

table = pd.read_parquet(arguments.training)
names = pd.Index(sorted(table["label"].unique()))
training, validation, test = (
    keras_llda.Corpus.from_rows(rows["text"], labels=names.get_indexer(rows["label"]))
    for rows in (
        *train_test_split(table, test_size=0.1, random_state=0),
        pd.read_parquet(arguments.test),
    )
)

# A table of logits with a row for each word. The model takes raw text, but tokenising once, with
# `prepare`, saves doing it in every epoch.
encoder = keras_llda.encoders.WordEncoder.from_corpus(training, len(names))
model = keras_llda.LogisticLDA(
    encoder,
    len(names),
    keras_llda.objectives.Discriminative(),
    concentration=1.0,
    iterations=1,
    item_dropout=0.5,
    topic_names=list(names),
)
model.compile(keras.optimizers.Adam(0.02), metrics=["accuracy"])
model.fit(
    keras_llda.document_batches(encoder.prepare(training), shuffle=True),
    validation_data=keras_llda.document_batches(encoder.prepare(validation)),
    epochs=arguments.epochs,
    shuffle=False,  # the batches shuffle themselves
    callbacks=[
        keras.callbacks.EarlyStopping("val_accuracy", patience=3, restore_best_weights=True),
        keras_llda.TopicBoard(arguments.log_dir, training),
    ],
    verbose=2,
)

scores = model.evaluate(keras_llda.document_batches(test), return_dict=True, verbose=0)
print(f"Test accuracy: {scores['accuracy']:.1%}")
model.export(arguments.export)
