"""A text, short enough to show."""


def excerpt(text: str, length: int = 200) -> str:
    """The start of a text, on one line."""
    line = " ".join(text[: 10 * length].encode(errors="replace").decode().split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"
