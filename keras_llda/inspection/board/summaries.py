"""The scalars and histograms of one step."""

from collections.abc import Iterator, Mapping

import numpy as np
import tensorflow as tf
from scipy.special import entr
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.histogram.summary_v2 import histogram_pb
from tensorboard.plugins.scalar.summary_v2 import scalar_pb

from keras_llda.inspection.board.beliefs import SampleBeliefs
from keras_llda.inspection.board.sample import Sample
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.objectives import Online, Variational
from keras_llda.ops.losses import usage_divergence

# A live topic has at least this much of the share that the prior expects.
_LIVE = 0.1
_MOST_HISTOGRAM_CELLS = 20_000


def from_logs(logs: Mapping[str, float]) -> Iterator[Summary]:
    for name, value in logs.items():
        if np.ndim(value) == 0 and np.asarray(value).dtype.kind in "fiub":
            yield scalar_pb(_tag(name), float(value))


def _tag(name: str) -> str:
    if name.startswith("val_"):
        return f"validation/{name.removeprefix('val_')}"
    if name == "loss":
        return "loss/total"
    if name.endswith("_loss"):
        return f"loss/{name.removesuffix('_loss')}"
    return f"metrics/{name}"


def from_variables(model: LogisticLDA, with_usage: bool) -> Iterator[Summary]:
    objective = model.objective
    if with_usage and isinstance(objective, Variational):
        yield from _usage(objective.regularizer.usage.numpy(), objective.regularizer.prior)
    if isinstance(objective, Online):
        stride = 1 + objective.num_documents * model.num_topics // _MOST_HISTOGRAM_CELLS
        counts = objective.memory(tf.range(0, objective.num_documents, stride)).numpy()
        # A document that training has not met has no counts.
        counts = counts[counts.any(axis=1)]
        if counts.size and np.isfinite(counts).all():
            yield histogram_pb("memory/counts", counts)
            yield histogram_pb("memory/largest_share", counts.max(axis=1) / counts.sum(axis=1))


def from_beliefs(model: LogisticLDA, sample: Sample, beliefs: SampleBeliefs) -> Iterator[Summary]:
    yield from _usage(beliefs.documents.mean(axis=0), _prior(model, sample.corpus.labels))
    yield scalar_pb("entropy/documents", entr(beliefs.documents).sum(axis=1).mean())
    if beliefs.item_weights.any():
        entropy = np.average(beliefs.item_entropies, weights=beliefs.item_weights)
        yield scalar_pb("entropy/items", entropy)
    yield histogram_pb("documents/confidence", beliefs.documents.max(axis=1))
    if beliefs.posterior.size:
        stride = 1 + beliefs.posterior.size // _MOST_HISTOGRAM_CELLS
        posterior = beliefs.posterior[::stride]
        yield histogram_pb("documents/log_posterior", np.log(posterior))
        yield histogram_pb("documents/largest_share", posterior.max(axis=1) / posterior.sum(axis=1))


def _prior(model: LogisticLDA, labels: np.ndarray) -> np.ndarray:
    """The regulariser's prior, or else the labels' shares, or else equal shares."""
    if isinstance(model.objective, Variational):
        return model.objective.regularizer.prior
    counts = np.bincount(labels[labels >= 0], minlength=model.num_topics)[: model.num_topics]
    if not counts.any():
        counts += 1
    return (counts / counts.sum()).astype(np.float32)


def _usage(usage: np.ndarray, prior: np.ndarray) -> Iterator[Summary]:
    if np.isfinite(usage).all():
        yield scalar_pb("topics/usage_divergence", float(usage_divergence(usage, prior)))
        expected = np.where(prior > 0, prior, prior[prior > 0].min())
        yield scalar_pb("topics/live", np.count_nonzero(usage >= _LIVE * expected))
        yield histogram_pb("topics/usage", usage)
