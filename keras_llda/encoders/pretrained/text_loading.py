"""Reads how a text model's publisher tokenises, truncates and pools."""

from typing import Any

from keras_llda.encoders.pretrained.sources import Source, import_extra
from keras_llda.encoders.pretrained.text_backbone import POOLINGS, TextBackbone

_SENTENCE_MODEL_FILES = ("*_Pooling", "sentence_*_config.json", "config_sentence_transformers.json")
_POOLING_FLAGS = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}
# keras-hub's converters assume these, whatever the config says.
_ASSUMED = {"hidden_act": ("gelu", "gelu_new"), "position_embedding_type": ("absolute",)}


def load_text_backbone(source: Source) -> TextBackbone:
    for key, values in _ASSUMED.items():
        if source.config.get(key, values[0]) not in values:
            raise source.unsupported(f"its {key} is {source.config[key]}")
    is_keras = source.library == "keras-hub"
    settings = _keras_settings(source) if is_keras else _sentence_transformers_settings(source)
    if settings.get("pooling", "mean") not in POOLINGS:
        raise source.unsupported(f"it pools by {settings['pooling']}")

    hub = import_extra("keras_hub")
    preset = source.fetch()
    network = hub.models.Backbone.from_preset(preset, dtype="float32")
    pieces = None if is_keras else source.file("sentencepiece.bpe.model")
    if pieces:  # Multilingual BERTs borrow this tokeniser, which keras-hub does not always notice.
        tokenizer = hub.tokenizers.XLMRobertaTokenizer(proto=pieces)
    else:
        tokenizer = hub.tokenizers.Tokenizer.from_preset(preset)
    tokenizer.sequence_length = None

    if isinstance(tokenizer, hub.tokenizers.WordPieceTokenizer):
        # keras-hub keeps accents that an uncased vocabulary lacks, and folds "ß" into "ss".
        published = {} if is_keras else source.settings("tokenizer_config.json")
        accents = published.get("strip_accents")
        if accents is None:
            accents = tokenizer.strip_accents or tokenizer.lowercase
        lowercase = tokenizer.lowercase or settings.get("lowercase", False)
        settings |= {"clean": True, "lowercase": lowercase, "strip_accents": accents}
        tokenizer.lowercase = tokenizer.strip_accents = False
    longest = network.max_sequence_length
    settings["max_length"] = int(min(settings.get("max_length") or longest, longest))
    return TextBackbone(network, tokenizer, **settings)


def _keras_settings(source: Source) -> dict[str, Any]:
    source.check_cached("task.json")
    task = source.settings("task.json").get("config", {})
    if "pooling_mode" not in task:
        return {}
    preprocessor = (task.get("preprocessor") or {}).get("config", {})
    return {
        "pooling": task["pooling_mode"],
        "normalize": task.get("normalize", True),
        "max_length": preprocessor.get("sequence_length"),
    }


def _sentence_transformers_settings(source: Source) -> dict[str, Any]:
    """With none of that library's files, the tokens are averaged, as it would do too."""
    longest = source.settings("tokenizer_config.json").get("model_max_length")
    source.check_cached("modules.json")
    if not (source.file("modules.json") or any(map(source.find, _SENTENCE_MODEL_FILES))):
        return {"max_length": longest}

    settings: dict[str, Any] = {}
    for module in source.settings("modules.json", required=True):
        step = module["type"].rpartition(".")[2]
        if step == "Pooling":
            settings["pooling"] = _pooling(source, f"{module['path']}/config.json")
        elif step == "Normalize":
            settings["normalize"] = True
        elif step != "Transformer":
            raise source.unsupported(f"it has a {step} module, which keras-hub does not load")
    if not settings.get("pooling"):
        raise source.unsupported("none of its modules says how to pool")
    # Early versions of the library name this file after the architecture.
    name = source.find("sentence_*_config.json") or "sentence_bert_config.json"
    source.check_cached(name)
    # The library saves both files. A model that was put together by hand may have neither.
    reading = source.settings(name, required=bool(source.file("config_sentence_transformers.json")))
    return settings | {
        "max_length": reading.get("max_seq_length") or longest,
        "lowercase": reading.get("do_lower_case", False),
    }


def _pooling(source: Source, name: str) -> str:
    """Older versions of sentence-transformers write a flag for each mode, and newer ones a name."""
    config = source.settings(name, required=True)
    prefix = "pooling_mode_"
    flags = [key.removeprefix(prefix) for key, on in config.items() if on and prefix in key]
    modes = config.get("pooling_mode") or [_POOLING_FLAGS.get(flag, flag) for flag in flags]
    return modes if isinstance(modes, str) else " and ".join(modes)
