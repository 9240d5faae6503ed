"""Splits a trained model's topic, and takes a split back."""

import dataclasses
import itertools

import numpy as np

from keras_llda.analysis.topics import TopicTable
from keras_llda.analysis.trained import Trained
from keras_llda.common.errors import InputError
from keras_llda.common.settings import MOST_TOPICS, Settings
from keras_llda.data.corpus import Corpus
from keras_llda.data.documents import Documents
from keras_llda.encoders.linear import LinearEncoder, check_linear
from keras_llda.encoders.pretrained.encoder import head_of, with_head
from keras_llda.inference.predictions import predict
from keras_llda.models.split import SplitLDA
from keras_llda.ops.subtopics import Family
from keras_llda.procedure.building import new_job
from keras_llda.procedure.runner import train
from keras_llda.procedure.training_data import TrainingData
from keras_llda.procedure.workspace import Workspace
from keras_llda.tables.labels import Name

_FEWEST_ROWS = 3  # for each subtopic


def check_split(trained: Trained, topic: Name, into: int) -> int:
    """Returns the topic's position among the merged ones."""
    network, topics = trained.network, trained.topics
    if network.has_label_sets or network.mixes_topics:
        raise InputError(
            "Classic LDA, and a model of several labels a document, cannot split a topic. Train a "
            "new model, with more topics or finer labels."
        )
    check_linear(head_of(network.encoder), "split a topic")
    number = topics.number_of(topic)
    count = network.num_topics + (into - 1) * int(np.sum(topics.merged_numbers == number))
    if count > MOST_TOPICS:
        raise InputError(f"That would make {count:,} topics, and the limit is {MOST_TOPICS:,}.")
    return number


def split_topic(
    trained: Trained, topic: int, into: int, data: TrainingData, workspace: Workspace, verbose: bool
) -> Trained:
    """`topic` is a position among the merged ones."""
    members = np.flatnonzero(trained.topics.merged_numbers == topic).tolist()
    family = Family(trained.network.num_topics, members, into)
    rows = _rows_of(trained, topic, data.documents.sample)
    if (count := np.count_nonzero(rows.weights)) < _FEWEST_ROWS * into:
        raise InputError(
            f"The data has {count} row(s) of topic {trained.topics.merged_names[topic]!r}, and "
            f"{into} topics need at least {_FEWEST_ROWS * into}. Give more, or split it into fewer."
        )
    fine = _fit(trained, into, data._replace(documents=Documents(rows)), workspace, verbose)

    old = head_of(trained.network.encoder)
    head = old._with_topics(family.sources)
    head.kernel.assign(family.join(old.kernel.value, fine.network.encoder.kernel.value))
    encoder = with_head(trained.network.encoder, head)
    topics = _divided(trained.topics, fine.topics, family)
    totals = trained.totals
    if totals is not None and fine.totals is not None:
        totals = totals._replace(sums=_divided_sums(totals.sums, fine, family))
    network = SplitLDA.of(encoder, topics.names, trained.network, fine.network, members)
    return dataclasses.replace(trained, topics=topics, network=network, totals=totals)


def without_split(trained: Trained) -> Trained:
    """Takes back the last split, and any renaming since."""
    network, totals = trained.network, trained.totals
    assert isinstance(network, SplitLDA)
    family, old = network.levels.family, head_of(network.encoder)
    head = old._with_topics(np.arange(family.num_topics))
    head.kernel.assign(family.part(old.kernel.value)[0])
    encoder = with_head(network.encoder, head)
    coarse = network.levels.coarse._variant(encoder=encoder, novelty=network.novelty)
    if totals is not None:
        totals = totals._replace(sums=family.sums(totals.sums)[0].numpy())
    topics = trained.topics.before_split(family.sums(trained.topics.word_counts)[0].numpy())
    return dataclasses.replace(trained, topics=topics, network=coarse, totals=totals)


def _rows_of(trained: Trained, topic: int, raw: Corpus) -> Corpus:
    """Returns the texts of a topic or, in groups, its items."""
    corpus = head_of(trained.network.encoder).prepare(raw)
    if not trained.columns.has_groups:
        return raw.subset(np.flatnonzero(predict(trained.network, corpus).topics == topic))
    found = predict(trained.network, corpus, level="items", in_row_order=False)
    kept = np.flatnonzero((found.topics == topic) & (corpus.weights > 0))
    documents, sizes = np.unique(raw.item_documents[kept], return_counts=True)
    return raw._of_items(kept, np.cumsum([0, *sizes]), documents)


def _fit(
    trained: Trained, into: int, data: TrainingData, workspace: Workspace, verbose: bool
) -> Trained:
    """Discovers the subtopics, in the features that the model has."""
    old: LinearEncoder = head_of(trained.network.encoder)
    kept = {name: trained.settings.get(name) for name in ("seed", "keep_examples", "vocabulary")}
    settings = Settings(**{name: value for name, value in kept.items() if value is not None})
    data = data._replace(documents=data.documents.under(old.word_rules), backbone=None)
    job = new_job(data, list(range(into)), settings, old._untrained(into))
    job.scorer.fits_context = False  # The coarse model's context has chosen the topic.
    return train(job, data, workspace, None, verbose)


def _divided(topics: TopicTable, fine: TopicTable, family: Family) -> TopicTable:
    """The subtopics share out what the topic had, so all else stays as it is."""
    shares = _shares(fine)
    rows = {word: row for row, word in enumerate(fine.words)}
    counts = np.vstack([fine.word_counts, np.zeros(family.into, np.float32)])
    counts = counts[[rows.get(word, -1) for word in topics.words]]
    ids = list(itertools.islice(topics.unused_numbers(), family.into))

    def by_column(own: list, of_subtopics: list) -> list:
        columns = zip(family.sources, family.subtopics, strict=True)
        return [own[k] if j == family.into else of_subtopics[j] for k, j in columns]

    nothing: list[list[str]] = [[]] * len(topics.names)
    return dataclasses.replace(
        topics.remembering_split(),
        names=by_column(topics.names, ids),
        first_names=by_column(topics.first_names, ids),
        label_counts=by_column(topics.label_counts, [0] * family.into),
        sizes=family.divide(np.array(topics.sizes, np.float32), shares).numpy().tolist(),
        examples=by_column(topics.examples, fine.examples),
        unsaved_examples=by_column(
            topics.unsaved_examples or nothing, fine.unsaved_examples or [[]] * family.into
        ),
        word_counts=_divided_counts(topics.word_counts, counts, shares, family),
    )


def _divided_sums(sums: np.ndarray, fine: Trained, family: Family) -> np.ndarray:
    assert fine.totals is not None
    shares, dimensions = _shares(fine.topics), fine.network.encoder.dimensions
    divided = _divided_counts(sums[dimensions:], fine.totals.sums[dimensions:], shares, family)
    if not dimensions:
        return divided
    # A vector's sums have signs, so the subtopics' means are set about the member's mean. The
    # feature after them is a constant, which counts the documents.
    masses, fine_masses = divided[0], fine.totals.sums[dimensions] + 1e-9
    means, fine_sums = sums[:dimensions] / (sums[dimensions] + 1e-9), fine.totals.sums[:dimensions]
    apart = fine_sums / fine_masses - fine_sums.sum(axis=1, keepdims=True) / fine_masses.sum()
    apart = np.pad(apart, [(0, 0), (0, 1)])[:, family.subtopics]
    return np.vstack([masses * (means[:, family.sources] + apart), divided], dtype=np.float32)


def _divided_counts(
    counts: np.ndarray, fine: np.ndarray, shares: np.ndarray, family: Family
) -> np.ndarray:
    """Divides each row as `fine` does, or by `shares` where that has nothing."""
    fine = fine + 1e-6 * shares
    return family.divide(counts, fine / fine.sum(axis=1, keepdims=True)).numpy()


def _shares(topics: TopicTable) -> np.ndarray:
    return np.array(np.divide(topics.sizes, sum(topics.sizes)), np.float32)
