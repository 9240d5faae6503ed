"""The rows that deserve a look."""

import numpy as np
import pandas as pd
import pytest

import keras_llda
from keras_llda import InputError, TopicModel, TopicWarning
from keras_llda.analysis.coverage import choose_covering
from keras_llda.analysis.label_noise import LabelNoise
from keras_llda.procedure.reviewing import review
from tests.docs.support import messages
from tests.planted import NAMES, cycles, few_labels, planted, tagged, texts_of, with_vectors

NEXT = dict(zip(NAMES[:3], np.roll(NAMES[:3], -1).tolist(), strict=True))


def with_wrong_authors(frame, every=10):
    wrong = frame["author"].unique()[::every]
    labels = frame["label"].mask(frame["author"].isin(wrong), frame["label"].map(NEXT))
    return frame.assign(label=labels), set(wrong)


def lone_texts(each=60, topics=NAMES[:3], seed=0):
    labels = list(topics) * each
    return pd.DataFrame({"text": texts_of(labels, 6, 0.9, seed), "label": labels})


def rows_with(reason, found):
    return found[found["reason"] == reason]


@pytest.fixture(scope="module")
def lone_model():
    return TopicModel(epochs=0).fit(lone_texts(), text="text", label="label", verbose=False)


def test_the_noise_model_recovers_planted_confusions(rng):
    beliefs = rng.dirichlet([0.1] * 3, 20_000)
    true = (rng.random((20_000, 1)) > beliefs.cumsum(axis=1)).sum(axis=1)
    labels = np.where((true == 0) & (rng.random(20_000) < 0.2), 1, true)
    noise = LabelNoise.fit(beliefs, labels)
    expected = [[0.8, 0.2, 0], [0, 1, 0], [0, 0, 1]]
    np.testing.assert_allclose(noise.confusions, expected, atol=0.03)


def test_covering_takes_one_of_each_cluster_but_none_that_is_labelled_or_certain():
    points = np.repeat(np.eye(4, dtype=np.float32), [30, 20, 10, 5], axis=0)
    weights = np.repeat([1.0, 0.01, 1.0, 1.0], [30, 20, 10, 5])
    chosen = choose_covering(points, weights, labelled=points[:1], count=2)
    assert points[chosen].argmax(axis=1).tolist() == [2, 3]


def test_labels_that_the_model_has_memorised_are_doubted():
    clean = lone_texts()
    # A word of its own lets the model learn each text by heart.
    clean["text"] += [f" {'xyz'.join(chr(97 + int(d)) for d in f'{n:03}')}" for n in clean.index]
    frame = clean.assign(label=clean["label"].mask(clean.index % 10 == 0, clean["label"].map(NEXT)))
    frame = frame.set_axis(frame.index * 2 + 5)
    model = TopicModel(epochs=20).fit(frame, text="text", label="label", verbose=False)
    assert model.score(frame) > 0.97
    found = model.review(frame)
    assert list(found.columns) == ["text", "label", "reason", "suggestion"]
    assert set(found.index) == set(frame.index[::10])
    pd.testing.assert_frame_equal(found[["text", "label"]], frame.loc[found.index])
    assert (found["suggestion"].map(NEXT) == found["label"]).all()


def test_copies_do_not_vouch_for_each_other(lone_model):
    odd = " ".join([*texts_of(["birds"], 6, 1.0), "quux quuz corge grault garply waldo"])
    frame = pd.concat([lone_texts(), pd.DataFrame({"text": [odd] * 5, "label": "cars"})])
    assert lone_model.review(frame)["text"].tolist() == [odd] * 5


def test_a_clean_table_has_no_doubts(lone_model):
    assert lone_model.review(lone_texts(seed=1)).empty


def test_labels_that_the_texts_do_not_explain_are_not_doubted(rng):
    frame = lone_texts().assign(label=rng.choice(["no", "yes"], 180, p=[0.8, 0.2]))
    with pytest.warns(TopicWarning, match="guessing"):
        model = TopicModel(epochs=0).fit(frame, text="text", label="label", verbose=False)
    assert model.review(frame).empty


def test_the_model_judges_a_small_new_table(lone_model):
    frame = lone_texts(each=1, seed=2)
    frame.loc[0, "label"] = "food"
    found = lone_model.review(frame)
    assert found["suggestion"].to_dict() == {0: "birds"}


def test_the_model_judges_the_only_label_of_a_class(lone_model):
    frame = lone_texts(topics=NAMES[:2], seed=2)
    frame.loc[0, "label"] = "food"
    assert lone_model.review(frame)["suggestion"].to_dict() == {0: "birds"}


def test_a_renamed_topic_is_suggested_as_the_table_spells_it(planted_model, tmp_path):
    planted_model.save(tmp_path / "model")
    model = keras_llda.load(tmp_path / "model")
    model.rename({"birds": "Ornithology"})
    frame, wrong = with_wrong_authors(planted(seed=1, stray=0, signal=0.9))
    found = model.review(frame)
    assert set(found["author"]) == wrong
    assert len(found) == 4 * len(wrong)
    assert (found["suggestion"] == found["item_label"]).all()


def test_files_larger_than_the_sample_are_checked_whole(planted_model, scatter):
    frame, wrong = with_wrong_authors(planted(seed=1, stray=0, signal=0.9))
    folder, shuffled = scatter(frame)
    found = planted_model.review(folder)
    assert set(found["author"]) == wrong
    assert found["text"].tolist() == shuffled["text"][found.index].tolist()

    reader = planted_model._reader()
    with reader.parts(reader.source(folder)) as parts:
        doubts, *_ = review(reader, planted_model._trained, parts, reader.columns, 0, 0, False)
    assert not doubts.is_complete
    assert set() < set(shuffled["author"][doubts.documents.index]) < wrong


def test_label_next_takes_whole_unlabelled_documents(planted_model):
    frame = few_labels(planted(seed=1))
    found = rows_with("label_next", planted_model.review(frame, count=7))
    assert found.groupby("author").size().tolist() == [4] * 7
    assert found["label"].isna().all()
    assert set(found["suggestion"]) <= set(NAMES)


def test_label_next_prefers_mixed_texts_and_skips_empty_ones(lone_model):
    pairs = zip(texts_of(["birds"] * 5, 3, 1.0), texts_of(["cars"] * 5, 3, 1.0), strict=True)
    texts = [*lone_texts(seed=3)["text"], "", *map(" ".join, pairs)]
    assert (rows_with("label_next", lone_model.review(texts, count=3)).index > 180).all()
    assert len(lone_model.review(texts, count=1000)) == 185


def test_a_new_subject_is_novel_and_has_a_name(lone_model):
    frame = pd.concat([lone_texts(seed=4), lone_texts(30, ["wine"])], ignore_index=True)
    found = rows_with("novel", lone_model.review(frame[["text"]]))
    assert (found.index >= 180).sum() >= max(20, 0.9 * len(found))
    assert found["suggestion"].str.strip().astype(bool).all()


def test_a_bad_count_is_refused(lone_model):
    with pytest.raises(InputError, match="count must be"):
        lone_model.review(lone_texts(), count=-1)


@pytest.mark.slow
def test_items_are_judged_in_their_context():
    frame = cycles(120, signal=0.9)
    wrong = frame.index[3::41]
    frame.loc[wrong, "item_label"] = frame["item_label"].map(NEXT)
    columns = {"group_by": "author", "order_by": "position", "item_label": "item_label"}
    found = TopicModel(epochs=0).fit(frame, text="text", **columns, verbose=False).review(frame)
    assert set(found.index) <= set(wrong)
    assert len(found) >= 0.9 * len(wrong)
    assert (found["suggestion"].map(NEXT) == found["item_label"]).all()


@pytest.mark.slow
def test_both_kinds_of_label_get_their_own_suggestion(planted_model):
    frame, wrong = with_wrong_authors(planted(seed=1, stray=0, signal=1.0, length=8))
    frame.loc[5, "item_label"] = NEXT[frame.loc[5, "item_label"]]
    found = planted_model.review(frame, item_label="item_label")
    assert set(found.dropna(subset="suggestion")["author"]) == wrong
    assert found["item_suggestion"].dropna().index.tolist() == [5]


@pytest.mark.slow
def test_a_missing_label_and_a_needless_one_are_found_in_sets():
    clean = tagged(400)
    pairs = clean.index[clean["labels"].map(len) == 2][:16]
    frame = clean.copy()
    for row in pairs[:8]:
        frame.at[row, "labels"] = clean["labels"][row][:1]
    for row in pairs[8:]:
        frame.at[row, "labels"] = sorted({*clean["labels"][row], *NAMES[:3]})[:4]
    found = TopicModel().fit(frame, text="text", label="labels", verbose=False).review(frame)
    is_mended = found["suggestion"] == clean["labels"][found.index]
    assert is_mended.sum() >= 12
    assert len(found) <= 18


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "columns"),
    [
        ({"model": "mlp"}, {"text": "text", "group_by": "author", "label": "label"}),
        ({"model": "variational-lda", "num_topics": 3}, {"text": "text"}),
        ({"num_topics": 3}, {"text": "text", "group_by": "author"}),
        ({}, {"vector": "vector", "group_by": "author", "label": "label"}),
        ({"split": "sentences"}, {"text": "text", "label": "label"}),
    ],
)
def test_every_kind_of_model_reviews(settings, columns):
    clean = with_vectors(planted(stray=0, signal=1.0), noise=0.2)
    frame, wrong = with_wrong_authors(clean)
    frame.loc[frame["author"].isin(frame["author"].unique()[1::10]), "label"] = None
    model = TopicModel(epochs=1, **settings).fit(frame, **columns, verbose=False)
    found = model.review(frame, label="label", count=5)
    assert set(rows_with("wrong_label", found)["author"]) == wrong
    assert len(rows_with("label_next", found)) == (20 if "group_by" in columns else 5)


@pytest.mark.filterwarnings("ignore::keras_llda.TopicWarning")
def test_texts_whose_words_a_topic_knows_well_are_not_novel():
    table = messages([70, 60, 55, 50, 45, 40, 0], seed=0)[["message"]]
    model = TopicModel(num_topics=6).fit(table, text="message", verbose=False)
    assert model.review(table, count=0).empty
