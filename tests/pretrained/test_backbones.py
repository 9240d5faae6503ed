import pickle
import shutil
import subprocess
import sys
from functools import partial

import keras
import keras_hub
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal

from keras_llda import Corpus
from keras_llda.common.errors import InputError
from keras_llda.encoders import PretrainedEncoder
from keras_llda.encoders.pretrained import load_backbone
from keras_llda.models.logistic_lda import LogisticLDA
from tests.boards import boards
from tests.drawings import FORMS, draw, encode, turned
from tests.presets import (
    UNIGRAM,
    VOCABULARY,
    save_image_preset,
    save_model2vec,
    save_mpnet,
    save_text_preset,
)

TEXTS = ["star galaxy", "gene", "Cells, CAFÉ stars", "galaxy " * 30, "star cell"]
IMAGES = [turned("JPEG", 6), FORMS["png alpha"], FORMS["webp"], FORMS["gif transparent"]]
IMAGES.append(encode(draw(3)))
TEXT_FAMILIES = ["Bert", "DistilBert", "Albert", "XLMRoberta", "MPNet", "Model2Vec"]

SERVER = """
import pickle, sys
import tensorflow as tf, tensorflow_text

with open(sys.argv[1], "rb") as file:
    exports = pickle.load(file)
answers = {}
for path, requests in exports.items():
    model = tf.saved_model.load(path)
    serve = model.signatures["serving_default"]
    replies = [serve(items=tf.constant(items, tf.string)) for items in requests]
    answers[path] = [reply["item_probabilities"].numpy() for reply in replies]
assert not {"keras_llda", "keras_hub"} & set(sys.modules)
with open(sys.argv[1], "wb") as file:
    pickle.dump(answers, file)
"""


def load(folder, family):
    """Returns a backbone whose files are gone, and two documents of its items."""
    if family in TEXT_FAMILIES:
        savers = {"MPNet": save_mpnet, "Model2Vec": partial(save_model2vec, tokenizer=UNIGRAM)}
        savers.get(family, partial(save_text_preset, family=family))(folder)
        backbone, items = load_backbone(folder, "text"), TEXTS
    else:
        backbone, items = load_backbone(save_image_preset(folder, family), "image"), IMAGES
    shutil.rmtree(folder)
    return backbone, np.array([*items, ""], dtype=object).reshape(2, 3)


def test_texts_are_tokenised_as_bert_does(text_backbone):
    texts = ["CAFÉ\u00a0Stars,ge\u00adne", "Straße宇 unseen", b"ce\xffll", ""]
    tokens = text_backbone.prepare(tf.constant(texts))["pieces"].to_list()
    assert [" ".join(VOCABULARY[token] for token in row) for row in tokens] == [
        "[CLS] cafe star ##s , gene [SEP]",
        "[CLS] straße 宇 [UNK] [SEP]",
        "[CLS] cell [SEP]",
        "[CLS] [SEP]",
    ]


def test_the_other_texts_of_a_batch_change_nothing(text_backbone):
    texts = [*TEXTS, TEXTS[1]]
    alone = np.concatenate([text_backbone([text]) for text in texts])
    assert_allclose(text_backbone(texts), alone, atol=1e-5)


def test_images_are_read_as_their_preset_says(image_backbone, image_preset):
    image = draw(size=(32, 32))
    converter = keras_hub.layers.ImageConverter.from_preset(str(image_preset))
    maps = image_backbone.network(converter(np.asarray(image, "float32")[None]))
    assert_allclose(image_backbone([encode(image)]), np.mean(maps, axis=(1, 2)), atol=1e-4)


@pytest.mark.parametrize(("name", "width"), [("text_backbone", 8), ("image_backbone", 64)])
def test_takes_any_number_of_strings_and_nothing_else(request, name, width):
    backbone = request.getfixturevalue(name)
    assert backbone([]).shape == (0, width)
    assert backbone(keras.Input((), dtype="string")).shape == (None, width)
    assert not backbone.trainable_weights
    assert not any(weight.trainable for weight in backbone.weights)
    with pytest.raises(InputError, match="vector of strings"):
        backbone(tf.zeros([2]))


def test_a_model_trains_only_the_head_until_the_backbone_is_unfrozen(image_preset):
    def paths(weights):
        return {weight.path for weight in weights}

    corpus = Corpus.from_rows(boards(each=2)["image"])
    encoder = PretrainedEncoder.from_images(corpus, 3, name=image_preset)
    model = LogisticLDA(encoder, 3)
    assert paths(model.trainable_weights) == paths(encoder.head.trainable_weights)
    encoder.backbone.trainable = True
    assert paths(model.trainable_weights) > paths(encoder.head.trainable_weights)


def test_a_frozen_backbone_drops_nothing_out(text_backbone):
    assert_array_equal(text_backbone(TEXTS, training=True), text_backbone(TEXTS))


def test_mixed_precision_does_not_change_the_vectors(text_backbone, text_preset):
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        loaded = load_backbone(text_preset, "text")
        copy = type(loaded).from_config(text_backbone.get_config())
        assert keras.config.dtype_policy().name == "mixed_bfloat16"
    finally:
        keras.config.set_dtype_policy("float32")
    assert_allclose(loaded(TEXTS), text_backbone(TEXTS), atol=1e-6)
    assert {layer.compute_dtype for layer in copy.network._flatten_layers()} <= {"float32", "int32"}


@pytest.mark.slow
@pytest.mark.parametrize("family", ["Bert", "MPNet", "Model2Vec", "ResNet", "DINOV2"])
def test_fine_tunes_after_a_reload_and_keeps_what_it_learnt(tmp_path, family, rng, recwarn):
    def reloaded(model):
        model.save(tmp_path / "model.keras")
        return keras.saving.load_model(tmp_path / "model.keras", safe_mode=True)

    backbone, items = load(tmp_path / "preset", family)
    model = LogisticLDA(backbone, 2)
    model({"items": tf.constant(items)})
    model = reloaded(model)
    assert not model.encoder.trainable_weights
    model.encoder.trainable = True
    assert model.encoder.fingerprint() == backbone.fingerprint()

    model.compile(keras.optimizers.SGD(0.1))
    model.train_on_batch({"items": tf.constant(items)}, np.array([0, 1]))
    tuned = model.encoder
    assert not [w for w in recwarn if "Gradients do not exist" in str(w.message)]
    assert not np.allclose(tuned(items[0]), backbone(items[0]), atol=1e-4)
    for before, after in zip(backbone.weights, tuned.weights, strict=True):
        if "moving" in before.name:
            assert_array_equal(before, after)

    again = reloaded(model).encoder
    assert again.trainable
    assert again.fingerprint() == tuned.fingerprint() != backbone.fingerprint()
    assert_allclose(again(items[0]), tuned(items[0]), atol=1e-6)


@pytest.mark.slow
def test_every_family_reloads_and_serves_in_a_fresh_process(tmp_path, rng):
    requests, expected = {}, {}
    for family in [*TEXT_FAMILIES, "ResNet"]:
        backbone, items = load(tmp_path / "preset", family)
        model, path = LogisticLDA(backbone, 3), str(tmp_path / family)
        requests[path] = [items, np.full((1, 1), "", object), items[:0]]
        expected[path] = model({"items": tf.constant(items)})["item_probabilities"]
        model.save(tmp_path / "model.keras")
        model = keras.saving.load_model(tmp_path / "model.keras", safe_mode=True)
        assert model.encoder.fingerprint() == backbone.fingerprint()
        model.export(path)

    exchange = tmp_path / "requests"
    exchange.write_bytes(pickle.dumps(requests))
    subprocess.run([sys.executable, "-c", SERVER, exchange], check=True)
    answers = pickle.loads(exchange.read_bytes())
    for path, probabilities in expected.items():
        served, padding, nothing = answers[path]
        assert_allclose(served, probabilities, atol=1e-4, err_msg=path)
        assert np.isfinite(padding).all()
        assert nothing.shape == (0, 3, 3)
