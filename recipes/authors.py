"""Finds a topic for each author and each text with Algorithm 1, which takes texts in any order.

    python recipes/authors.py train.parquet validation.parquet

Both tables need `author`, `title` and `author_label`, and the second also `item_label`, each
text's own topic. arXiv titles stand in for the paper's Twitter data, which is not public.
"""

import argparse
from pathlib import Path

import keras
import numpy as np
import pandas as pd

import keras_llda

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("training", type=Path)
parser.add_argument("test", type=Path)
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--log-dir", default="logs/authors")
parser.add_argument("--export", default="saved_models/authors/1")
arguments = parser.parse_args()
keras.utils.set_random_seed(0)

table, test_table = pd.read_parquet(arguments.training), pd.read_parquet(arguments.test)
names = pd.Index(sorted(table["author_label"].dropna().unique()))
# An author without a label gets −1, and is still learnt from.
training = keras_llda.Corpus.from_rows(
    table["title"], table["author"], names.get_indexer(table["author_label"])
)
test = keras_llda.Corpus.from_rows(
    test_table["title"],
    test_table["author"],
    names.get_indexer(test_table["author_label"]),
    names.get_indexer(test_table["item_label"]),
)

# The objective keeps each author's topic counts in a variable, so a batch needs no whole author.
shares = np.bincount(training.labels[training.labels >= 0])
objective = keras_llda.objectives.Online(training.num_documents, label_weight=200, prior=shares)
encoder = keras_llda.encoders.TextEncoder.from_corpus(training, len(names))
model = keras_llda.LogisticLDA(
    encoder, len(names), objective, concentration=0.25, topic_names=list(names)
)
model.compile(keras.optimizers.Adam(0.02))
model.fit(
    keras_llda.item_batches(encoder.prepare(training), batch_size=512),
    epochs=arguments.epochs,
    shuffle=False,  # the batches shuffle themselves
    callbacks=[keras_llda.TopicBoard(arguments.log_dir, training)],
    verbose=2,
)

# Predictions are [authors, texts, topics], padded to the author with the most texts.
beliefs = model.predict(keras_llda.document_batches(test), verbose=0)
is_text = np.arange(beliefs["item_weights"].shape[1]) < test.sizes[:, None]
for title, found, truth in (
    ("Authors", beliefs["document_probabilities"], test.labels),
    ("Texts alone", beliefs["item_probabilities_alone"][is_text], test.item_labels),
    ("Texts in context", beliefs["item_probabilities"][is_text], test.item_labels),
):
    print(f"{title}: {np.mean(found.argmax(axis=1) == truth):.1%}")
model.export(arguments.export)
