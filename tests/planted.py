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


def texts_of(topics, length=5, signal=0.6, seed=0):
    """A text for each of `topics`, whose words are that topic's with probability `signal`."""
    rng = np.random.default_rng(seed)
    everything = [word for name in (*sorted(set(topics)), "any") for word in words_of(name)]
    own = np.array([rng.choice(words_of(topic), length) for topic in topics])
    words = np.where(rng.random(own.shape) < signal, own, rng.choice(everything, own.shape))
    return [" ".join(text) for text in words]


def cycles(documents=80, items=6, signal=0.35, seed=0):
    """Topics follow each other in a fixed cycle, from a random start, so only order helps."""
    starts = np.random.default_rng(seed).integers(3, size=documents)
    author, position = np.divmod(np.arange(documents * items), items)
    topics = np.array(NAMES)[(starts[author] + position) % 3].tolist()
    text = texts_of(topics, signal=signal, seed=seed)
    return pd.DataFrame(
        {"author": author, "position": position, "text": text, "item_label": topics}
    )


def essays(count=40, sentences=60, seed=0):
    """Texts of runs of sentences on two of four topics, and each one's true proportions."""
    rng, texts, shares = np.random.default_rng(seed), [], np.zeros((count, 4))
    for number in range(count):
        pair, first = rng.choice(4, 2, replace=False), rng.integers(15, sentences - 15)
        shares[number, pair] = first / sentences, 1 - first / sentences
        topics = np.repeat(np.array(NAMES)[pair], [first, sentences - first]).tolist()
        parts = texts_of(topics, length=8, signal=0.9, seed=seed * count + number)
        texts.append(" ".join(f"{part.capitalize()}." for part in parts))
    return pd.DataFrame({"text": texts}), shares


def tagged(count=240, seed=0):
    """Each text has one to three labels, two words for each of them, and three of none."""
    rng, rows = np.random.default_rng(seed), []
    for _ in range(count):
        labels = sorted(rng.choice(NAMES[:5], rng.integers(1, 4), replace=False).tolist())
        words = [rng.choice(words_of(name, 4)) for name in (*labels, *labels, *["any"] * 3)]
        rows.append((" ".join(rng.permutation(words)), labels))
    return pd.DataFrame(rows, columns=["text", "labels"])
