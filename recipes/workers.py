"""Trains the model of authors.py on several machines, and resumes after a failure.

Run the same command on each machine, with its own index in TF_CONFIG:

    export TF_CONFIG='{"cluster": {"worker": ["host1:2222", "host2:2222"]},
                       "task": {"type": "worker", "index": 0}}'
    python recipes/workers.py train.parquet test.parquet

TensorFlow's server listens on every interface and has no authentication: use a private network.
Every worker needs the same tables, in which arXiv titles stand in for tweets: `author`, `title`,
`author_label`, and for the scores `item_label`. --paper takes Twitter's settings.
"""

import tempfile
from pathlib import Path

import common
import keras
import numpy as np
import paper
import tensorflow as tf

import keras_llda
from keras_llda.encoders import TextEncoder

# The batch is shared among the workers, so the settings are those of one machine.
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

parser = common.new_parser(__file__, __doc__, common.TITLES)
parser.add_argument("--backup-dir", type=Path, default="logs/workers-backup")
arguments = paper.parse_with_word_vectors(parser)
settings = common.choose(arguments, TUNED, paper.TWITTER)

# This must come before any other TensorFlow op. It waits for all the workers.
strategy = tf.distribute.MultiWorkerMirroredStrategy()
task = strategy.cluster_resolver
# One seed gives all workers the same batches, of which each keeps its own rows.
keras.utils.set_random_seed(arguments.seed)
raw, test, names = common.read_corpora(arguments)

untrained = paper.text_encoder(
    TextEncoder, raw, len(names), settings.hidden_units, arguments.word_vectors
)
training, test = untrained.prepare(raw), untrained.prepare(test)
start = common.copy(untrained)
if not arguments.paper:  # The paper starts from random weights.
    keras_llda.initialize(start, training)

# Whatever has variables is made in the scope, so that each worker holds a mirror of it.
with strategy.scope():
    objective = keras_llda.objectives.Online(
        training.num_documents,
        balance=settings.balance,
        prior=None if arguments.paper else np.bincount(raw.labels[raw.labels >= 0]),
        **settings.of_beliefs(),
    )
    model = keras_llda.LogisticLDA(
        common.copy(start),
        len(names),
        objective,
        topic_names=names,
        **settings.of_predictions(),
    )
    model.compile(settings.new_optimizer())

# Reading a metric or saving the weights is an exchange, which hangs unless all workers join in.
# So all have the same callbacks, and each backs up to a folder of its own.
backup = arguments.backup_dir / f"{task.task_type}-{task.task_id}"
batches = keras_llda.item_batches(training, settings.batch_size)
model.fit(
    batches,
    epochs=settings.epochs_over(batches),
    shuffle=False,
    callbacks=[
        keras.callbacks.BackupAndRestore(str(backup)),
        keras_llda.TopicBoard(arguments.log_dir, raw),  # only the chief writes
    ],
    verbose=2,
)
with tempfile.TemporaryDirectory() as folder:
    model.save(Path(folder) / "model.keras")
    # Loaded outside the scope, it is an ordinary model that needs no other worker.
    model = keras.saving.load_model(Path(folder) / "model.keras", compile=False)

if strategy.extended.should_checkpoint:  # the chief
    model.export(arguments.export)
    settings = common.choose(arguments, BASELINE, paper.TWITTER)
    mlp = common.baseline(untrained, training, test, settings)
    common.compare(test, common.predict(model, test), mlp)
