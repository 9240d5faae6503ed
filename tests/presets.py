"""Tiny models with random weights, in the folders that their libraries would save."""

import io
import json

import keras
import keras_hub
import numpy as np
import sentencepiece
from safetensors.numpy import save_file

WORDS = ["star", "galaxy", "gene", "cell", "cafe", "straße", "宇"]
VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, "##s", ","]
SIZES = {"num_layers": 1, "num_heads": 2, "hidden_dim": 8, "intermediate_dim": 16}
MAX_LENGTH = 12
WORD_PIECE = {
    "model": {"type": "WordPiece", "vocab": {token: n for n, token in enumerate(VOCABULARY)}},
    "normalizer": {"type": "BertNormalizer", "lowercase": True, "strip_accents": None},
    "pre_tokenizer": {"type": "BertPreTokenizer"},
}
PIECES = ["<s>", "<pad>", "</s>", "<unk>", "▁star", "▁gene", "▁cell", "s", "▁", "!", "▁!"]
UNIGRAM = {
    "model": {"type": "Unigram", "unk_id": 3, "vocab": [[piece, -1.0] for piece in PIECES]},
    "added_tokens": [{"id": n, "content": PIECES[n], "special": True} for n in range(4)],
    "pre_tokenizer": {"type": "Metaspace", "prepend_scheme": "always"},
}


def save_text_preset(folder, family="Bert"):
    tokenizer = _tokenizer(family)
    extra = {"embedding_dim": 4} if family == "Albert" else {}
    keras.utils.set_random_seed(0)
    network = getattr(keras_hub.models, f"{family}Backbone")(
        tokenizer.vocabulary_size(), max_sequence_length=MAX_LENGTH, **SIZES, **extra
    )
    network.save_to_preset(str(folder))
    tokenizer.save_to_preset(str(folder))
    return folder


def save_image_preset(folder, family="ResNet"):
    keras.utils.set_random_seed(0)
    if family == "ResNet":
        network = keras_hub.models.ResNetBackbone([64], [3], [64], [1], [1], "basic_block")
    else:
        network = keras_hub.models.DINOV2Backbone(
            patch_size=4, image_shape=(16, 16, 3), position_embedding_shape=(24, 24), **SIZES
        )
    network.save_to_preset(str(folder))
    getattr(keras_hub.layers, f"{family}ImageConverter")(
        image_size=(16, 16), scale=[0.01, 0.02, 0.03], offset=-1.0, antialias=True
    ).save_to_preset(str(folder))
    return folder


def save_sentence_transformer(folder, files=None):
    """Writes a BERT as sentence-transformers does. `files` adds JSON files, or replaces them."""
    config = {
        "model_type": "bert",
        "vocab_size": len(VOCABULARY),
        "num_hidden_layers": 0,
        "num_attention_heads": 2,
        "hidden_size": 8,
        "intermediate_size": 16,
        "max_position_embeddings": MAX_LENGTH,
    }
    defaults = {"config.json": config, "tokenizer_config.json": {"do_lower_case": True}}
    write_json(folder, defaults | (files or {}))
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY), encoding="utf-8")
    words = np.random.default_rng(0).normal(size=(len(VOCABULARY), 8))
    words = (words - words.mean(axis=1, keepdims=True)) / words.std(axis=1, keepdims=True)
    weights = {
        "embeddings.word_embeddings.weight": words,
        "embeddings.position_embeddings.weight": np.zeros((MAX_LENGTH, 8)),
        "embeddings.token_type_embeddings.weight": np.zeros((2, 8)),
        "embeddings.LayerNorm.weight": np.ones(8),
        "embeddings.LayerNorm.bias": np.zeros(8),
        "pooler.dense.weight": np.zeros((8, 8)),
        "pooler.dense.bias": np.zeros(8),
    }
    write_weights(folder, weights)
    # With no layers and no positions, these are the network's outputs too.
    return dict(zip(VOCABULARY, words, strict=True))


def save_mpnet(folder, positions=MAX_LENGTH):
    """Returns its weights. Its markers are "<s>" and "</s>", which follow `VOCABULARY`."""
    config = {
        "model_type": "mpnet",
        "vocab_size": len(VOCABULARY) + 2,
        "hidden_size": 8,
        "intermediate_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "max_position_embeddings": positions + 2,
    }
    markers = {"cls_token": "<s>", "sep_token": {"content": "</s>"}}
    write_json(folder, {"config.json": config, "tokenizer_config.json": markers})
    (folder / "vocab.txt").write_text("\n".join([*VOCABULARY, "<s>", "</s>"]), encoding="utf-8")
    block = {f"attention.attn.{name}": (8, 8) for name in "qkvo"}
    block |= {"attention.LayerNorm": (8,), "output.LayerNorm": (8,)}
    block |= {"intermediate.dense": (16, 8), "output.dense": (8, 16)}
    parts = {f"encoder.layer.{n}.{name}": shape for n in range(2) for name, shape in block.items()}
    shapes = {
        "embeddings.word_embeddings.weight": (config["vocab_size"], 8),
        "embeddings.position_embeddings.weight": (positions + 2, 8),
        "encoder.relative_attention_bias.weight": (32, 2),
    }
    for name, shape in (parts | {"embeddings.LayerNorm": (8,)}).items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(0, 0.6, shape) for name, shape in shapes.items()}
    write_weights(folder, weights)
    return weights


def save_model2vec(folder, tokenizer=WORD_PIECE, **further_weights):
    """Returns its table, with a row for each token."""
    module = {"path": ".", "type": "sentence_transformers.models.StaticEmbedding"}
    files = {"config.json": {"normalize": False}, "modules.json": [module]}
    write_json(folder, files | {"tokenizer.json": tokenizer})
    table = np.random.default_rng(0).normal(size=(len(VOCABULARY), 8))
    write_weights(folder, {"embeddings": table, **further_weights})
    return table


def write_json(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(json.dumps(content))


def write_weights(folder, weights, name="model.safetensors", dtype="float32"):
    save_file({key: np.asarray(value, dtype) for key, value in weights.items()}, folder / name)


def sentence_modules(*steps, **pooling):
    """The files that list a sentence-transformers model's steps, and say how it pools."""
    listed = [{"type": f"sentence_transformers.models.{step}", "path": step} for step in steps]
    return {"modules.json": listed, "Pooling/config.json": pooling}


def _tokenizer(family):
    make = getattr(keras_hub.tokenizers, f"{family}Tokenizer")
    if family in ("Bert", "DistilBert"):
        return make(VOCABULARY, lowercase=True)
    model = io.BytesIO()
    special = {"pad_id": 3, "user_defined_symbols": ["[CLS]", "[SEP]", "[MASK]"]}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(WORDS),
        model_writer=model,
        model_type="char",
        minloglevel=2,
        **(special if family == "Albert" else {}),
    )
    return make(proto=model.getvalue())
