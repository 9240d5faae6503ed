"""Classifies texts with the paper's empirical loss (Section 5.2): the items are a text's words.

    python recipes/newsgroups.py train.parquet test.parquet

Both tables need the columns `text` and `label`, as 20 Newsgroups has. The paper's features are
GloVe vectors, which you supply: --paper --word-vectors FILE.
"""

import common
import keras
import paper

import keras_llda
from keras_llda.encoders import WordEncoder

TUNED = common.Settings(
    optimizer=keras_llda.optimizers.RowAdagrad,
    learning_rate=0.1,
    batch_size=64,
    epochs=3,
    concentration=1.0,
    iterations=1,
)
BASELINE = common.Settings(learning_rate=0.02, batch_size=64, epochs=8)

arguments = paper.parse_with_word_vectors(common.new_parser(__file__, __doc__, common.POSTS))
settings = common.choose(arguments, TUNED, paper.NEWSGROUPS)
keras.utils.set_random_seed(arguments.seed)
raw, test, names = common.read_corpora(arguments)

encoder = paper.text_encoder(
    WordEncoder, raw, len(names), settings.hidden_units, arguments.word_vectors
)
untrained = common.copy(encoder)
# The model takes raw text, but tokenising once saves doing it in every epoch.
training, test = encoder.prepare(raw), encoder.prepare(test)

model = keras_llda.LogisticLDA(
    encoder,
    len(names),
    keras_llda.objectives.Discriminative(),
    # With some of its words hidden, a text cannot be learnt by one rare word.
    item_dropout=0.0 if arguments.paper else 0.25,
    topic_names=names,
    **settings.of_beliefs(),
)
if not arguments.paper:  # The paper starts from random weights.
    keras_llda.initialize(model, training)
model.compile(settings.new_optimizer(), metrics=["accuracy"])
batches = keras_llda.document_batches(training, settings.batch_size, shuffle=True)
model.fit(
    batches,
    epochs=settings.epochs_over(batches),
    shuffle=False,  # the batches shuffle themselves
    callbacks=[keras_llda.TopicBoard(arguments.log_dir, raw)],
    verbose=2,
)
model.export(arguments.export)

# The baseline classifies each word, and the words vote.
settings = common.choose(arguments, BASELINE, paper.NEWSGROUPS)
mlp = common.baseline(untrained, training, test, settings)
common.compare(test, common.predict(model, test), mlp)
