"""Finds a topic for each board and each image with Algorithm 1: the Pinterest experiment.

    python recipes/boards.py train.parquet test.parquet --encoder hf://timm/resnet18.a1_in1k

The paper's pins are not to be had, so grocery photographs on simulated boards stand in. Both
tables need a row for each image, with `board`, `image` (bytes or a path) and `board_label`. An
`item_label` in the second, each image's own topic, scores the images. The supplement does not name
the paper's pretrained network, so --paper too takes that from --encoder.
"""

import common
import keras
import numpy as np
import paper

import keras_llda
from keras_llda.encoders import PretrainedEncoder

TUNED = common.Settings(
    learning_rate=0.001, batch_size=64, epochs=2, concentration=0.25, label_weight=200
)
BASELINE = common.Settings(learning_rate=0.001, batch_size=64, epochs=12)

parser = common.new_parser(__file__, __doc__, common.PHOTOGRAPHS)
parser.add_argument("--encoder", default=common.NETWORK, help="a preset, hf:// name or folder")
arguments = parser.parse_args()
settings = common.choose(arguments, TUNED, paper.PINTEREST)
keras.utils.set_random_seed(arguments.seed)
raw, test, names = common.read_corpora(arguments)

encoder = PretrainedEncoder.from_images(
    raw, len(names), name=arguments.encoder, hidden_units=settings.hidden_units
)
# The network is frozen, and only its head trains. So `prepare` runs it once an image, into a
# cache on disk that later runs share.
untrained = common.copy(encoder.head)
training, test = encoder.prepare(raw), encoder.prepare(test)

objective = keras_llda.objectives.Online(
    training.num_documents,
    balance=settings.balance,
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
board = keras_llda.TopicBoard(arguments.log_dir, raw)
model.fit(
    batches, epochs=settings.epochs_over(batches), shuffle=False, callbacks=[board], verbose=2
)
# The export holds the network, and takes encoded images.
model.export(arguments.export)

settings = common.choose(arguments, BASELINE, paper.PINTEREST)
mlp = common.baseline(untrained, training, test, settings)
common.compare(test, common.predict(model, test), mlp)
