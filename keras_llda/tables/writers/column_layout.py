"""How wide a workbook's column is, and how it shows its numbers."""

import unicodedata

# In characters. A longer text is cut off on the screen only.
_NARROWEST, _WIDEST = 8, 60
_MARGIN, _FILTER_BUTTON = 2, 3
_DECIMALS = 3
_LONGEST_FLOAT = 11  # Excel's General format rounds to so many characters.


class ColumnLayout:
    """Learns them from the column's values, one at a time."""

    def __init__(self, name: str | None) -> None:
        self._longest = _width_of(name or "") + _FILTER_BUTTON
        self._longest_float = 0
        self._are_fractions, self._needs_rounding = True, False

    def add(self, value: object) -> None:
        if isinstance(value, float):
            self._are_fractions &= abs(value) <= 1
            self._needs_rounding = self._needs_rounding or round(value, _DECIMALS) != value
            if self._longest_float < _LONGEST_FLOAT:
                self._longest_float = min(max(self._longest_float, len(str(value))), _LONGEST_FLOAT)
        elif value is not None and self._longest < _WIDEST:
            self._longest = max(self._longest, _width_of(str(value)))

    @property
    def number_format(self) -> str | None:
        """Probabilities and shares show three decimals. Other numbers show as they are."""
        return "0." + "0" * _DECIMALS if self._are_fractions and self._needs_rounding else None

    @property
    def width(self) -> int:
        longest = max(self._longest, 0 if self.number_format else self._longest_float)
        return min(max(longest + _MARGIN, _NARROWEST), _WIDEST)


def _width_of(text: str) -> int:
    """Chinese characters, emoji and the like take two places."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text[:_WIDEST])
