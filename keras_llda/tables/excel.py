"""Excel's limits, and how its files spell the characters that XML cannot hold."""

import re

MOST_ROWS = 1_048_576
MOST_COLUMNS = 16_384
LONGEST_TEXT = 32_767  # In UTF-16 units, so an emoji counts twice.
DIGITS = 15  # Of a number. Excel turns any further ones into zeros.

# XML would read "\r" as "\n". An underscore is escaped where it would start an escape.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
# An escaped letter such as `_x0041_` stays: openpyxl hides whether the user typed it literally.
_ESCAPE = re.compile(r"_x((?i:00[01][0-9A-F]|005F|D[89A-F][0-9A-F]{2}|FFF[EF]))_")


def escaped(text: str) -> str:
    return _UNSAFE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def unescaped(text: str) -> str:
    if "_x" not in text:
        return text
    halves = _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)
    return halves.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
