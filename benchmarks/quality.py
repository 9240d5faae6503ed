"""Scores the defaults beside their peers on the test splits, and writes docs/quality.md's table.

    python benchmarks/quality.py DATA_FOLDER [--tasks posts authors] [--write]

Peers need `pip install ".[benchmarks,pretrained]"`. Both sides are scored by the same code, from
their predictions. Do not choose settings with this: it reads the test splits.
"""

import argparse
import contextlib
import io
import re
import runpy
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import keras
import numpy as np
import pages
import pandas as pd
import peers
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import keras_llda
from keras_llda.analysis import scores
from keras_llda.encoders.pretrained import embed, load_backbone

Row = dict[str, float]
# A method's name, whether it is ours, and its scores for a seed.
Method = tuple[str, bool, Callable[[int], Row]]
MINILM = "hf://sentence-transformers/all-MiniLM-L6-v2"
NETWORKS = {"resnet18": "hf://timm/resnet18.a1_in1k", "DINOv2-small": "hf://facebook/dinov2-small"}
RECIPE = Path(__file__).parent.parent / "recipes" / "defaults.py"
PAGE = pages.DOCS / "quality.md"


def read(folder: Path, name: str, *splits: str) -> list[pd.DataFrame]:
    return [pd.read_parquet(folder / name / f"{split}.parquet") for split in splits]


def fit(table: pd.DataFrame, seed: int, settings: dict, **columns: str) -> keras_llda.TopicModel:
    return keras_llda.TopicModel(seed=seed, **settings).fit(table, verbose=False, **columns)


def by_recipe(
    training: pd.DataFrame, test: pd.DataFrame, seed: int, text: str, label: str, group_by: str = ""
) -> tuple[pd.Index, pd.Index]:
    """Returns the labels that recipes/defaults.py gives the test's documents, and its items."""
    keras.utils.set_random_seed(seed)
    labels, names = pd.factorize(training[label].replace("", None))
    corpus = keras_llda.Corpus.from_rows(training[text], training.get(group_by), labels)
    kind = keras_llda.encoders.TextEncoder if group_by else keras_llda.encoders.WordEncoder
    with contextlib.redirect_stdout(io.StringIO()):
        model = runpy.run_path(str(RECIPE))["train"](corpus, kind.from_corpus(corpus, len(names)))
    unseen = keras_llda.Corpus.from_rows(test[text], test.get(group_by))
    documents = keras_llda.predict(model, unseen).topics
    items = keras_llda.predict(model, unseen, level="items").topics
    names = pd.Index([*names, None])  # for −1, which is no answer
    return names[documents], names[items]


def posts(folder: Path) -> Iterator[Method]:
    """20 Newsgroups, all labels"""
    training, test = read(folder, "newsgroups", "train", "test")

    def error(predicted: pd.Series) -> Row:
        return {"Error, %": 100 * (predicted != test["label"]).mean()}

    def ours(seed: int) -> Row:
        model = fit(training, seed, {}, text="text", label="label")
        return error(model.predict(test)["predicted_topic"])

    def svm(longest: int, seed: int) -> Row:
        model = peers.Svm(training["text"], training["label"], longest, seed)
        return error(model.scores(test["text"]).idxmax(axis=1))

    def recipe(seed: int) -> Row:
        return error(by_recipe(training, test, seed, "text", "label")[0])

    yield "keras_llda", True, ours
    yield "Plain Keras, by `recipes/defaults.py`", True, recipe
    yield "TF-IDF + LinearSVC", False, partial(svm, 1)
    yield "The same with bigrams", False, partial(svm, 2)


def authors(folder: Path, label: str = "author_label") -> Iterator[Method]:
    """arXiv, all labels"""
    training, validation, test = read(folder, "arxiv", "train", "validation", "test")
    labelled = training[training[label].fillna("") != ""]

    def accuracies(titles: pd.Series, by_author: pd.Series, rows: pd.DataFrame = test) -> Row:
        truth = rows.groupby("author")["author_label"].first()
        return {
            "Titles, %": 100 * (titles == rows["item_label"]).mean(),
            "Authors, %": 100 * (by_author.reindex(truth.index) == truth).mean(),
        }

    def ours(table: pd.DataFrame, settings: dict, seed: int) -> Row:
        model = fit(table, seed, settings, text="title", group_by="author", label=label)
        titles = model.predict_items(test)["predicted_topic"]
        found = model.evaluate(test, label="author_label", item_label="item_label")
        return accuracies(titles, model.predict(test).set_index("author")["predicted_topic"]) | {
            "ECE, titles": found["item_calibration_error"],
            "ECE, authors": found["document_calibration_error"],
        }

    def recipe(seed: int) -> Row:
        by_author, titles = by_recipe(training, test, seed, "title", label, "author")
        return accuracies(titles, pd.Series(by_author, test["author"].unique()))

    def svm(combine: Callable, seed: int) -> Row:
        return accuracies(*combine(peers.Svm(labelled["title"], labelled[label], 2, seed), test))

    def pooled(model: peers.Svm, rows: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
        def on_validation(sharpness: float) -> float:
            return accuracies(*peers.by_pooling(model, validation, sharpness), validation)[
                "Titles, %"
            ]

        return peers.by_pooling(model, rows, max((1, 2, 3, 5, 8), key=on_validation))

    yield "keras_llda", True, partial(ours, training, {})
    yield "Plain Keras, by `recipes/defaults.py`", True, recipe
    yield "keras_llda with all-MiniLM-L6-v2", True, partial(ours, training, {"encoder": MINILM})
    if len(labelled) < len(training):
        yield "keras_llda on the labelled authors alone", True, partial(ours, labelled, {})
    else:
        yield (
            "keras_llda `--objective online`",
            True,
            partial(ours, training, {"objective": "online"}),
        )
        yield (
            "keras_llda `--model mlp`, no context",
            True,
            partial(ours, training, {"model": "mlp"}),
        )
    yield "TF-IDF bigrams + LinearSVC, majority vote", False, partial(svm, peers.by_vote)
    yield "The same, pooled over the author", False, partial(svm, pooled)
    yield "The same, on the author's joined titles", False, partial(svm, peers.by_joining)


def few_authors(folder: Path) -> Iterator[Method]:
    """arXiv, labels for 5% of the authors"""
    return authors(folder, "author_label_5pct")


def post_topics(folder: Path) -> Iterator[Method]:
    """20 Newsgroups, no labels, 50 topics, 5,000 words"""
    training, test = read(folder, "newsgroups", "train", "test")
    words = (folder / "newsgroups" / "vocabulary_5k.txt").read_text(encoding="utf-8").split()
    counts = peers.Counts(training["text"], test["text"], vocabulary=words)

    def measure(method: Callable[..., peers.Topics], seed: int) -> Row:
        topics, top_words = method(counts, 50, seed)
        found = scores.clustering_scores(test["label"].factorize()[0], topics)
        return {
            "NMI": found["nmi"],
            "Purity": found["purity"],
            "NPMI": scores.coherences(top_words, counts.words, counts.test).mean(),
            "Diversity": scores.diversity(top_words),
        }

    def ours(_: peers.Counts, num_topics: int, seed: int) -> peers.Topics:
        model = fit(training, seed, {"num_topics": num_topics, "vocabulary": words}, text="text")
        topics = model.predict(test)["predicted_topic"].to_numpy(int, na_value=-1)
        return topics, model._trained.topics.top_words()

    yield "keras_llda", True, partial(measure, ours)
    yield "LSA + k-means", False, partial(measure, peers.lsa_kmeans)
    yield "NMF on TF-IDF", False, partial(measure, peers.nmf)


def title_topics(folder: Path) -> Iterator[Method]:
    """arXiv, no labels, 40 topics"""
    training, test = read(folder, "arxiv", "train", "test")

    def nmi(topics: pd.Series) -> Row:
        truth = test["item_label"].factorize()[0]
        return {"NMI of titles": scores.clustering_scores(truth, topics)["nmi"]}

    def ours(seed: int) -> Row:
        model = fit(training, seed, {"num_topics": 40}, text="title", group_by="author")
        return nmi(model.predict_items(test)["predicted_topic"].to_numpy(int, na_value=-1))

    def lsa(joined: bool, seed: int) -> Row:
        texts = [part["title"] for part in (training, test)]
        if joined:
            texts = [part.groupby("author")["title"].agg(" ".join) for part in (training, test)]
        counts = peers.Counts(*texts, stop_words="english", min_df=3)
        topics = pd.Series(peers.lsa_kmeans(counts, 40, seed)[0], texts[1].index)
        return nmi(test["author"].map(topics) if joined else topics)

    yield "keras_llda", True, ours
    yield "LSA + k-means on titles", False, partial(lsa, False)
    yield "The same, on the author's joined titles", False, partial(lsa, True)


def photographs(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame, Callable]:
    """Also returns what makes the vectors of both splits with a network, for the peers."""
    splits = read(folder, "grocery", "train", "test")

    def vectors(name: str) -> list:
        backbone = load_backbone(name, "image")
        return [embed(backbone, split["image"])[0] for split in splits]

    return *splits, vectors


def boards(folder: Path) -> Iterator[Method]:
    """Grocery, labels of simulated boards"""
    training, test, vectors = photographs(folder)

    def accuracies(items: pd.Series, by_board: pd.Series) -> Row:
        truth = test.groupby("board")["board_label"].first()
        return {
            "Photographs, %": 100 * (items == test["item_label"]).mean(),
            "Boards, %": 100 * (by_board.reindex(truth.index) == truth).mean(),
        }

    def ours(settings: dict, seed: int) -> Row:
        model = fit(training, seed, settings, image="image", group_by="board", label="board_label")
        by_board = model.predict(test).set_index("board")["predicted_topic"]
        return accuracies(model.predict_items(test)["predicted_topic"], by_board)

    def regression(name: str, seed: int) -> Row:
        alone = peers.logistic_regression(*vectors(name), training["board_label"])
        return accuracies(*peers.pool(alone, test["board"]))

    for title, name in NETWORKS.items():
        yield f"keras_llda, {title}", True, partial(ours, {"encoder": name})
        yield (
            f"keras_llda, {title}, `--model mlp`",
            True,
            partial(ours, {"encoder": name, "model": "mlp"}),
        )
        yield f"{title} + logistic regression, pooled", False, partial(regression, name)


def board_topics(folder: Path) -> Iterator[Method]:
    """Grocery, simulated boards, no labels, 43 topics"""
    training, test, vectors = photographs(folder)

    def nmi(topics: pd.Series) -> Row:
        truth = test["item_label"].factorize()[0]
        return {"NMI of photographs": scores.clustering_scores(truth, topics)["nmi"]}

    def ours(name: str, seed: int) -> Row:
        settings = {"num_topics": 43, "encoder": name}
        model = fit(training, seed, settings, image="image", group_by="board")
        return nmi(model.predict_items(test)["predicted_topic"].to_numpy(int))

    def k_means(name: str, seed: int) -> Row:
        return nmi(peers.k_means(*vectors(name), 43, seed))

    for title, name in NETWORKS.items():
        yield f"keras_llda, {title}", True, partial(ours, name)
        yield f"{title} + k-means", False, partial(k_means, name)


def with_and_without_epochs(measure: Callable[..., Row], column: str, seed: int) -> Row:
    """Adds a column for the start, which shows what `model.fit` gains."""
    return measure(seed) | {
        column.replace(",", ", `epochs=0`,", 1): measure(seed, epochs=0)[column]
    }


def ordered_items(folder: Path, group: str) -> Iterator[Method]:
    training, test = read(folder, f"{group}s", "train", "test")

    def ours(columns: dict, seed: int, **settings: object) -> Row:
        model = fit(training, seed, settings, text="text", group_by=group, **columns)
        found = model.evaluate(test, item_label="item_label")
        return {
            "Alone, %": 100 * found["item_alone_accuracy"],
            "In context, %": 100 * found["item_accuracy"],
        }

    def svm(seed: int) -> Row:
        model = peers.Svm(training["text"], training["item_label"], 2, seed)
        is_right = model.scores(test["text"]).idxmax(axis=1) == test["item_label"]
        return {"Alone, %": 100 * is_right.mean()}

    by_items, order = {"item_label": "item_label"}, {"order_by": "position"}
    methods = {
        "keras_llda, item labels": partial(ours, by_items),
        "The same with `--order-by`": partial(ours, by_items | order),
        "The same with `--context paper`": partial(ours, by_items, context="paper"),
        "keras_llda, documents' labels only": partial(ours, {"label": f"{group}_label"}),
    }
    for name, measure in methods.items():
        yield name, True, partial(with_and_without_epochs, measure, "In context, %")
    yield "TF-IDF bigrams + LinearSVC, item labels", False, svm


def abstracts(folder: Path) -> Iterator[Method]:
    """Sentences of abstracts"""
    return ordered_items(folder, "abstract")


def dialogues(folder: Path) -> Iterator[Method]:
    """Turns of dialogues"""
    return ordered_items(folder, "dialogue")


def tags(folder: Path) -> Iterator[Method]:
    """NLU++, several labels a message"""
    training, test = read(folder, "tags", "train", "test")
    marks = MultiLabelBinarizer().fit([*training["labels"], *test["labels"]]).transform

    def f1(found: np.ndarray) -> Row:
        score = partial(f1_score, marks(test["labels"]), found, zero_division=0)
        return {"F1, micro": score(average="micro"), "F1, macro": score(average="macro")}

    def ours(seed: int, **settings: object) -> Row:
        model = fit(training, seed, settings, text="text", label="labels")
        return f1(marks(model.predict(test)["predicted_topics"]))

    def svm(has_vectors: bool, seed: int) -> Row:
        texts, vectors = [training["text"], test["text"]], None
        if has_vectors:
            vectors = [embed(load_backbone(MINILM, "text"), part)[0] for part in texts]
        return f1(peers.svm_sets(texts[0], marks(training["labels"]), texts[1], vectors))

    for name, measure in (("", ours), (" with all-MiniLM-L6-v2", partial(ours, encoder=MINILM))):
        yield f"keras_llda{name}", True, partial(with_and_without_epochs, measure, "F1, micro")
    yield "A LinearSVC a label, on words, pairs and characters", False, partial(svm, False)
    yield "The same with all-MiniLM-L6-v2's vector", False, partial(svm, True)


def joined(posts: pd.DataFrame) -> tuple[pd.Series, np.ndarray]:
    """Joins two or three posts of 50 to 600 words. Also returns each class's share of the words."""
    rng, posts = np.random.default_rng(0), posts.assign(words=posts["text"].str.split().str.len())
    posts = posts[posts["words"].between(50, 600)].sample(frac=1, random_state=0)
    texts = np.repeat(np.arange(len(posts)), rng.integers(2, 4, len(posts)))[: len(posts)]
    shares = pd.crosstab(texts, posts["label"], posts["words"], aggfunc="sum", normalize="index")
    return posts["text"].groupby(texts).agg("\n\n".join), shares.to_numpy()


def mixes(folder: Path) -> Iterator[Method]:
    """Joined posts, no labels, 20 topics"""
    posts, test_posts = read(folder, "newsgroups", "train", "test")
    (training, _), (test, shares) = joined(posts), joined(test_posts)
    counts = peers.Counts(training, test, stop_words="english", min_df=5, max_df=0.2)

    def error(proportions: np.ndarray) -> Row:
        errors = np.abs(shares[:, :, None] - proportions[:, None]).mean(axis=0)
        return {"Error, mean absolute": errors[linear_sum_assignment(errors)].mean()}

    def ours(texts: pd.Series, seed: int, **settings: object) -> Row:
        return error(fit(texts, seed, settings).transform(test))

    for name, texts in (
        ("keras_llda", training),
        ("keras_llda, fitted to single posts", posts["text"]),
    ):
        measure = partial(ours, texts)
        yield name, True, partial(with_and_without_epochs, measure, "Error, mean absolute")
    yield (
        "scikit-learn's LDA",
        False,
        lambda s: error(peers.sklearn_lda(counts, 20, s).infer(counts.test)),
    )
    yield "NMF on TF-IDF", False, lambda seed: error(peers.nmf_proportions(counts, 20, seed))


def speeches(folder: Path) -> Iterator[Method]:
    """State of the Union, no labels, 20 topics"""
    (table,) = read(folder, "speeches", "all")
    counts = peers.Counts(table["text"], table["text"], stop_words="english", min_df=5, max_df=0.7)

    def variety(proportions: np.ndarray) -> Row:
        return {"Topics, over 5% of the median speech": np.median((proportions > 0.05).sum(axis=1))}

    def ours(seed: int, **settings: object) -> Row:
        return variety(fit(table, seed, settings, text="text").transform(table))

    yield (
        "keras_llda",
        True,
        partial(with_and_without_epochs, ours, "Topics, over 5% of the median speech"),
    )
    yield (
        "scikit-learn's LDA",
        False,
        lambda s: variety(peers.sklearn_lda(counts, 20, s).infer(counts.test)),
    )
    yield "NMF on TF-IDF", False, lambda seed: variety(peers.nmf_proportions(counts, 20, seed))


TASKS = {
    task.__name__: task
    for task in (
        *(posts, authors, few_authors, post_topics, title_topics, boards, board_topics),
        *(abstracts, dialogues, tags, mixes, speeches),
    )
}


def run(task: Callable, arguments: argparse.Namespace, kept: pages.Rows) -> str:
    """Returns a Markdown table. Ours is the median over seeds; a peer runs once.

    Args:
        kept: The rows so far, for the methods that are not to run again.
    """
    table: pages.Rows = {}
    for name, is_ours, measure in task(arguments.folder):
        is_wanted = re.search(arguments.only, name) and (is_ours or not arguments.keep_peers)
        if not is_wanted and name in kept:
            table[name] = kept[name]
            continue
        rows = [measure(seed) for seed in range(arguments.seeds if is_ours else 1)]
        print(name, pd.DataFrame(rows).round(3).to_dict("list"), file=sys.stderr)
        medians = pd.DataFrame(rows).median()
        table[name] = {column: cell(column, value) for column, value in medians.items()}
    first_row = next(iter((kept or table).values()))
    return pages.as_table(task.__doc__, list(first_row), table)


def cell(column: str, value: float) -> str:
    return "" if pd.isna(value) else f"{value:.{1 if '%' in column else 3}f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds a folder for each data set")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--write", action="store_true", help="replace the tasks' rows in the docs")
    parser.add_argument("--keep-peers", action="store_true", help="take their rows from the docs")
    parser.add_argument("--only", default="", help="run just the methods that match this pattern")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", keras_llda.TopicWarning)
    for task in map(TASKS.get, arguments.tasks):
        table = run(task, arguments, pages.read_table(PAGE, task.__doc__))
        print(table, flush=True)
        if arguments.write:
            pages.write_table(PAGE, task.__doc__, table)


if __name__ == "__main__":
    main()
