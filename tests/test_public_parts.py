"""`initialize`, `Validation`, `calibrate` and `predict`, as a Keras user calls them."""

import dataclasses
import gc

import keras
import numpy as np
import pandas as pd
import pytest
from keras_llda.callbacks import Validation
from keras_llda.optimizers import RowAdagrad

import keras_llda
from keras_llda import Corpus, InputError, LogisticLDA, TopicModel, calibrate, initialize, predict
from keras_llda.analysis.scores import clustering_scores
from keras_llda.classic import LDA, CountEncoder, VariationalEM
from keras_llda.encoders import TextEncoder, VectorEncoder, WordEncoder
from keras_llda.objectives import Discriminative, Online
from keras_llda.training.scores import Score, best_epoch
from tests.planted import NAMES, few_labels, long_texts, planted, with_vectors, words_of

TOPICS = pd.Index(NAMES[:3])
FRAME = planted((50, 50, 50), signal=0.4)


def corpus_of(frame, items="text", labelled=True):
    labels = TOPICS.get_indexer(frame["label"]) if labelled else None
    return Corpus.from_rows(frame[items].tolist(), frame.get("author"), labels)


TRAINING, TEST = corpus_of(FRAME), corpus_of(planted(signal=0.4, seed=1))


def accuracy(model, corpus=TEST):
    return np.mean(predict(model, corpus).topics == corpus.labels)


def new_model(objective=None, corpus=TRAINING):
    return LogisticLDA(TextEncoder.from_corpus(corpus, 3), 3, objective)


def fit(model, corpus, optimizer, epochs, callback):
    model.compile(optimizer)
    batches = keras_llda.document_batches(model.encoder.prepare(corpus), 16, shuffle=True)
    return model.fit(batches, epochs=epochs, shuffle=False, callbacks=[callback], verbose=0)


@pytest.fixture(scope="module")
def started():
    model = new_model()
    initialize(model, TRAINING)
    return model


def test_the_start_is_that_of_topic_model(started):
    table = TopicModel(epochs=0, smoothing=1.0).fit(
        FRAME, text="text", group_by="author", label="label", verbose=False
    )
    assert list(table.network.topic_names) == list(TOPICS)
    np.testing.assert_allclose(
        started.encoder.kernel.numpy(), table.network.encoder.kernel.numpy(), atol=1e-5
    )
    assert accuracy(started) > 0.85


def test_a_plan_repeats_a_start():
    table = TopicModel(epochs=0, smoothing=7.0).fit(
        FRAME, text="text", group_by="author", label="label", verbose=False
    )
    encoder = TextEncoder.from_corpus(TRAINING, 3)
    initialize(encoder, TRAINING, plan=table.plan)
    np.testing.assert_allclose(encoder.kernel, table.network.encoder.kernel, atol=1e-5)
    assert (table.plan.smoothing, table.plan.epochs) == (7.0, 0)
    with pytest.raises(dataclasses.FrozenInstanceError):
        table.plan.epochs = 1


@pytest.mark.parametrize(
    ("kind", "frame", "items"),
    [
        (TextEncoder, planted(), "text"),
        (WordEncoder, long_texts(), "text"),
        (VectorEncoder, with_vectors(planted(), noise=0.3), "vector"),
    ],
)
def test_it_finds_topics_without_labels(kind, frame, items):
    corpus = corpus_of(frame, items, labelled=False)
    model = LogisticLDA(kind.from_corpus(corpus, 3), 3)
    initialize(model, corpus)
    truth = corpus_of(frame, items).labels
    assert clustering_scores(truth, predict(model, corpus).topics)["nmi"] > 0.85


def test_seed_words_name_their_topics():
    corpus = corpus_of(FRAME, labelled=False)
    model = LogisticLDA(TextEncoder.from_corpus(corpus, 3), 3, topic_names=TOPICS)
    initialize(model, corpus, seed_words={name: words_of(name, 3) for name in TOPICS})
    assert accuracy(model) > 0.8


def test_online_documents_without_labels_get_a_context():
    corpus = corpus_of(few_labels(FRAME, 5))
    model = new_model(Online(corpus.num_documents), corpus)
    initialize(model, corpus)
    counts = model.objective.memory.counts.numpy()
    np.testing.assert_allclose(counts.sum(axis=1), 4, rtol=1e-4)
    assert np.mean(counts.argmax(axis=1) == TRAINING.labels) > 0.85


@pytest.mark.parametrize(
    ("corpus", "options", "message"),
    [
        (FRAME, {}, "Give a Corpus"),
        (Corpus.from_rows(["aabirds"], labels=[3]), {}, "below num_topics"),
        (Corpus.from_rows(["nothing known"]), {}, "nothing that the encoder can read"),
        (TRAINING, {"smoothing": -1}, "smoothing"),
        (TRAINING, {"seed_words": {"wine": ["aabirds"]}}, "which the model lacks"),
    ],
)
def test_initialize_names_a_mistake(corpus, options, message):
    with pytest.raises(InputError, match=message):
        initialize(new_model(), corpus, **options)


def test_a_split_keeps_copies_on_one_side():
    twice = pd.concat([FRAME, FRAME.assign(author=FRAME["author"] + "-again")])
    training, validation = corpus_of(twice).split()
    assert not set(training.items) & set(validation.items[validation.weights > 0])
    assert np.bincount(validation.labels).tolist() == [10, 10, 10]
    assert training.num_documents == 240
    with pytest.raises(InputError, match="Nothing can be held out"):
        Corpus.from_rows(["aabirds", "aacars"]).split()


def test_validation_stops_and_goes_back_to_a_better_start():
    training, held_out = TRAINING.split()
    model = new_model(Discriminative())
    initialize(model, training)
    start = model.encoder.kernel.numpy()
    shuffled = np.random.default_rng(0).permutation(training.labels)
    validation = Validation(held_out, patience=2)
    history = fit(
        model, dataclasses.replace(training, labels=shuffled), RowAdagrad(5.0), 10, validation
    )
    assert len(history.history["val_accuracy"]) == 2
    assert validation.best_epoch == 0
    np.testing.assert_array_equal(model.encoder.kernel, start)


def test_validation_keeps_the_best_epoch_from_a_random_start():
    training, held_out = TRAINING.split()
    model, validation = new_model(Discriminative()), Validation(held_out)
    history = fit(model, training, keras.optimizers.Adam(0.05), 6, validation)
    assert validation.best_epoch > 0
    assert accuracy(model, held_out) == pytest.approx(
        history.history["val_accuracy"][validation.best_epoch - 1], abs=0.05
    )
    assert accuracy(model) > 0.85


def test_validation_without_labels_logs_the_context_gain():
    training, held_out = corpus_of(FRAME, labelled=False).split()
    model = new_model()
    initialize(model, training)
    history = fit(model, training, RowAdagrad(0.1), 1, Validation(held_out))
    assert 0.2 < history.history["val_context_gain"][0] <= np.log(3)


def test_classic_lda_takes_the_same_parts():
    frame = long_texts()
    corpus = corpus_of(frame, labelled=False)
    encoder = CountEncoder.from_corpus(corpus, 3)
    training, held_out = encoder.prepare(corpus).split()
    model = LDA(encoder, VariationalEM(training.num_documents))
    before = model.perplexity(held_out)
    initialize(model, training)
    history = fit(model, training, None, 2, Validation(held_out))
    assert history.history["val_perplexity"][-1] < before
    assert clustering_scores(corpus_of(frame).labels, predict(model, corpus).topics)["nmi"] > 0.9


@pytest.mark.parametrize(
    ("means", "best"), [([5, 4, 3, 3.5], 2), ([1, 4, 3], 0), ([1, np.inf], 0), ([1], 0)]
)
def test_the_best_epoch(means, best):
    assert best_epoch([Score(mean + np.arange(4.0), {}) for mean in means]) == best


def test_training_is_kept_unless_the_start_is_clearly_better():
    assert best_epoch([Score(np.array([1.0, 1, 1]), {}), Score(np.array([0, 2.1, 1]), {})]) == 1


def test_calibration_mends_sure_beliefs_and_is_saved(tmp_path):
    training, held_out, test = (
        corpus_of(planted((80, 80, 80), items=2, signal=0.2, seed=seed)) for seed in range(3)
    )
    model = new_model(corpus=training)
    initialize(model, training)
    model.calibration.scales.assign([30.0, 30.0, 30.0])

    def overconfidence():
        found = predict(model, test)
        return found.confidences.mean() - np.mean(found.topics == test.labels)

    assert overconfidence() > 0.2
    calibrate(model, held_out)
    assert abs(overconfidence()) < 0.08
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(predict(loaded, test).confidences, predict(model, test).confidences)

    usual = np.mean(predict(model, test).topics == 0)
    calibrate(model, held_out, prior=[0.9, 0.05, 0.05])
    assert np.mean(predict(model, test).topics == 0) > usual + 0.2


def test_a_class_that_the_validation_set_lacks_is_still_predicted():
    model = new_model()
    initialize(model, TRAINING)
    before, other = accuracy(model), corpus_of(planted((60, 60, 60), signal=0.4, seed=3))
    calibrate(model, other.subset(np.flatnonzero(other.labels < 2)))
    assert accuracy(model) > before - 0.05
    with pytest.raises(InputError, match="two classes"):
        calibrate(model, other.subset(np.flatnonzero(other.labels == 0)))
    with pytest.warns(keras_llda.TopicWarning, match="Only 9 validation"):
        calibrate(model, other.subset(np.arange(9)))


def test_a_callback_serves_a_second_model_afresh():
    validation = Validation(TEST, patience=None)
    for words in (None, [word for name in TOPICS[::-1] for word in words_of(name)]):
        model = LogisticLDA(TextEncoder.from_corpus(TRAINING, 3, vocabulary=words), 3)
        initialize(model, TRAINING)
        history = fit(model, TRAINING, RowAdagrad(0.01), 1, validation)
        assert history.history["val_accuracy"][0] > 0.8
        assert len(validation.curve.losses) == 2
    with pytest.raises(InputError, match="Another encoder has prepared"):
        predict(new_model(), model.encoder.prepare(TEST))


def test_a_split_can_ignore_labels_that_only_some_topics_have():
    corpus = dataclasses.replace(TRAINING, labels=np.where(TRAINING.labels == 0, 0, -1))
    assert set(corpus.split()[1].labels) == {0}
    assert set(corpus.split(by_labels=False)[1].labels) == {0, -1}


def test_vectors_must_be_finite():
    with pytest.raises(InputError, match="Row 2 has NaN"):
        Corpus.from_rows([[0.0, 1.0], [1.0, np.nan]])


def test_calibrate_names_a_mistake(started):
    with pytest.raises(InputError, match="TopicModel's network"):
        calibrate(TopicModel(), TEST)
    with pytest.raises(InputError, match=r"that model\.fit has used"):
        calibrate(started, Validation(TEST))
    with pytest.raises(InputError, match="3 positive shares"):
        calibrate(started, TEST, prior=[1, 1])


def test_predict_agrees_with_keras_and_follows_the_rows(started):
    frame = planted(seed=2).sample(frac=0.7, random_state=0)
    corpus = corpus_of(frame)
    padded = started.predict(keras_llda.document_batches(corpus), verbose=0)
    documents = predict(started, corpus, distribution=True)
    np.testing.assert_allclose(documents.probabilities, padded["document_probabilities"], atol=1e-5)

    items = predict(started, corpus, level="items")
    is_item = np.arange(padded["item_weights"].shape[1]) < corpus.sizes[:, None]
    np.testing.assert_array_equal(
        items.topics[corpus.rows], padded["item_probabilities"][is_item].argmax(axis=1)
    )
    assert items.probabilities is None
    assert np.mean(TOPICS[items.alone.topics] == frame["item_label"]) > 0.85


def test_a_document_without_evidence_has_no_topic(started):
    corpus = Corpus.from_rows(["aacars", "", "unheard"])
    assert predict(started, corpus).topics.tolist() == [1, -1, -1]
    with pytest.raises(InputError, match="level"):
        predict(started, corpus, level="words")


def test_a_fitted_model_does_not_wait_for_the_collector_to_free_its_data():
    def corpora():
        return sum(type(found) is keras_llda.Corpus for found in gc.get_objects())

    gc.disable()
    try:
        before = corpora()
        keras_llda.TopicModel(num_topics=3, epochs=1).fit(planted(), text="text", verbose=False)
        assert corpora() == before
    finally:
        gc.enable()
