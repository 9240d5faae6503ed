"""Turns the flags of `train` into settings."""

import argparse
import dataclasses
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from keras_llda.common.errors import InputError
from keras_llda.common.settings import Settings


def given_settings(arguments: argparse.Namespace) -> dict[str, Any]:
    values = {field.name: getattr(arguments, field.name) for field in dataclasses.fields(Settings)}
    given = {name: value for name, value in values.items() if value is not None}
    if "vocabulary" in given:
        given["vocabulary"] = _read_words(given["vocabulary"], "vocabulary")
    if "stop_words" in given:
        given["stop_words"] = [word for entry in given["stop_words"] for word in _words(entry)]
    if "seed_words" in given:
        pairs = _pairs("--seed-words", given["seed_words"], "space=orbit,launch")
        given["seed_words"] = {name: words.replace(",", " ").split() for name, words in pairs}
    if "topic_names" in given:
        entries = [entry.partition("=") for entry in given["topic_names"]]
        Settings(topic_names=[name for name, _, _ in entries])._check_topic_names()
        given["topic_names"] = {name.strip(): text.strip() for name, _, text in entries}
    if given.get("prior") in (["uniform"], ["labels"]):
        given["prior"] = given["prior"][0]
    elif "prior" in given:
        pairs = _pairs("--prior", given["prior"], "spam=0.1, or else uniform or labels")
        try:
            given["prior"] = {name: float(share) for name, share in pairs}
        except ValueError as error:
            raise InputError(f"Each share in --prior must be a number ({error}).") from error
    return given


def _pairs(flag: str, entries: list[str], example: str) -> Iterable[tuple[str, str]]:
    pairs: dict[str, str] = {}
    for entry in entries:
        name, _, value = (part.strip() for part in entry.rpartition("="))
        if not name or not value or name in pairs:
            raise InputError(
                f"{flag} takes one entry a topic, such as {example}. Received: {entry!r}"
            )
        pairs[name] = value
    return pairs.items()


def _words(entry: str) -> list[str]:
    """Takes a file, or words between commas. A file must have an ending or a folder in its name."""
    is_file = entry.endswith(".txt") or (not entry.isalnum() and os.path.isfile(entry))  # noqa: PTH113
    return _read_words(entry, "stop words") if is_file else entry.replace(",", " ").split()


def _read_words(path: str, what: str) -> list[str]:
    try:
        return Path(path).read_text(encoding="utf-8-sig").split()
    except OSError as error:
        raise InputError(f"Cannot read the {what} {path}: {error.strerror}.") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save the {what} as that.") from error
