"""Tells whether a row is no data: a further header, a row of units, or a row of totals.

Each test sees the row's cells as stripped texts, beside a sample of the table's other rows.
"""

import re
from typing import NamedTuple

from keras_llda.tables.names import loose

Row = list[str]

_NUMBER = re.compile(r"\W*+\d[\d\WTZe]*")  # or a date, or a time
_GAP = re.compile(
    r"(?i)[-–—?.]*|[\[(<#]?(n/?a|nan|null|none|unknown|missing|deleted|removed|redacted)[\])>]?"
)
_DASHES = re.compile(r"[-–—]+")  # for columns without a unit, or as a rule below the header
_UNIT = re.compile(
    r"(?i)[(\[][^\d\s].{0,20}[)\]]|(in )?([%‰#$€£¥]|°[cf]?|usd|eur|gbp|chf|[kmµ]?[gl]|lbs?|oz"
    r"|[kcm]?m[²³23]?|ft|km/h|m/s|m?s|secs?|seconds|mins?|minutes|h|hours|days|months|years|yrs"
    r"|[kmg]b|bytes|kwh?|percent|points|pts|stars|count|pcs|units?|words|chars|characters"
    r"|text|string|number|integer|int|float|date|[dmy]{2,4}([-./][dmy]{2,4}){2})"
)
_TOTAL = re.compile(
    r"(?i)((grand |sub-?)?totals?|sum|average|mean|summe|gesamt|totale|totaal|итого|合计|合計)"
    r"\s*(\(.*\))?:?"
)
_IMPORT_ID = re.compile(r"""\{["']ImportId["']""")
_FEWEST_NUMBERS = 3  # that make a word above them odd


class Stray(NamedTuple):
    what: str
    is_certain: bool


def extra_header(names: Row, rows: list[Row], used: list[int]) -> Stray | None:
    """Judges the first of the rows. `used` are the places of the columns that the model reads."""
    first, *below = rows
    numeric = _numeric_columns(below, len(names))
    # Qualtrics writes "Start Date" below StartDate, and in old exports "ResponseID" below V1.
    echoes = [i for i, name in enumerate(names) if _letters(name) == _letters(first[i]) != ""]
    has_ids = any(_IMPORT_ID.match(cell) for row in rows[:2] for cell in row)
    is_qualtrics = has_ids or (names[0], first[0]) == ("V1", "ResponseID")
    has_no_respondent = not first[0] and 0 in numeric
    is_survey_monkey = has_no_respondent and {"Response", "Open-Ended Response"} & set(first)
    if is_qualtrics or is_survey_monkey or len(echoes) > 1:
        return Stray("a further header", True)

    if len(names) > 1 and _DASHES.fullmatch("".join(first)):
        return Stray("a row of units", True)
    # Units and descriptions put words above numbers, and no number there.
    words = {i: first[i] for i in numeric if not _GAP.fullmatch(first[i])}
    if not words or any(map(_NUMBER.fullmatch, words.values())):
        return None
    if all(_UNIT.fullmatch(cell) or _GAP.fullmatch(cell) for cell in first):
        return Stray("a row of units", True)
    if max(numeric[i] for i in words) < _FEWEST_NUMBERS:
        return None
    if any(map(_UNIT.fullmatch, words.values())):
        return Stray("a row of units", False)
    has_no_item = bool(used) and not any(first[i] for i in used)
    is_described = any(loose(names[i]) in loose(word).split() for i, word in words.items())
    if has_no_item or is_described or words.keys() & echoes or len(set(words.values())) > 1:
        return Stray("a further header", False)
    return None


def totals(row: Row, above: list[Row]) -> Stray | None:
    """Judges a last row."""
    filled = [i for i, cell in enumerate(row) if not _GAP.fullmatch(cell)]
    if not (above and filled and _TOTAL.fullmatch(row[filled[0]])):
        return None
    place, *others = filled
    if not all(_NUMBER.fullmatch(row[i]) for i in others):
        return None
    has_new_gap = any(not cell and all(other[i] for other in above) for i, cell in enumerate(row))
    is_above_numbers = _numeric_columns(above, len(row)).get(place, 0) >= _FEWEST_NUMBERS
    if is_above_numbers or (others and has_new_gap):
        return Stray("a row of totals", True)
    # "total" may be a text like any other, beside a label that is a number.
    has_new_number = any(all(other[i] != row[i] for other in above) for i in others)
    return Stray("a row of totals", False) if has_new_number else None


def _numeric_columns(rows: list[Row], width: int) -> dict[int, int]:
    """How many numbers there are in each column that holds nothing else, but for other strays."""
    counts = {}
    for i in range(width):
        words = [row[i] for row in rows if not _NUMBER.fullmatch(row[i])]
        is_plain = all(any(kind.fullmatch(w) for kind in (_GAP, _UNIT, _TOTAL)) for w in words)
        if is_plain and len(words) < len(rows):
            counts[i] = len(rows) - len(words)
    return counts


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, loose(name)))
