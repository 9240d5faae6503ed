"""Turns a publisher's tokeniser into one that runs inside the graph, and so in an export."""

import base64
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras

from keras_llda.common.errors import notify
from keras_llda.encoders.pretrained.sources import STATIC, Source, import_extra

Rules = dict[str, Any]  # the arguments of `TokenRules`

# With any other class, transformers takes the letter case from tokenizer_config.json.
_GENERIC_CLASSES = ("PreTrainedTokenizerFast", "TokenizersBackend")
_MARKERS = {"cls_token": ("[CLS]", "<s>"), "sep_token": ("[SEP]", "</s>")}
_WORD_PATTERNS = {
    "BertPreTokenizer": None,  # keras-hub's own
    "Whitespace": r"[\p{L}\p{M}\p{Nd}\p{Pc}]+",
    "WhitespaceSplit": r"\S+",
}
_CHINESE = r"[\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2FA1F}]"


def load_tokenizer(source: Source) -> tuple[keras.Layer, Rules]:
    """Reads tokenizer.json, or else the files of the older tokenisers."""
    hub = import_extra("keras_hub")
    config = source.settings(f"{source.root}tokenizer_config.json")
    if content := source.settings(f"{source.root}tokenizer.json"):
        return _from_json(source, content, config)
    if path := source.file(f"{source.root}vocab.txt"):
        words = Path(path).read_text(encoding="utf-8").removesuffix("\n").split("\n")
        content = {
            "model": {"type": "WordPiece", "vocab": {word: n for n, word in enumerate(words)}},
            "normalizer": {"type": "BertNormalizer"},
            "pre_tokenizer": {"type": "BertPreTokenizer"},
        }
        return _from_json(source, content, config)
    if path := source.file(f"{source.root}sentencepiece.bpe.model"):
        return hub.tokenizers.XLMRobertaTokenizer(Path(path).read_bytes()), {}
    if path := source.file(f"{source.root}spiece.model"):
        rules = {
            "lowercase": config.get("do_lower_case", True),
            "strip_accents": not config.get("keep_accents", False),
        }
        return hub.tokenizers.AlbertTokenizer(Path(path).read_bytes()), rules
    raise source.incomplete("tokenizer.json")


def _from_json(source: Source, content: dict, config: dict) -> tuple[keras.Layer, Rules]:
    model = content["model"]
    kind = model.get("type") or ("Unigram" if "unk_id" in model else "WordPiece")
    if kind not in ("WordPiece", "WordLevel", "Unigram") or "merges" in model:
        raise source.unsupported(f"its tokeniser is {model.get('type', 'BPE')}")
    if model.get("byte_fallback"):
        raise source.unsupported("its tokeniser falls back on bytes")
    vocabulary = _vocabulary(source, content)
    if kind == "Unigram":
        tokenizer, rules = _unigram(source, content, vocabulary)
        unknown = model["unk_id"]
    else:
        tokenizer, rules = _word_piece(source, content, vocabulary, config)
        unknown = vocabulary.index(tokenizer.oov_token)

    if source.architecture != STATIC:
        markers = [_marker(source, vocabulary, config, role) for role in _MARKERS]
        return tokenizer, rules | {"markers": markers}
    # Model2Vec writes config.json and skips unknown tokens. sentence-transformers does neither.
    return tokenizer, rules | {"markers": [], "skipped_token": unknown if source.config else None}


def _vocabulary(source: Source, content: dict) -> list[str]:
    """The tokens by number. One that no word can match gets a stand-in, which is safe to save."""
    entries, added = content["model"]["vocab"], content.get("added_tokens") or []
    if isinstance(entries, dict):
        tokens = {number: token for token, number in entries.items()}
    else:
        tokens = dict(enumerate(token for token, _ in entries))
    tokens |= {token["id"]: token["content"] for token in added}
    phrases = [t["content"] for t in added if not (t.get("special") or t["content"].isalnum())]
    if phrases:
        notify(
            f"The encoder {source.name} has {len(phrases):,} added tokens that are not single "
            f"words, such as {phrases[0]!r}. They are read as ordinary text."
        )
    numbers = {token: n for n, token in tokens.items() if re.fullmatch(r"[^\s\0]+", token)}
    vocabulary = [f"[no token {number}]" for number in range(max(tokens) + 1)]
    for token, number in numbers.items():
        vocabulary[number] = token
    return vocabulary


def _word_piece(
    source: Source, content: dict, vocabulary: list[str], config: dict
) -> tuple[keras.Layer, Rules]:
    splitters = [step["type"] for step in _steps(content.get("pre_tokenizer"))]
    if len(splitters) != 1 or splitters[0] not in _WORD_PATTERNS:
        raise source.unsupported(f"it splits words by {' and '.join(splitters) or 'nothing'}")
    normalizers = list(_steps(content.get("normalizer")))
    if config.get("tokenizer_class") not in _GENERIC_CLASSES:
        names = {"do_lower_case": "lowercase", "strip_accents": "strip_accents"}
        stated = {ours: config[theirs] for theirs, ours in names.items() if theirs in config}
        normalizers = [step | stated for step in normalizers]

    word_pattern = _WORD_PATTERNS[splitters[0]]
    tokenizer = import_extra("keras_hub").tokenizers.WordPieceTokenizer(
        vocabulary,
        split=word_pattern is None,
        suffix_indicator=content["model"].get("continuing_subword_prefix", "##"),
        oov_token=content["model"].get("unk_token", "[UNK]"),
    )
    return tokenizer, _normalization(source, normalizers) | {"word_pattern": word_pattern}


def _unigram(source: Source, content: dict, vocabulary: list[str]) -> tuple[keras.Layer, Rules]:
    """Writes the SentencePiece model that the file describes."""
    splitters = {step["type"]: step for step in _steps(content.get("pre_tokenizer"))}
    if splitters.keys() - {"WhitespaceSplit"} != {"Metaspace"}:
        raise source.unsupported(f"it splits words by {' and '.join(splitters) or 'nothing'}")
    proto = import_extra("sentencepiece.sentencepiece_model_pb2").ModelProto()
    kinds = proto.SentencePiece
    scores = [score for _, score in content["model"]["vocab"]]
    added = {
        token["id"]: kinds.CONTROL if token.get("special") else kinds.USER_DEFINED
        for token in content.get("added_tokens") or []
    }
    added[content["model"]["unk_id"]] = kinds.UNKNOWN
    for number, token in enumerate(vocabulary):
        score = scores[number] if number < len(scores) else 0
        proto.pieces.add(piece=token, score=score, type=added.get(number, kinds.NORMAL))

    normalizers = list(_steps(content.get("normalizer")))
    for step in normalizers:
        if step.get("precompiled_charsmap"):
            charsmap = base64.b64decode(step["precompiled_charsmap"])
            proto.normalizer_spec.precompiled_charsmap = charsmap
    metaspace = splitters["Metaspace"]
    has_prefix = metaspace.get("add_prefix_space", metaspace.get("prepend_scheme") != "never")
    proto.normalizer_spec.add_dummy_prefix = has_prefix
    rules = _normalization(source, normalizers)
    if "WhitespaceSplit" in splitters:
        rules["replacements"].append([r"[\s\p{Z}]", " "])
    hub = import_extra("keras_hub")
    return hub.tokenizers.SentencePieceTokenizer(proto.SerializeToString()), rules


def _normalization(source: Source, steps: list[dict]) -> Rules:
    rules: Rules = {"replacements": []}
    has_charsmap = False
    for step in steps:
        match step["type"]:
            case "BertNormalizer":
                lowercase, accents = step.get("lowercase", True), step.get("strip_accents")
                rules["clean"] = step.get("clean_text", True)
                rules["lowercase"] = lowercase
                rules["strip_accents"] = lowercase if accents is None else accents
                if step.get("handle_chinese_chars", True):
                    rules["replacements"].append([_CHINESE, r" \0 "])
            case "Lowercase":
                rules["lowercase"] = True
            case "StripAccents":
                rules["replacements"].append([r"\p{M}", ""])
            case "NFC" | "NFD" | "NFKC" | "NFKD":
                rules["unicode_form"] = step["type"]
            case "Replace":
                literal = step["pattern"].get("String")
                pattern = step["pattern"]["Regex"] if literal is None else re.escape(literal)
                rules["replacements"].append([pattern, step["content"].replace("\\", r"\\")])
                # SentencePiece applies its map last, too late for "！" to be replaced as "!" is.
                if has_charsmap and literal is not None:
                    rules["unicode_form"] = "NFKC"
            case "Precompiled":
                has_charsmap = True
            case "Strip":  # Every text is stripped.
                pass
            case other:
                raise source.unsupported(f"its tokeniser has a {other} step")
    return rules


def _steps(step: dict | None) -> Iterator[dict]:
    """Flattens sequences of normalisers, or of pre-tokenisers."""
    if step and step["type"] == "Sequence":
        for part in step.get("normalizers") or step.get("pretokenizers") or []:
            yield from _steps(part)
    elif step:
        yield step


def _marker(source: Source, vocabulary: list[str], config: dict, role: str) -> int:
    stated = config.get(role)
    stated = stated["content"] if isinstance(stated, dict) else stated
    names = [stated] if stated else _MARKERS[role]
    # MPNet has both kinds, and its own come first.
    number = next((n for n, token in enumerate(vocabulary) if token in names), None)
    if number is None:
        raise source.unsupported(f"its vocabulary has no {names[0]}")
    return number
