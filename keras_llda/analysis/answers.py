"""Reads a topic's name from what a language model has answered."""

import re

from keras_llda.common.errors import InputError

_LONGEST = 60
_THINKING = re.compile(r"<(think|thinking)>.*?(</\1>|$)|```\w*\n|```", re.DOTALL)
# A heading's or a list's mark, and what such as 'Topic name:' or '{"name":' puts before a name.
_LEAD = re.compile(
    r"^(?:(?:#+|[-*•>]|\d\.) )?(?:[\w *\"'{]*\b(?:name|topic|title|label)(?: is)?[*\"']*:)?",
    re.IGNORECASE,
)
_WRAPPING = " *_`\"'“”‘’„«»「」{}"


def as_title(answer: object) -> str:
    """Returns the first line that is a name, without what surrounds it, or else ""."""
    if not isinstance(answer, str | None):
        raise InputError(f"The function must return the name as a text. Received: {answer!r:.80}")
    for line in _THINKING.sub("\n", answer or "").splitlines():
        line = " ".join("".join(char if _is_shown(char) else " " for char in line).split())
        title = _LEAD.sub("", line).lstrip(_WRAPPING).rstrip(f"{_WRAPPING}.,。")
        if title and not title.endswith(":"):  # "Here is a short name:"
            return title if len(title) <= _LONGEST else f"{title[: _LONGEST - 1].rstrip()}…"
    return ""


def _is_shown(char: str) -> bool:
    """The joiners of Persian and of Indian scripts are no control characters."""
    return char.isprintable() or char in "\u200c\u200d"
