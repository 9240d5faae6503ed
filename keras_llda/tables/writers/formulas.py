"""Keeps a spreadsheet from running a text of a CSV file as a formula."""

import pyarrow as pa
import pyarrow.compute as pc

_STARTS_LIKE_FORMULA = r"^[\s\v\p{Z}\x1c-\x1f\x85\x00\x{feff}]*[=+\-@＝＋－＠]"

# Characters that cannot call a function, start a program, join texts or name another sheet.
_PROSE = r"(?:[\pL\pM\pN\p{So}\x{200d}_ .,?@#:/’…-]|\pL'\pL|!+(?: |$))*"
_NUMBER = r"\p{Sc}?(?:\d[\d.,]*|\.\d+)(?:e[+-]?\d+)?"
_UNIT = r"[%°\pL\p{Sc}]*"
_HARMLESS_FORMS = (
    rf"[@＠][\pL\pN_]{_PROSE}",  # @ann.b, or @ann thank you
    # No formula has a value right after a number.
    rf"[+-]{_NUMBER}{_UNIT}(?: +[\pL\pN]{_PROSE})?",  # -1.5e3, -5 kg, or +44 20 7946 0958
    r"\+\d+ ?\(\d+\)[\d ./-]*",  # +1 (555) 010-0199
    r"[+-]inf(?:inity)?",
    r"[+@-][ +@/_>-]*",  # Signs alone, such as -- for a gap.
)
_HARMLESS = rf"(?i)^ *(?:{'|'.join(_HARMLESS_FORMS)}) *$"

# A handle may hold a dash, but @A1-B1 is a subtraction.
_OPERAND = rf"(?:[a-z]{{1,3}}\d+|{_NUMBER}|true|false)"
_ARITHMETIC = rf"(?i)^ *[@＠]{_OPERAND}(?: *[-/:][-@ ]*{_OPERAND})+ *$"


def escape_formulas(texts: pa.Array) -> pa.Array:
    """Puts an apostrophe before each formula, so that a spreadsheet shows it as text.

    A text that starts like a formula is taken for one, unless it has one of a few harmless forms.
    """
    is_suspect = pc.match_substring_regex(texts, _STARTS_LIKE_FORMULA)
    if not pc.any(is_suspect).as_py():
        return texts
    is_harmless = pc.and_not(
        pc.match_substring_regex(texts, _HARMLESS), pc.match_substring_regex(texts, _ARITHMETIC)
    )
    is_formula = pc.and_not(is_suspect, is_harmless)
    return pc.if_else(is_formula, pc.utf8_replace_slice(texts, 0, 0, "'"), texts)
