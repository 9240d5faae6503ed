"""Discovers topics in texts without labels, and lists their top words (Appendix I).

    python recipes/newsgroups_unsupervised.py train.parquet test.parquet --vocabulary words.txt

Both tables need the column `text`, as 20 Newsgroups has. A `label` in the second adds NMI to the
scores. The paper's vocabulary is the 2,000 words of Srivastava and Sutton, and its features are
GloVe vectors. You supply both: --vocabulary FILE --paper --word-vectors FILE.
"""

from pathlib import Path

import common
import keras
import numpy as np
import paper
from scipy import sparse

import keras_llda
from keras_llda.encoders import WordEncoder

TUNED = common.Settings(learning_rate=0.003, batch_size=64, epochs=1, balance=5)
TOP = 10


def occurrences(corpus: keras_llda.Corpus, num_words: int) -> sparse.csr_array:
    """Returns [documents, words], with 1 where the prepared document has the word."""
    ones = np.ones(len(corpus.items), np.float32)
    return sparse.csr_array((ones, corpus.items, corpus.offsets), (corpus.num_documents, num_words))


def npmi(present: np.ndarray) -> float:
    """Scores a topic by which documents have its top words, [documents, words].

    A pair that never occurs together gets −1.
    """
    joint = present.T @ present / len(present)
    first, second = np.triu_indices(len(joint), 1)
    pairs, apart = joint[first, second], joint[first, first] * joint[second, second]
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.log(pairs / apart) / -np.log(pairs)
    return float(np.select([pairs == 0, pairs == 1], [-1, 1], scores).mean())


parser = common.new_parser(__file__, __doc__, common.POSTS)
parser.add_argument("--vocabulary", type=Path, metavar="FILE", help="the words to use, one a line")
parser.add_argument("--num-topics", type=int, default=50)
arguments = paper.parse_with_word_vectors(parser)
settings = common.choose(arguments, TUNED, paper.NEWSGROUPS_UNSUPERVISED)
keras.utils.set_random_seed(arguments.seed)
labelled, test, _ = common.read_corpora(arguments)
raw, num_topics = keras_llda.Corpus.from_rows(labelled.items), arguments.num_topics
words = arguments.vocabulary and arguments.vocabulary.read_text(encoding="utf-8").split()

encoder = paper.text_encoder(
    WordEncoder, raw, num_topics, settings.hidden_units, arguments.word_vectors, words
)
training, test = encoder.prepare(raw), encoder.prepare(test)

# `balance` keeps all the topics in use. Watch `usage_divergence`, which grows in a collapse.
objective = keras_llda.objectives.Variational(balance=settings.balance, **settings.of_beliefs())
model = keras_llda.LogisticLDA(encoder, num_topics, objective, **settings.of_beliefs())
if not arguments.paper:  # The paper starts from random weights.
    keras_llda.initialize(model, training, seed=arguments.seed)
model.compile(settings.new_optimizer())
batches = keras_llda.document_batches(training, settings.batch_size, shuffle=True)
model.fit(
    batches,
    epochs=settings.epochs_over(batches),
    shuffle=False,  # the batches shuffle themselves
    callbacks=[keras_llda.TopicBoard(arguments.log_dir, raw)],
    verbose=2,
)
model.export(arguments.export)

# Appendix I ranks words by p(topic | word), which favours rare ones. Relevance weighs in how often
# the topic was given to the word.
num_words = len(encoder.terms)
every_word = np.arange(num_words, dtype=np.int32)[:, None]
probability = model.predict_on_batch(every_word)["item_probabilities_alone"][:, 0]
counts = np.zeros((num_words, num_topics))
np.add.at(counts, (training.items, common.predict(model, training)["items"]), 1)
relevance = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) ** 0.4

present = occurrences(test, num_words).tocsc()
for ranking, scores in (("p(topic | word)", probability), ("relevance", relevance)):
    tops = np.argsort(-scores, axis=0, kind="stable")[:TOP].T
    print(f"Top words by {ranking}")
    for topic, top in enumerate(tops):
        print(f"{topic:>4}", *encoder.terms[top])
    print(f"NPMI by {ranking}: {np.mean([npmi(present[:, top].toarray()) for top in tops]):.3f}")
common.print_nmi("NMI of documents", test.labels, common.predict(model, test)["documents"])
