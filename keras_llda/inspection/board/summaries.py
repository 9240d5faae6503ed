"""The scalars, histograms and table of one step."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy.special import entr
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.histogram.summary_v2 import histogram_pb
from tensorboard.plugins.scalar.summary_v2 import scalar_pb
from tensorboard.plugins.text.summary_v2 import text_pb

from keras_llda.evaluation.scores import coherences, diversity
from keras_llda.inspection.board.observer import Observation, Observer
from keras_llda.inspection.board.table import markdown, topic_table
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.objectives import Online, Variational
from keras_llda.ops.losses import usage_divergence

# A live topic has at least this much of the share that the prior expects.
_LIVE = 0.1
_MOST_HISTOGRAM_CELLS = 20_000


def from_logs(logs: Mapping[str, Any]) -> Iterator[Summary]:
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


def from_sample(observer: Observer, seen: Observation) -> Iterator[Summary]:
    model, sample = observer.model, observer.sample
    yield from _usage(seen.documents.mean(axis=0), _prior(model, sample.corpus.labels))
    yield scalar_pb("entropy/documents", entr(seen.documents).sum(axis=1).mean())
    yield scalar_pb("entropy/items", seen.item_entropy)
    yield histogram_pb("documents/confidence", seen.documents.max(axis=1))
    if seen.posterior is not None:
        posterior = seen.posterior[:: 1 + seen.posterior.size // _MOST_HISTOGRAM_CELLS]
        yield histogram_pb("documents/log_posterior", np.log(posterior))
        yield histogram_pb("documents/largest_share", posterior.max(axis=1) / posterior.sum(axis=1))

    records, scores = topic_table(sample, seen, model.topic_names).records(), None
    if sample.words is not None:
        top_words = [record["words"] for record in records]
        shown = np.flatnonzero(pd.Index(sample.words.terms).isin(set().union(*top_words)))
        terms, counts = sample.words.terms[shown], sample.words.counts[:, shown]
        if not sample.items_are_words:  # Few pairs of words meet within one short item.
            counts = sample.corpus.membership @ counts
        scores = coherences(top_words, terms.tolist(), counts)
        yield scalar_pb("topics/coherence", scores.mean())
        yield scalar_pb("topics/diversity", diversity(top_words))
    yield text_pb("topics/table", markdown(records, scores))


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
