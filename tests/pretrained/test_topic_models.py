"""`TopicModel` and the command line, on images and with pretrained encoders."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from PIL import Image

import keras_llda
from keras_llda import InputError, TopicModel, TopicWarning
from keras_llda.cli.main import main
from keras_llda.data import small_images
from keras_llda.encoders.pretrained import Backbone
from tests.boards import boards, write_folder
from tests.presets import WORDS

PHOTOS = {"image": "image", "group_by": "board", "label": "label"}
TEXTS = {"text": "text", "group_by": "author", "label": "label"}


def probabilities(frame):
    return frame.filter(like="probability_").to_numpy()


def served(folder, items):
    signature = tf.saved_model.load(str(folder)).signatures["serving_default"]
    return signature(items=tf.constant(items))


@pytest.fixture(scope="module")
def model(image_preset, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERAS_LLDA_CACHE", str(tmp_path_factory.mktemp("cache")))
        return TopicModel(encoder=image_preset, epochs=1).fit(boards(), **PHOTOS)


def test_photographs_are_classified_and_their_board_helps(model):
    scores = model.evaluate(boards(seed=1), item_label="item_label")
    assert scores["document_accuracy"] > 0.9
    assert scores["item_accuracy"] > scores["item_alone_accuracy"] > 0.6


def test_a_saved_model_needs_no_preset_and_its_export_takes_encoded_images(image_preset, tmp_path):
    preset = shutil.copytree(image_preset, tmp_path / "preset")
    trained = TopicModel(encoder=preset, epochs=0).fit(boards(), **PHOTOS)
    trained.save(tmp_path / "model")
    shutil.rmtree(preset)
    shutil.rmtree(tmp_path / "cache")
    loaded, test = keras_llda.load(tmp_path / "model"), boards(seed=1).head(7)
    expected = trained.predict_items(test, distribution=True)
    assert_frame_equal(loaded.predict_items(test, distribution=True), expected, atol=1e-5)
    assert not loaded.network.encoder.backbone.trainable

    loaded.export(tmp_path / "served")
    answer = served(tmp_path / "served", np.reshape([*test["image"], b""], (2, 4)).astype(object))
    assert_allclose(np.vstack(answer["item_probabilities"])[:7], probabilities(expected), atol=1e-4)
    assert answer["item_topic"][1, 3] == b""


def test_a_second_training_encodes_nothing(image_preset, monkeypatch):
    TopicModel(encoder=image_preset, epochs=0).fit(boards(), **PHOTOS)
    (backbone,) = [kind for kind in Backbone.__subclasses__() if kind.kind == "image"]
    monkeypatch.setattr(backbone, "encode", None)
    TopicModel(encoder=image_preset, epochs=0, num_topics=3).fit(boards(), image="image")


@pytest.mark.slow
def test_a_folder_of_images_is_data(image_preset, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_folder(boards(), tmp_path / "photos")
    train = [
        "train",
        "photos",
        "--output",
        "model",
        "--encoder",
        str(image_preset),
        "--epochs",
        "0",
    ]
    assert main(train) == 0
    assert main(["predict", "model", "photos", "--output", "boards.csv"]) == 0
    found = pd.read_csv("boards.csv")
    assert (found["predicted_topic"] == found["board"].str.split("/").str[0]).mean() > 0.9

    broken = next((tmp_path / "photos").rglob("*.png"))
    broken.write_bytes(broken.read_bytes()[:60])
    for command in (train, ["predict", "model", "photos", "--output", "boards.csv"]):
        capsys.readouterr()
        assert main(command) == 2
        assert broken.name in capsys.readouterr().err
        assert main([*command, "--skip-broken"]) == 0
        assert "Skipped 1 of" in capsys.readouterr().err


def test_paths_are_found_beside_their_table_and_gaps_take_their_boards_topic(model, tmp_path):
    frame = boards(seed=1).head(8)
    paths = write_folder(frame, tmp_path)
    relative = [str(path.relative_to(tmp_path)) for path in paths]
    frame.assign(image=["", *relative[1:]]).to_csv(tmp_path / "photos.csv", index=False)
    found = model.predict_items(tmp_path / "photos.csv")
    expected = model.predict_items(frame.assign(image=[None, *frame["image"][1:]]))
    assert_frame_equal(found.filter(like="predicted"), expected.filter(like="predicted"), atol=1e-5)
    assert found["predicted_topic_alone"][0] == "" != found["predicted_topic"][0]
    assert model.evaluate(tmp_path / "photos.csv")["items"] == 8


def test_scores_come_from_the_originals_of_images_that_are_kept_small(model, tmp_path, monkeypatch):
    monkeypatch.setattr(small_images, "_LARGE_IMAGE_BYTES", 10)
    monkeypatch.setattr(small_images, "_SMALL_IMAGE_SIDE", 2)
    frame, path = boards(seed=1), tmp_path / "photos.parquet"
    frame.to_parquet(path)
    reader = model._reader()
    kept = reader.frame(reader.source(path))["image"]
    assert {Image.open(io.BytesIO(image)).size for image in kept} == {(2, 2)}
    scores = (model.evaluate(table, item_label="item_label") for table in (path, frame))
    assert next(scores) == pytest.approx(next(scores), abs=1e-5)


@pytest.mark.slow
def test_images_stream_and_the_sample_keeps_small_copies(image_preset, tmp_path, monkeypatch):
    monkeypatch.setattr(small_images, "_LARGE_IMAGE_BYTES", 10)
    boards(each=20).to_parquet(tmp_path / "photos.parquet")
    streamed = TopicModel(encoder=image_preset, epochs=1, sample_size=1500)
    streamed.fit(tmp_path / "photos.parquet", **PHOTOS)
    assert streamed._trained.topics.label_counts == [20] * 3
    assert streamed.evaluate(boards(seed=1))["document_accuracy"] > 0.9
    streamed.partial_fit(boards(seed=2))
    assert streamed.evaluate(boards(seed=1))["document_accuracy"] > 0.9
    with pytest.raises(InputError, match="Fine-tuning cannot stream"):
        TopicModel(encoder=image_preset, fine_tune=True, sample_size=1500).fit(
            tmp_path / "photos.parquet", **PHOTOS
        )


# The texts of a class are near copies of each other.
@pytest.mark.filterwarnings("ignore:Many classes have a single")
@pytest.mark.slow
@pytest.mark.parametrize("kind", ["image", "text"])
def test_fine_tuning_changes_the_network_and_is_saved(image_preset, text_preset, tmp_path, kind):
    preset, frame, columns = image_preset, boards(), PHOTOS
    if kind == "text":
        preset, frame, columns = text_preset, two_kinds_of_evidence(0), TEXTS
    else:
        frame["image"] = write_folder(frame, tmp_path / "photos")
    tuned = TopicModel(encoder=preset, fine_tune=True, epochs=1).fit(frame, **columns)
    tuned.save(tmp_path / "model")
    loaded = keras_llda.load(tmp_path / "model")
    prints = [m.network.encoder.backbone.fingerprint() for m in (tuned, loaded)]
    assert (
        prints[0]
        == prints[1]
        != keras_llda.encoders.pretrained.load_backbone(preset, kind).fingerprint()
    )
    assert loaded.evaluate(frame)["document_accuracy"] > 0.9


def two_kinds_of_evidence(seed):
    """The network knows the first word of a text, and the vocabulary will hold only the second."""
    rng, rows = np.random.default_rng(seed), []
    for author in range(80):
        first, second = author % 2, author // 2 % 2
        texts = [f"{WORDS[first]} {('north', 'south')[second]} x{rng.integers(9)}" for _ in "abc"]
        rows += [(author, text, f"{first}{second}") for text in texts]
    return pd.DataFrame(rows, columns=["author", "text", "label"])


@pytest.mark.slow
# In groups it gets every document right, but gives their items only two of the four topics.
@pytest.mark.filterwarnings("ignore:Next to nothing belongs to 2")
@pytest.mark.parametrize("group_by", ["author", None])
def test_a_sentence_encoder_and_the_terms_each_add_what_the_other_misses(
    text_preset, tmp_path, group_by
):
    frame, test = two_kinds_of_evidence(0), two_kinds_of_evidence(1)
    frame.to_csv(tmp_path / "texts.csv")
    settings = {"vocabulary": ["north", "south"], "epochs": 1, "sample_size": 300}
    columns = TEXTS | {"group_by": group_by}
    with pytest.warns(TopicWarning):  # It is told that it has learnt little.
        terms_alone = TopicModel(**settings).fit(frame, **columns)
    assert terms_alone.evaluate(test)["document_accuracy"] <= 0.5
    joined = TopicModel(encoder=text_preset, **settings).fit(tmp_path / "texts.csv", **columns)
    assert joined.evaluate(test)["document_accuracy"] == 1

    joined.export(tmp_path / "served")
    texts = test["text"].to_numpy().reshape(-1, 3 if group_by else 1)
    found = np.vstack(served(tmp_path / "served", texts)["item_probabilities"])
    assert_allclose(found, probabilities(joined.predict_items(test, distribution=True)), atol=1e-4)


@pytest.mark.parametrize(
    ("settings", "columns", "message"),
    [
        ({"fine_tune": True}, {"text": "label"}, "needs a pretrained network"),
        ({"encoder": "hf://a/b"}, {"vector": "label"}, "encoded already"),
        ({"encoder": "glove.txt"}, {"image": "image"}, "those need texts"),
        ({"encoder": object()}, {"image": "image"}, "a path or a Keras layer"),
    ],
)
def test_a_setting_that_does_not_fit_is_named(settings, columns, message):
    with pytest.raises(InputError, match=message):
        TopicModel(**settings).fit(boards(each=1), **columns)


def test_a_broken_image_in_memory_is_named_by_its_row(model):
    frame = boards(seed=1).head(8).iloc[[0, 4, 1, 5]]
    frame["image"] = [*frame["image"][:2], b"GIF89a", frame["image"].iloc[3]]
    with pytest.raises(InputError, match="in row 3 "):
        model.predict(frame)
    model.skip_broken = True
    with pytest.warns(TopicWarning, match="Skipped 1 of 4"):
        assert model.predict_items(frame)["predicted_topic_alone"].tolist()[2] == ""
    model.skip_broken = False
