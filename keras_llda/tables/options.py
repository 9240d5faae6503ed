"""What the user has said about the files. Each format takes what it has a use for."""

from collections.abc import Sequence
from typing import NamedTuple


class Options(NamedTuple):
    encoding: str | None = None
    separator: str | None = None
    sheet: str | int | None = None
    table: str | None = None  # of a database
    has_header: bool = True
    needed: Sequence[str] = ()  # The columns that tell which sheet or table is meant.
    wanted: Sequence[str] = ()  # Those, and any that may be used. They help to find the header.
    stray_rows: str | None = None  # "skip" or "keep" the rows that may be no data.
