import pandas as pd
import pytest

import keras_llda
from keras_llda import InputError, TopicModel
from keras_llda.cli.arguments import make_parser
from keras_llda.cli.main import main
from keras_llda.tables.columns import Columns
from tests.planted import essays, planted

BOTH = ["title", "body"]


def in_two(table):
    """Returns the table with its text as two columns, and with those joined."""
    title, body = table["text"].str.split(" ", n=1, expand=True).T.to_numpy()
    two = table.drop(columns="text").assign(title=title, body=body)
    return two, table.assign(text=title + "\n\n" + body)


def test_cells_are_joined_in_order_without_the_empty_ones():
    frame = pd.DataFrame({"Body": ["b", "b", None, " "], "title": ["a", "", 7, None]})
    assert Columns(text=BOTH).texts(frame).tolist() == ["a\n\nb", "b", "7", ""]


def test_one_name_in_a_list_is_that_name():
    assert Columns(text=["body"]) == Columns(text="body")
    assert Columns(text=BOTH, label="forum").names == ["title", "body", "forum"]


@pytest.mark.parametrize("names", [[], ["a", "a"]])
def test_no_names_and_repeated_ones_are_refused(names):
    with pytest.raises(InputError, match="each once"):
        Columns(text=names)


@pytest.mark.parametrize(
    ("line", "text", "data"),
    [
        ("a.csv --text title body", BOTH, ["a.csv"]),
        ("--text body a.csv", ["body"], ["a.csv"]),
        ("--text body a.csv b.csv", ["body"], ["a.csv", "b.csv"]),
        ("--text body a*.csv b*.csv", ["body"], ["a*.csv", "b*.csv"]),
        ("--text title body a.csv", BOTH, ["a.csv"]),
        ("--text title body tfds:posts", BOTH, ["tfds:posts"]),
        ("--text title body --seed 1 a.csv", BOTH, ["a.csv"]),
    ],
)
def test_data_may_follow_the_columns(tmp_path, monkeypatch, line, text, data):
    monkeypatch.chdir(tmp_path)
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).touch()
    arguments = make_parser().parse_args(["train", *line.split(), "--output", "m"])
    assert (arguments.text, arguments.data) == (text, data)


def test_data_is_still_required(capsys):
    with pytest.raises(SystemExit):
        make_parser().parse_args(["train", "--text", "body", "--output", "m"])
    assert "train: error: the following arguments are required: DATA" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:.*have no 'author'")
@pytest.mark.parametrize("group_by", [None, "author"])
def test_a_model_of_two_columns_is_that_of_the_joined_text(tmp_path, group_by):
    two, one = in_two(planted())
    path, folder = tmp_path / "two.csv", tmp_path / "model"
    two.to_csv(path, index=False)
    flags = ["--label", "label", "--epochs", "0", "--output", str(folder)]
    flags += ["--group-by", group_by] if group_by else []
    assert main(["train", "--text", *BOTH, str(path), *flags]) == 0
    model = keras_llda.load(folder)
    plain = TopicModel(epochs=0)
    plain.fit(one, text="text", group_by=group_by, label="label", verbose=False)

    assert model.evaluate(path) == pytest.approx(plain.evaluate(one))
    texts = one["text"].tolist()
    assert model.transform(texts) == pytest.approx(plain.transform(texts), abs=1e-5)
    items = model.predict_items(path)
    assert items["predicted_topic"].equals(plain.predict_items(one)["predicted_topic"])
    assert set(BOTH) & set(items) == (set(BOTH) if group_by else set())
    assert "title + body" in model.report(two)._repr_html_()
    assert model.partial_fit(two, verbose=False).score(two) > 0.8


def test_long_texts_are_measured_and_split_as_one():
    two, one = in_two(essays(12)[0])
    model = TopicModel(num_topics=4, epochs=0).fit(two, text=BOTH, verbose=False)
    parts = model.predict_items(two)
    assert set(BOTH).isdisjoint(parts)
    for part in parts.itertuples():
        assert one["text"][part.text_row - 1][part.start : part.end] == part.part
