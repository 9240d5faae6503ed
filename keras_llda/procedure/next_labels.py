"""Chooses the documents to label next, and says what the model takes them for."""

import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from keras_llda.analysis.coverage import choose_covering, uncertainty
from keras_llda.analysis.doubts import by_row
from keras_llda.analysis.part import Part
from keras_llda.common.errors import TopicWarning
from keras_llda.common.settings import Settings
from keras_llda.data.corpus import Corpus
from keras_llda.encoders.linear import LinearEncoder
from keras_llda.encoders.space import Space
from keras_llda.inference.predictions import Level, predict
from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.procedure.cross_validation import default_data
from keras_llda.procedure.encoder_choice import new_encoder
from keras_llda.tables.columns import Columns
from keras_llda.tables.labels import Name

_MOST_DOCUMENTS = 10_000  # with labels, and again without


def next_to_label(
    sample: Part, columns: Columns, count: int, taken: pd.Index, seed: int
) -> np.ndarray:
    """Returns the numbers of documents in the sample, the most useful first.

    Args:
        taken: Rows of the table whose documents are not to be chosen.
    """
    corpus, raw = sample.corpus, sample.corpus.raw
    is_taken = sample.frame.index[raw.rows[raw.offsets[:-1]]].isin(taken)
    has_content = raw.membership @ _is_filled(raw) > 0
    order = np.random.default_rng(seed).permutation(np.flatnonzero(has_content & ~is_taken))
    labelled = order[raw.supervised[order]][:_MOST_DOCUMENTS]
    others = order[~raw.supervised[order]][: max(_MOST_DOCUMENTS, count)]
    if not (count and len(others)):
        return others[:0]

    by_items = columns.label is None and columns.item_label is not None
    weights = _uncertainties(sample.network, corpus.subset(others), by_items)
    points = _points(raw.subset(np.concatenate([others, labelled])), columns, seed)
    unlabelled, known = np.split(points, [len(others)])
    return others[choose_covering(unlabelled, np.square(weights), known, count)]


def suggestions(
    sample: Part, documents: np.ndarray, level: Level, names: Sequence[Name]
) -> pd.DataFrame:
    """The model's answers for those documents or for their items, as `by_row` gives them."""
    corpus, units = sample.corpus, documents
    found = sample.documents
    if level == "items":
        found = sample.items
        units = np.flatnonzero(np.isin(corpus.item_documents, documents))
    named = np.array([*names, None], object)  # The last is for no topic.
    answers = named[found.topics[units]]
    if found.label_sets is not None:
        sets = (named[:-1][row].tolist() or None for row in found.label_sets[units])
        answers = np.fromiter(sets, object, len(units))
    answered = pd.DataFrame({"suggestion": pd.Series(answers, units, object)})
    return by_row(answered, corpus, level, sample.frame.index)


def _uncertainties(network: LogisticLDA, corpus: Corpus, by_items: bool) -> np.ndarray:
    """Of each document, or the mean of its items'."""
    level: Level = "items" if by_items else "documents"
    found = predict(network, corpus, level=level, distribution=True, in_row_order=False)
    values = uncertainty(np.asarray(found.probabilities), network.has_label_sets)
    return normalize(corpus.membership, "l1") @ values if by_items else values


def _is_filled(raw: Corpus) -> np.ndarray:
    if not raw.has_texts:
        return raw.weights > 0
    return np.array([any(map(str.isalnum, text)) for text in raw.items])


def _points(raw: Corpus, columns: Columns, seed: int) -> np.ndarray:
    """The table's own terms place its documents, as the model may not know those."""
    data = default_data(raw, columns)
    with warnings.catch_warnings(action="ignore", category=TopicWarning):
        documents = data.cleaned(None, None)
        encoder = new_encoder(documents, data.columns, 2, Settings(), ())
    assert isinstance(encoder, LinearEncoder)
    features = encoder.features(encoder.prepare(documents.sample))
    return Space(features.documents, features.mean, seed)(features.documents)
