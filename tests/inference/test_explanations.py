import itertools
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.special import logit

import keras_llda
from keras_llda import InputError, TopicModel
from keras_llda.cli.main import main
from keras_llda.inference import pieces
from keras_llda.inference.explanations import COLUMNS, explain_documents
from keras_llda.inference.odds import log_odds
from keras_llda.tables import chunking
from tests.formats import make
from tests.marks import first_quick, slow
from tests.planted import planted, tagged, with_vectors, words_of
from tests.table_files import read_table
from tests.test_own_encoders import bag_of_words

STORED = Path(make.__file__).parent
NEW = planted((3, 3, 3), seed=1)
pytestmark = pytest.mark.filterwarnings("ignore:.*have no topic")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("KERAS_LLDA_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def lone():
    """It is unsure, so that the tests can take log odds from its probabilities."""
    table = planted(items=2, signal=0.4)
    table.loc[table["item_label"].eq("cars").idxmax(), "text"] += " zeppelin"
    return TopicModel(epochs=0).fit(table, text="text", label="item_label", verbose=False)


def names(reasons, key="word"):
    return [reason[key] for reason in reasons]


def odds(model, table, topic):
    return logit(model.predict(table, distribution=True)[f"probability_{topic}"].to_numpy(float))


@pytest.mark.parametrize("count", [2, 3])
def test_the_weightiest_words_share_the_log_odds_that_the_answer_loses(lone, count):
    words = words_of("cars", count)
    orders = list(itertools.permutations(words))
    rests = [sorted(order[start:]) for order in orders for start in range(count + 1)]
    texts = [" ".join([*rest, "aafood"]) for rest in rests]
    losses = -np.diff(odds(lone, texts, "cars").reshape(len(orders), -1))
    found = lone.predict([texts[0].upper()], explain=True).iloc[0]
    weights = {reason["word"]: reason["weight"] for reason in found["words_for"]}
    for word in words:
        expected = losses[np.array(orders) == word].mean()
        assert weights[word.upper()] == pytest.approx(expected, rel=0.01)


def test_a_word_against(lone):
    texts = ["aacars AAfood abcars accars, aafood! adcars", "aacars abcars accars adcars"]
    whole, without = odds(lone, texts, "cars")
    expected = [{"word": "AAfood", "weight": pytest.approx(whole - without, rel=0.01)}]
    assert lone.predict(texts, explain=True)["words_against"][0] == expected


def test_log_odds_outlast_a_probability_of_one(lone):
    logits = np.array([[300.0, 0.0, 0.0], [200.0, 0.0, 0.0]], np.float32)
    found = log_odds(lone.network, logits, np.zeros(2, int))
    assert found == pytest.approx([300 - np.log(2), 200 - np.log(2)])


def test_hashed_words_and_word_parts_show_as_written_but_markup_does_not(lone):
    assert "zeppelin" not in lone.network.encoder.terms
    found = lone.predict(["Zeppelin", '<b class="aafood">AAcarss</b>', "", "?"], explain=True)
    assert found["words_for"].map(names).tolist() == [["Zeppelin"], ["AAcarss"], [], []]
    assert found["words_against"].tolist() == [[]] * 4


def test_a_long_text_is_read_a_bounded_number_of_times(lone, monkeypatch):
    read, logits = [], pieces.Words._logits
    monkeypatch.setattr(
        pieces.Words,
        "_logits",
        lambda self, texts, sizes: read.extend(texts) or logits(self, texts, sizes),
    )
    words = [*words_of("any"), *words_of("cars") * 3, "aafood"]
    text = " ".join(np.random.default_rng(0).permutation(words))
    found = lone.predict([text], explain=True).iloc[0]
    assert len(found["words_for"]) >= 3
    assert set(names(found["words_for"])) <= set(words_of("cars"))
    assert "aafood" in names(found["words_against"])
    assert sum(map(len, read)) < 40 * len(text)


def test_a_documents_items(planted_model):
    texts = ["aacars adcars", "aafood abfood", "abcars accars", "aabirds"]
    table = pd.DataFrame({"author": ["a", "a", "a", "b"], "text": texts}).iloc[[3, 0, 1, 2]]
    found = planted_model.predict(table, explain=True).iloc[1]
    whole, without = (odds(planted_model, rows, "cars")[1] for rows in (table, table.drop(0)))
    weight = pytest.approx(whole - without, rel=0.01)
    assert found["items_for"][0] == {"row": 2, "item": "aacars adcars", "weight": weight}
    assert names(found["items_against"], "row") == [3]
    assert names(found["words_against"])[0] == "aafood"


def test_the_few_items_against_a_large_document_are_found(planted_model):
    texts = ["aacars abcars"] * 50 + ["aafood abfood"] + ["accars"] * 50
    found = planted_model.predict({"author": ["a"] * 101, "text": texts}, explain=True)
    assert names(found["items_against"][0], "row")[0] == 51


def test_what_its_document_added_to_an_item(planted_model):
    texts = ["aacars abcars", "aabirds", "accars adcars", "aaany"]
    table = pd.DataFrame({"author": ["a", "b", "a", "a"], "text": texts})
    found = planted_model.predict_items(table, explain=True)
    assert found["predicted_topic"].tolist() == ["cars", "birds", "cars", "cars"]
    alone = odds(planted_model, table.assign(author=range(4)), "cars")[3]
    added = logit(float(found["predicted_probability"][3])) - alone
    assert found["context_weight"][3] == pytest.approx(added, abs=0.01)
    assert found["context_weight"][1] == 0
    assert sorted(names(found["words_for"][2])) == ["accars", "adcars"]


def test_some_documents_of_a_corpus_and_small_batches(planted_model, monkeypatch):
    expected = planted_model.predict(NEW, explain=True).iloc[[5, 2]]
    monkeypatch.setattr(pieces, "_COST_A_BATCH", 500)
    reader = planted_model._reader()
    corpus = reader.corpus(NEW)
    answers = keras_llda.predict(reader.network, corpus)
    cells = explain_documents(reader, corpus, answers, np.array([5, 2]))
    assert_same_reasons(pd.DataFrame(cells), expected)


def assert_same_reasons(found, expected):
    for name in expected.columns.intersection(COLUMNS):
        flat = [
            pd.json_normalize(table[name].explode().dropna().tolist())
            if table[name].dtype == object
            else table[[name]]
            for table in (found, expected)
        ]
        pd.testing.assert_frame_equal(*flat, rtol=0.02, atol=2e-3, check_like=True)


@pytest.mark.parametrize("level", ["documents", slow("items")])
def test_scattered_groups_give_what_a_frame_does(
    planted_model, scatter, tmp_path, monkeypatch, level
):
    folder, frame = scatter(NEW)
    monkeypatch.setattr(chunking, "CHUNK_ROWS", 16)
    path = tmp_path / "out.parquet"
    planted_model.predict_to_file(folder, path, level=level, explain=True, verbose=False)
    predict = planted_model.predict if level == "documents" else planted_model.predict_items
    assert_same_reasons(pd.read_parquet(path), predict(frame, explain=True))


def test_files_have_lists_or_prose(lone, tmp_path, monkeypatch):
    monkeypatch.setattr(chunking, "CHUNK_ROWS", 1)  # The first chunk has no reason at all.
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"id": [1, 2], "text": ["", "aacars abcars"]})
    table.to_csv("new.csv", index=False)
    first, second = reasons = lone.predict(table, explain=True)["words_for"][1]
    for name in ("out.parquet", "out.jsonl", "out.xlsx"):
        lone.predict_to_file("new.csv", name, explain=True, verbose=False)
    lone.save("model")
    assert main(["predict", "model", "new.csv", "--explain", "--output", "out.csv"]) == 0
    assert pd.read_parquet("out.parquet")["words_for"].map(list).tolist() == [[], reasons]
    assert json.loads(Path("out.jsonl").read_text().splitlines()[1])["words_for"] == reasons
    prose = f"{first['word']} (+{first['weight']:g}); {second['word']} (+{second['weight']:g})"
    assert [read_table(name)["words_for"][1] for name in ("out.csv", "out.xlsx")] == [prose] * 2


def test_a_workbook_has_its_topics_and_trains_a_model(lone, tmp_path):
    path, table = tmp_path / "out.xlsx", planted((8, 4), stray=0, signal=1)
    lone.predict_to_file(table, path, verbose=False)
    book = openpyxl.load_workbook(path)
    assert book.sheetnames == ["Predictions", "Topics"]
    topics = pd.read_excel(path, "Topics", engine="openpyxl").set_index("name")
    assert topics["rows"].to_dict() == {"birds": 32, "cars": 16, "food": 0}
    assert topics.loc["cars", "share"] == pytest.approx(1 / 3)
    assert topics.loc["cars", "words"].split(", ")[0] in words_of("cars")
    again = TopicModel(epochs=0).fit(path, text="text", label="predicted_name", verbose=False)
    assert again.topics()["topic"].tolist() == ["birds", "cars"]


def test_merged_topics_are_one_answer(lone):
    merged = lone.rename({"birds": "both", "cars": "both"})
    found = merged.predict(["aacars aabirds aafood"], explain=True).iloc[0]
    assert sorted(names(found["words_for"])) == ["aabirds", "aacars"]
    assert names(found["words_against"]) == ["aafood"]


@pytest.mark.slow
def test_each_of_several_labels_has_its_words(tmp_path):
    model = TopicModel().fit(tagged(), text="text", label="labels", verbose=False)
    texts = ["aacars abcars aaany aafood abfood"]
    reasons = model.predict(texts, explain=True)["words_for"][0]
    for topic in ("cars", "food"):
        own = [reason for reason in reasons if reason["topic"] == topic]
        assert sorted(names(own[:2])) == words_of(topic, 2)
    model.predict_to_file(texts, tmp_path / "out.xlsx", explain=True, verbose=False)
    assert " for food)" in read_table(tmp_path / "out.xlsx")["words_for"][0]
    assert pd.read_excel(tmp_path / "out.xlsx", "Topics", engine="openpyxl")["rows"].tolist() == [
        0,
        1,
        1,
        0,
        0,
    ]


@pytest.mark.slow
def test_an_own_encoder(rng):
    model = TopicModel(encoder=bag_of_words(), epochs=0)
    model.fit(planted(), text="text", label="item_label", verbose=False)
    found = model.predict(["aacars abcars accars aafood"], explain=True).iloc[0]
    assert sorted(names(found["words_for"])) == words_of("cars", 3)


@pytest.mark.slow
def test_lone_vectors_are_refused():
    table = with_vectors(planted())
    model = TopicModel(epochs=0).fit(table, vector="vector", label="item_label", verbose=False)
    with pytest.raises(InputError, match="each vector or image whole"):
        model.predict(table, explain=True)


@pytest.mark.parametrize(
    "folder",
    first_quick([f"1/{kind}" for kind in make.FOLDERS] + [f"2/{k}" for k in make.LATER_FOLDERS]),
)
def test_every_kind_of_model_is_explained_and_keeps_its_answers(folder, tmp_path):
    model = keras_llda.load(STORED / folder)
    table = pd.read_parquet((STORED / folder).with_name("test.parquet"))
    for level, predict in (("documents", model.predict), ("items", model.predict_items)):
        plain, explained = predict(table), predict(table, explain=True)
        pd.testing.assert_frame_equal(explained[plain.columns], plain, check_exact=True)
        added = explained.drop(columns=plain.columns)
        assert added.columns.isin(COLUMNS).all()
        assert ("context_weight" in added) == (level == "items")
        assert len(added.columns)
        for _, cells in added.filter(like="_for").items():
            assert cells.map(bool).any()
        model.predict_to_file(table, tmp_path / "a.csv", level=level, explain=True, verbose=False)
