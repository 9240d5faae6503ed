"""Decides which topics a model has, from labels, names, seed words and `num_topics`."""

import itertools
import warnings
from typing import NamedTuple

from keras_llda.common.errors import InputError, TopicWarning
from keras_llda.common.settings import Settings
from keras_llda.data.corpus import UNKNOWN
from keras_llda.procedure.topic_count import topic_counts
from keras_llda.procedure.training_data import TrainingData
from keras_llda.tables.labels import Name, as_name, check_classes, name_key, numbered
from keras_llda.tables.names import listed


class Topics(NamedTuple):
    names: list[Name]  # classes, named and seeded topics, then numbers
    other_counts: list[int] | None  # where their number was chosen, the others that suit the data


def name_topics(data: TrainingData, settings: Settings) -> Topics:
    columns, documents = data.columns, data.documents
    corpus, names = documents.sample, list(documents.classes.names)
    seeded = [*settings._descriptions, *(settings.seed_words or ())]
    if seeded and columns.text is None:
        setting = "seed_words" if settings.seed_words else "topic_names"
        raise InputError(f"{setting} need a column of text.")
    if settings.vocabulary is not None and columns.text is None:
        raise InputError("A vocabulary needs a column of text.")
    for name in map(as_name, seeded):
        if name is not None and name_key(name) not in numbered(names):
            names.append(name)
    has_classes = bool(documents.classes.names)
    check_classes(names)

    filled = corpus.weights > 0
    if columns.text is not None:
        filled &= corpus.items.astype(bool)
    has_label = (corpus.labels[corpus.item_documents] != UNKNOWN) | (corpus.item_labels != UNKNOWN)
    unlabelled = int((filled & ~has_label).sum())
    if not filled.any():
        raise InputError(f"Column {columns.names[0]!r} is empty in every row.")
    if len(names) == 1 and has_classes and not unlabelled:
        raise InputError(
            f"Every row has the label {names[0]!r}. Label a second class, or leave the labels "
            "out to discover topics."
        )

    num_topics, other_counts = settings.num_topics, None
    if num_topics is None and len(names) == 1 and has_classes:
        raise InputError(
            f"The only label is {names[0]!r}. Label a second class, or set num_topics "
            "(--num-topics) to discover other topics among the unlabelled documents."
        )
    if num_topics is None and len(names) > 1:
        num_topics = len(names)
    elif num_topics is None:
        num_topics, *other_counts = topic_counts(data, settings, int(filled.sum()))
    if num_topics < len(names):
        raise InputError(
            f"num_topics (--num-topics) is {num_topics}, but {len(names)} topics are named: "
            f"{listed(names)}. Leave it out, or raise it."
        )
    if num_topics > len(names):
        if not unlabelled:
            raise InputError(
                f"num_topics (--num-topics) is {num_topics}, but everything is labelled, with "
                f"{len(names)} classes. Leave it out, or add unlabelled documents in which to "
                "discover further topics."
            )
        if num_topics - len(names) > unlabelled:
            raise InputError(
                f"{num_topics - len(names)} topics cannot be discovered in {unlabelled} unlabelled "
                "row(s) that are not empty. Lower num_topics (--num-topics), or give more data."
            )
        if num_topics - len(names) > (count := corpus.num_documents) and not (
            documents.is_streamed or columns.split
        ):
            warnings.warn(
                f"There are only {count} documents for {num_topics} topics. Is "
                f"{columns.group_by!r} the column of groups, and not of labels?",
                TopicWarning,
                stacklevel=2,
            )
    taken = numbered(names)
    # To Python, the label True is the number 1.
    unused = (n for n in itertools.count(len(names)) if str(n) not in taken and n not in names)
    return Topics([*names, *itertools.islice(unused, num_topics - len(names))], other_counts)
