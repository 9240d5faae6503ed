"""Every setting of one training, with none left open."""

import dataclasses
import itertools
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
    one_topic: bool = False  # whether the items multiply, in place of Eq. 18
    learn_concentration: bool = False
    context: str = "paper"  # "learned" until the validation set has chosen: that, "paper" or "none"
    items_alone: bool = False  # whether f is fitted to single items, and not through their context

    # The start.
    start: str  # "frozen" when fine-tuning
    smoothing: float
    vector_weight: float = 1.0  # how far it trusts pretrained vectors beside terms
    # What it sorts first. With "neighbours", documents in the context of those most like them.
    clusters: Literal["documents", "items", "neighbours"] = "documents"
    discovers_in_groups: bool = False  # A topic has no labels, and a document has several rows.
    shares: Literal["prior", "estimated", "free"] = "free"  # of topics, in unlabelled documents
    seed_words: tuple[tuple[str, ...], ...] = ()  # of each topic
    descriptions: tuple[str, ...] = ()  # of each topic, from `topic_names`

    # The gradient steps.
    optimizer: str | None = None
    learning_rate: float = 0.0
    learning_rate_decay: float = 1.0
    unlabelled_weight: float = 1.0
    margin: float = 0.0
    item_dropout: float = 0.0
    balance: float = 0.0
    prior: tuple[float, ...] = ()

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        prior = tuple(fields.get("prior", ()))
        seed_words = tuple(map(tuple, fields.get("seed_words", ())))
        tuples = {"prior": prior, "descriptions": tuple(fields.get("descriptions", ()))}
        return cls(**{**fields, **tuples, "seed_words": seed_words})

    @property
    def _seed_texts(self) -> dict[int, str]:
        """The description and the seed words of each topic that has any."""
        both = itertools.zip_longest(
            self.descriptions, map(" ".join, self.seed_words), fillvalue=""
        )
        texts = (" ".join(parts).strip() for parts in both)
        return {topic: text for topic, text in enumerate(texts) if text}
