"""Every setting of one training, with none left open."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal, Self


@dataclasses.dataclass(frozen=True, kw_only=True)
class Plan:
    """What a training runs with. docs/settings.md describes the fields that are settings too."""

    objective: str
    seed: int
    batch_size: int
    epochs: int | None  # None until the validation set has chosen it
    last_epochs: int = 0  # of those, how many go on with all documents, in place of a refit

    # The beliefs.
    concentration: float
    iterations: int
    label_weight: float = 0.0  # when predicting
    training_label_weight: float = 0.0
    learn_concentration: bool = False
    context: str = "paper"  # "learned" until the validation set has chosen: that, "paper" or "none"
    items_alone: bool = False  # whether f is fitted to single items, and not through their context

    # The start.
    start: str  # "frozen" when fine-tuning
    smoothing: float
    vector_weight: float = 1.0  # how far it trusts pretrained vectors beside terms
    clusters: Literal["documents", "items"] = "documents"  # what it sorts first
    discovers_in_groups: bool = False  # A topic has no labels, and a document has several rows.
    shares: Literal["prior", "estimated", "free"] = "free"  # of topics, in unlabelled documents
    seed_words: tuple[tuple[str, ...], ...] = ()  # of each topic

    # The gradient steps.
    optimizer: str | None = None
    learning_rate: float = 0.0
    learning_rate_decay: float = 1.0
    unlabelled_weight: float = 1.0
    item_dropout: float = 0.0
    balance: float = 0.0
    prior: tuple[float, ...] = ()

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        prior = tuple(fields.get("prior", ()))
        seed_words = tuple(map(tuple, fields.get("seed_words", ())))
        return cls(**{**fields, "prior": prior, "seed_words": seed_words})
