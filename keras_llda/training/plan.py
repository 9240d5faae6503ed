"""Fills in the settings that the user left open, from the kind of data."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from keras_llda.checks import check_number
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.labels import name_key
from keras_llda.encoders import TextEncoder, VectorEncoder, WordEncoder
from keras_llda.encoders.base import LinearEncoder
from keras_llda.encoders.joined import JoinedEncoder
from keras_llda.errors import InputError
from keras_llda.settings import Settings

# Enough steps in an epoch to learn from, however small the corpus.
_FEWEST_STEPS = 20
_NEED_LABELS = ("discriminative", "mlp")


class _Usual(NamedTuple):
    smoothing: float
    concentration: float
    iterations: int


_DISCOVERY = _Usual(0.2, 0.5, 3)
# An item that is its own context would only talk itself into certainty.
_LONE_ITEMS = _Usual(0.5, 0.25, 0)
_CLASSES: dict[type, _Usual] = {
    # More updates would let a text's commonest topic drown the few words that tell it apart.
    WordEncoder: _Usual(0.5, 1.0, 1),
    TextEncoder: _Usual(1.0, 0.25, 4),
    JoinedEncoder: _Usual(1.0, 0.25, 4),
    VectorEncoder: _Usual(0.5, 0.25, 4),
}


@dataclasses.dataclass(frozen=True)
class Plan:
    """Every setting of one training run."""

    objective: str  # "mlp" for the baseline
    seed: int
    start: str  # "frozen" when fine-tuning
    smoothing: float
    vector_weight: float  # how far the counted start trusts pretrained vectors beside terms
    clusters: str  # what the counted start sorts first: "documents" or "items"
    discovers_in_groups: bool  # some topic has no labels, and some document has several rows
    shares: str  # what EM holds the unlabelled documents to: "prior", "estimated" or "free"
    unlabelled_weight: float
    concentration: float
    label_weight: float  # when predicting
    training_label_weight: float
    balance: float
    iterations: int
    prior: tuple[float, ...]
    item_dropout: float
    optimizer: str
    learning_rate: float
    learning_rate_decay: float
    batch_size: int
    epochs: int | None  # None until held-out documents have chosen it

    @property
    def needs_labels(self) -> bool:
        return self.objective in _NEED_LABELS


def label_counts(corpus: Corpus, num_topics: int) -> np.ndarray:
    """Counts each topic's labelled documents, or else its labelled items, but no empty ones."""
    documents, items = (
        np.bincount(labels[labels != UNKNOWN], minlength=num_topics)
        for labels in (corpus.labels[corpus.masses > 0], corpus.item_labels[corpus.weights > 0])
    )
    return np.where(documents > 0, documents, items)


def make_plan(
    settings: Settings,
    corpus: Corpus,
    encoder: LinearEncoder,
    names: Sequence[Any],
    counts: np.ndarray,
) -> Plan:
    """`counts` are the `label_counts` of all that the model learns from, earlier data too."""
    all_named = bool(counts.all() and corpus.supervised.any())
    objective = settings.objective or ("discriminative" if all_named else "variational")
    if settings.model == "mlp":
        objective = "mlp"
    if objective in _NEED_LABELS:
        if not all_named:
            raise InputError(
                f"{objective} training needs labels for every topic. Give a label column and no "
                f"further topics, or leave {'model' if objective == 'mlp' else 'objective'} out."
            )
        if settings.balance is not None:
            raise InputError("balance applies to the online and variational objectives only.")

    if settings.unlabelled_weight == 0 and not all_named:
        raise InputError("With unlabelled_weight 0, every topic needs labels. Leave it out.")

    # A sparse optimiser needs a sparse table, and weights that are nearly right already.
    sparse = not (isinstance(encoder, VectorEncoder) or settings.hidden_units)
    optimizer = "row_adagrad" if sparse and settings.start == "counts" else "adam"
    if optimizer == "row_adagrad":
        learning_rate = 0.1 if objective == "discriminative" else 0.2
    else:
        learning_rate = 0.003 if settings.start == "counts" or settings.hidden_units else 0.03

    rows = corpus.num_documents
    if objective in _NEED_LABELS:
        rows = int(corpus.supervised.sum())
    batch_size = int(np.clip(rows // _FEWEST_STEPS, 8, 64))
    if objective == "online":
        batch_size = int(np.clip(batch_size * corpus.sizes.mean(), 32, 8192))

    typical_mass = float(np.median(corpus.masses[corpus.masses > 0]))
    # Without labels, only γ stops a topic's lead from feeding on itself through the context.
    balance = 1.0 if all_named and corpus.supervised.all() else 5.0
    if settings.start == "random" and not all_named:
        balance = 20.0
    usual = _DISCOVERY
    if all_named:
        has_context = isinstance(encoder, WordEncoder) or corpus.sizes.mean() >= 1.5
        usual = _CLASSES[type(encoder)] if has_context else _LONE_ITEMS
    elif isinstance(encoder, VectorEncoder):
        usual = usual._replace(smoothing=_CLASSES[VectorEncoder].smoothing)
    automatic: dict[str, Any] = {
        **usual._asdict(),
        "unlabelled_weight": 0.2 if all_named else 1.0,
        "label_weight": 1.0,
        "balance": balance,
        "item_dropout": 0.25 if objective == "discriminative" and corpus.sizes.mean() >= 4 else 0.0,
        "learning_rate": learning_rate,
        "batch_size": batch_size,
    }
    chosen = {
        name: value if getattr(settings, name) is None else getattr(settings, name)
        for name, value in automatic.items()
    }
    in_groups = (
        not all_named and not isinstance(encoder, WordEncoder) and bool(corpus.sizes.max() > 1)
    )
    has_few_documents = corpus.num_documents < min(10 * len(names), len(corpus.weights) / 10)
    has_few_documents |= corpus.num_documents < len(names)
    return Plan(
        objective=objective,
        seed=settings.seed,
        start=settings.start,
        vector_weight=1.0,
        clusters="items" if in_groups and has_few_documents else "documents",
        discovers_in_groups=in_groups,
        shares="prior" if settings.prior is not None else "estimated" if all_named else "free",
        # A label teaches only if it outweighs the document's items.
        training_label_weight=settings.label_weight or (20 * typical_mass if counts.any() else 1.0),
        prior=tuple(_prior(settings.prior, counts, names).tolist()),
        optimizer=optimizer,
        learning_rate_decay=settings.learning_rate_decay,
        epochs=settings.epochs,
        **chosen,
    )


def _prior(
    prior: str | Mapping[Any, float] | None, counts: np.ndarray, names: Sequence[Any]
) -> np.ndarray:
    if isinstance(prior, Mapping):
        given, keys = {name_key(n): share for n, share in prior.items()}, [*map(name_key, names)]
        if set(given) != set(keys) or len(given) != len(prior):
            raise InputError(
                f"prior must give a share for each topic: {', '.join(map(str, names))}. "
                f"Received: {', '.join(map(str, prior))}"
            )
        shares = np.array([check_number("A share of prior", given[key]) for key in keys])
    elif prior == "uniform" or (prior is None and not counts.all()):
        shares = np.ones(len(names))
    elif counts.all():
        shares = counts.astype(float)
    else:
        raise InputError("The prior 'labels' needs labels for every topic.")
    return shares / shares.sum()
