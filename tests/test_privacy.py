"""What is stored holds no training text, no path, and no term of a single document."""

import io
import pickle
import zipfile
from pathlib import Path

import keras
import pandas as pd
import pytest
import tensorflow as tf

import keras_llda
from keras_llda import Corpus, InputError, LogisticLDA, TopicModel, TopicWarning
from keras_llda.cli.main import main
from keras_llda.encoders import WordEncoder
from tests.marks import slow
from tests.planted import planted, words_of

WORD, CARD, PASSWORD = "qzvxkplmwtr", "4000123412341234", "hunter77"
SECRETS = WORD, WORD[:5], CARD, PASSWORD


def with_secrets(sizes=(20, 20, 20), seed=0):
    """One author of cars has them in every text."""
    frame = planted(sizes, seed=seed)
    own = frame["author"] == frame.loc[frame["label"] == "cars", "author"].iloc[0]
    return frame.assign(text=frame["text"].mask(own, frame["text"] + f" {WORD} {CARD} {PASSWORD}"))


def unpacked(content):
    """Yields a file's bytes, and those of all that is zipped in it."""
    yield content
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                yield from unpacked(archive.read(name))


def readable(folder, strings):
    files = [path for path in folder.rglob("*") if path.is_file()]
    contents = [part for path in files for part in unpacked(path.read_bytes())]
    return [text for text in strings if any(text.encode() in part for part in contents)]


def store(model, folder):
    model.save(folder / "model")
    model.export(folder / "export")
    (folder / "pickle").write_bytes(pickle.dumps(model))
    return folder


@pytest.fixture(scope="module")
def model():
    frame = with_secrets().groupby("author").agg({"text": " ".join, "label": "first"})
    return TopicModel(epochs=0).fit(frame, text="text", label="label", verbose=False)


def test_a_rare_word_is_unreadable_and_still_evidence(model, tmp_path):
    examples = [text for own in model.topics()["examples"] for text in own]
    assert len(examples) == 9
    assert readable(store(model, tmp_path), [*SECRETS, *examples, "aacars"]) == ["aacars"]
    loaded = keras_llda.load(tmp_path / "model")
    assert loaded.predict([WORD, CARD, PASSWORD])["predicted_topic"].tolist() == ["cars", "", ""]
    assert loaded.predict_items([f"{WORD.upper()} {CARD}"])["word"].tolist() == [WORD]
    served = tf.saved_model.load(tmp_path / "export").signatures["serving_default"]
    answer = served(items=tf.constant([[f"{WORD} {CARD}"]]))
    assert answer["item_word"].numpy().tolist() == [[WORD.encode()]]
    assert answer["document_topic"].numpy().tolist() == [b"cars"]


@pytest.mark.parametrize("label", [slow("label"), None])
def test_nor_can_what_one_of_a_few_authors_repeats_be_read(label, tmp_path):
    model = TopicModel(num_topics=3, epochs=0)
    model.fit(with_secrets((5, 5, 5)), text="text", group_by="author", label=label, verbose=False)
    assert readable(store(model, tmp_path), SECRETS) == []


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["logistic-lda", "variational-lda"])
def test_a_copy_of_a_text_is_no_second_document(kind, tmp_path):
    texts = with_secrets().groupby("author")["text"].agg(" ".join).tolist()
    model = TopicModel(num_topics=3, model=kind, epochs=1).fit(texts * 2, verbose=False)
    assert readable(store(model, tmp_path), SECRETS) == []


def test_the_gaps_of_a_template_are_hidden_in_its_surplus_copies_too(tmp_path, rng):
    cards = [str(number) for number in rng.integers(10**15, 10**16, 60)]
    notices = [f"Dear customer your payment with the card {n} has been received" for n in cards]
    frame = pd.concat([planted(items=1), pd.DataFrame({"text": notices})])
    model = TopicModel(epochs=0, unlabelled_weight=0.2)
    with pytest.warns(TopicWarning, match="of 150 texts are copies"):
        model.fit(frame, text="text", label="label", verbose=False)
    assert readable(store(model, tmp_path), [*cards, "customer"]) == ["customer"]


def test_a_text_without_spaces_cannot_be_pieced_together_from_its_pairs():
    frame = pd.concat([planted(), pd.DataFrame({"text": ["蓝色大象"], "label": ["cars"]})])
    model = TopicModel(epochs=0).fit(frame, text="text", label="label", verbose=False)
    assert sorted(model.predict_items(["蓝色大象"])["word"]) == sorted("蓝色大象")


def test_further_training_hides_its_own_and_shows_what_has_become_common(model, tmp_path):
    texts = [f"{word} {WORD}" for word in words_of("cars", 6)] + ["aafood vkrtzopl 99887766"]
    further = pickle.loads(pickle.dumps(model))
    further.partial_fit(texts, ["cars"] * 6 + ["food"], verbose=False)
    assert readable(store(further, tmp_path), [WORD, "vkrtzopl", "99887766"]) == [WORD]
    assert further.predict(["vkrtzopl"])["predicted_topic"][0] == "food"


def test_plain_keras_hides_them_too_unless_they_are_the_users_vocabulary(tmp_path):
    frame = with_secrets()
    corpus = Corpus.from_rows(frame["text"], frame["author"], frame["label"].factorize()[0])
    LogisticLDA(WordEncoder.from_corpus(corpus, 3), 3).save(tmp_path / "model.keras")
    assert readable(tmp_path, SECRETS) == []
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded(tf.constant([[WORD]]))["item_weights"].shape == (1, 1)
    given = WordEncoder.from_corpus(corpus, 3, vocabulary=[WORD, "aacars"])
    assert sorted(given.terms) == ["aacars", WORD]


def test_examples_come_from_a_table_or_are_kept_on_request(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = planted()
    frame.to_csv("posts.csv", index=False)
    train = "train posts.csv --text text --group-by author --label label --epochs 0 --output"
    assert main([*train.split(), "plain"]) == main([*train.split(), "kept", "--keep-examples"]) == 0
    plain, kept = keras_llda.load("plain"), keras_llda.load("kept").topics()["examples"].tolist()
    assert plain.topics()["examples"].tolist() == [[], [], []]
    assert [len(own) for own in kept] == [3, 3, 3]
    assert plain.topics(table=frame)["examples"].tolist() == kept
    new = pd.DataFrame({"author": [1], "text": ["aacars abcars"]})
    assert plain.topics(table=new)["examples"].tolist() == [[], ["aacars abcars"], []]
    capsys.readouterr()
    assert main(["topics", "plain", "posts.csv"]) == 0
    assert kept[1][0] in capsys.readouterr().out


@pytest.mark.parametrize("is_bare", [False, slow(True)])
def test_the_path_of_an_encoder_is_not_stored(tmp_path, monkeypatch, is_bare):
    monkeypatch.chdir(tmp_path)
    vectors = Path("" if is_bare else tmp_path, "secret-project.txt")
    vectors.write_text("aacars 1 0\naafood 0 1\naabirds 1 1\n")
    model = TopicModel(encoder=vectors, epochs=0)
    assert pickle.loads(pickle.dumps(model)).encoder == vectors
    model.fit(planted(), text="text", label="item_label", verbose=False)
    (tmp_path / "stored").mkdir()
    assert readable(store(model, tmp_path / "stored"), ["secret-project", str(tmp_path)]) == []
    loaded = keras_llda.load(tmp_path / "stored" / "model")
    assert loaded.partial_fit(planted(seed=1), verbose=False) is loaded
    with pytest.raises(InputError, match="set encoder to that path again"):
        loaded.fit(planted(), text="text")
