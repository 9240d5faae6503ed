"""Reads and writes the Markdown tables in which the docs keep the benchmarks' results."""

import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"

Rows = dict[str, dict[str, str]]  # each method's cells, by column


def line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |\n"


def as_table(title: str, columns: list[str], rows: Rows) -> str:
    lines = [line(name, *(row.get(column, "") for column in columns)) for name, row in rows.items()]
    return line(title, *columns) + line(*["---"] * (1 + len(columns))) + "".join(lines)


def read_table(page: Path, title: str) -> Rows:
    """A table is found by its first heading."""
    found = _pattern(title).search(page.read_text(encoding="utf-8"))
    if not found:
        return {}
    header, _, *rows = (list(map(str.strip, row.split("|")[1:-1])) for row in found[0].splitlines())
    return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows}


def write_table(page: Path, title: str, table: str) -> None:
    """Replaces the table, or adds it at the end."""
    text, found = _pattern(title).subn(lambda _: table, page.read_text(encoding="utf-8"))
    page.write_text(text if found else f"{text}\n{table}", encoding="utf-8")


def _pattern(title: str) -> re.Pattern:
    return re.compile(rf"^\| {re.escape(title)} \|.*\n(\|.*\n)*", re.MULTILINE)
