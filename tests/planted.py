"""Tables of invented texts whose topics are known."""

import itertools

import numpy as np
import pandas as pd

NAMES = ("birds", "cars", "food", "music", "space", "trees", "water", "wine")
_SUFFIXES = ["".join(letters) for letters in itertools.product("abcdefgh", repeat=2)]


def words_of(topic, count=20):
    """Each word begins with two letters of its own, so no two share a stem."""
    return [f"{suffix}{topic}" for suffix in _SUFFIXES[:count]]


def planted(sizes=(30, 30, 30), items=4, length=5, signal=0.6, stray=0.1, seed=0):
    """Returns `author`, `text`, `label` and `item_label`, with `sizes[k]` authors of topic k.

    A word is its item's topic's with probability `signal`, and an item is off its author's topic
    with probability `stray`.
    """
    rng, names, rows = np.random.default_rng(seed), NAMES[: len(sizes)], []
    everything = [word for name in (*names, "any") for word in words_of(name)]
    for author, label in enumerate(rng.permutation(np.repeat(names, sizes)).tolist()):
        for _ in range(items):
            topic = str(rng.choice(names)) if rng.random() < stray else label
            own = rng.choice(words_of(topic), length)
            text = np.where(rng.random(length) < signal, own, rng.choice(everything, length))
            rows.append((f"a{seed}-{author}", " ".join(text), label, topic))
    return pd.DataFrame(rows, columns=["author", "text", "label", "item_label"])


def long_texts(sizes=(30, 30, 30), signal=0.4, seed=0):
    return planted(sizes, items=1, length=50, signal=signal, stray=0, seed=seed)[["text", "label"]]


def with_vectors(frame, noise=0.6, seed=0):
    centres = np.eye(len(NAMES))[[NAMES.index(name) for name in frame["item_label"]]]
    vectors = 100 + centres + noise * np.random.default_rng(seed).normal(size=centres.shape)
    return frame.assign(vector=list(vectors))


def few_labels(frame, each=2):
    """Keeps the labels of `each` authors a topic."""
    authors = frame.drop_duplicates("author").groupby("label").head(each)["author"]
    return frame.assign(label=frame["label"].where(frame["author"].isin(authors)))
