"""Small models and data with a known answer."""

import keras
import numpy as np

from keras_llda.models.logistic_lda import LogisticLDA
from keras_llda.objectives import Discriminative, Online, Variational

TOPICS, DIMENSIONS = 3, 4
OBJECTIVES = ("online", "variational", "discriminative")


def floats(values):
    return np.asarray(values, np.float32)


def objective(name, num_documents):
    if name == "discriminative":
        return Discriminative()
    return Online(num_documents, iterations=1) if name == "online" else Variational(iterations=1)


def linear_model(kernel, objective=None, model=LogisticLDA, **settings):
    """A model whose logits are the item times `kernel`, and which hides no item unless asked."""
    inputs, topics = np.shape(kernel)
    encoder = keras.layers.Dense(topics, use_bias=False)
    encoder.build((None, inputs))
    encoder.kernel.assign(kernel)
    settings.setdefault("item_dropout", 0.0)
    return model(encoder, topics, objective, **settings)


def planted_vectors(rng, documents=24, items=5, noise=0.6):
    """Returns items, [documents, items, DIMENSIONS], around their topic's axis, and the topics."""
    labels = (np.arange(documents) % TOPICS).astype(np.int32)
    scatter = noise * rng.normal(size=(documents, items, DIMENSIONS))
    return floats(np.eye(DIMENSIONS)[labels, None] + scatter), labels


def with_ids(items):
    """Adds what `Online` needs to rows that are whole documents."""
    documents, size = items.shape[:2]
    return {
        "items": items,
        "document_id": np.arange(documents, dtype=np.int32),
        "document_size": np.full(documents, size, np.float32),
    }


def assert_same_weights(first, second, atol=1e-6):
    for a, b in zip(first, second, strict=True):
        np.testing.assert_allclose(np.asarray(a), np.asarray(b), atol=atol, equal_nan=False)
