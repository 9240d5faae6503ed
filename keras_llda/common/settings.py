"""The settings of `TopicModel` and of `keras-llda train`, which share their names."""

import dataclasses
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

from keras_llda.common.checks import check_count, check_number, check_seed
from keras_llda.common.errors import InputError
from keras_llda.common.limits import check_concentration, check_iterations, check_weight

MOST_TOPICS = 2000
# What a stored model has in place of the path of its encoder.
LOCAL_ENCODER = "(local)"
# And in place of a layer, which is part of its network.
OWN_ENCODER = "(layer)"
STRATEGIES = ("auto", "single", "mirrored", "multi-worker", "tpu")
PARTS = ("sentences", "passages")
_CLASSIC = ("variational-lda", "gibbs-lda")
_FOR_CLASSIC = (
    *("num_topics", "seed", "model", "vocabulary", "start", "smoothing", "concentration"),
    *("iterations", "batch_size", "epochs", "sample_size", "keep_examples", "stop_words"),
)
_RULES: dict[str, Callable[..., object]] = {
    "num_topics": partial(check_count, least=2),
    "iterations": check_iterations,
    "batch_size": check_count,
    "epochs": partial(check_count, least=0),
    "smoothing": check_concentration,
    "concentration": check_concentration,
    "label_weight": check_weight,
    "unlabelled_weight": partial(check_weight, zero=True),
    "balance": partial(check_weight, zero=True),
    "item_dropout": partial(check_number, zero=True, below=1),
    "learning_rate": check_number,
}
_HINTS = {
    "objective": "variational-lda takes online or variational, and logistic-lda any.",
    "group_by": "Join each group's texts into one row, or use logistic-lda.",
    "label": "Leave it out. evaluate and report can still compare the topics with labels.",
}


def _setting(description: str, default: object = None, **flag: object) -> Any:
    """Declares a setting. `flag` holds the arguments of its command-line flag."""
    return dataclasses.field(default=default, metadata={"help": description, **flag})


def _is_list(value: object) -> bool:
    return isinstance(value, Collection) and not isinstance(value, str | Mapping)


def _listed(value: Any) -> Any:
    return list(value) if _is_list(value) else value


def _storable(value: object) -> object:
    """Returns a setting's value in types that JSON has."""
    if isinstance(value, Mapping):
        return {str(name): _listed(part) for name, part in value.items()}
    return os.fspath(value) if isinstance(value, os.PathLike) else _listed(value)


def without_paths(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Returns settings to store. A path may name a person or a project."""
    given = Settings(encoder=settings.get("encoder"), objective=settings.get("objective"))
    name = given._encoder_name or ""
    is_path = os.sep in name or os.path.exists(name) or given._word_vectors  # noqa: PTH110
    local = {"encoder": LOCAL_ENCODER} if is_path and "://" not in name else {}
    return {**settings, **given._as_json(), **local}


@dataclasses.dataclass(kw_only=True, eq=False)
class Settings:
    """A setting left at None follows the data. docs/settings.md says how."""

    num_topics: int | None = _setting(
        "K. By default the number of labels and names or, without any, what suits the data",
        type=int,
    )
    seed: int = _setting("one seed gives one model", default=0, type=int)
    model: str = _setting(
        "mlp is the paper's baseline: the same encoder without context. The other two are classic "
        "LDA, for texts without groups or labels",
        default="logistic-lda",
        choices=("logistic-lda", *_CLASSIC, "mlp"),
    )
    objective: str | type | None = _setting(  # noqa: RUF009
        "by default discriminative if every topic has labels, else variational. For "
        "variational-lda, online is streaming EM",
        choices=("online", "variational", "discriminative"),
    )
    context: str = _setting(
        "learned finds out how a document bears on its items, or neighbours on a lone text; paper "
        "always uses Eq. 16",
        default="learned",
        choices=("learned", "paper"),
    )
    split: str | None = _setting(
        "make each text an ordered group of its parts. By default, passages for long texts "
        "without labels",
        choices=(*PARTS, "none"),
    )
    encoder: Any = _setting(  # noqa: RUF009
        "a pretrained network (a keras-hub preset, an hf:// name or a folder), or a file of word "
        "vectors. By default DINOv2 for images, and none for texts",
        metavar="NAME",
    )
    fine_tune: bool = _setting(
        "train the pretrained network too, which is slow",
        default=False,
        action="store_const",
        const=True,
    )
    skip_broken: bool = _setting(
        "name the images that cannot be read, and go on",
        default=False,
        action="store_const",
        const=True,
    )
    keep_examples: bool = _setting(
        "store three typical training texts, or images' paths, for each topic",
        default=False,
        action="store_const",
        const=True,
    )
    vocabulary: Sequence[str] | None = _setting("the only words to use", metavar="FILE")
    stop_words: Sequence[str] | None = _setting(
        "words to ignore, or a file of them", nargs="+", action="extend", metavar="WORD"
    )
    seed_words: Mapping[str, Sequence[str]] | None = _setting(
        "words that define a named topic", nargs="+", action="extend", metavar="TOPIC=WORD,WORD"
    )
    topic_names: Sequence[str] | Mapping[str, str] | None = _setting(
        "topics that are known by their names, each perhaps with a description",
        nargs="+",
        action="extend",
        metavar="NAME[=DESCRIPTION]",
    )
    prior: str | Mapping[Any, float] | None = _setting(
        "the topics' expected shares: uniform, labels, or a share for each topic's name",
        nargs="+",
        metavar="TOPIC=SHARE",
    )
    start: str = _setting(
        "counts estimates the first weights in closed form; the paper's are random",
        default="counts",
        choices=("counts", "random"),
    )
    smoothing: float | None = _setting(
        "how far the counted start distrusts rare terms; in classic LDA, η", type=float
    )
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
    batch_size: int | None = _setting(
        "documents a step; items for logistic-lda if online", type=int
    )
    epochs: int | None = _setting("passes over the data. By default, it stops early", type=int)
    sample_size: int = _setting(
        "rows of files to hold in memory; more are streamed", default=250_000, type=int
    )

    # What further training cannot change.
    _FIXED_BY_FIT = (
        *("num_topics", "model", "vocabulary", "seed_words", "start", "smoothing", "hidden_units"),
        *("concentration", "label_weight", "iterations", "encoder", "fine_tune"),
        *("topic_names", "context", "split", "stop_words"),
    )

    @property
    def _values(self) -> dict[str, Any]:
        """Not by `getattr`, as a `TopicModel`'s `split` is a method too."""
        return {field.name: vars(self)[field.name] for field in dataclasses.fields(Settings)}

    def _with(self, **changes: Any) -> "Settings":
        """Returns a copy of the settings alone."""
        return Settings(**self._values | changes)

    @property
    def _own_encoder(self) -> Any:
        """The layer or the class, if `encoder` is one."""
        return self.encoder if hasattr(self.encoder, "get_config") else None

    @property
    def _encoder_name(self) -> str | None:
        return os.fspath(self.encoder) if isinstance(self.encoder, str | os.PathLike) else None

    @property
    def _word_vectors(self) -> str | None:
        """The path, if `encoder` names a file of them."""
        path = os.path.expanduser(self._encoder_name or "")  # noqa: PTH111
        is_named_so = path.lower().endswith((".txt", ".vec", ".gz", ".zip", ".bin"))
        return path if os.path.isfile(path) or is_named_so else None  # noqa: PTH113

    @property
    def _descriptions(self) -> dict[str, str]:
        """The text that stands for each of `topic_names`."""
        given = () if self.topic_names is None else self.topic_names
        texts = given if isinstance(given, Mapping) else dict.fromkeys(given, "")
        return {
            name: ": ".join(filter(None, [name.replace("_", " ").strip(), text]))
            for name, text in texts.items()
        }

    @property
    def _classic(self) -> bool:
        return self.model in _CLASSIC

    def _refuse_for_classic(self, **given: object) -> None:
        """Refuses the arguments, other than settings, that classic LDA has no use for."""
        for name, value in given.items():
            if self._classic and value is not None:
                raise InputError(
                    f"The model {self.model} cannot use this {name} (--{name.replace('_', '-')}). "
                    f"{_HINTS.get(name, 'Leave it out, or use logistic-lda.')}"
                )

    def _check_columns(self, names: Mapping[str, object]) -> None:
        others = "image", "vector", "group_by", "order_by", "label", "item_label"
        self._refuse_for_classic(**{role: names.get(role) for role in others})
        if self.stop_words is not None and (names.get("image") or names.get("vector")):
            raise InputError("stop_words need a column of text.")

    def _check_not_classic(self, work: str) -> None:
        if self._classic:
            raise InputError(f"The model {self.model} cannot be used with {work}.")

    def _check_continues(self, earlier: "Settings") -> None:
        """Refuses to train on with other settings than those that shaped the model."""
        earlier._check_not_classic("partial_fit (--start-from)")
        now, before = self._as_json(), earlier._as_json()
        for name in self._FIXED_BY_FIT:
            if now.get(name) != before.get(name):
                raise InputError(
                    f"{name} is fixed by the trained model, at {getattr(earlier, name)!r:.80}. "
                    "To change it, call fit."
                )

    def _as_json(self) -> dict[str, Any]:
        """Returns the settings that differ from their defaults, in types that JSON has."""
        given = {}
        for field in dataclasses.fields(Settings):
            value = _storable(self._values[field.name])
            if value != _storable(field.default):
                given[field.name] = value
        if self._own_encoder is not None:
            given["encoder"] = OWN_ENCODER
        if isinstance(self.objective, type):
            import keras

            name = keras.saving.get_registered_name(self.objective)
            given["objective"] = name if ">" in name else f"(unregistered)>{name}"
        # Each run must ask for it anew, or a later one would skip images unasked.
        given.pop("skip_broken", None)
        return given

    def _check_encoder(self) -> None:
        if self.encoder is not None and self._encoder_name is None and self._own_encoder is None:
            raise InputError(
                f"encoder takes a name, a path or a Keras layer. Received: {self.encoder!r:.80}"
            )
        for name in ("vocabulary", "stop_words", "hidden_units"):
            if self._own_encoder is not None and name in self._as_json():
                raise InputError(f"{name} shapes the built-in encoders, and not a layer of yours.")

    def _check_topic_names(self) -> None:
        given = () if self.topic_names is None else self.topic_names
        texts = list(given.values()) if isinstance(given, Mapping) else []
        is_collection = _is_list(given) or isinstance(given, Mapping)
        if not is_collection or not all(isinstance(text, str) for text in [*given, *texts]):
            raise InputError(
                "topic_names takes a list of names, or a dictionary of names and descriptions. "
                f"Received: {given!r:.80}"
            )
        keys = {name.strip().casefold() for name in given}
        if "" in keys or len(keys) < len(given):
            raise InputError(
                f"Each of topic_names needs a name of its own. Received: {given!r:.80}"
            )

    def _check(self) -> None:
        """Refuses values that are wrong whatever the data."""
        is_named = isinstance(self.prior, str) and self.prior in ("uniform", "labels")
        if not (is_named or isinstance(self.prior, Mapping | None)):
            raise InputError(
                "prior must be 'uniform', 'labels', or a dictionary with a share for each topic's "
                f"name. Received: {self.prior!r:.80}"
            )
        for field in dataclasses.fields(Settings):
            choices, value = field.metadata.get("choices"), self._values[field.name]
            is_own = field.name == "objective" and (isinstance(value, type) or ">" in str(value))
            if choices and (self._classic or not is_own) and value not in (*choices, field.default):
                raise InputError(
                    f"{field.name} must be one of {', '.join(choices)}. Received: {value!r}"
                )
        self._check_encoder()
        self._check_topic_names()
        for name, check in _RULES.items():
            if getattr(self, name) is not None:
                check(name=name, value=getattr(self, name))
        check_count("sample_size", self.sample_size, 100)
        check_seed(self.seed)
        for name in ("fine_tune", "skip_broken", "keep_examples"):
            if (value := getattr(self, name)) not in (True, False):
                raise InputError(f"{name} must be True or False. Received: {value!r}")
        if check_number("learning_rate_decay", self.learning_rate_decay) > 1:
            raise InputError(
                f"learning_rate_decay must be at most 1. Received: {self.learning_rate_decay}"
            )
        if self.seed_words is not None and not isinstance(self.seed_words, Mapping):
            raise InputError("seed_words must map each topic's name to a list of words.")
        lists = [("seed_words", words) for words in (self.seed_words or {}).values()]
        for name, words in [
            *lists,
            ("vocabulary", () if self.vocabulary is None else self.vocabulary),
            ("stop_words", () if self.stop_words is None else self.stop_words),
        ]:
            if not _is_list(words) or not all(isinstance(word, str) for word in words):
                raise InputError(f"{name} takes a list of words. Received: {words!r:.80}")
        if not all(str(name).strip() for name in self.seed_words or ()):
            raise InputError("Each topic in seed_words needs a name.")
        unused = {k: v for k, v in self._as_json().items() if k not in _FOR_CLASSIC}
        if self._values["split"] == "none":
            unused.pop("split")
        if self.model == "variational-lda" and self.objective != "discriminative":
            unused.pop("objective", None)
        self._refuse_for_classic(**unused, skip_broken=self.skip_broken or None)
        is_seeded = self.seed_words or self._descriptions
        if self.start == "random" and (is_seeded or (self.smoothing and not self._classic)):
            raise InputError(
                "topic_names, seed_words and smoothing shape the counted start, not a random one."
            )
        if not _is_list(self.hidden_units):
            raise InputError(f"hidden_units takes a list of widths. Received: {self.hidden_units}")
        for units in self.hidden_units:
            check_count("hidden_units", units)
        if (self.num_topics or 0) > MOST_TOPICS:
            raise InputError(
                f"num_topics can be at most {MOST_TOPICS}. Received: {self.num_topics}"
            )
        if self.model == "mlp":
            of_beliefs = "concentration", "label_weight", "balance", "iterations"
            for name in ("objective", "context", *of_beliefs):
                if name in self._as_json():
                    raise InputError(f"The mlp model has no context, so it takes no {name}.")
