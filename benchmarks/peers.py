"""Other libraries' models, which the benchmarks score beside ours."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.decomposition import NMF, LatentDirichletAllocation, TruncatedSVD
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import FeatureUnion, make_union
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

# A topic for each test text, and each topic's ten top words.
Topics = tuple[np.ndarray, list[list[str]]]


class Svm:
    def __init__(self, texts: pd.Series, labels: pd.Series, longest: int, seed: int) -> None:
        self.features = TfidfVectorizer(sublinear_tf=True, ngram_range=(1, longest))
        self.model = LinearSVC(random_state=seed).fit(self.features.fit_transform(texts), labels)

    def scores(self, texts: pd.Series) -> pd.DataFrame:
        values = self.model.decision_function(self.features.transform(texts))
        return pd.DataFrame(values, texts.index, self.model.classes_)


def words_and_characters() -> FeatureUnion:
    """TF-IDF of words and their pairs, beside that of 2 to 5 characters within words."""
    return make_union(
        TfidfVectorizer(sublinear_tf=True, ngram_range=(1, 2)),
        TfidfVectorizer(sublinear_tf=True, analyzer="char_wb", ngram_range=(2, 5)),
    )


def svm_sets(
    training: pd.Series, labels: np.ndarray, test: pd.Series, vectors: list[np.ndarray] | None
) -> np.ndarray:
    """One balanced LinearSVC a label, on words, pairs, characters and any vectors of the splits."""
    features = words_and_characters()
    rows = [features.fit_transform(training), features.transform(test)]
    if vectors is not None:
        rows = [sparse.hstack([a, normalize(b)]) for a, b in zip(rows, vectors, strict=True)]
    model = OneVsRestClassifier(LinearSVC(class_weight="balanced", random_state=0))
    return model.fit(rows[0], labels).predict(rows[1])


def by_vote(svm: Svm, test: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    titles = svm.scores(test["title"]).idxmax(axis=1)
    return titles, titles.groupby(test["author"]).agg(lambda votes: votes.mode()[0])


def by_pooling(svm: Svm, test: pd.DataFrame, sharpness: float) -> tuple[pd.Series, pd.Series]:
    scores = svm.scores(test["title"])
    alone = pd.DataFrame(softmax(sharpness * scores, axis=1), scores.index, scores.columns)
    return pool(alone, test["author"])


def pool(alone: pd.DataFrame, groups: pd.Series) -> tuple[pd.Series, pd.Series]:
    """An item's probabilities, times 0.05 plus the sum of those of its group's other items."""
    by_group = alone.groupby(groups)
    pooled = alone * (0.05 + by_group.transform("sum") - alone)
    return pooled.idxmax(axis=1), by_group.sum().idxmax(axis=1)


def logistic_regression(training: np.ndarray, test: np.ndarray, labels: pd.Series) -> pd.DataFrame:
    """On centred vectors of length 1, with the penalty chosen by cross-validation."""
    training, test = (normalize(part - training.mean(axis=0)) for part in (training, test))
    search = GridSearchCV(LogisticRegression(max_iter=300), {"C": [1, 3, 10, 30]}, cv=3)
    search.fit(training, labels.to_numpy(object))
    return pd.DataFrame(search.predict_proba(test), columns=search.classes_)


def k_means(training: np.ndarray, test: np.ndarray, topics: int, seed: int) -> np.ndarray:
    training, test = (normalize(part - training.mean(axis=0)) for part in (training, test))
    return KMeans(topics, n_init=3, random_state=seed).fit(training).predict(test)


def by_joining(svm: Svm, test: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    authors = svm.scores(test.groupby("author")["title"].agg(" ".join)).idxmax(axis=1)
    return test["author"].map(authors), authors


class Counts:
    """Word counts of the training and the test texts."""

    def __init__(self, training: pd.Series, test: pd.Series, **options: object) -> None:
        counter = CountVectorizer(**options)
        self.training, self.test = counter.fit_transform(training), counter.transform(test)
        self.words = counter.get_feature_names_out()

    def tfidf(self) -> tuple:
        weighting = TfidfTransformer(sublinear_tf=True).fit(self.training)
        return weighting.transform(self.training), weighting.transform(self.test)

    def top(self, scores: np.ndarray) -> list[list[str]]:
        return self.words[np.argsort(-scores, axis=1)[:, :10]].tolist()

    def in_order(self, topics: Any, words: Any) -> np.ndarray:
        """Puts the columns in the order of `self.words`. An unknown word is very unlikely."""
        table = pd.DataFrame(topics, columns=words).reindex(columns=self.words, fill_value=1e-7)
        return normalize(table.to_numpy(), "l1")

    def tokens(self, matrix) -> list[list[str]]:
        return [np.repeat(self.words[row.indices], row.data).tolist() for row in matrix]


class Mixture(NamedTuple):
    """A fitted generative model."""

    infer: Callable[[sparse.csr_matrix], np.ndarray]  # from counts to proportions
    topics: np.ndarray  # p(word | topic)


def sklearn_lda(counts: Counts, topics: int, seed: int) -> Mixture:
    model = LatentDirichletAllocation(topics, max_iter=20, random_state=seed).fit(counts.training)
    return Mixture(model.transform, normalize(model.components_, "l1"))


def gensim_lda(counts: Counts, topics: int, seed: int) -> Mixture:
    from gensim.matutils import Sparse2Corpus
    from gensim.models import LdaModel

    def bags(matrix: sparse.csr_matrix) -> list:
        return list(Sparse2Corpus(matrix, documents_columns=False))

    words = dict(enumerate(counts.words))
    model = LdaModel(bags(counts.training), topics, words, passes=10, random_state=seed)
    return Mixture(lambda rows: normalize(model.inference(bags(rows))[0], "l1"), model.get_topics())


def tomotopy_lda(counts: Counts, topics: int, seed: int) -> Mixture:
    import tomotopy

    model = tomotopy.LDAModel(k=topics, seed=seed)
    for tokens in filter(None, counts.tokens(counts.training)):
        model.add_doc(tokens)
    model.train(1000, workers=2)

    def infer(matrix: sparse.csr_matrix) -> np.ndarray:
        documents = counts.tokens(matrix)
        found = np.tile(model.alpha / model.alpha.sum(), (len(documents), 1))
        made = [model.make_doc(tokens) for tokens in documents if tokens]
        found[[bool(tokens) for tokens in documents]] = model.infer(made, workers=2)[0]
        return found

    rows = [model.get_topic_word_dist(topic) for topic in range(topics)]
    return Mixture(infer, counts.in_order(rows, list(model.used_vocabs)))


def nmf(counts: Counts, topics: int, seed: int) -> Topics:
    training, test = counts.tfidf()
    model = NMF(topics, init="nndsvd", random_state=seed).fit(training)
    return model.transform(test).argmax(axis=1), counts.top(model.components_)


def nmf_proportions(counts: Counts, topics: int, seed: int) -> np.ndarray:
    training, test = counts.tfidf()
    return normalize(
        NMF(topics, init="nndsvda", random_state=seed).fit(training).transform(test), "l1"
    )


def lsa_kmeans(counts: Counts, topics: int, seed: int) -> Topics:
    """Words are ranked by relevance, as ours are."""
    training, test = counts.tfidf()
    lsa = TruncatedSVD(100, random_state=seed).fit(training)
    model = KMeans(topics, n_init=3, random_state=seed).fit(normalize(lsa.transform(training)))
    with_word = ((counts.training > 0).T @ np.eye(topics)[model.labels_]).T
    relevance = with_word / (with_word.sum(axis=0) + 1e-9) ** 0.4
    return model.predict(normalize(lsa.transform(test))), counts.top(relevance)
