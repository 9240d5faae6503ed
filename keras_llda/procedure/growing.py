"""Gives a trained model a topic for each new class, and for each subtopic, to train on with."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

import numpy as np

from keras_llda.analysis.topics import TopicTable
from keras_llda.analysis.trained import Trained
from keras_llda.common.errors import InputError, notify
from keras_llda.common.plan import Plan
from keras_llda.data.documents import Documents
from keras_llda.data.totals import Totals
from keras_llda.encoders.linear import LinearEncoder, check_linear
from keras_llda.encoders.pretrained.encoder import head_of, with_head
from keras_llda.layers import LearnedContext
from keras_llda.layers.base import take_topics
from keras_llda.models.split import SplitLDA
from keras_llda.procedure.splitting import without_split
from keras_llda.tables.labels import (
    Classes,
    Name,
    Spellings,
    check_classes,
    name_key,
    new_classes,
    numbered,
)
from keras_llda.tables.names import listed


def known_classes(topics: TopicTable, columns: Spellings) -> Classes:
    """The model's topics, by their ids or their names, and then the classes that it lacks."""
    firsts = np.unique(topics.merged_numbers, return_index=True)[1].tolist()
    numbers = dict(zip(map(name_key, topics.titles), firsts, strict=True)) | topics.numbers
    unknown = {
        column: Counter({name: n for name, n in counts.items() if name_key(name) not in numbers})
        for column, counts in columns.items()
    }
    new = new_classes({column: counts for column, counts in unknown.items() if counts}).names
    _check_meanings(topics, {name_key(name) for own in columns.values() for name in own}, new)
    names = [*topics.names, *new]
    check_classes(names)
    if new:
        notify(f"The model had no topic for the label(s) {listed(new)}, and gains one for each.")
    return Classes(names, numbered(names) | numbers)


def _check_meanings(topics: TopicTable, labels: set[str], new: Sequence[Name]) -> None:
    """Refuses labels that a merge or a split has left with two meanings."""
    if topics.before_splits:
        had = [*topics.earlier_names, *(before["first_names"] for before in topics.before_splits)]
        keys = numbered([name for names in had for name in names])
        if divided := [name for name in new if name_key(name) in keys]:
            raise InputError(
                f"The topic(s) {listed(divided)} have been split. Give those rows the new topics' "
                "ids or names, or empty their labels, or undo the split."
            )
    classes = zip(topics.first_names, topics.label_counts, strict=True)
    if topics.earlier_names and any(
        count and name_key(name).isdecimal() for name, count in classes
    ):
        made = [name for name in topics.numbered_topics if name not in topics.earlier_names[0]]
        if clashes := [name for name in made if name_key(name) in labels]:
            raise InputError(
                f"The label(s) {listed(clashes)} may be new classes, or the topics that a merge or "
                "a split has numbered so. Rename those topics first."
            )


def with_classes(trained: Trained, documents: Documents) -> Trained:
    """Returns a model without splits, with a topic for each of the documents' classes."""
    count = trained.network.num_topics
    new = documents.classes.names[count:]
    had_labels, counts = np.split(documents.label_counts(count + len(new)), [count])
    trained = dataclasses.replace(trained, topics=_with_fixed_titles(trained.topics, had_labels))
    base, sources = trained, np.arange(count)
    while isinstance(base.network, SplitLDA):
        sources = base.network.levels.family.sources[sources]
        base = without_split(base)
    if base is trained and not new:
        return trained
    sources = np.concatenate([sources, np.full(len(new), -1)])
    old = base.network
    head = check_linear(head_of(old.encoder), "add a class")._with_topics(sources)
    totals = trained.totals
    if totals is None:
        kernel = head_of(trained.network.encoder).kernel.numpy()
        head.kernel.assign(np.hstack([kernel, head.kernel.numpy()[:, kernel.shape[1] :]]))
    else:
        totals = totals._replace(sums=np.pad(totals.sums, [(0, 0), (0, len(new))]))
        _start(head, totals, base, sources)

    context = old.context and LearnedContext(len(sources), old.context.ordered)
    if context:
        take_topics(old.context, context, sources)
    topics = _with_names(trained.topics, new)
    arguments = old._shared_arguments()
    arguments.update(num_topics=len(sources), topic_names=topics.names)
    arguments.update(encoder=with_head(old.encoder, head), context=context)
    network = type(old)(**arguments)
    take_topics(old.calibration, network.calibration, sources)
    if all(base.topics.label_counts) and "prior" not in trained.settings:
        # The offsets hold the log of each class's share.
        before = np.log(np.add(base.topics.sizes, 1))
        before = np.append(before, before.mean())[sources]
        network.calibration.offsets.assign_add(
            np.tile(np.log(np.add([*trained.topics.sizes, *counts], 1)) - before, (3, 1))
        )
    return dataclasses.replace(trained, topics=topics, network=network, totals=totals)


def _start(head: LinearEncoder, totals: Totals, base: Trained, sources: np.ndarray) -> None:
    """Sets each topic's counted estimate, plus what gradient steps have added to its source's."""
    assert base.totals is not None
    plan = Plan.from_json(base.training["settings"])
    plan = dataclasses.replace(plan, smoothing=totals.smoothing, vector_weight=totals.vector_weight)
    old = head_of(base.network.encoder)
    learned = old.kernel.numpy() - old.m_step(base.totals.sums, totals.covariance, plan)
    learned = np.pad(learned, [(0, 0), (0, 1)])[:, sources]
    head.kernel.assign(head.m_step(totals.sums, totals.covariance, plan) + learned)


def _with_fixed_titles(topics: TopicTable, counts: np.ndarray) -> TopicTable:
    """A discovered topic that gets labels keeps its name, as later labels may use it."""
    labelled = {topics.names[topic] for topic in np.flatnonzero(counts)}
    labelled.intersection_update(topics.numbered_topics)
    titles = zip(topics.merged_names, topics.titles, strict=True)
    fixed = {name_key(name): title for name, title in titles if name in labelled}
    return dataclasses.replace(topics, written_titles=topics.written_titles | fixed)


def _with_names(topics: TopicTable, new: Sequence[Name]) -> TopicTable:
    """Adds the new classes. Splits become final: their records go, so `undo` stops at them."""
    count, empty = len(new), [list[str]() for _ in new]
    history = [
        [*names, *new] if len(names) == len(topics.names) else names
        for names in topics.earlier_names
    ]
    return dataclasses.replace(
        topics,
        names=[*topics.names, *new],
        first_names=[*topics.first_names, *new],
        label_counts=topics.label_counts + [0] * count,
        sizes=topics.sizes + [0.0] * count,
        examples=topics.examples + empty,
        unsaved_examples=topics.unsaved_examples and topics.unsaved_examples + empty,
        word_counts=np.pad(topics.word_counts, [(0, 0), (0, count)]),
        earlier_names=history,
        before_splits=[],
    )
