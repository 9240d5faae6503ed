import html.parser
import random
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from scipy.special import softmax
from scipy.stats import entropy
from tensorboard import plugin_util
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data
from tensorboard.plugins.projector.projector_plugin import ProjectorPlugin
from tensorboard.util.tensor_util import make_ndarray
from werkzeug.test import Client

from keras_llda import (
    Corpus,
    InputError,
    LogisticLDA,
    TopicModel,
    TopicWarning,
    document_batches,
    item_batches,
)
from keras_llda.encoders import WordEncoder
from keras_llda.inspection.board import runs, speed
from keras_llda.inspection.board.sample import draw_sample
from keras_llda.inspection.tensorboard import TopicBoard, check_log_dir, log_trial
from keras_llda.models.mlp import MajorityVote
from keras_llda.objectives import Discriminative, Online, Variational
from tests import toys
from tests.marks import slow

THEMES = {
    "fruit": ["apple", "banana", "cherry", "grape", "lemon", "mango"],
    "space": ["comet", "galaxy", "nebula", "orbit", "planet", "quasar"],
    "tools": ["chisel", "drill", "hammer", "pliers", "spanner", "wrench"],
}
HOSTILE = [
    "<script>alert(1)</script> <b>bold</b> &amp; &#60;",
    "a | b \\| c || d",
    "[link](http://example.invalid) ![image](x.png) <http://example.invalid>",
    "**bold** _it_ `code` # title ``` --- \\",
    '<img src=x onerror="alert(1)"> </td></table> <!--',
    "tab\there\r\nand\u2028line\x00\x02\x03 漢字",
]


class Run:
    """A run as TensorBoard reads it."""

    def __init__(self, folder):
        self.events = EventAccumulator(str(folder), size_guidance={"tensors": 0}).Reload()
        self.tags = set(self.events.Tags()["tensors"])

    def steps(self, tag):
        return [event.step for event in self.events.Tensors(tag)]

    def __getitem__(self, tag):
        return [make_ndarray(event.tensor_proto) for event in self.events.Tensors(tag)]

    def page(self, step=-1):
        return Page(plugin_util.markdown_to_safe_html(self["topics/table"][step].item()))


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.elements, self._cells, self._in_cell = set(), [], False
        self.feed(source)
        header, *rows = self._cells
        self.rows = [dict(zip(map(str.strip, header), row, strict=True)) for row in rows]

    def words(self):
        return {r["Topic"]: sorted(r["Most typical"].split("\n")[0].split(", ")) for r in self.rows}

    def handle_starttag(self, tag, attrs):
        self.elements.add(tag)
        if tag == "tr":
            self._cells.append([])
        elif tag in ("td", "th"):
            self._cells[-1].append("")
            self._in_cell = True
        elif tag == "br":
            self.handle_data("\n")

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        if self._in_cell:
            self._cells[-1][-1] += data


def projected(run):
    """Returns the points and their labels, as the projector's server hands them out."""
    plugin = ProjectorPlugin(TBContext(logdir=str(run / "projector")))

    def get(route, **query):
        return Client(plugin.get_plugin_apps()[route]).get(query_string={"run": ".", **query})

    (embedding,) = get("/info").json["embeddings"]
    name = embedding["tensorName"]
    points = np.frombuffer(get("/tensor", name=name).data, np.float32)
    header, *rows = [line.split("\t") for line in get("/metadata", name=name).text.splitlines()]
    return points.reshape(embedding["tensorShape"]), pd.DataFrame(rows, columns=header)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def vector_corpus(rng):
    """24 documents of 2 to 5 items, so that batches hold padding."""
    items, labels = toys.planted_vectors(rng)
    kept = np.arange(5) < 2 + np.arange(24)[:, None] % 4
    groups = np.nonzero(kept)[0]
    return Corpus.from_rows(items[kept], groups, labels[groups])


def vector_model(objective=None, model=LogisticLDA, scale=2.0, **settings):
    model = toys.linear_model(scale * np.eye(4, 3), objective, model, **settings)
    model.compile(keras.optimizers.SGD(0.1), metrics=["accuracy"])
    return model


def fit(model, batches, *callbacks, epochs=2, **options):
    options |= {"epochs": epochs, "callbacks": list(callbacks), "shuffle": False, "verbose": 0}
    return model.fit(batches, **options).history


def look(model, board):
    """What a callback gets when no epoch is trained."""
    callbacks = keras.callbacks.CallbackList([board], model=model, epochs=0)
    callbacks.on_train_begin()
    callbacks.on_train_end()


def texts(rng, rows=90):
    labels = [list(THEMES)[row % 3] for row in range(rows)]
    bodies = ["the " + " ".join(rng.choice(THEMES[label], 5, replace=False)) for label in labels]
    return pd.DataFrame({"text": bodies, "label": labels, "author": np.arange(rows) % 30})


def test_scalars_are_those_of_the_history_and_the_predictions(tmp_path, rng):
    corpus, prior = vector_corpus(rng), [0.5, 0.3, 0.2]
    model, batches = vector_model(Variational(prior=prior)), document_batches(corpus, 8)
    before = model.predict(batches, verbose=0)["document_probabilities"]
    board = TopicBoard(tmp_path / "not" / "there", corpus)
    history = fit(model, batches, board, validation_data=document_batches(corpus.subset([0, 1])))
    after = model.predict(batches, verbose=0)

    run = Run(tmp_path / "not" / "there" / "training")
    for tag, name in {
        "loss/total": "loss",
        "loss/item": "item_loss",
        "loss/balance": "balance_loss",
        "metrics/usage_divergence": "usage_divergence",
        "validation/accuracy": "val_accuracy",
    }.items():
        assert run.steps(tag) == [1, 2]
        np.testing.assert_allclose(run[tag], history[name], rtol=1e-6)
    assert run.steps("topics/table") == run.steps("entropy/documents") == [0, 1, 2]
    for step, beliefs in ((0, before), (2, after["document_probabilities"])):
        usage = beliefs.mean(axis=0)
        assert run["entropy/documents"][step] == pytest.approx(entropy(beliefs.T).mean(), abs=1e-5)
        assert run["topics/usage_divergence"][step] == pytest.approx(
            entropy(prior, usage), abs=1e-5
        )
        buckets = run["topics/usage"][step]
        assert [buckets[0, 0], buckets[-1, 1]] == pytest.approx([usage.min(), usage.max()], 1e-5)
    items = after["item_probabilities"][after["item_weights"] > 0]
    assert run["entropy/items"][2] == pytest.approx(entropy(items.T).mean(), abs=1e-5)
    assert run["topics/live"][2] == 3
    assert run["documents/log_posterior"][2][:, 2].sum() == 24 * 3
    # The count is exact only if the validation's rows were left out of it.
    assert run.steps("speed/items_per_second") == [1, 2]


@pytest.mark.parametrize("kind", [LogisticLDA, MajorityVote])
def test_collapse_shows_without_a_regulariser_and_without_an_epoch(tmp_path, rng, kind):
    corpus = vector_corpus(rng)
    corpus.items[:] = [0, 9, 0, 0]
    objective = Discriminative() if kind is LogisticLDA else None
    model = vector_model(objective, kind, label_weight=10.0)
    model.calibration.scales.assign([5.0, 1.0, 1.0])
    look(model, TopicBoard(tmp_path, corpus))

    run = Run(tmp_path / "training")
    assert run.steps("topics/live") == [0]
    assert run["topics/live"] == [1]
    assert run["topics/usage_divergence"][0] > 5
    assert [row["Share"] for row in run.page().rows] == ["0.0%", "100.0%", "0.0%"]
    assert ("documents/log_posterior" in run.tags) == (kind is LogisticLDA)


def test_without_a_corpus_it_logs_the_variables(tmp_path, rng):
    model = vector_model(Online(30))
    fit(model, item_batches(vector_corpus(rng), 16), TopicBoard(tmp_path))

    run, objective = Run(tmp_path / "training"), model.objective
    assert run["topics/usage_divergence"][-1] == pytest.approx(objective.regularizer.divergence())
    buckets = run["memory/counts"][-1]
    assert buckets[:, 2].sum() == 24 * 3
    assert buckets[-1, 1] == pytest.approx(objective.memory.counts.numpy().max())
    assert "speed/rows_per_second" in run.tags
    assert not run.tags & {"speed/items_per_second", "topics/table"}


@pytest.mark.parametrize(
    ("rows", "counted", "online", "expected"),
    [
        (10, True, False, ("speed/items_per_second", 35)),
        (10, True, True, ("speed/items_per_second", 35)),
        (70, True, True, ("speed/items_per_second", 35)),
        (8, True, False, ("speed/estimated_items_per_second", 28)),
        (10, False, False, ("speed/estimated_items_per_second", 35)),
    ],
)
def test_speed_claims_no_more_than_is_known(rows, counted, online, expected):
    assert speed.speed(rows, 2.0, speed.CorpusSize(10, 70, counted), online) == expected


def test_words_are_ranked_scored_and_projected(tmp_path, rng):
    corpus = Corpus.from_rows([" ".join(words) for words in THEMES.values()] * 10 + [""])
    encoder = WordEncoder.from_corpus(corpus, 3)
    encoder.kernel.assign(
        [[9.0 * (t in words) for words in THEMES.values()] for t in encoder.terms]
    )
    model = LogisticLDA(encoder, 3, label_weight=10.0, topic_names=list(THEMES))
    look(model, TopicBoard(tmp_path / "first", corpus))
    (tmp_path / "first").rename(tmp_path / "moved")

    run = Run(tmp_path / "moved" / "training")
    assert run.page().words() == THEMES
    assert run["topics/coherence"][0] == pytest.approx(1)
    assert run["topics/diversity"] == [1]
    points, labels = projected(tmp_path / "moved" / "training")
    assert labels.groupby("topic")["word"].apply(sorted).to_dict() == THEMES
    np.testing.assert_allclose(points[labels["word"] == "comet"], [[-3, 6, -3]])

    with pytest.raises(InputError, match="raw texts"):
        look(model, TopicBoard(tmp_path / "prepared", encoder.prepare(corpus)))
    assert names(tmp_path) == ["moved"]


def test_hostile_text_stays_text(tmp_path):
    # The groups interleave, so the corpus's order is not the captions'.
    corpus = Corpus.from_rows(9 * np.eye(4, dtype="float32")[[0, 1, 2] * 2], [0, 1, 2] * 2)
    model = vector_model(topic_names=HOSTILE[:3])
    look(model, TopicBoard(tmp_path, corpus, captions=HOSTILE))

    shown = [*HOSTILE[:5], "tab here and line 漢字"]
    page = Run(tmp_path / "training").page()
    assert page.elements == {"table", "thead", "tbody", "tr", "th", "td", "br"}
    assert [row["Topic"] for row in page.rows] == HOSTILE[:3]
    for topic, row in enumerate(page.rows):
        assert set(row["Most typical"].split("\n")) == {shown[topic], shown[topic + 3]}
    points, labels = projected(tmp_path / "training")
    assert dict(zip(labels["item"], labels["topic"], strict=True)) == dict(
        zip(shown, HOSTILE[:3] * 2, strict=True)
    )
    assert [HOSTILE[topic] for topic in points.argmax(axis=1)] == labels["topic_alone"].tolist()
    assert softmax(points, axis=1).max(axis=1) == pytest.approx(1)


@pytest.mark.slow
def test_logging_leaves_a_lazily_built_model_as_it_would_be(tmp_path, rng):
    frame = texts(rng, 30)
    corpus = Corpus.from_rows([*frame["text"], "", "\ud800"], [*frame["author"] % 9, 0, 0])

    def train(*callbacks):
        keras.utils.set_random_seed(1)
        layers = keras.layers
        words = layers.TextVectorization(vocabulary=THEMES["fruit"], output_mode="multi_hot")
        encoder = keras.Sequential(
            [words, layers.Dense(5), layers.BatchNormalization(), layers.Dropout(0.3)]
        )
        model = LogisticLDA(encoder, 3, item_dropout=0.2)
        model.compile()
        fit(model, document_batches(corpus, 4, shuffle=True), *callbacks)
        return [*model.get_weights(), random.random()]

    toys.assert_same_weights(train(), train(TopicBoard(tmp_path, corpus)), atol=0)
    assert "topics/coherence" in Run(tmp_path / "training").tags
    assert len(projected(tmp_path / "training")[1]) == 31


def test_a_new_fit_is_a_new_run_unless_it_resumes(tmp_path, rng):
    model, batches = vector_model(), document_batches(vector_corpus(rng))
    board = TopicBoard(tmp_path)
    fit(model, batches, board)
    fit(model, batches, board, epochs=3, initial_epoch=2)
    fit(model, batches, board)
    fit(model, batches, TopicBoard(tmp_path), epochs=6, initial_epoch=5)
    assert {name: Run(tmp_path / name).steps("topics/live") for name in names(tmp_path)} == {
        "training": [0, 1, 2, 3],
        "training-2": [0, 1, 2],
        "training-3": [5, 6],
    }


@pytest.mark.parametrize("columns", [{}, slow({"group_by": "author"})])
def test_topic_model_logs_both_runs_and_trains_the_same(tmp_path, rng, columns):
    frame, options = texts(rng), {"text": "text", "label": "label", "verbose": False, **columns}
    if columns:  # Without a number, a theme's authors would be copies of each other.
        frame["text"] = frame["author"].astype(str) + " " + frame["text"]
    settings = {"epochs": 1, "hidden_units": (4,)} if columns else {"epochs": 0}
    plain = TopicModel(**settings).fit(frame, **options)
    logged = TopicModel(**settings).fit(frame, **options, log_dir=tmp_path)

    toys.assert_same_weights(plain.network.get_weights(), logged.network.get_weights(), atol=0)
    assert names(tmp_path) == ["training", "validation"]
    assert Run(tmp_path / "validation")["validation/accuracy"][0] == 1
    assert "projector" not in names(tmp_path / "validation")
    run = Run(tmp_path / "training")
    assert run.steps("topics/table") == list(range(1 + settings["epochs"]))
    assert run.page().words() == THEMES
    # A text lacks one of its theme's words, which its author's other texts mostly supply.
    assert (run["topics/coherence"][-1] > 0.9) == bool(columns)
    labels = projected(tmp_path / "training")[1]
    assert len(labels) == (90 if columns else 18)
    for text, topic in labels.iloc[:, :2].to_numpy():
        assert text.split()[-1] in THEMES[topic]


def test_the_sample_is_fixed_and_bounded(rng):
    groups = np.concatenate([np.zeros(50_000, int), np.arange(200_000) // 1000])
    corpus = Corpus.from_rows(rng.normal(size=(len(groups), 1)), groups)
    first, second = (draw_sample(corpus, keras.layers.Identity()) for _ in range(2))
    assert first.corpus.sizes.tolist() == [200] * 50
    assert first.captions == second.captions
    np.testing.assert_array_equal(first.corpus.items, corpus.items[first.corpus.rows])


@pytest.mark.slow
def test_replicas_count_rows_once_and_only_the_chief_writes(tmp_path, rng, strategy, monkeypatch):
    corpus = vector_corpus(rng)
    with strategy.scope():
        model = vector_model()
    batches = document_batches(corpus, 8)
    fit(model, batches, TopicBoard(tmp_path / "chief", corpus), epochs=1)
    assert {"speed/items_per_second", "topics/table"} <= Run(tmp_path / "chief" / "training").tags

    monkeypatch.setattr(type(strategy.extended), "should_save_summary", False)
    fit(model, batches, TopicBoard(tmp_path / "worker", corpus), epochs=1)
    assert names(tmp_path) == ["chief"]


def test_a_diverged_model_logs_its_loss_and_no_beliefs(tmp_path, rng):
    corpus = vector_corpus(rng)
    model = vector_model(Online(24), scale=np.nan)
    fit(model, item_batches(corpus), TopicBoard(tmp_path, corpus), epochs=1)
    run = Run(tmp_path / "training")
    assert np.isnan(run["loss/total"]).all()
    assert "topics/table" not in run.tags


def test_a_full_disk_stops_the_logging_but_not_the_training(tmp_path, rng, monkeypatch):
    def write(*args):
        raise tf.errors.ResourceExhaustedError(None, None, "No space left on device")

    monkeypatch.setattr(runs.EventFile, "write", write)
    with pytest.warns(TopicWarning, match="logging has stopped") as caught:
        history = fit(vector_model(), document_batches(vector_corpus(rng)), TopicBoard(tmp_path))
    assert len(history["loss"]) == 2
    assert sum(warning.category is TopicWarning for warning in caught) == 1


def test_each_trial_is_a_run(tmp_path):
    settings = {"balance": np.float32(0.5), "epochs": None, "hidden_units": (8, 4), "start": "x"}
    log_trial(tmp_path, 1, settings, {"accuracy": 0.75})
    log_trial(tmp_path, 1, {"balance": 2}, {"accuracy": 0.5})

    assert names(tmp_path) == ["trial-001", "trial-001-2"]
    run = Run(tmp_path / "trial-001")
    (content,) = run.events.PluginTagToContent("hparams").values()
    info = parse_session_start_info_plugin_data(content)
    logged = {name: getattr(v, v.WhichOneof("kind")) for name, v in info.hparams.items()}
    assert logged == {"balance": 0.5, "epochs": "auto", "hidden_units": "(8, 4)", "start": "x"}
    assert info.group_name == "trial-001"
    assert run["accuracy"] == [0.75]


@pytest.mark.parametrize("url", ["gs://bucket/logs", Path("gs://bucket/logs"), "s3://bucket"])
def test_a_url_is_refused_before_any_use(url):
    for use in (check_log_dir, TopicBoard):
        with pytest.raises(InputError, match="is a URL"):
            use(url)


def test_unusable_folders_are_refused(tmp_path, monkeypatch):
    assert check_log_dir(tmp_path / "a" / "b") == tmp_path / "a" / "b"
    assert names(tmp_path) == []
    (tmp_path / "file").touch()
    for path in (tmp_path / "file", tmp_path / "file" / "logs"):
        with pytest.raises(InputError, match="is a file"):
            check_log_dir(path)

    def refuse(**options):
        raise PermissionError(13, "Permission denied")

    # Permissions do not bind root, who may run the tests.
    monkeypatch.setattr(runs.tempfile, "TemporaryFile", refuse)
    with pytest.raises(InputError, match="Permission denied"):
        check_log_dir(tmp_path)


def test_bad_arguments_are_named(tmp_path, rng):
    with pytest.raises(InputError, match="must be a Corpus"):
        TopicBoard(tmp_path, ["a text"])
    with pytest.raises(InputError, match="each of 84 rows"):
        TopicBoard(tmp_path, vector_corpus(rng), captions=["one"])
    with pytest.raises(InputError, match="Pass that corpus"):
        TopicBoard(tmp_path, captions=["one"])
    with pytest.raises(InputError, match="needs a LogisticLDA"):
        look(keras.Sequential([keras.layers.Dense(1)]), TopicBoard(tmp_path))
