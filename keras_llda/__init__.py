"""Logistic LDA for Keras: topics for groups of anything, with all labels, a few or none."""

import sys
from pathlib import Path

from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.common.version import __version__


def _is_command_line() -> bool:
    if sys.argv[:1] == ["-m"]:  # Python is still looking for the module to run.
        return sys.orig_argv[-len(sys.argv)] == __name__
    return bool(sys.argv) and Path(sys.argv[0]).stem == "keras-llda"


# Importing the package registers its classes, which `keras.saving.load_model` needs. The command
# line alone imports them late, to answer at once.
if not _is_command_line():
    from keras_llda import classic, datasets, encoders, layers, objectives
    from keras_llda.analysis.tree import Tree
    from keras_llda.classifier import TopicClassifier
    from keras_llda.common.plan import Plan
    from keras_llda.data.batches import document_batches, item_batches
    from keras_llda.data.corpus import Corpus
    from keras_llda.estimator.base import NotFittedError
    from keras_llda.inference.predictions import Predictions, predict
    from keras_llda.inspection.tensorboard import TopicBoard
    from keras_llda.models.logistic_lda import LogisticLDA
    from keras_llda.models.multi_label import MultiLabelLDA
    from keras_llda.procedure.preparing import prepared_batches
    from keras_llda.topic_model import TopicModel, load
    from keras_llda.training import callbacks, optimizers
    from keras_llda.training.calibration import calibrate
    from keras_llda.training.context import learn_context
    from keras_llda.training.initialization import initialize

    # So that they can be imported from, as `keras.callbacks` can.
    sys.modules |= {f"{__name__}.callbacks": callbacks, f"{__name__}.optimizers": optimizers}

__all__ = [
    "Corpus",
    "InputError",
    "LogisticLDA",
    "MultiLabelLDA",
    "NotFittedError",
    "Plan",
    "Predictions",
    "TopicBoard",
    "TopicClassifier",
    "TopicModel",
    "TopicWarning",
    "Tree",
    "__version__",
    "calibrate",
    "callbacks",
    "classic",
    "datasets",
    "document_batches",
    "encoders",
    "initialize",
    "item_batches",
    "layers",
    "learn_context",
    "load",
    "objectives",
    "optimizers",
    "predict",
    "prepared_batches",
]
