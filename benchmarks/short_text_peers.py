"""Other libraries' methods for short texts. short_texts.py runs this file in a process of its own.

It does not import keras_llda, so PyTorch need not share an environment with TensorFlow.
"""

import os
import pickle
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import peers
from sklearn.cluster import KMeans
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SEED = 0
APPROXIMATE_FROM = 4096  # With fewer texts, UMAP finds neighbours by other code.


class Problem(NamedTuple):
    """All that a method may know. Which of `labels`, `names` and `count` it has varies."""

    texts: list[str]
    unseen: list[str]
    labels: list[str | None] | None = None
    names: list[str] | None = None
    count: int | None = None  # of topics
    # MiniLM's, of the texts, of the unseen ones and of the names.
    vectors: np.ndarray | None = None
    unseen_vectors: np.ndarray | None = None
    name_vectors: np.ndarray | None = None

    def labelled(self, items: list[str] | np.ndarray) -> tuple[np.ndarray, pd.Series]:
        """Returns those of the texts, or of their vectors, that have a label, and the labels."""
        labels = pd.Series(self.labels).dropna()
        return np.asarray(items)[labels.index], labels


class Answer(NamedTuple):
    topics: list  # of the unseen texts
    novelty: list[float] | None = None
    count: int | None = None  # of the topics that it found
    seconds: float | None = None  # If it is None, the whole call is timed.


def from_scores(scores: pd.DataFrame) -> Answer:
    """A text is the more novel, the lower its top score is."""
    return Answer(scores.idxmax(axis=1).tolist(), (-scores.max(axis=1)).tolist())


def svm(problem: Problem) -> Answer:
    (texts, labels), features = problem.labelled(problem.texts), peers.words_and_characters()
    model = LinearSVC(random_state=SEED).fit(features.fit_transform(texts), labels)
    scores = model.decision_function(features.transform(problem.unseen))
    return from_scores(pd.DataFrame(scores, columns=model.classes_))


def logistic_regression(problem: Problem) -> Answer:
    vectors, labels = problem.labelled(problem.vectors)
    return from_scores(peers.logistic_regression(vectors, problem.unseen_vectors, labels))


def cosine(problem: Problem) -> Answer:
    """Gives a text the nearest name, or the label of the nearest text."""
    vectors, labels = problem.name_vectors, problem.names
    if problem.names is None:
        vectors, labels = problem.labelled(problem.vectors)
    cosines = normalize(problem.unseen_vectors) @ normalize(vectors).T
    topics = np.asarray(labels)[cosines.argmax(axis=1)]
    return Answer(topics.tolist(), (-cosines.max(axis=1)).tolist())


def lsa_kmeans(problem: Problem) -> Answer:
    counts = peers.Counts(problem.texts, problem.unseen, stop_words="english", min_df=2)
    return Answer(peers.lsa_kmeans(counts, problem.count, SEED)[0].tolist())


def k_means(problem: Problem) -> Answer:
    topics = peers.k_means(problem.vectors, problem.unseen_vectors, problem.count, SEED)
    return Answer(topics.tolist())


def by_neighbours(problem: Problem, fit: Callable[[], list[int]]) -> Answer:
    """An unseen text takes the topic of its five nearest training texts that are not outliers."""
    started = time.perf_counter()
    topics = np.asarray(fit())
    seconds, kept = time.perf_counter() - started, topics >= 0
    voter = KNeighborsClassifier(5, metric="cosine").fit(problem.vectors[kept], topics[kept])
    found = voter.predict(problem.unseen_vectors).tolist()
    return Answer(found, count=len(set(topics[kept])), seconds=seconds)


def clustering(problem: Problem) -> KMeans | None:
    """Without a number of topics, a library keeps its default, HDBSCAN."""
    return None if problem.count is None else KMeans(problem.count, random_state=SEED)


def bertopic(problem: Problem) -> Answer:
    from bertopic import BERTopic

    # Numba compiles UMAP in the first fit of a process, which is left out of the time.
    few = slice(APPROXIMATE_FROM)
    BERTopic(hdbscan_model=clustering(problem)).fit(problem.texts[few], problem.vectors[few])
    model = BERTopic(hdbscan_model=clustering(problem))
    return by_neighbours(problem, lambda: model.fit(problem.texts, problem.vectors).topics_)


def turftopic(problem: Problem) -> Answer:
    from turftopic import ClusteringTopicModel

    model = ClusteringTopicModel(MINILM, clustering=clustering(problem), random_state=SEED)
    return by_neighbours(
        problem, lambda: model.fit_predict(problem.texts, embeddings=problem.vectors)
    )


def setfit(problem: Problem) -> Answer:
    """It fine-tunes MiniLM itself, on 20 like and 20 unlike pairs for each labelled text."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    texts, labels = problem.labelled(problem.texts)
    numbers, names = labels.factorize()
    model, started = SetFitModel.from_pretrained(MINILM), time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        settings = TrainingArguments(
            folder, num_iterations=20, save_strategy="no", report_to="none", seed=SEED
        )
        examples = Dataset.from_dict({"text": texts.tolist(), "label": numbers.tolist()})
        Trainer(model, settings, examples).train()
    seconds = time.perf_counter() - started
    return Answer(names[model.predict(problem.unseen, as_numpy=True)].tolist(), seconds=seconds)


def main() -> None:
    """Replaces the jobs in a file by their answers. Both are plain tuples."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    path, answers = Path(sys.argv[1]), []
    for method, problem in pickle.loads(path.read_bytes()):
        started = time.perf_counter()
        answer = globals()[method](Problem(*problem))
        answer = answer._replace(seconds=answer.seconds or time.perf_counter() - started)
        print(f"{method}: {answer.seconds:.1f} s", file=sys.stderr)
        answers.append(tuple(answer))
    path.write_bytes(pickle.dumps(answers))


if __name__ == "__main__":
    main()
