"""Discovers topics in boards of images without labels: the Pinterest experiment of Appendix H.

    python recipes/boards_unsupervised.py train.parquet test.parquet --num-topics 43

The paper's pins are not to be had, so grocery photographs on simulated boards stand in. Both
tables need a row for each image, with `board` and `image` (bytes or a path). A `board_label` or an
`item_label` in the second gives NMI. TensorBoard shows each topic's top images. The supplement
does not name the paper's pretrained network, so --paper too takes that from --encoder.
"""

import common
import keras
import paper

import keras_llda
from keras_llda.encoders import PretrainedEncoder

TUNED = common.Settings(learning_rate=0.001, batch_size=64, epochs=6, balance=1)

parser = common.new_parser(__file__, __doc__, common.PHOTOGRAPHS)
parser.add_argument("--encoder", default=common.NETWORK, help="a preset, hf:// name or folder")
parser.add_argument("--num-topics", type=int, default=14, help="default: 14, as in the paper")
arguments = parser.parse_args()
settings = common.choose(arguments, TUNED, paper.PINTEREST_UNSUPERVISED)
keras.utils.set_random_seed(arguments.seed)
labelled, test, _ = common.read_corpora(arguments)
raw = keras_llda.Corpus.from_rows(labelled.items, labelled.item_documents)
num_topics = arguments.num_topics

encoder = PretrainedEncoder.from_images(
    raw, num_topics, name=arguments.encoder, hidden_units=settings.hidden_units
)
training, test = encoder.prepare(raw), encoder.prepare(test)

# With no labels, only sharing a board ties images together, and `balance` keeps all topics in use.
objective = keras_llda.objectives.Online(
    training.num_documents, balance=settings.balance, **settings.of_beliefs()
)
model = keras_llda.LogisticLDA(encoder, num_topics, objective, **settings.of_beliefs())
if not arguments.paper:  # The paper starts from random weights.
    keras_llda.initialize(model, training, seed=arguments.seed)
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

found = common.predict(model, test)
print(f"Topics in use: {len(set(found['items']))} of {num_topics}")
common.print_nmi("NMI of documents", test.labels, found["documents"])
common.print_nmi("NMI of items alone", test.item_labels, found["alone"])
common.print_nmi("NMI of items in context", test.item_labels, found["items"])
