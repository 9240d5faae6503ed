"""Lets a run that began in format 1 go on, with the words and the vectors that it began with."""

import contextlib
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from keras_llda.common.errors import TopicWarning
from keras_llda.common.settings import Settings
from keras_llda.distribute.broadcast import broadcast
from keras_llda.encoders.pretrained.backbone import Backbone, in_float32
from keras_llda.encoders.pretrained.encoder import head_of
from keras_llda.encoders.pretrained.sources import Source
from keras_llda.encoders.pretrained.text_backbone import TextBackbone
from keras_llda.encoders.pretrained.text_loading import load_as_in_format_1
from keras_llda.procedure.job import Job
from keras_llda.procedure.runner import run_name
from keras_llda.procedure.training_data import TrainingData
from keras_llda.procedure.workspace import Workspace
from keras_llda.text.rules import FORMAT_1_RULES


def as_run_began(
    data: TrainingData,
    settings: Settings,
    workspace: Workspace,
    read: Callable[[Backbone], TrainingData],
    make_job: Callable[[TrainingData], Job],
) -> TrainingData:
    """Returns `data` itself, unless the checkpoints hold this run in format 1.

    Args:
        read: Reads the same table again, with another pretrained network.
    """
    if not (begun := _begun(workspace)):
        return data
    earlier = _earlier(settings) if isinstance(data.backbone, TextBackbone) else None
    if data.documents.is_streamed:
        for own in (data, *([read(earlier)] if earlier else [])):
            own = as_stream_began(_with_old_rules(own), workspace, make_job)
            if own.run is not None:
                return own
        return data
    if earlier:
        identity = data.documents.fingerprint(earlier.fingerprint(), has_images=False)
        if run_name(data._replace(fingerprint=identity), settings) in begun:
            data = read(earlier)
    return _with_old_rules(data) if run_name(data, settings) in begun else data


def as_stream_began(
    data: TrainingData, workspace: Workspace, make_job: Callable[[TrainingData], Job]
) -> TrainingData:
    """Names the `run` that the checkpoints hold in format 1, if it streamed this table.

    That name is a hash of chunks which are no longer cut. But the sample is drawn as it was, and
    the checkpoint holds what the encoder took from the sample.
    """
    if not (data.documents.is_streamed and (begun := _begun(workspace))):
        return data
    with warnings.catch_warnings(action="ignore", category=TopicWarning):  # Training gives them.
        job = make_job(data._replace(run=""))
    names = (name for name, state in begun.items() if _is_state_of(job, state))
    return data._replace(run=next(names, None))


def _with_old_rules(data: TrainingData) -> TrainingData:
    return data._replace(documents=data.documents.under(FORMAT_1_RULES))


def _is_state_of(job: Job, state: dict[str, Any]) -> bool:
    encoder, saved = head_of(job.network.encoder), state["position"]["variables"]
    marks = [weight.numpy() for weight in encoder.weights if weight.name in ("idf", "mean")]
    vectors = [values for values in saved if np.ndim(values) == 1]

    def is_saved(mark: np.ndarray) -> bool:
        # It may have had more terms, the rarest last.
        longer = (values[: len(mark)] for values in vectors if len(values) >= len(mark))
        return any(np.allclose(values, mark, atol=1e-5) for values in longer)

    given, plan = job.settings._as_json(), state.get("plan", {})
    numbers = [name for name in plan if isinstance(given.get(name), int | float)]
    is_alike = all(plan[name] == given[name] for name in numbers)
    is_alike &= plan.get("objective", job.plan.objective) == job.plan.objective
    has_topics = any(np.shape(values)[1:] == (encoder.num_outputs,) for values in saved)
    return bool(marks) and all(map(is_saved, marks)) and is_alike and has_topics


def _begun(workspace: Workspace) -> dict[str, Any]:
    checkpoints = workspace.folder if workspace.is_chief else None
    return broadcast(workspace.strategy, checkpoints.begun_in_format_1() if checkpoints else {})


def _earlier(settings: Settings) -> TextBackbone | None:
    # keras-hub fails in many ways on a model that it cannot read. No such run had that model.
    with contextlib.suppress(Exception), in_float32():
        return load_as_in_format_1(Source(str(settings._encoder_name), "text"))
    return None
