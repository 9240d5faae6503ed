"""Puts a Keras network of your own under Logistic LDA: here, a convolution over a text's words.

    python recipes/own_encoder.py train.parquet test.parquet [--num-topics 40]

The tables are those of authors.py, where arXiv titles stand in for tweets: `author`, `title`,
`author_label`, and for the scores `item_label`. The paper has no such encoder, so --paper puts
Twitter's hidden layers on top of this one, and takes Twitter's settings. With --num-topics it
reads no labels, and discovers that many topics.
"""

import common
import keras
import numpy as np
import paper
from sklearn.feature_extraction.text import CountVectorizer

import keras_llda

TUNED = common.Settings(
    learning_rate=0.0005, batch_size=256, epochs=1, concentration=0.25, label_weight=200
)
UNLABELLED = common.Settings(learning_rate=0.0001, batch_size=256, epochs=1, balance=5)
BASELINE = common.Settings(learning_rate=0.005, batch_size=256, epochs=3)

parser = common.new_parser(__file__, __doc__, common.TITLES)
parser.add_argument("--num-topics", type=int, help="discover this many topics, without labels")
arguments = parser.parse_args()
settings = common.choose(arguments, UNLABELLED if arguments.num_topics else TUNED, paper.TWITTER)
keras.utils.set_random_seed(arguments.seed)
training, test, names = common.read_corpora(arguments)
prior = None if arguments.paper else np.bincount(training.labels[training.labels >= 0])
if arguments.num_topics:
    training = keras_llda.Corpus.from_rows(training.items, training.item_documents)
    names, prior = range(arguments.num_topics), None

# A vocabulary that is passed as a list survives saving in any locale; an adapted one may not.
counter = CountVectorizer(token_pattern=r"[^\W_]+", min_df=2, max_features=20_000)
words = counter.fit(training.items).get_feature_names_out().tolist()


def new_encoder() -> keras.Model:
    """Maps a flat batch of items to a vector each. It knows nothing of documents or padding."""
    return keras.Sequential(
        [
            # The export takes what this declares: here, raw text.
            keras.Input((), dtype="string"),
            keras.layers.TextVectorization(vocabulary=words, output_sequence_length=16),
            keras.layers.Embedding(len(words) + 2, 48),
            keras.layers.Conv1D(96, 2, activation="relu"),
            keras.layers.GlobalMaxPooling1D(),
            keras.layers.Dropout(0.2),
            *(keras.layers.Dense(units, activation="relu") for units in settings.hidden_units),
            keras.layers.Dense(len(names)),
        ]
    )


objective = keras_llda.objectives.Online(
    training.num_documents,
    balance=settings.balance,
    prior=prior,
    **settings.of_beliefs(),
)
model = keras_llda.LogisticLDA(
    new_encoder(), len(names), objective, topic_names=names, **settings.of_predictions()
)
if not arguments.paper:
    # It has no closed form, so this fits it to the beliefs of a built-in encoder that has one.
    keras_llda.initialize(model, training, seed=arguments.seed)
# XLA, which Keras would choose on a GPU, has no strings.
model.compile(settings.new_optimizer(), jit_compile=False)
batches = keras_llda.item_batches(training, settings.batch_size)
board = keras_llda.TopicBoard(arguments.log_dir, training)
model.fit(
    batches, epochs=settings.epochs_over(batches), shuffle=False, callbacks=[board], verbose=2
)
model.export(arguments.export)

found = common.predict(model, test)
if arguments.num_topics:
    common.print_nmi("NMI of documents", test.labels, found["documents"])
    common.print_nmi("NMI of items in context", test.item_labels, found["items"])
else:
    settings = common.choose(arguments, BASELINE, paper.TWITTER)
    common.compare(test, found, common.baseline(new_encoder(), training, test, settings))
