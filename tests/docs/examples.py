"""Finds the examples in a Markdown page, and runs them. docs/manual.md has the rules."""

import re
import runpy
import shlex
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest

from keras_llda.cli.arguments import make_parser
from keras_llda.cli.main import main

ROOT = Path(__file__).parents[2]

_FENCE = re.compile(
    r"^ *(?P<fence>`{3,}|~{3,}) *(\w*).*\n((?:.*\n)*?) *(?P=fence) *$", re.MULTILINE
)
_NOT_RUN = re.compile(r"^# Not run by the tests: \w.*$", re.MULTILINE)
_SHELLS = ("sh", "bash", "shell")
_DATA = ("text", "csv", "json", "jsonl", "toml", "yaml")
_OPERATORS = set("();<>|&")


class ExampleError(Exception):
    pass


class Example(NamedTuple):
    line: int  # of the opening fence
    language: str
    code: str
    marked: str  # what follows "Not run by the tests"


def find_examples(markdown: str) -> Iterator[Example]:
    for found in _FENCE.finditer(markdown):
        _, language, code = found.groups()
        if language not in _DATA:
            code, *marked = _NOT_RUN.split(textwrap.dedent(code))
            yield Example(
                markdown.count("\n", 0, found.start()) + 1, language, code, "".join(marked)
            )


def run_page(page: Path, names: dict) -> None:
    """Runs the page's examples in the working folder. Its Python blocks share `names`."""
    for example in find_examples(page.read_text(encoding="utf-8")):
        try:
            _run(example, page, names)
        except (Exception, SystemExit) as error:
            raise ExampleError(f"{page.name}, line {example.line}: {error!r}") from error


def _run(example: Example, page: Path, names: dict) -> None:
    if example.language == "python":
        compile(example.marked, page, "exec")
        # The blank lines make a traceback show the page's own lines.
        exec(compile("\n" * example.line + example.code, page, "exec"), names)
    elif example.language in _SHELLS:
        for words in _commands(example.code):
            _run_command(words)
        for words in _commands(example.marked):
            _check_command(words)
    else:
        raise ValueError(f"The block's language must be one of {('python', *_SHELLS, *_DATA)}.")


def _commands(code: str) -> Iterator[list[str]]:
    for line in code.replace("\\\n", " ").splitlines():
        words = shlex.shlex(line, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        command: list[str] = []
        for word in [*words, "&&"]:
            if word != "&&":
                command.append(word)
            elif command:
                yield command
                command = []


def _run_command(words: list[str]) -> None:
    assert not any(word and set(word) <= _OPERATORS for word in words), "There is no shell here."
    match words:
        case ["keras-llda", *arguments]:
            try:
                status = main(arguments)
            except SystemExit as stop:
                status = stop.code
            assert status == 0, f"{shlex.join(words)} ended with status {status}."
        case ["tensorboard", "--logdir", folder]:
            assert any(Path(folder).rglob("events.*")), f"{folder} has no event files."
        case ["pip", "install", *_] | ["pytest" | "mkdocs", *_]:
            _check_command(words)
        case _:
            raise ValueError(f"Put '# Not run by the tests: REASON' above {shlex.join(words)}")


def _check_command(words: list[str]) -> None:
    """Checks what it can without running the command."""
    match words:
        case ["keras-llda", *arguments]:
            make_parser().parse_args(arguments)
        case ["pip", "install", *arguments]:
            for extras in re.findall(r"\[(.*?)\]", " ".join(arguments)):
                assert set(extras.split(",")) <= _extras(), f"setup.py has no extras {extras}."
        case ["python", script, *arguments] if not script.startswith("-"):
            assert (ROOT / script).exists(), f"There is no {script}."
            folder = ROOT / Path(script).parts[0]
            source = "".join(path.read_text(encoding="utf-8") for path in folder.rglob("*.py"))
            for flag in (word for word in arguments if word.startswith("--")):
                assert f'"{flag}"' in source, f"No script in {folder.name} takes {flag}."


def _extras() -> set[str]:
    """Reads setup.py itself, as an editable install's metadata may be older."""
    setuptools = mock.Mock()
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "setuptools", setuptools)
        runpy.run_path(str(ROOT / "setup.py"))
    return set(setuptools.setup.call_args.kwargs["extras_require"])
