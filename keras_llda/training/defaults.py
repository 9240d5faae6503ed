"""Fills in the settings that the user left open, from the data, the encoder and the objective."""

from collections.abc import Mapping, Sequence

import keras
import numpy as np

from keras_llda.common.checks import check_number
from keras_llda.common.errors import InputError
from keras_llda.common.plan import Plan
from keras_llda.common.settings import Settings
from keras_llda.data.corpus import UNKNOWN, Corpus
from keras_llda.data.graph import FEWEST_LINKED, MOST_LINKED
from keras_llda.encoders.base import Encoder
from keras_llda.models.inputs import Defaults
from keras_llda.models.mlp import ItemCrossEntropy
from keras_llda.objectives import Discriminative, LabelSets, Neighbourhoods, Objective, Variational
from keras_llda.tables.labels import Name, name_key, numbered
from keras_llda.text.own_words import normalize_words, rules_for
from keras_llda.text.repeats import median_length

# Enough steps in an epoch to learn from, however small the corpus.
_FEWEST_STEPS = 20
# For vectors. A sharp discriminant tells which label leads, and not which others are there too.
_LABEL_SET_SMOOTHING = 16.0
_SHORT_TEXT_LEARNING_RATE, _MARGIN = 0.4, 4.0
_FEWEST_A_TOPIC, _MOST_LABELLED = 5, 1 / 3  # documents in a graph, and their share with labels
_FEW_TOPICS = 10
_LONG_ITEM = 300  # characters
# An item that is its own context would only talk itself into certainty.
_LONE_ITEMS = Defaults(smoothing=0.5, concentration=0.25, iterations=0)


def has_neighbours(settings: Settings, corpus: Corpus, encoder: Encoder, num_topics: int) -> bool:
    """Whether the documents stand alone, mostly without labels, so that like ones must help."""
    if settings.start != "counts" or settings.context == "paper" or corpus.label_sets is not None:
        return False
    if corpus.raw.word_rules.version == 1:  # A run that began in format 1.
        return False
    if encoder._reads_long_texts and num_topics > _FEW_TOPICS:
        return False  # Many even topics have purer texts and better words.
    count = int(np.count_nonzero(corpus.masses))
    are_lone = encoder.items_are_words or corpus.sizes.max() == 1
    are_enough = count >= max(FEWEST_LINKED, _FEWEST_A_TOPIC * num_topics)
    most_labels = _MOST_LABELLED * min(count, MOST_LINKED)
    has_few = corpus.supervised.sum() <= most_labels and (corpus.item_labels == UNKNOWN).all()
    return bool(are_lone and are_enough and has_few and settings.unlabelled_weight != 0)


def choose_objective(
    settings: Settings,
    labels_every_topic: bool,
    has_label_sets: bool = False,
    by_neighbours: bool = False,
) -> type[Objective]:
    if has_label_sets:
        _check_for_label_sets(settings, labels_every_topic)
        return LabelSets
    if settings.model == "mlp":
        return ItemCrossEntropy
    if by_neighbours and settings.objective is None and settings.balance is None:
        return Neighbourhoods
    given = settings.objective or (Discriminative if labels_every_topic else Variational)
    if isinstance(given, str):  # Ours go by their names in lower case.
        registered = given if ">" in given else f"keras_llda>{given.title()}"
        given = keras.saving.get_registered_object(registered)
    if not (isinstance(given, type) and issubclass(given, Objective)):
        raise InputError(
            "objective must be a name, or a subclass of keras_llda.objectives.Objective that has "
            f"been imported and registered. Received: {settings.objective!r}"
        )
    return given


def make_plan(
    settings: Settings,
    corpus: Corpus,
    encoder: Encoder,
    names: Sequence[Name],
    counts: np.ndarray,
    objective: type[Objective] | None = None,
    continues: bool = False,
    num_documents: int | None = None,
) -> Plan:
    """Plans a training on a prepared corpus.

    Args:
        counts: The `label_counts` of all that the model learns from, earlier data too.
        objective: By default, that of `choose_objective`.
        continues: Whether the encoder is trained already.
        num_documents: Of the whole table, if the corpus is a sample.
    """
    labels_every_topic = bool(counts.all() and corpus.supervised.any())
    has_sets = corpus.label_sets is not None
    by_neighbours = not continues and has_neighbours(settings, corpus, encoder, len(names))
    by_neighbours &= settings.model != "mlp"
    learns_so = by_neighbours and encoder.has_closed_form
    objective = objective or choose_objective(settings, labels_every_topic, has_sets, learns_so)
    _check_labels_suffice(settings, objective, labels_every_topic)
    is_counted, mean_size = settings.start == "counts", corpus.sizes.mean()
    has_rows = not encoder.items_are_words and bool(corpus.sizes.max() > 1)
    learns_context = has_rows and settings.context == "learned" and settings.model != "mlp"
    items_alone = learns_context and _items_stand_alone(corpus, objective, counts)

    is_one_item = objective.reads_neighbours and not encoder.items_are_words
    one_topic = not (has_rows or has_sets) and (encoder._reads_short_texts or is_one_item)
    one_topic &= settings.model != "mlp" and settings.context != "paper"

    usual = encoder.defaults_without_labels
    if labels_every_topic:
        has_context = encoder.items_are_words or mean_size >= 1.5
        usual = encoder.defaults_with_labels if has_context else _LONE_ITEMS
    elif items_alone:  # Further rounds would give a long text to its commonest topic.
        usual = usual._replace(iterations=0)

    if objective is LabelSets and not corpus.raw.has_texts:
        usual = usual._replace(smoothing=_LABEL_SET_SMOOTHING)

    # A sparse optimiser needs a sparse table, and weights that are nearly right already.
    optimizer, learning_rate = "row_adagrad", objective.default_learning_rate
    if one_topic and objective in (Discriminative, Neighbourhoods):
        learning_rate = _SHORT_TEXT_LEARNING_RATE
    if not (encoder.has_sparse_gradients and is_counted):
        is_linear = encoder.has_closed_form and not settings.hidden_units
        optimizer, learning_rate = "adam", 0.03 if is_linear and not is_counted else 0.003

    rows = int(corpus.supervised.sum()) if objective.needs_labels else corpus.num_documents
    rows = rows * (num_documents or corpus.num_documents) // corpus.num_documents
    batch_size = int(np.clip(rows // _FEWEST_STEPS, 8, 64))
    if objective.reads_items:
        batch_size = int(np.clip(batch_size * mean_size, 32, 8192))

    # Without labels, only γ stops a topic's lead from feeding on itself through the context.
    balance = 1.0 if labels_every_topic and corpus.supervised.all() else 5.0
    if not (is_counted or labels_every_topic):
        balance = 20.0

    is_guided = labels_every_topic and not by_neighbours
    defaults = usual._asdict() | {
        "unlabelled_weight": 0.0 if has_sets else 0.2 if is_guided else 1.0,
        "label_weight": 1.0,
        "balance": balance,
        "item_dropout": objective.default_item_dropout
        if mean_size >= 4 and not (items_alone or one_topic)
        else 0.0,
        "learning_rate": learning_rate,
        "batch_size": batch_size,
    }
    given = {name: value for name in defaults if (value := getattr(settings, name)) is not None}

    in_groups = has_rows and not labels_every_topic
    fewest_to_cluster = max(min(10 * len(names), len(corpus.weights) / 10), len(names))
    # A label teaches only if it outweighs the document's items.
    typical_mass = float(np.median(corpus.masses[corpus.masses > 0]))
    training_label_weight = 20 * typical_mass if counts.any() else 1.0
    by_items = in_groups and (items_alone or corpus.num_documents < fewest_to_cluster)
    return Plan(
        objective=name_of(objective),
        seed=settings.seed,
        epochs=settings.epochs,
        start=settings.start,
        clusters="neighbours" if by_neighbours else "items" if by_items else "documents",
        context="learned" if learns_context and objective is not LabelSets else "paper",
        items_alone=items_alone,
        one_topic=one_topic,
        margin=_MARGIN if one_topic else 0.0,
        discovers_in_groups=in_groups,
        shares="prior"
        if settings.prior is not None
        else "estimated"
        if labels_every_topic
        else "free",
        prior=tuple(_prior(settings.prior, counts, names).tolist()),
        training_label_weight=settings.label_weight or training_label_weight,
        optimizer=optimizer,
        learning_rate_decay=settings.learning_rate_decay,
        **defaults | given,  # type: ignore[arg-type]
    )


def _items_stand_alone(corpus: Corpus, objective: type[Objective], counts: np.ndarray) -> bool:
    """Whether the items' own labels or, without labels, their own words are enough to fit f."""
    if counts.all():
        return issubclass(objective, Discriminative) and bool(
            corpus._item_label_counts(len(counts)).all()
        )
    if counts.any() or not corpus.raw.has_texts:
        return False
    # Long items that were read in context would give topics that merely name their documents.
    raw = corpus.raw
    return corpus.spans is not None or median_length(raw.items, raw.repeats) >= _LONG_ITEM


def _check_for_label_sets(settings: Settings, labels_every_topic: bool) -> None:
    if not labels_every_topic:
        raise InputError(
            "With several labels a document, every topic needs labels. Leave num_topics out, and "
            "seed no other topic."
        )
    unused = "model", "objective", "context", "prior", "balance", "unlabelled_weight"
    for name in (*unused, "concentration", "label_weight", "iterations"):
        if name in settings._as_json():
            raise InputError(f"With several labels a document, {name} has no use. Leave it out.")


def seed_words_by_topic(settings: Settings, names: Sequence[Name]) -> tuple[tuple[str, ...], ...]:
    """Spells them as the tokeniser does."""
    numbers, found = numbered(names), {}
    for name, words in (settings.seed_words or {}).items():
        if name_key(name) not in numbers:
            raise InputError(f"seed_words names the topic {name!r}, which the model lacks.")
        spelt = normalize_words(words, "seed words", rules_for(settings))
        found[numbers[name_key(name)]] = tuple(spelt)
        if not found[numbers[name_key(name)]]:
            raise InputError(f"No seed word of {name!r} is a word.")
    return tuple(found.get(topic, ()) for topic in range(len(names))) if found else ()


def descriptions_by_topic(settings: Settings, names: Sequence[Name]) -> tuple[str, ...]:
    """Returns the text that stands for each topic of `topic_names`, and "" for the others."""
    given = {name_key(name): text for name, text in settings._descriptions.items()}
    if missing := [
        name for name in settings._descriptions if name_key(name) not in numbered(names)
    ]:
        raise InputError(f"topic_names has the topic {missing[0]!r}, which the model lacks.")
    return tuple(given.get(name_key(name), "") for name in names) if given else ()


def name_of(objective: type[Objective]) -> str:
    name = keras.saving.get_registered_name(objective)
    if objective is ItemCrossEntropy:
        return "mlp"
    return name.removeprefix("keras_llda>").lower() if name.startswith("keras_llda>") else name


def _check_labels_suffice(
    settings: Settings, objective: type[Objective], labels_every_topic: bool
) -> None:
    if objective.needs_labels and not labels_every_topic:
        setting = "model" if settings.model == "mlp" else "objective"
        raise InputError(
            f"{name_of(objective)} training needs labels for every topic. Give a label column and "
            f"no further topics, or leave {setting} out."
        )
    if objective.needs_labels and settings.balance is not None:
        raise InputError("balance applies to the online and variational objectives only.")
    if settings.unlabelled_weight == 0 and not labels_every_topic:
        raise InputError("With unlabelled_weight 0, every topic needs labels. Leave it out.")


def _prior(
    prior: str | Mapping[Name, float] | None, counts: np.ndarray, names: Sequence[Name]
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
