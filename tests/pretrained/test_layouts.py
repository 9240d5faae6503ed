"""The ways in which libraries save a text model, and the architectures that keras-hub lacks."""

import json

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from safetensors.numpy import load_file
from scipy.special import erf, softmax

from keras_llda.common.errors import TopicWarning
from keras_llda.encoders.pretrained import load_backbone
from keras_llda.encoders.pretrained.mpnet import bucket
from tests.presets import (
    MAX_LENGTH,
    PIECES,
    UNIGRAM,
    VOCABULARY,
    WORD_PIECE,
    save_model2vec,
    save_mpnet,
    save_sentence_transformer,
    write_json,
    write_weights,
)

CASED = WORD_PIECE | {"normalizer": {"type": "BertNormalizer", "lowercase": False}}
DISTILBERT = {
    "model_type": "distilbert",
    "vocab_size": len(VOCABULARY),
    "max_position_embeddings": MAX_LENGTH,
    **{"n_layers": 0, "n_heads": 2, "dim": 8, "hidden_dim": 16, "dropout": 0.1},
}


def tokens(folder, text, vocabulary=VOCABULARY):
    pieces = load_backbone(folder, "text").prepare(tf.constant([text]))["pieces"]
    return " ".join(vocabulary[token] for token in pieces.values)


def assert_reads_gene(folder, states, atol=1e-5):
    expected = np.mean([states[token] for token in ("[CLS]", "gene", "[SEP]")], axis=0)
    assert_allclose(load_backbone(folder, "text")(["gene"]), [expected], atol=atol)


@pytest.mark.parametrize(
    ("tokenizer", "config", "expected"),
    [
        (None, {}, "cafe star ##s"),
        (None, {"do_lower_case": False}, "[UNK] star ##s"),
        (None, {"strip_accents": False}, "[UNK] star ##s"),
        (WORD_PIECE, {}, "cafe star ##s"),
        (CASED, {}, "[UNK] star ##s"),
        (CASED, {"do_lower_case": True}, "cafe star ##s"),
        (CASED, {"do_lower_case": True, "tokenizer_class": "TokenizersBackend"}, "[UNK] star ##s"),
    ],
)
def test_reads_either_file_of_word_pieces(tmp_path, tokenizer, config, expected):
    save_sentence_transformer(tmp_path, {"tokenizer_config.json": config})
    if tokenizer:
        (tmp_path / "vocab.txt").unlink()
        write_json(tmp_path, {"tokenizer.json": tokenizer})
    assert tokens(tmp_path, "Café stars") == f"[CLS] {expected} [SEP]"


def test_reads_sentence_pieces_from_tokenizer_json(tmp_path):
    spaced = {"type": "Replace", "pattern": {"String": "!"}, "content": " ! "}
    steps = [{"type": "NFKD"}, {"type": "StripAccents"}, {"type": "Lowercase"}, spaced]
    tokenizer = UNIGRAM | {"normalizer": {"type": "Sequence", "normalizers": steps}}
    save_sentence_transformer(tmp_path, {"tokenizer.json": tokenizer})
    assert tokens(tmp_path, "Stars！Gène  q", PIECES) == "<s> ▁star s ▁! ▁gene ▁ <unk> </s>"


def test_splits_words_as_the_tokeniser_says(tmp_path):
    save_model2vec(tmp_path, WORD_PIECE | {"pre_tokenizer": {"type": "Whitespace"}})
    assert tokens(tmp_path, "star,gene,,cell star_gene") == "star , gene cell"


def test_an_added_word_is_a_token_and_an_added_phrase_a_notice(tmp_path):
    added = [{"id": 5, "content": "nova"}, {"id": 6, "content": "gene cell"}]
    save_model2vec(tmp_path, WORD_PIECE | {"added_tokens": added})
    with pytest.warns(TopicWarning, match="1 added tokens .* 'gene cell'"):
        assert tokens(tmp_path, "nova gene cell", list("0123456789")) == "5 7 8"


@pytest.mark.parametrize(
    ("config", "prefix"),
    [(None, ""), (None, "bert."), (DISTILBERT, ""), (DISTILBERT, "distilbert.")],
)
def test_needs_no_head_and_no_pooler(tmp_path, config, prefix):
    states = save_sentence_transformer(tmp_path, config and {"config.json": config})
    weights = load_file(tmp_path / "model.safetensors")
    write_weights(tmp_path, {prefix + k: v for k, v in weights.items() if "pooler" not in k})
    assert_reads_gene(tmp_path, states)
    assert len({load_backbone(tmp_path, "text").fingerprint() for _ in range(2)}) == 1


def test_reads_shards_in_half_precision_with_old_names_and_one_segment(tmp_path):
    states = save_sentence_transformer(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    (tmp_path / "model.safetensors").unlink()
    weights["embeddings.LayerNorm.gamma"] = weights.pop("embeddings.LayerNorm.weight")
    weights["embeddings.token_type_embeddings.weight"] = np.zeros((1, 8))
    files = {name: f"model-{n}.safetensors" for n, name in enumerate(weights)}
    for name, file in files.items():
        write_weights(tmp_path, {name: weights[name]}, file, dtype="bfloat16")
    config = json.loads((tmp_path / "config.json").read_text()) | {"type_vocab_size": 1}
    index = {"weight_map": files}
    write_json(tmp_path, {"model.safetensors.index.json": index, "config.json": config})
    assert_reads_gene(tmp_path, states, atol=0.02)


def test_mpnet_has_the_published_buckets():
    distances = np.array([0, 1, 7, 8, 11, 12, 15, 16, 22, 23, 32, 45, 46, 64, 90, 91, 128])
    expected = np.array([0, 1, 7, 8, 8, 9, 9, 10, 10, 11, 12, 12, 13, 14, 14, 15, 15])
    assert bucket(-distances).tolist() == expected.tolist()
    assert bucket(distances[1:]).tolist() == (16 + expected[1:]).tolist()


def mpnet_in_numpy(weights, ids):
    def dense(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    places = np.arange(len(ids))
    x = weights["embeddings.word_embeddings.weight"][ids]
    x = norm(x + weights["embeddings.position_embeddings.weight"][places + 2], "embeddings")
    bias = weights["encoder.relative_attention_bias.weight"][bucket(places - places[:, None])]
    for block in ("encoder.layer.0", "encoder.layer.1"):
        q, k, v = (np.hsplit(dense(x, f"{block}.attention.attn.{name}"), 2) for name in "qkv")
        heads = [softmax(q[h] @ k[h].T / 2 + bias[..., h], axis=1) @ v[h] for h in range(2)]
        x = norm(x + dense(np.hstack(heads), f"{block}.attention.attn.o"), f"{block}.attention")
        wide = dense(x, f"{block}.intermediate.dense")
        wide *= (1 + erf(wide / 2**0.5)) / 2
        x = norm(x + dense(wide, f"{block}.output.dense"), f"{block}.output")
    return x.mean(axis=0)


def test_mpnet_gives_the_vectors_of_its_equations(tmp_path, rng):
    weights = save_mpnet(tmp_path, positions=150)
    texts = ["gene", " ".join(rng.choice(["star", "gene", "cell"], 148))]
    start, end = len(VOCABULARY), len(VOCABULARY) + 1
    ids = [[start, *map(VOCABULARY.index, text.split()), end] for text in texts]
    expected = [mpnet_in_numpy(weights, row) for row in ids]
    assert_allclose(load_backbone(tmp_path, "text")(texts), expected, atol=1e-5)


def test_model2vec_is_the_mean_of_all_known_tokens(tmp_path):
    rows = dict(zip(VOCABULARY, save_model2vec(tmp_path), strict=True))
    backbone = load_backbone(tmp_path, "text")
    vectors = backbone(["Star unseen gene", "unseen", "star " * 3000 + "gene " * 2000])
    expected = [rows["star"] * share + rows["gene"] * (1 - share) for share in (0.5, 0.6)]
    assert_allclose(vectors, [expected[0], np.zeros(8), expected[1]], atol=1e-4)
    assert not backbone([""]).numpy().any()


def test_model2vec_weighs_maps_and_normalises(tmp_path):
    numbers = np.arange(len(VOCABULARY))
    table = save_model2vec(tmp_path, weights=numbers, mapping=numbers % 3)
    write_json(tmp_path, {"config.json": {"model_type": "model2vec", "normalize": True}})
    (tmp_path / "modules.json").unlink()
    total = 5 * table[2] + 7 * table[1]
    vectors = load_backbone(tmp_path, "text")(["star gene"])
    assert_allclose(vectors, [total / np.linalg.norm(total)], atol=1e-5)


def test_a_static_embedding_of_sentence_transformers_counts_unknown_tokens(tmp_path):
    table = save_model2vec(tmp_path)
    (tmp_path / "config.json").unlink()
    write_weights(tmp_path, {"embedding.weight": table})
    vectors = load_backbone(tmp_path, "text")(["star unseen"])
    assert_allclose(vectors, [table[[5, 1]].mean(axis=0)], atol=1e-5)
