"""Reads a column of dates as people type them, and never guesses."""

import datetime as dt
import functools
import re
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd
from dateutil import parser

from keras_llda.common.errors import InputError

_ADVICE = "Write dates as year-month-day, such as 2024-03-31, and leave unknown ones empty."
_LONGEST = 100
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d")
_TIME = re.compile(
    r"(?:(?<=\d)T|\bat\s+|\b)(?=\d\d?(?::\d\d|\s*[ap]\.?m\b))(?P<hour>\d\d?)"
    r"(?::(?P<minute>\d\d))?(?::(?P<second>\d\d))?(?:[.,](?P<fraction>\d+))?"
    r"\s*(?:(?P<half>[ap])\.?m\b\.?)?\s*(?:Z|UTC|GMT|(?-i:[A-Z]{1,3}[SDE]T))?\s*"
    r"(?:[+-]\d\d(?::?\d\d)?)?(?:\s*\([A-Z]+\))?",
    re.IGNORECASE,
)
_SEPARATOR = r"\s*[-/. ]\s*"
_YEAR = r"(?P<year>\d{4})"
_PLAIN_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"{_YEAR}(?:\.0)?",
        r"(?P<year>[12]\d{3})(?P<month>\d\d)(?P<day>\d\d)(?:\.0)?",
        rf"{_YEAR}{_SEPARATOR}(?P<month>\d\d?){_SEPARATOR}(?P<day>\d\d?)\.?",
        # Not with a dot: 2024.5 may be the middle of the year.
        rf"{_YEAR}[-/](?P<month>\d\d?)",
        rf"(?P<month>\d\d?)[-/]{_YEAR}",
        rf"{_YEAR}[- ]?Q(?P<quarter>[1-4])",
        rf"Q(?P<quarter>[1-4])[-/ ]?{_YEAR}",
        rf"{_YEAR}\s*[年년]\s*(?P<month>\d\d?)\s*[月월](?:\s*(?P<day>\d\d?)\s*[日일])?",
    )
]
_YEAR_LAST = re.compile(
    rf"(?:[a-z]+,? )?(\d\d?){_SEPARATOR}(\d\d?){_SEPARATOR}(\d{{4}})\.?", re.IGNORECASE
)


class Precision(IntEnum):
    HOUR = 0
    DAY = 1
    MONTH = 2
    QUARTER = 3
    YEAR = 4


class Dates(NamedTuple):
    column: str
    moments: np.ndarray  # datetime64[us] on the writer's own clock; NaT for an empty cell
    precision: Precision  # of the least precise cell: "2024" belongs to no month
    note: str | None  # how day and month were told apart, if it took other rows


class _Reading(NamedTuple):
    """A cell's date, taking 01/02/2024 in each order. A date that is impossible is None."""

    day_first: dt.datetime | None
    month_first: dt.datetime | None
    precision: Precision

    @property
    def order(self) -> str | None:
        """What comes first: the "day", the "month" or "either". None if it does not matter."""
        if self.day_first and self.month_first:
            return None if self.day_first == self.month_first else "either"
        return "day" if self.day_first else "month"


class _UnreadableError(Exception):
    """Says what is wrong with a cell, as the end of a sentence."""


class DateStyle(NamedTuple):
    """What only the whole column shows."""

    is_day_first: bool
    precision: Precision
    note: str | None


def read_dates(cells: pd.Series, advice: str = _ADVICE) -> Dates:
    reader = DateReader(advice)
    day_first, month_first = reader.read(cells.reset_index(drop=True))
    style = reader.style()
    moments = day_first if style.is_day_first else month_first
    return Dates(reader.column, moments, style.precision, style.note)


class _Cell(NamedTuple):
    row: int  # from 1
    value: object
    reading: _Reading


class DateReader:
    """Reads a column a part at a time. Any part may settle whether days or months come first."""

    def __init__(self, advice: str = _ADVICE) -> None:
        self.column, self._advice = "", advice
        self._precision, self._has_dates = Precision.HOUR, False
        # The first cell that must have the "day" first, or the "month", or may have "either".
        self._first: dict[str, _Cell] = {}

    def read(self, cells: pd.Series) -> np.ndarray:
        """Returns the moments with the day first, and with the month first, [2, cells].

        The index of `cells` holds their rows' numbers in the table.
        """
        self.column = str(cells.name)
        if isinstance(cells.dtype, pd.DatetimeTZDtype):
            cells = cells.dt.tz_localize(None)
        moments = np.full((2, len(cells)), "NaT", dtype="datetime64[us]")
        if isinstance(cells.dtype, np.dtype) and cells.dtype.kind == "M":
            moments[:] = cells.to_numpy()
        else:
            readings = self._readings(cells)
            day_first = [r.day_first or r.month_first for r in readings.values()]
            month_first = [r.month_first or r.day_first for r in readings.values()]
            for own, found in zip(moments, (day_first, month_first), strict=True):
                own[list(readings)] = pd.DatetimeIndex(found, dtype="datetime64[us]").to_numpy()
        self._has_dates |= not np.isnat(moments).all()
        return moments

    def _readings(self, cells: pd.Series) -> dict[int, _Reading]:
        readings = {}
        for place, (row, value) in enumerate(zip(cells.index + 1, cells.tolist(), strict=True)):
            try:
                reading = _read_cell(value)
            except _UnreadableError as error:
                raise self._error(row, value, str(error)) from None
            if reading is None:
                continue
            readings[place] = reading
            self._precision = max(self._precision, reading.precision)
            if (order := reading.order) and (
                order not in self._first or row < self._first[order].row
            ):
                self._first[order] = _Cell(row, value, reading)
        return readings

    def style(self) -> DateStyle:
        """Call it after the last part."""
        if not self._has_dates:
            raise InputError(f"Column {self.column!r} holds no dates: every cell is empty.")
        day, month, unclear = map(self._first.get, ("day", "month", "either"))
        if unclear is None:
            return DateStyle(True, self._precision, None)
        proof, reason = day or month, "no other row settles it"
        if day and month:
            proof, reason = None, f"row {day.row} has the day first, row {month.row} the month"
        if proof is None:
            either = " or ".join(f"{moment:%Y-%m-%d}" for moment in unclear.reading[:2])
            raise self._error(unclear.row, unclear.value, f"may be {either}: {reason}")
        note = (
            f"Dates such as {unclear.value!r} are read with the {proof.reading.order} first, "
            f"because row {proof.row} holds {proof.value!r}."
        )
        return DateStyle(proof is day, self._precision, note)

    def _error(self, row: int, value: object, fault: str) -> InputError:
        where = f"Row {row} of column {self.column!r} holds {value!r:.60}"
        return InputError(f"{where}, which {fault}. {self._advice}")


def _read_cell(cell: object) -> _Reading | None:
    if pd.api.types.is_list_like(cell):
        raise _UnreadableError("is not a date")
    if pd.isna(cell) or not (text := str(cell).strip()):
        return None
    if len(text) > _LONGEST:
        raise _UnreadableError("is not a date")
    if _ISO.match(text):
        try:
            moment = dt.datetime.fromisoformat(text).replace(tzinfo=None)
            return _Reading(moment, moment, Precision.HOUR)
        except ValueError:
            pass
    if (time := _TIME.search(text)) is None:
        return _read_day(text)
    hour = int(time["hour"])
    if time["half"]:
        hour = hour % 12 + 12 * (time["half"].lower() == "p")
    day = _read_day(f"{text[: time.start()]} {text[time.end() :]}".strip(" ,"))
    if hour > 23 or int(time["minute"] or 0) > 59 or int(time["second"] or 0) > 59:
        raise _UnreadableError("is not a date")
    if day.precision != Precision.DAY:
        raise _UnreadableError("is not a date")
    seconds = float(f"{time['second'] or 0}.{time['fraction'] or 0}")
    clock = dt.timedelta(hours=hour, minutes=int(time["minute"] or 0), seconds=seconds)
    day_first, month_first = (moment and moment + clock for moment in day[:2])
    return _Reading(day_first, month_first, Precision.HOUR)


@functools.lru_cache(maxsize=2**15)
def _read_day(text: str) -> _Reading:
    if numbers := _YEAR_LAST.fullmatch(text):
        first, second, year = map(int, numbers.groups())
        reading = _Reading(_day(year, second, first), _day(year, first, second), Precision.DAY)
    elif plain := next(filter(None, (form.fullmatch(text) for form in _PLAIN_FORMS)), None):
        reading = _from_fields({key: int(part) for key, part in plain.groupdict().items() if part})
    else:
        reading = _read_words(text)
    if reading.day_first is None and reading.month_first is None:
        raise _UnreadableError("is not in the calendar")
    return reading


def _day(year: int, month: int, day: int) -> dt.datetime | None:
    try:
        return dt.datetime(year, month, day)
    except ValueError:
        return None


def _from_fields(fields: dict[str, int]) -> _Reading:
    month = fields.get("month", 3 * fields.get("quarter", 1) - 2)
    moment = _day(fields["year"], month, fields.get("day", 1))
    return _Reading(moment, moment, min(Precision[field.upper()] for field in fields))


def _read_words(text: str) -> _Reading:
    """Reads a date whose month has an English name."""
    if re.fullmatch(r"[-+]?\d+(\.\d*)?", text):
        raise _UnreadableError("is a number but not a year of four digits")
    try:
        # dateutil fills what is missing from the default, so two defaults show what was written.
        one, other = (
            parser.parse(text, default=dt.datetime(year, month, month), ignoretz=True)
            for year, month in ((2000, 1), (2004, 3))
        )
    except (ValueError, OverflowError):
        raise _UnreadableError("is not a date") from None
    if one.year != other.year or f"{one.year:04}" not in text:
        raise _UnreadableError("has no year of four digits")
    if not any(map(parser.parserinfo().month, re.findall(r"[A-Za-z]+", text))):
        raise _UnreadableError("is not a date in a known form")
    fields = {"year": one.year, "month": one.month}
    return _from_fields(fields | ({"day": one.day} if one.day == other.day else {}))
