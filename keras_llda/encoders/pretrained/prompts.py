"""Finds the words that a sentence encoder was trained to see before a text."""

import re
from pathlib import Path

from keras_llda.encoders.pretrained.sources import Source

# E5's files state no prompt. Its model cards ask for this one wherever vectors are features.
_E5_PROMPT = "query: "
_E5 = re.compile(r"(?<![a-z0-9])e5[-_](small|base|large)(?!.*instruct)", re.IGNORECASE)
_NAME_IN_CARD = re.compile(r"^[- ]*(?:name|base_model): (.*)", re.MULTILINE)


def find_prompt(source: Source) -> str:
    """Returns the default prompt, or else the one that suits sorting texts into topics."""
    config = source.settings("config_sentence_transformers.json")
    prompts = config.get("prompts") or {}
    if (default := config.get("default_prompt_name")) is not None:
        if default not in prompts:
            raise source.unsupported(f"its default prompt, {default!r}, is not among its prompts")
        return prompts[default] or ""

    prompts = {name.lower(): prompt for name, prompt in prompts.items() if prompt}
    if for_the_task := prompts.get("clustering") or prompts.get("classification"):
        return for_the_task
    # Such a model never saw a text without a prompt. Others prompt only the questions of a search.
    if "query" in prompts and prompts.keys() & {"document", "passage"}:
        return prompts["query"]
    return _E5_PROMPT if any(map(_E5.search, _names(source))) else ""


def _names(source: Source) -> list[str]:
    """What the model is called. A folder may have been renamed, so its files are asked too."""
    names = [source.title, str(source.config.get("_name_or_path")).rstrip("/").split("/")[-1]]
    if source.is_folder and (card := source.file("README.md")):
        header = Path(card).read_text(encoding="utf-8", errors="replace").partition("\n---")[0]
        names += _NAME_IN_CARD.findall(header)
    return names
