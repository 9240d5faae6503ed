"""Lets a run that began in format 1 go on, with the words and the vectors that it began with."""

import contextlib
from collections.abc import Callable

from keras_llda.common.settings import Settings
from keras_llda.distribute.broadcast import broadcast
from keras_llda.encoders.pretrained.backbone import Backbone, in_float32
from keras_llda.encoders.pretrained.sources import Source
from keras_llda.encoders.pretrained.text_backbone import TextBackbone
from keras_llda.encoders.pretrained.text_loading import load_as_in_format_1
from keras_llda.procedure.runner import run_name
from keras_llda.procedure.training_data import TrainingData
from keras_llda.procedure.workspace import Workspace
from keras_llda.text.rules import FORMAT_1_RULES


def as_run_began(
    data: TrainingData,
    settings: Settings,
    workspace: Workspace,
    read: Callable[[Backbone], TrainingData],
) -> TrainingData:
    """Returns `data` itself, unless the checkpoints hold this run in format 1.

    Args:
        read: Reads the same table again, with another pretrained network.
    """
    checkpoints = workspace.folder if workspace.is_chief else None
    begun = broadcast(workspace.strategy, checkpoints.begun_in_format_1() if checkpoints else [])
    if begun and isinstance(data.backbone, TextBackbone) and (earlier := _earlier(settings)):
        identity = data.documents.fingerprint(earlier.fingerprint(), has_images=False)
        if run_name(data._replace(fingerprint=identity), settings) in begun:
            data = read(earlier)
    if run_name(data, settings) in begun:
        return data._replace(documents=data.documents.under(FORMAT_1_RULES))
    return data


def _earlier(settings: Settings) -> TextBackbone | None:
    # keras-hub fails in many ways on a model that it cannot read. No such run had that model.
    with contextlib.suppress(Exception), in_float32():
        return load_as_in_format_1(Source(str(settings._encoder_name), "text"))
    return None
