"""The settings of `TopicModel` and of `keras-llda train`, which share their names."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from keras_llda.checks import check_count, check_number
from keras_llda.errors import InputError

MOST_TOPICS = 2000


def _setting(description: str, default: Any = None, **flag: Any) -> Any:
    """Declares a setting. `flag` holds the arguments of its command-line flag."""
    return dataclasses.field(default=default, metadata={"help": description, **flag})


@dataclasses.dataclass(kw_only=True)
class Settings:
    """A setting left at None follows the data. docs/settings.md says how."""

    num_topics: int | None = _setting(
        "K. By default the number of labels, or 20 without any (fewer for a small table)", type=int
    )
    seed: int = _setting("one seed gives one model", default=0, type=int)
    model: str = _setting(
        "mlp is the paper's baseline: the same encoder without context",
        default="logistic-lda",
        choices=("logistic-lda", "mlp"),
    )
    objective: str | None = _setting(
        "by default discriminative if every topic has labels, else variational",
        choices=("online", "variational", "discriminative"),
    )
    vocabulary: Sequence[str] | None = _setting("the only words to use, one a line")
    seed_words: Mapping[str, Sequence[str]] | None = _setting("words that define a named topic")
    prior: str | Mapping[Any, float] | None = _setting(
        "the topics' expected shares: uniform, labels, or a share for each topic's name"
    )
    start: str = _setting(
        "counts estimates the first weights in closed form; the paper's are random",
        default="counts",
        choices=("counts", "random"),
    )
    smoothing: float | None = _setting("how far the counted start distrusts rare terms", type=float)
    unlabelled_weight: float | None = _setting(
        "how much an unlabelled document counts beside a labelled one", type=float
    )
    concentration: float | None = _setting("α: smaller makes context count for more", type=float)
    label_weight: float | None = _setting("λ: the items that a label counts as", type=float)
    balance: float | None = _setting("γ: the pull of topic usage towards the prior", type=float)
    iterations: int | None = _setting("rounds of belief updates", type=int)
    hidden_units: Sequence[int] = _setting(
        "widths of hidden layers beside the linear encoder", default=(), type=int, nargs="+"
    )
    item_dropout: float | None = _setting("share of items hidden in each step", type=float)
    learning_rate: float | None = _setting("the optimiser's first step size", type=float)
    learning_rate_decay: float = _setting(
        "the learning rate's factor every 2,000 steps", default=1.0, type=float
    )
    batch_size: int | None = _setting("documents a step, or items if online", type=int)
    epochs: int | None = _setting("passes over the data. By default, it stops early", type=int)

    def _check(self) -> None:
        """Refuses values that are wrong whatever the data."""
        for field in dataclasses.fields(Settings):
            choices, value = field.metadata.get("choices"), getattr(self, field.name)
            if choices and value not in (*choices, field.default):
                raise InputError(
                    f"{field.name} must be one of {', '.join(choices)}. Received: {value!r}"
                )
        counts = {"num_topics": 2, "iterations": 0, "batch_size": 1, "epochs": 0}
        for name, least in counts.items():
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least)
        numbers: dict[str, dict[str, Any]] = {
            "smoothing": {},
            "unlabelled_weight": {"zero": True},
            "concentration": {},
            "label_weight": {},
            "balance": {"zero": True},
            "item_dropout": {"zero": True, "below": 1},
            "learning_rate": {},
        }
        for name, rule in numbers.items():
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), **rule)
        check_number("seed", check_count("seed", self.seed, 0), zero=True, below=2**31 - 1)
        if check_number("learning_rate_decay", self.learning_rate_decay) > 1:
            raise InputError(
                f"learning_rate_decay must be at most 1. Received: {self.learning_rate_decay}"
            )
        for units in self.hidden_units:
            check_count("hidden_units", units)
        if (self.num_topics or 0) > MOST_TOPICS:
            raise InputError(
                f"num_topics can be at most {MOST_TOPICS}. Received: {self.num_topics}"
            )
        if self.model == "mlp":
            for name in ("objective", "concentration", "label_weight", "balance", "iterations"):
                if getattr(self, name) is not None:
                    raise InputError(f"The mlp model has no context, so it takes no {name}.")
