"""Learns from a few labelled authors, and then from all the others too.

    python recipes/few_labels.py train.parquet test.parquet

The tables are those of authors.py, where arXiv titles stand in for tweets: `author`, `title`, and
for the scores `author_label` and `item_label`. Training reads only `author_label_5pct`, which is
empty for most authors. The paper has no such experiment, so --paper takes Twitter's settings.
"""

import common
import keras
import numpy as np
import paper

import keras_llda
from keras_llda.encoders import TextEncoder

TUNED = common.Settings(
    optimizer=keras_llda.optimizers.RowAdagrad,
    learning_rate=0.2,
    batch_size=512,
    epochs=1,
    concentration=0.25,
    label_weight=200,
    balance=5,
)
BASELINE = common.Settings(
    optimizer=keras.optimizers.SGD, learning_rate=400.0, batch_size=512, epochs=4
)
UNLABELLED_WEIGHT = 0.2

columns = common.TITLES | {"training-label": "author_label_5pct"}
arguments = paper.parse_with_word_vectors(common.new_parser(__file__, __doc__, columns))
settings = common.choose(arguments, TUNED, paper.TWITTER)
keras.utils.set_random_seed(arguments.seed)
raw, test, names = common.read_corpora(arguments)

encoder = paper.text_encoder(
    TextEncoder, raw, len(names), settings.hidden_units, arguments.word_vectors
)
untrained = common.copy(encoder)
everyone, test = encoder.prepare(raw), encoder.prepare(test)
# An author without a label has −1.
labelled = everyone.subset(np.flatnonzero(everyone.labels >= 0))


def train(corpus: keras_llda.Corpus) -> keras_llda.LogisticLDA:
    """Trains the encoder in a model whose objective has a row for each of these authors."""
    objective = keras_llda.objectives.Online(
        corpus.num_documents,
        unlabelled_weight=UNLABELLED_WEIGHT,
        # Without a pull towards the labels' shares, a large class would swallow the unlabelled.
        prior=np.bincount(labelled.labels),
        balance=settings.balance,
        **settings.of_beliefs(),
    )
    model = keras_llda.LogisticLDA(
        encoder, len(names), objective, topic_names=names, **settings.of_predictions()
    )
    if not arguments.paper:
        keras_llda.initialize(model, corpus, prior="labels", unlabelled_weight=UNLABELLED_WEIGHT)
    model.compile(settings.new_optimizer())
    batches = keras_llda.item_batches(corpus, settings.batch_size)
    epochs = settings.epochs_over(batches)
    board = keras_llda.TopicBoard(arguments.log_dir, raw)
    model.fit(batches, epochs=epochs, shuffle=False, callbacks=[board], verbose=2)
    return model


# With --paper the second round goes on from the first, whose topics already mean something.
model = train(labelled)
first = common.predict(model, test)
model = train(everyone)
model.export(arguments.export)

mlp = common.baseline(untrained, labelled, test, common.choose(arguments, BASELINE, paper.TWITTER))
print("From the labelled authors")
common.compare(test, first, mlp)
print("From all authors")
common.compare(test, common.predict(model, test), mlp)
