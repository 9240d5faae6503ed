"""TensorBoard and the report, on images and with pretrained encoders."""

import base64
import io

import keras
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from keras_llda import Corpus, LogisticLDA, TopicBoard, TopicModel, TopicWarning, document_batches
from keras_llda.encoders import PretrainedEncoder
from keras_llda.inspection import examples
from keras_llda.inspection.board import sheets
from keras_llda.inspection.report import listing
from tests.boards import COLOURS, boards, write_folder
from tests.drawings import encode
from tests.inspection.reports import case, drawn, open_view, walk_through
from tests.inspection.test_tensorboard import THEMES, Run, fit, look, projected, texts
from tests.presets import save_image_preset, save_text_preset

PHOTOS = {"image": "image", "group_by": "board", "label": "label", "verbose": False}
ODD_FILE = "<img src=x onerror=alert(1)>.png"


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERAS_LLDA_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def image_preset(tmp_path_factory):
    return save_image_preset(tmp_path_factory.mktemp("resnet"))


@pytest.fixture(scope="module")
def text_preset(tmp_path_factory):
    return save_text_preset(tmp_path_factory.mktemp("bert"))


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return tmp_path_factory.mktemp("logs")


@pytest.fixture(scope="module")
def model(image_preset, logs):
    trained = TopicModel(encoder=image_preset, epochs=0, skip_broken=True)
    return trained.fit(boards().sample(frac=1, random_state=0), **PHOTOS, log_dir=logs)


def opened(data):
    return Image.open(io.BytesIO(data)).convert("RGB")


def mean_colour(image):
    return np.asarray(image).mean(axis=(0, 1))


def colour_name(image):
    return ["red", "green", "blue"][mean_colour(image).argmax()]


def assert_top_images_have_their_colour(run, tags=tuple(COLOURS)):
    for colour, tag in zip(COLOURS, tags, strict=True):
        assert colour_name(opened(run[f"top_images/{tag}"][-1][2]).crop((9, 35, 99, 99))) == colour
    assert "topics/coherence" not in run.tags


def test_tensorboard_shows_top_images_documents_and_a_sprite(model, logs):
    run = Run(logs / "training")
    assert_top_images_have_their_colour(run)
    assert sum(tag.startswith("in_context/") for tag in run.tags) == 6
    assert all(row["Most typical"].startswith("row ") for row in run.page().rows)

    labels, frame = projected(logs / "training")[1], boards().sample(frac=1, random_state=0)
    folder = logs / "training" / "projector"
    assert 'image_path: "sprite.jpg"' in (folder / "projector_config.pbtxt").read_text()
    squares = np.asarray(Image.open(folder / "sprite.jpg")).reshape(12, 64, 12, 64, 3)
    shown = frame["image"].iloc[labels["item"].str.removeprefix("row ").astype(int) - 1]
    expected = [mean_colour(opened(image)) for image in shown]
    np.testing.assert_allclose(squares.mean(axis=(1, 3)).reshape(-1, 3), expected, atol=4)


def test_a_sheet_marks_only_what_context_changed():
    image, (a, b) = Image.new("RGB", (1, 1)), (sheets.Belief(name, 0.5) for name in "ab")
    sheet = sheets.document_sheet(a, None, [sheets.Row(image, a, a), sheets.Row(image, b, a)])
    is_white = [sheet.getpixel((sheet.width - 6, y)) == (255,) * 3 for y in (90, 160)]
    assert is_white == [True, False]


@pytest.mark.slow
def test_fine_tuning_logs_ungrouped_paths(image_preset, tmp_path):
    frame = boards(each=4)
    frame["image"] = [None, *write_folder(frame, tmp_path / "photos")[1:]]
    tuned = TopicModel(encoder=image_preset, fine_tune=True, epochs=0)
    tuned.fit(frame, **PHOTOS | {"group_by": None}, log_dir=tmp_path)
    run = Run(tmp_path / "training")
    assert_top_images_have_their_colour(run)
    assert not any(tag.startswith("in_context/") for tag in run.tags)
    names = {f"{row.board}/{row.Index}.png" for row in frame[1:].itertuples()}
    assert set(projected(tmp_path / "training")[1]["item"]) == names


class MeanColour(keras.layers.Layer):
    def build(self, shape):
        self.scale = self.add_weight(shape=(), initializer="ones")

    def call(self, images):
        def mean(data):
            return tf.reduce_mean(tf.cast(tf.io.decode_png(data, 3), tf.float32), (0, 1))

        return self.scale * tf.map_fn(mean, images, fn_output_signature=tf.float32)[:, ::-1] / 20


def test_with_an_own_encoder_each_image_is_read_once(tmp_path, monkeypatch):
    read, real = [], examples.read_image
    monkeypatch.setattr(examples, "read_image", lambda cell: read.append(cell) or real(cell))
    frame = boards(each=2)
    corpus = Corpus.from_rows(frame["image"], frame["board"])
    network = LogisticLDA(MeanColour(), 3, topic_names=["blue", "緑", "red"])
    network.compile()
    fit(network, document_batches(corpus), TopicBoard(tmp_path, corpus), epochs=5)
    run = Run(tmp_path / "training")
    assert_top_images_have_their_colour(run, ["blue", "#2 緑", "red"])
    assert run.steps("top_images/red") == [0, 1, 2, 4, 5]
    assert sorted(read) == sorted(frame["image"])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["image", "text"])
def test_a_callback_follows_a_pretrained_encoder_as_it_thaws(request, tmp_path, rng, kind):
    frame, preset = boards(each=2), request.getfixturevalue(f"{kind}_preset")
    items = texts(rng, 24)["text"] if kind == "text" else map(str, write_folder(frame, tmp_path))
    corpus = Corpus.from_rows([*items, ""], [*frame["board"], "b0-0"])
    encoder = getattr(PretrainedEncoder, f"from_{kind}s")(corpus, 3, name=preset)
    network, board = LogisticLDA(encoder, 3), TopicBoard(tmp_path, corpus)
    look(network, board)
    encoder.backbone.trainable = True
    for weight in encoder.backbone.trainable_weights:
        weight.assign(weight * 0.5)
    look(network, board)

    frozen, thawed = (projected(tmp_path / name)[0] for name in ("training", "training-2"))
    assert frozen.shape == thawed.shape == (24, 3)
    assert not np.allclose(frozen, thawed, atol=1e-3)
    tags = Run(tmp_path / "training-2").tags
    assert ("topics/coherence" in tags) == (kind == "text") != ("in_context/document 1" in tags)


def test_the_report_shows_photographs_placeholders_and_names(model, tmp_path, visit):
    frame = boards(seed=1).sample(frac=1, random_state=0).reset_index(drop=True)
    paths = write_folder(frame, tmp_path)
    paths[2] = paths[2].rename(paths[2].with_name(ODD_FILE))
    paths[1].write_bytes(b"GIF89a")
    with pytest.warns(TopicWarning, match="Skipped 1 of 143 images"):
        made = case(model, frame.assign(image=[None, *paths[1:]]), item_label="item_label")
    data = made.data
    images = {int(row): v and opened(base64.b64decode(v)) for row, v in data["pictures"].items()}
    assert images[1] is images[2] is None
    for row, image in enumerate(frame["image"][2:], start=3):
        np.testing.assert_allclose(mean_colour(images[row]), mean_colour(opened(image)), atol=5)
    for title, best in zip(made.titles, data["typical_items"], strict=True):
        assert [colour_name(images[record["item"][0]]) for record in best] == [title] * 9

    tab = visit(made.report)
    assert "Images in image" in made.prose
    assert len(tab.texts("#overview-view img.picture")) == 27
    walk_through(tab)
    open_view(tab, "topics")
    assert tab.run(
        "arguments[0].decode().then(() => arguments[0].naturalWidth)", tab.find(".tops img")
    )
    documents = {document["name"]: document for document in data["documents"]}
    changed = max(documents.values(), key=lambda document: document["changed"])
    tab.go(f"document/{changed['row']}")
    assert 0 < changed["changed"] < 4
    assert len(tab.texts("#document-view figure.changed")) == changed["changed"]
    for row, text in ((0, "no image"), (1, "no image"), (2, ODD_FILE)):
        tab.go(f"document/{documents[frame['board'][row]]['row']}")
        assert any(text in caption for caption in tab.texts("#document-view figure"))
    walk_through(visit(made.report, width=375))


@pytest.mark.slow
def test_thumbnails_are_bounded_in_number_and_size(model, rng, monkeypatch):
    monkeypatch.setattr(listing, "MOST_PICTURES", 100)
    frame = boards(each=15, seed=2)
    noise = Image.fromarray(255 * rng.integers(2, size=(128, 128, 3), dtype=np.uint8))
    frame.loc[::4, "image"] = encode(noise)
    data = case(model, frame).data
    assert 96 < len(data["pictures"]) <= 100
    assert 2000 < max(map(len, data["pictures"].values())) <= 4000
    listed = {str(item[0]) for document in data["documents"] for item in document["items"]}
    assert listed <= data["pictures"].keys()
    assert sum(topic["items"] for topic in data["topics"]) == 180


@pytest.mark.slow
def test_a_report_on_ungrouped_images_without_labels(image_preset, visit):
    frame = boards(each=4)[["image"]]
    found = TopicModel(encoder=image_preset, epochs=0, num_topics=3)
    tab = visit(found.fit(frame, image="image", verbose=False).report(frame))
    assert list(walk_through(tab)) == ["overview", "topics", "tree", "documents", "map", "review"]
    open_view(tab, "map")
    tab.point_at(tab.reveal(f"{drawn(tab, 'document_map')} .point"))
    assert tab.find(".preview img").is_displayed()
    open_view(tab, "topics")
    tab.click(".tops a img")
    assert tab.find("#document-view img.picture").is_displayed()


# The authors of a theme are copies of each other.
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Many classes have a single")
@pytest.mark.parametrize("group_by", ["author", None])
def test_a_sentence_encoders_texts_are_shown(text_preset, tmp_path, rng, visit, group_by):
    frame = texts(rng)
    joined = TopicModel(encoder=text_preset, epochs=0)
    joined.fit(frame, text="text", label="label", group_by=group_by, log_dir=tmp_path)
    assert Run(tmp_path / "training").page().words() == THEMES

    tab = visit(joined.report(frame))
    assert ("context" in walk_through(tab)) == bool(group_by)
    tab.find("#search").send_keys(frame["text"][0])
    tab.settle()
    tab.click("#results-view .entry a.name")
    assert frame["text"][0].split()[0] in tab.texts("#document-view")[0]
