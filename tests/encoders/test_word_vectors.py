import gzip

import numpy as np
import pytest

from keras_llda import InputError, TopicModel
from keras_llda.encoders import read_word_vectors
from tests.marks import slow
from tests.planted import NAMES, planted, words_of

LINES = "The 1 2\nthe 3 4\n, 0 0\nNew York 9 9\nStraße 5 6e-1 \n\nrare 7 8\nother 1 1\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", LINES.encode()),
        ("fasttext.vec", ("8 2\n" + LINES).replace("\n", "\r\n").encode()),
        ("word2vec.txt.gz", gzip.compress(("\ufeff8 2\n" + LINES).encode(), mtime=0)),
    ],
)
def test_each_format_gives_the_same_vectors(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    found = read_word_vectors(tmp_path / name, ["rare", "new", "strasse", "absent"], most_common=2)
    assert {word: vector.tolist() for word, vector in found.items()} == {
        "the": [1, 2],
        "strasse": pytest.approx([5, 0.6]),
        "rare": [7, 8],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a 1 2\nrare 1\n", "line 2 is not a word followed"),
        (b"a 1 2\nrare 1 nan\n", "line 2 is not a word followed"),
        (b"1 2\nrare \x00\x00\x80?\x00\x00\x80?\n", "not in a binary one"),
        (b"a 1 2\n", "for no word of the texts"),
        (None, "no file"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    if content:
        (tmp_path / "vectors.txt").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_word_vectors(tmp_path / "vectors.txt", ["rare"])


@pytest.mark.parametrize(
    "settings", [{"epochs": 1}, slow({"start": "random", "hidden_units": [32], "epochs": 25})]
)
def test_words_that_training_never_saw_follow_their_neighbours(tmp_path, settings):
    rng, names = np.random.default_rng(0), NAMES[:3]
    lines = [
        f"{prefix}{word} {' '.join(map(str, np.eye(8)[topic] + rng.normal(0, 0.2, 8)))}\n"
        for topic, name in enumerate(names)
        for word in words_of(name)
        for prefix in ("", "un")
    ]
    (tmp_path / "vectors.txt").write_text("".join(lines))
    test = planted(seed=1)
    test["text"] = "un" + test["text"].str.replace(" ", " un")
    columns = {"text": "text", "group_by": "author", "label": "label"}
    model = TopicModel(encoder=tmp_path / "vectors.txt", **settings).fit(
        planted((10,) * 3), **columns
    )
    assert model.evaluate(test)["document_accuracy"] > 0.85
