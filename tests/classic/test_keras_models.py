import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from scipy.optimize import linear_sum_assignment

from keras_llda import Corpus, InputError, LogisticLDA, document_batches
from keras_llda.classic import LDA, CountEncoder, GibbsSampler, VariationalEM, sample_corpus
from keras_llda.layers import DocumentBeliefs
from keras_llda.ops import gibbs
from tests.classic import exact
from tests.marks import first_quick, slow

TINY, ALPHA, ETA = [[0, 0, 1], [2, 1, 2], [0]], np.array([0.4, 1.3]), 0.6
LEARNERS = {
    "batch": lambda count, **options: VariationalEM(count, **options),
    "streaming": lambda count, **options: VariationalEM(count, streaming=True, **options),
    "gibbs": lambda count, **options: GibbsSampler(count, burn_in=20, **options),
}


@pytest.fixture(autouse=True)
def seeded():
    keras.utils.set_random_seed(0)


def tiny():
    encoder = CountEncoder("aa\nbb\ncc", 2, smoothing=ETA)
    encoder.set_parameters([[2, 0.1], [1, 1], [0.2, 3]], ALPHA)
    texts = [" ".join(encoder.terms[words]) for words in TINY]
    return encoder, encoder.prepare(Corpus.from_rows(texts))


def trained(encoder, learner, corpus, epochs, batch_size=64, **options):
    model = LDA(encoder, learner, **options)
    model.compile()
    batches = document_batches(corpus, batch_size, shuffle=True)
    return model, model.fit(batches, epochs=epochs, shuffle=False, verbose=0).history


def planted(num_documents=400, num_topics=3, **options):
    sampled = sample_corpus(num_documents, num_topics, 40, **options)
    encoder = CountEncoder("\n".join(sampled.vocabulary), num_topics)
    return sampled, encoder, encoder.prepare(Corpus.from_rows(sampled.texts))


def test_lda_is_logistic_lda_with_ln_beta_for_logits_and_no_label():
    sampled, encoder, corpus = planted(20)
    encoder.set_parameters(1000 * sampled.topics.T, 0.3)
    table = keras.layers.Embedding(40, 3, weights=[np.log(encoder.topics.T)])
    logistic = LogisticLDA(table, 3, concentration=0.3, label_weight=1e-9, iterations=6)
    x, _ = next(iter(document_batches(corpus)))
    classic = LDA(encoder, iterations=6)(x)
    real = x["weights"] > 0
    for name in ("item_probabilities", "item_probabilities_alone"):
        assert_allclose(classic[name][real], logistic(x)[name][real], atol=1e-5)
    posterior = DocumentBeliefs(concentration=0.3, label_weight=0, iterations=6)(
        table(x["items"]), x["weights"]
    ).numpy()
    expected = posterior / posterior.sum(axis=1, keepdims=True)
    assert_allclose(classic["document_probabilities"], expected, atol=1e-5)


@pytest.mark.parametrize("iterations", [slow(0), 1, slow(20)])
def test_batch_em_never_lowers_its_bound(iterations):
    _, encoder, corpus = planted(100, length=30)
    _, history = trained(encoder, VariationalEM(100), corpus, 40, iterations=iterations)
    assert np.diff(history["bound"]).min() > -1e-6
    assert history["bound"][-1] > history["bound"][0] + 0.05


def test_the_bounds_lie_just_below_the_exact_likelihoods():
    encoder, corpus = tiny()
    learner = VariationalEM(3, learn_concentration=False)
    model, history = trained(encoder, learner, corpus, 20)
    assert 0 < exact.corpus_posterior(TINY, 3, ALPHA, ETA)[0] - 7 * history["bound"][-1] < 3
    for number, words in enumerate(TINY):
        loss = model.evaluate(document_batches(corpus.subset(np.array([number]))), verbose=0)
        assert 0 < exact.document_likelihood(words, encoder.topics, ALPHA) + loss < 1


def test_with_topics_that_share_no_word_the_bound_is_exact():
    encoder = CountEncoder("aa\nbb", 2, smoothing=1e-5)
    encoder.set_parameters([[3, 0], [0, 2]], ALPHA)
    corpus = encoder.prepare(Corpus.from_rows(["aa aa bb", "aa bb"]))
    _, history = trained(encoder, VariationalEM(2, learn_concentration=False), corpus, 1)
    counts = np.array([[2, 1], [1, 1]])
    joint = (exact.log_beta(ALPHA + counts) - exact.log_beta(ALPHA)).sum() + 2 * np.log(0.5)
    assert 5 * history["bound"][0] == pytest.approx(joint, abs=1e-3)


@pytest.mark.slow
def test_the_samplers_marginals_match_the_exact_posterior():
    # With a smaller α the chain swaps the two topics too rarely for a quick test.
    alpha = np.array([0.8, 3.0])
    encoder, corpus = tiny()
    encoder.set_parameters(encoder.counts.numpy(), alpha)
    sampler = GibbsSampler(3, burn_in=0, learn_concentration=False)
    model, batch = LDA(encoder, sampler), next(iter(document_batches(corpus)))
    model.compile()

    @tf.function(autograph=False)
    def sweep():
        sampler.begin_epoch(encoder)
        model.train_step(batch)
        sampler.end_epoch(encoder)
        return tf.identity(sampler.memory.value)

    found = np.mean([sweep() for _ in range(10_000)], axis=0)
    _, by_document, by_word = exact.corpus_posterior(TINY, 3, alpha, ETA)
    assert_allclose(found, by_document, atol=0.06)
    assert_allclose(encoder.counts.numpy(), by_word, atol=0.06)
    under_prior = np.outer(list(map(len, TINY)), alpha / alpha.sum())
    assert np.abs(under_prior - by_document).max() > 0.12


@pytest.mark.parametrize(("copies", "num_topics"), [(1, 3), (64, 3), (5000, 3), (20, 300)])
def test_each_copy_of_a_word_draws_its_own_topic(copies, num_topics):
    joint = np.pad([0.02, 0.06, 0.12], (num_topics - 3, 0), constant_values=1e-18)
    joint = tf.constant(np.tile(joint, (3000, 1, 1)), tf.float32)
    drawn = gibbs.assign_topics(joint, tf.fill([3000, 1], float(copies)), tf.constant([0, 1]))
    counts = drawn.by_document(tf.shape(joint)).numpy()[:, -3:]
    shares = np.array([0.1, 0.3, 0.6])
    assert (counts.sum(axis=1) == copies).all()
    assert_allclose(counts.mean(axis=0) / copies, shares, atol=0.03)
    assert_allclose(counts.var(axis=0) / copies, shares * (1 - shares), rtol=0.15)


@pytest.mark.parametrize("name", first_quick(LEARNERS))
def test_alpha_and_beta_are_recovered_from_the_words_alone(name):
    alpha = np.array([0.15, 0.3, 0.6])
    sampled, encoder, corpus = planted(1500, concentration=alpha, smoothing=0.1)
    learner = GibbsSampler(1500, burn_in=80) if name == "gibbs" else LEARNERS[name](1500)
    trained(encoder, learner, corpus, {"gibbs": 100, "batch": 60, "streaming": 40}[name], 500)
    distances = np.abs(sampled.topics[:, None] - encoder.topics).sum(axis=-1) / 2
    rows, columns = linear_sum_assignment(distances)
    assert distances[rows, columns].max() < 0.05
    assert_allclose(encoder.concentration.numpy()[columns], alpha, rtol=0.25)


@pytest.mark.parametrize("name", ["batch", "gibbs"])
def test_a_billion_words_are_counted_to_the_last_one(name):
    encoder = CountEncoder("aa\nbb", 2)
    corpus = encoder.prepare(Corpus.from_rows(["aa"] * 300 + ["aa bb"]))
    weights = np.r_[np.full(300, 9_999_999), 1, 1].astype(np.float32)
    trained(encoder, LEARNERS[name](301), dataclasses.replace(corpus, weights=weights), 2)
    totals = encoder.counts.numpy().sum(axis=1)
    # Past 2**31. Expected counts are float32 products, and sampled ones whole numbers.
    assert_allclose(totals, [2_999_999_701, 1], rtol=0 if name == "gibbs" else 1e-6)
    assert np.isfinite(encoder.kernel.numpy()).all()


@pytest.mark.parametrize("name", first_quick(LEARNERS))
def test_empty_and_one_word_documents_work_as_raw_texts_and_after_a_reload(name, tmp_path):
    raw = Corpus.from_rows(["", "cats", "zzz", "", "cats dogs dogs", "dogs"])
    encoder = CountEncoder.from_corpus(raw, 2, vocabulary=["cats", "dogs"])
    model = LDA(encoder, LEARNERS[name](6))
    model.compile()
    batches = document_batches(raw, 1)
    history = model.fit(batches, epochs=3, shuffle=False, verbose=0).history
    assert np.isfinite(list(history.values())).all()
    found = model.predict(batches, verbose=0)["document_probabilities"]
    alpha = encoder.concentration.numpy()
    assert_allclose(found[0], alpha / alpha.sum(), rtol=1e-5)

    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    for either in (model, loaded):
        either.fit(batches, epochs=1, shuffle=False, verbose=0)
    assert_allclose(loaded.encoder.topics, encoder.topics)


def test_perplexity_is_the_vocabulary_size_until_something_is_learnt():
    sampled, encoder, corpus = planted(50)
    encoder.set_parameters(np.zeros((40, 3)), 0.1)
    assert LDA(encoder).perplexity(corpus) == pytest.approx(40)
    encoder.set_parameters(1e4 * sampled.topics.T, 0.1)
    truth = sampled.proportions[sampled.token_documents] * sampled.topics.T[sampled.token_words]
    best = np.exp(-np.log(truth.sum(axis=1)).mean())
    assert LDA(encoder).perplexity(Corpus.from_rows(sampled.texts)) == pytest.approx(best, rel=0.08)


def test_what_lda_cannot_do_is_refused():
    encoder, corpus = tiny()
    with pytest.raises(InputError, match="no optimizer"):
        LDA(encoder).compile("adam")
    with pytest.raises(InputError, match="no jit_compile"):
        LDA(encoder).compile(jit_compile=True)
    with pytest.raises(InputError, match="give it an objective"):
        trained(encoder, None, corpus, 1)
    model, batches = LDA(encoder, VariationalEM(3)), document_batches(corpus)
    model.compile()
    with pytest.raises(InputError, match="train it with fit"):
        model.train_on_batch(*next(iter(batches)))
    with pytest.raises(InputError, match="one pass"):
        model.fit(batches.repeat(2), shuffle=False, verbose=0)
    with pytest.raises(InputError, match="seed must be"):
        GibbsSampler(3, burn_in=1, seed=2**40)
    with pytest.raises(tf.errors.InvalidArgumentError, match="below num_documents"):
        trained(encoder, VariationalEM(2), corpus, 1)


def test_validation_sees_the_epochs_new_topics():
    _, encoder, corpus = planted(50)
    model, batches = LDA(encoder, VariationalEM(50)), document_batches(corpus)
    model.compile()
    history = model.fit(batches, validation_data=batches, epochs=3, shuffle=False, verbose=0)
    assert history.history["val_loss"][-1] == pytest.approx(model.evaluate(batches, verbose=0))


def test_lda_refuses_the_settings_that_it_would_ignore():
    with pytest.raises(InputError, match="takes no concentration"):
        LDA(CountEncoder("a\nb", 2), concentration=5.0)


def test_labels_do_not_change_the_words_that_lda_counts():
    texts = ["the cats and dogs", "the cars and roads", "with cats dogs", "with cars roads"] * 3
    corpora = (Corpus.from_rows(texts, labels=labels) for labels in (None, [0, 1] * 6))
    for corpus in corpora:
        assert set(CountEncoder.from_corpus(corpus, 2).terms) == {"cats", "dogs", "cars", "roads"}
