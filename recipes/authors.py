"""Finds a topic for each author and each text with Algorithm 1: the Twitter experiment.

    python recipes/authors.py train.parquet test.parquet

The paper's tweets are not public, so arXiv titles by their first authors stand in. Both tables
need a row for each text, with `author`, `title` and `author_label`. An `item_label` in the second,
each text's own topic, scores the texts. Word vectors such as GloVe come from you:
--paper --word-vectors FILE.
"""

import common
import keras
import numpy as np
import paper

import keras_llda
from keras_llda.encoders import TextEncoder

# RowAdagrad touches only the rows of a batch's terms, where Adam would update the whole table.
TUNED = common.Settings(
    optimizer=keras_llda.optimizers.RowAdagrad,
    learning_rate=0.2,
    batch_size=512,
    epochs=2,
    concentration=0.25,
    label_weight=200,
)
BASELINE = common.Settings(
    optimizer=keras.optimizers.SGD, learning_rate=200.0, batch_size=512, epochs=5
)

arguments = paper.parse_with_word_vectors(common.new_parser(__file__, __doc__, common.TITLES))
settings = common.choose(arguments, TUNED, paper.TWITTER)
keras.utils.set_random_seed(arguments.seed)
raw, test, names = common.read_corpora(arguments)

encoder = paper.text_encoder(
    TextEncoder, raw, len(names), settings.hidden_units, arguments.word_vectors
)
untrained = common.copy(encoder)
# The model takes raw text, but tokenising once saves doing it in every epoch.
training, test = encoder.prepare(raw), encoder.prepare(test)

# The objective keeps each author's topic counts in a variable, so a batch needs no whole author.
objective = keras_llda.objectives.Online(
    training.num_documents,
    balance=settings.balance,
    # Told the classes' shares, the encoder need not learn them, and n texts do not count them n
    # times. The paper's prior is uniform.
    prior=None if arguments.paper else np.bincount(raw.labels[raw.labels >= 0]),
    **settings.of_beliefs(),
)
model = keras_llda.LogisticLDA(
    encoder, len(names), objective, topic_names=names, **settings.of_predictions()
)
if not arguments.paper:  # The paper starts from random weights.
    keras_llda.initialize(model, training)
model.compile(settings.new_optimizer())
batches = keras_llda.item_batches(training, settings.batch_size)
model.fit(
    batches,
    epochs=settings.epochs_over(batches),
    shuffle=False,  # the batches shuffle themselves
    callbacks=[keras_llda.TopicBoard(arguments.log_dir, raw)],
    verbose=2,
)
model.export(arguments.export)

settings = common.choose(arguments, BASELINE, paper.TWITTER)
mlp = common.baseline(untrained, training, test, settings)
common.compare(test, common.predict(model, test), mlp)
