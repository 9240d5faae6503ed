import copy
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import keras_llda
from keras_llda import InputError, TopicModel, TopicWarning
from keras_llda.analysis import sample, shares
from keras_llda.analysis.novel import find_candidates
from keras_llda.cli.main import main
from tests.new_encoder import Centroids
from tests.planted import planted, with_vectors

FORMATS = Path(__file__).parents[1] / "formats"


def table(*sizes, seed):
    return planted(sizes, stray=0, signal=0.8, seed=seed)


def flagged(rows):
    rows = rows[rows["status"] != "unchanged"]
    return dict(zip(rows["name"], rows["status"], strict=True))


def test_a_topic_that_one_table_lacks_is_new_or_gone(planted_model):
    rows = planted_model.compare(table(40, 40, 0, seed=1), table(0, 40, 40, seed=2))
    assert flagged(rows) == {"food": "new", "birds": "gone"}
    np.testing.assert_allclose(rows[["before", "after"]], [[0, 0.5], [0.5, 0], [0.5, 0.5]])


@pytest.mark.filterwarnings("ignore:.*have no topic")
def test_a_class_without_a_topic_is_a_named_candidate(planted_model):
    before, after = table(40, 40, 40, seed=1), table(40, 40, 40, 30, seed=2)
    for tables, status in (((before, after), "new"), ((after, before), "gone")):
        [row] = planted_model.compare(*tables).query("status != 'unchanged'").to_dict("records")
        assert (row["status"], row["topic"]) == (status, "")
        assert "music" in row["name"]
        assert "music" in row["examples"][0]
        assert abs(row["change"]) == pytest.approx(0.2, abs=0.03)


def test_copies_change_the_shares_and_no_status(planted_model):
    before, after = table(40, 40, 40, seed=1), table(40, 40, 40, seed=2)
    copies = after.iloc[[0] * 600].assign(author=[f"bot {n}" for n in range(600)])
    rows = planted_model.compare(before, pd.concat([after, copies]))
    assert not flagged(rows)
    assert rows["change"].max() > 0.3


def sampled(model, frame):
    documents = sample.Sample()
    for part in model._parts(frame, verbose=False):
        documents.add(part)
    return documents


def test_novel_documents_are_grouped_and_ordinary_ones_are_not(planted_model):
    assert not find_candidates(sampled(planted_model, planted((60, 60, 60), seed=3)))
    frame = planted((60, 60, 60, 30), seed=3)
    [(name, documents)] = find_candidates(sampled(planted_model, frame))
    assert "music" in name
    assert (frame["label"][documents["row"]] == "music").sum() >= max(25, 0.7 * len(documents))


def test_strange_words_tell_a_new_subject_from_a_hard_topic(planted_model):
    frame = planted((60, 30, 60, 30), seed=3)
    found = sampled(planted_model, frame)
    labels = frame["label"].to_numpy()[found.documents["row"]]
    found.documents["novelty"] = np.where(np.isin(labels, ["cars", "music"]), 0.8, 0.4)
    [(name, _)] = find_candidates(found)
    assert "music" in name


@pytest.mark.filterwarnings("ignore:.*have no topic")
def test_files_in_parts_give_what_a_frame_does(planted_model, scatter, monkeypatch):
    monkeypatch.setattr(sample, "MOST_DOCUMENTS", 100)
    before, after = table(40, 40, 40, seed=1), table(60, 30, 30, 40, seed=2)
    after = pd.concat([after, after[:40].assign(author=lambda t: t["author"] + " again")])
    (first, before), (second, after) = scatter(before, "a"), scatter(after, "b")
    from_files = planted_model.compare(first, second)
    assert "new" in flagged(from_files).values()
    pd.testing.assert_frame_equal(from_files, planted_model.compare(before, after))
    found = [planted_model.shares(own, "label") for own in (second, after)]
    pd.testing.assert_frame_equal(*found)


def test_shares_by_a_column_that_varies_within_documents(planted_model):
    frame = table(20, 20, 20, seed=1)
    frame["party"] = np.resize(["Whig", "whig ", "Tory", None], len(frame))
    frame.loc[0, "party"] = "Lone"
    rows = planted_model.shares(frame, "party")
    groups = rows.drop_duplicates("group")[["group", "rows", "documents"]].to_numpy().tolist()
    assert groups == [["whig", 119, 60], ["Tory", 60, 60], ["Lone", 1, 1], ["", 60, 60]]
    topics = planted_model.predict_items(frame).query("party == 'Tory'")["predicted_topic"]
    expected = topics.value_counts(normalize=True).sort_index()
    np.testing.assert_allclose(rows.query("group == 'Tory'")["share"], expected)
    widths = (rows["high"] - rows["low"]).groupby(rows["group"]).mean()
    assert widths["whig"] == pytest.approx(widths["Tory"], rel=0.05)  # twice the rows
    assert widths["Lone"] > 0.9


def test_a_row_is_in_each_group_of_its_list(planted_model):
    frame = table(4, 4, 4, seed=1).assign(tags=[["a", "b"], ["a"], []] * 16)
    rows = planted_model.shares(frame, "tags").drop_duplicates("group")
    assert rows[["group", "rows"]].to_numpy().tolist() == [["a", 32], ["b", 16], ["", 16]]


def test_refusals(planted_model, monkeypatch):
    frame = table(4, 4, 4, seed=1)
    monkeypatch.setattr(shares, "MOST_GROUPS", 5)
    with pytest.raises(InputError, match="more than 5 different values"):
        planted_model.shares(frame, "author")
    with pytest.raises(InputError, match="party"):
        planted_model.shares(frame, "party")
    with pytest.raises(InputError, match="two tables"):
        planted_model.compare(frame)
    with pytest.raises(InputError, match="only empty rows"):
        planted_model.compare(frame, frame.assign(text=""))


def test_rows_without_a_topic_are_noted(planted_model):
    frame = table(4, 4, 4, seed=1)
    frame.loc[:3, "text"] = ""
    with pytest.warns(TopicWarning, match="4 row"):
        assert planted_model.shares(frame.assign(all=1), "all")["rows"][0] == 44


def test_merged_and_split_topics_are_one_row(planted_model):
    merged = copy.deepcopy(planted_model).rename({"birds": "things", "cars": "things"})
    for pair, match in (((planted_model, merged), "merged"), ((merged, planted_model), "split")):
        rows = pair[0].compare(pair[1])
        assert not flagged(rows)
        assert sorted(rows["match"]) == sorted([match, "same"])
    assert sorted(rows.query("match == 'split'")["topics"].item()) == ["birds", "cars"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["labels", "words", "vectors"])
def test_two_models_show_a_class_that_came_and_one_that_went(kind):
    tables = [table(40, 40, 40, seed=1), table(0, 40, 40, 40, seed=2)]
    columns = {"text": "text", "label": "label" if kind == "labels" else None}
    if kind == "vectors":
        tables, columns = [with_vectors(own, noise=0.2) for own in tables], {"vector": "vector"}
    old, new = (
        TopicModel(num_topics=3, epochs=0).fit(own, group_by="author", **columns, verbose=False)
        for own in tables
    )
    cases = [[], [pd.concat(tables)], tables]
    if kind == "vectors":
        with pytest.raises(InputError, match="give a table"):
            old.compare(new, *cases.pop(0))
    came = new.predict(tables[1].query("label == 'music'"))["predicted_topic"].mode()[0]
    went = old.predict(tables[0].query("label == 'birds'"))["predicted_topic"].mode()[0]
    for given in cases:
        rows = old.compare(new, *given)
        assert rows["status"].tolist() == ["new", "gone", "unchanged", "unchanged"]
        assert (rows["topics"][0], rows["old_topics"][1]) == ([came], [went])


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::keras_llda.TopicWarning")
@pytest.mark.parametrize(
    "name", ["1/gibbs-lda", "1/vectors", "1/sentences", "1/mlp", "2/parts", "2/tags"]
)
def test_every_kind_of_model_finds_a_table_like_itself(name):
    model = keras_llda.load(FORMATS / name)
    frame = pd.read_parquet(FORMATS / name[0] / "test.parquet")
    for rows in (model.compare(frame, frame), model.compare(model, frame)):
        assert not flagged(rows)
        assert rows["before"].sum() > 0.99
        np.testing.assert_allclose(rows["before"], rows["after"])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["merged", "split", "own encoder"])
def test_steered_models_and_own_encoders(kind, planted_model):
    tables = [table(40, 40, 40, seed=0), table(40, 40, 0, seed=1), table(40, 40, 40, seed=2)]
    training, before, after = (with_vectors(own, 0.2, seed=n) for n, own in enumerate(tables))
    columns = {"group_by": "author", "label": "label", "verbose": False}
    if kind == "own encoder":
        old = model = TopicModel(encoder=Centroids, epochs=0)
        model.fit(training, vector="vector", **columns)
    elif kind == "merged":
        old, model = planted_model, copy.deepcopy(planted_model).merge(2)
    else:
        coarse = training.replace({"label": {"cars": "food"}})
        old = TopicModel(epochs=0).fit(coarse, text="text", **columns)
        model = copy.deepcopy(old).split("food", data=training, verbose=False)

    expected = pd.crosstab(
        after["label"], model.predict_items(after)["predicted_topic"], normalize="index"
    )
    found = model.shares(after, "label").pivot(index="group", columns="topic", values="share")
    np.testing.assert_allclose(found.loc[expected.index, expected.columns], expected)
    first = model.compare(before, after).iloc[0]
    assert first["status"] == "new"
    assert first["topic"] == expected.loc["food"].idxmax() or "food" in first["name"]
    for given in ([], [after]):
        rows = old.compare(model, *given)
        assert not flagged(rows)
        assert set(rows["match"]) == {"same", "same" if model is old else kind}


def test_command_reads_each_tables_vectors(tmp_path, capsys):
    model, paths, flags = str(tmp_path / "model"), [], []
    for name, sizes in (("a", (40, 40, 0)), ("b", (40, 40, 40))):
        frame = with_vectors(table(*sizes, seed=1), 0.2)
        frame[["author"]].to_csv(tmp_path / f"{name}.csv", index=False)
        np.save(tmp_path / f"vectors-{name}.npy", np.stack(frame["vector"]))
        paths += [str(tmp_path / f"{name}.csv")]
        flags += ["--vector", str(tmp_path / f"vectors-{name}.npy")]
    TopicModel(epochs=0).fit(
        frame, vector="vector", group_by="author", label="label", verbose=False
    ).save(model)
    assert main(["compare", model, *paths, *flags]) == 0
    assert capsys.readouterr().out.splitlines()[1].split()[:2] == ["new", "food"]
    assert main(["compare", model, *paths, *flags[:2]]) == 2
    assert "once for each table" in capsys.readouterr().err


@pytest.mark.slow
def test_command_skips_broken_images(tmp_path, capsys):
    model, path = str(FORMATS / "1" / "images"), str(tmp_path / "broken.parquet")
    frame = pd.read_parquet(FORMATS / "1" / "test.parquet")
    frame.loc[0, "image"] = b"no image"
    frame.to_parquet(path)
    assert main(["compare", model, path, path]) == 2
    assert "--skip-broken" in capsys.readouterr().err
    assert main(["compare", model, path, path, "--skip-broken"]) == 0
    assert "no clear change" in capsys.readouterr().out


def test_command(planted_model, tmp_path, capsys):
    model, first, second, output = (str(tmp_path / n) for n in ("m", "a.csv", "b.csv", "c.csv"))
    planted_model.save(model)
    table(40, 40, 0, seed=1).to_csv(first, index=False)
    table(40, 40, 40, seed=2).to_csv(second, index=False)
    assert main(["compare", model, first, second, "--output", output]) == 0
    assert capsys.readouterr().out.splitlines()[1].split()[:4] == ["new", "food", "0.0%", "33.3%"]
    assert pd.read_csv(output)["status"][0] == "new"
    assert main(["compare", model, model, "--json"]) == 0
    assert [row["match"] for row in json.loads(capsys.readouterr().out)] == ["same"] * 3
    assert main(["compare", model, first]) == 2
    assert main(["compare", model, first, second, "--output", first]) == 2
