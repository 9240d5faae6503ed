"""A MkDocs hook that fills cli.md with each command's own help."""

import os
from typing import Any
from unittest import mock

from keras_llda.cli.arguments import make_parser


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    if page.file.src_uri != "cli.md":
        return markdown
    # argparse would follow the width and the colours of the terminal that builds the manual.
    with mock.patch.dict(os.environ, COLUMNS="88", PYTHON_COLORS="0"):
        (commands,) = (action for action in make_parser()._actions if action.dest == "command")
        helps = {name: parser.format_help() for name, parser in commands.choices.items()}
    sections = [f"## {name}\n\n```text\n{text}```\n" for name, text in helps.items()]
    return "\n".join([markdown, *sections])
