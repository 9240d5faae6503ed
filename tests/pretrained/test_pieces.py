"""Long texts and prompts."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from keras_llda.common.errors import InputError
from keras_llda.encoders.pretrained import embed, load_backbone, pieces
from keras_llda.encoders.pretrained.prompts import find_prompt
from keras_llda.encoders.pretrained.sources import Source
from keras_llda.encoders.pretrained.text_backbone import TextBackbone
from tests.presets import save_sentence_transformer, sentence_modules

LONG = "star star gene cell galaxy"


def load(folder, window, prompt="", pooling_mode="mean", **pooling):
    """Returns a backbone, and the vectors that its network gives the tokens of a piece."""
    files = sentence_modules("Pooling", pooling_mode=pooling_mode, **pooling)
    files["sentence_bert_config.json"] = {"max_seq_length": window}
    prompts = {"prompts": {"ours": prompt, "query": "cell "}, "default_prompt_name": "ours"}
    states = save_sentence_transformer(
        folder, files | {"config_sentence_transformers.json": prompts}
    )

    def read(piece):
        return np.array([states[token] for token in f"[CLS] {piece} [SEP]".split()])

    return load_backbone(folder, "text"), read


def test_texts_are_cut_into_the_fewest_pieces_of_even_length():
    tokens = tf.ragged.range([7, 0, 3, 4])
    found, owners = pieces.cut(tokens, 3)
    assert found.to_list() == [[0, 1], [2, 3], [4, 5, 6], [], [0, 1, 2], [0, 1], [2, 3]]
    assert owners.numpy().tolist() == [0, 0, 0, 1, 2, 3, 3]


def test_a_batch_has_a_bounded_number_of_tokens(monkeypatch):
    monkeypatch.setattr(pieces, "_TOKENS_A_BATCH", 6)
    batches = []

    def network(batch):
        batches.append(batch.row_lengths().numpy().tolist())
        return tf.cast(batch.row_lengths()[:, None], tf.float32)

    lengths = [1, 3, 7, 3, 2, 3, 0]
    assert pieces.in_batches(network, tf.ragged.range(lengths), 1).numpy().T.tolist() == [lengths]
    assert batches == [[7], [3, 3], [3, 2], [1, 0]]


def test_training_follows_one_piece_of_each_text_and_is_right_on_average():
    scale, owners = tf.Variable(2.0), tf.constant([0, 1, 1, 1], tf.int64)

    def network(batch):
        return scale * tf.cast(batch.to_tensor(shape=[None, 1]), tf.float32)

    gradients = []
    for first in range(30):
        given = tf.RaggedTensor.from_row_lengths([first, 10, 20, 30], [1] * 4)
        with tf.GradientTape() as tape:
            vectors = pieces.for_training(network, network, given, owners, 1)
            total = tf.reduce_sum(vectors)
        assert_allclose(vectors[:, 0], [2 * first, 20, 40, 60])
        gradients.append(float(tape.gradient(total, scale)) - first)
    assert set(gradients) == {30, 60, 90}


def test_a_long_text_is_the_mean_of_its_pieces_and_each_has_the_prompt(tmp_path):
    backbone, read = load(tmp_path, window=7, prompt="Café, ")
    first, second = read("cafe , star star"), read("cafe , gene cell galaxy")
    expected = [0.4 * first.mean(axis=0) + 0.6 * second.mean(axis=0), read("cafe ,").mean(axis=0)]
    assert_allclose(backbone([LONG, ""]), expected, atol=1e-5)
    assert_allclose(embed(backbone, [LONG, ""])[0], expected, atol=1e-5)


def test_the_maximum_is_over_all_pieces(tmp_path):
    backbone, read = load(tmp_path, window=4, pooling_mode="max")
    assert_allclose(backbone([LONG]), [read(LONG).max(axis=0)], atol=1e-5)


def test_a_prompt_can_be_left_out_of_the_pooling(tmp_path):
    backbone, read = load(tmp_path, window=8, prompt="cafe ", include_prompt=False)
    assert_allclose(backbone(["gene"]), [read("cafe gene")[2:].mean(axis=0)], atol=1e-5)


def test_a_model_of_an_earlier_version_reads_the_first_window_only(tmp_path):
    backbone, read = load(tmp_path, window=5)
    new = ("rules", "prompt", "pool_prompt", "truncate")
    config = {key: value for key, value in backbone.get_config().items() if key not in new}
    config["tokenizer"] = {
        "class_name": "BertTokenizer",
        "module": "keras_hub.models",
        "config": {},
    }
    old = TextBackbone.from_config(
        config | dict.fromkeys(("clean", "lowercase", "strip_accents"), True)
    )
    old.tokenizer.set_vocabulary(backbone.tokenizer.vocabulary)
    old.set_weights(backbone.get_weights())
    assert_allclose(embed(backbone, [LONG])[0], backbone([LONG]), atol=1e-5)
    assert_allclose(embed(old, [LONG.upper()])[0], [read("star star gene").mean(axis=0)], atol=1e-5)
    assert TextBackbone.from_config(old.get_config()).truncate


@pytest.mark.parametrize("change", [{"truncate": True}, {"prompt": "gene"}, {"pool_prompt": False}])
def test_what_changes_the_vectors_changes_their_place_in_the_cache(
    text_backbone, monkeypatch, change
):
    before = text_backbone.fingerprint()
    monkeypatch.setattr(text_backbone, *change.copy().popitem())
    assert text_backbone.fingerprint() != before


@pytest.mark.parametrize(
    ("name", "config", "expected"),
    [
        ("model", {}, ""),
        ("model", {"prompts": {"a": "x", "b": "y"}, "default_prompt_name": "b"}, "y"),
        ("model", {"prompts": {"query": "x", "document": "y", "Clustering": "z"}}, "z"),
        ("model", {"prompts": {"query": "x", "passage": "y"}}, "x"),
        ("model", {"prompts": {"query": "x", "document": ""}}, ""),
        ("e5-small-v2", {"prompts": {"query": "", "document": ""}}, "query: "),
        ("e5-small-v2", {"prompts": {"none": ""}, "default_prompt_name": "none"}, ""),
        ("models--intfloat--multilingual-e5-base/snapshots/commit", {}, "query: "),
        ("multilingual-e5-large-instruct", {}, ""),
        ("e5-small-trials/code5-base", {}, ""),
    ],
)
def test_finds_the_prompt(tmp_path, name, config, expected):
    save_sentence_transformer(tmp_path / name, {"config_sentence_transformers.json": config})
    assert find_prompt(Source(tmp_path / name, "text")) == expected


def test_e5_is_known_by_its_card_in_a_renamed_folder(tmp_path):
    save_sentence_transformer(tmp_path)
    (tmp_path / "README.md").write_text("---\nmodel-index:\n- name: e5-base\n---\n")
    assert find_prompt(Source(tmp_path, "text")) == "query: "
    (tmp_path / "README.md").write_text("---\nlicense: mit\n---\nIt beats\n- name: e5-base\n")
    assert find_prompt(Source(tmp_path, "text")) == ""


def test_a_prompt_that_fills_the_window_is_refused(tmp_path):
    with pytest.raises(InputError, match="no room for a text"):
        load(tmp_path, window=4, prompt="cafe cafe ")
