"""Logistic LDA as a plain scikit-learn classifier."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d, validate_data

from keras_llda.common.errors import InputError
from keras_llda.common.settings import Settings
from keras_llda.estimator.base import NotFittedError
from keras_llda.tables.bare import plain_texts
from keras_llda.tables.labels import name_key, numbered
from keras_llda.topic_model import TopicModel


class TopicClassifier(ClassifierMixin, BaseEstimator, Settings):
    """Classifies texts or vectors, and learns from the unlabelled ones too.

    It takes the settings of `TopicModel`. For groups, tables and files, use that.

    Attributes:
        classes_: The labels, sorted.
        model_: The trained `TopicModel`, with its topics, report and export.

    Example:
        >>> texts = ["red wine", "dark star", "wine list"]
        >>> classifier = keras_llda.TopicClassifier().fit(texts, [7, 9, -1])
        >>> classifier.predict(["a star"]).tolist()
        [9]
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Takes a list of texts or an array of vectors. A label of −1, or None, is unknown."""
        if y is None:
            raise InputError("TopicClassifier requires y to be passed, but the target y is None.")
        items = self._items(X, reset=True)
        labels, is_known = _read_labels(y)
        check_consistent_length(items, labels)
        classes = np.unique(labels[is_known])
        if len(classes) < 2:
            raise InputError(f"Label two classes or more. Received: {len(classes)} class(es)")

        names = pd.Series(labels, dtype=object).where(is_known, None)
        model = TopicModel(**self.get_params(deep=False)).fit(items, names, verbose=False)
        topics = numbered(model.network.topic_names)
        columns = [topics.get(name_key(label), -1) for label in classes.tolist()]
        if sorted(columns) != list(range(len(topics))):
            raise InputError(
                "The topics must be the classes. Leave num_topics out, seed no other topic, and "
                "use no labels that are blank or differ only in their spelling."
            )
        self.classes_, self.model_, self._columns = classes, model, columns
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Returns calibrated probabilities, [rows, classes], in the order of `classes_`."""
        if not hasattr(self, "model_"):
            raise NotFittedError("This classifier is not trained. Call fit.")
        probabilities = np.asarray(
            self.model_._by_row(self._items(X, reset=False), "probability"), float
        )
        return probabilities[:, self._columns] / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Returns each row's most probable label. A text without a known word gets one too."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Returns the accuracy on the rows that have a label."""
        labels, is_known = _read_labels(y)
        if not is_known.any():
            raise InputError("There are no labels to score against.")
        weights = is_known if sample_weight is None else is_known * np.asarray(sample_weight)
        return float(np.average(self.predict(X) == labels, weights=weights))

    def _items(self, X: ArrayLike, reset: bool) -> np.ndarray:
        texts = plain_texts(X)
        return validate_data(self, X, reset=reset) if texts is None else texts

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags


def _read_labels(y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Also marks those that are known."""
    cells = column_or_1d(np.asarray(y, object), warn=True)
    # NumPy spells −1 as "-1" in an array of names.
    is_known = ~(pd.isna(cells) | np.isin(cells.astype(str), ["-1", "-1.0"]))
    known = np.array(cells[is_known].tolist())
    labels = np.zeros(len(cells), known.dtype)
    labels[is_known] = known
    assert_all_finite(known, input_name="y")
    check_classification_targets(known)
    return labels, is_known
