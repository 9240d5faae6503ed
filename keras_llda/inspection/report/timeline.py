"""Counts each topic's rows in each period."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from keras_llda.analysis.scores import Tally
from keras_llda.tables.dates import DateReader, Precision

_FEWEST_PERIODS, _MOST_PERIODS = 12, 60
# A shorter period is chosen only while the average topic has this many rows in each.
_ROWS_A_CELL = 8
_ENOUGH_ROWS = 50
_LONGEST_AXIS = 200
# NumPy counts from Thursday, 1 January 1970.
_EPOCH_YEAR, _EPOCH_WEEKDAY = 1970, 3


class _Unit(NamedTuple):
    name: str
    precision: Precision  # that the dates must have
    base: str  # a unit of datetime64
    length: int = 1  # in those units
    shift: int = 0
    format: Callable[[str], str] = str  # of a period's start, as NumPy writes it

    def periods(self, moments: np.ndarray) -> np.ndarray:
        steps = moments.astype(f"datetime64[{self.base}]").astype(np.int64)
        return (steps + self.shift) // self.length

    def title(self, period: int) -> str:
        start = np.array(period * self.length - self.shift).astype(f"datetime64[{self.base}]")
        return self.format(str(start))


_UNITS = (
    _Unit("hour", Precision.HOUR, "h", format=lambda start: f"{start.replace('T', ' ')}:00"),
    _Unit("day", Precision.DAY, "D"),
    _Unit("week", Precision.DAY, "D", 7, _EPOCH_WEEKDAY),
    _Unit("month", Precision.MONTH, "M"),
    _Unit("quarter", Precision.QUARTER, "M", 3, 0, lambda s: f"{s[:-3]} Q{int(s[-2:]) // 3 + 1}"),
    _Unit("year", Precision.YEAR, "Y"),
    _Unit("decade", Precision.YEAR, "Y", 10, _EPOCH_YEAR, "{}s".format),
    _Unit("century", Precision.YEAR, "Y", 100, _EPOCH_YEAR, "{}s".format),
)


class DatedTopics:
    """Counts rows by their hour and topic, with the day first and with the month first."""

    def __init__(self) -> None:
        self.reader, self.undated = DateReader(), 0
        self.tallies = [Tally(2), Tally(2)]

    def add(self, moments: np.ndarray, topics: np.ndarray) -> None:
        """`moments` come from `reader`. `topics` has one entry a row, −1 if it has no evidence."""
        dated = ~np.isnat(moments[0])
        self.undated += int((~dated).sum())
        for order, hours in enumerate(moments[:, dated].astype("datetime64[h]").astype(np.int64)):
            self.tallies[order].add(hours, topics[dated])
            self.tallies[order] = _coarsened(self.tallies[order])


def _coarsened(tally: Tally) -> Tally:
    """Counts by the day, once even the days are too many to draw. That bounds the memory."""
    hours, topics = tally.columns
    days = hours - hours % 24
    if len(np.unique(days)) <= _LONGEST_AXIS:
        return tally
    by_day = Tally(2)
    by_day.add(days, topics, counts=tally.counts)
    return by_day


class Timeline:
    """Each topic's rows and share in each period."""

    def __init__(self, dated: DatedTopics, num_topics: int) -> None:
        style = dated.reader.style()
        tally = dated.tallies[0 if style.is_day_first else 1]
        hours, topics = tally.columns
        moments = hours.astype("datetime64[h]")
        self.column, self.note, self.undated = dated.reader.column, style.note, dated.undated
        unit = _choose_unit(moments, style.precision, tally.counts.sum() // num_topics)
        periods = unit.periods(moments)
        # Empty periods are left out if the axis would be too long with them.
        self.skips_periods = bool(np.ptp(periods) >= _LONGEST_AXIS)
        axis = np.unique(periods)
        if not self.skips_periods:
            axis = np.arange(axis[0], axis[-1] + 1)
        self.unit, self.periods = unit.name, [unit.title(period) for period in axis]
        self.counts = np.zeros((num_topics, len(axis)), dtype=np.int64)
        known = topics >= 0
        np.add.at(
            self.counts, (topics[known], np.searchsorted(axis, periods[known])), tally.counts[known]
        )

        # A period with far fewer rows than the rest gets no shares: its noise would set the scale.
        totals = self.counts.sum(axis=0)
        usual = np.median(totals[totals > 0]) if totals.any() else 0
        self.fewest_rows = int(np.clip(usual / 5, 1, _ENOUGH_ROWS))
        has_shares = totals >= self.fewest_rows
        self.thin_periods = np.count_nonzero(totals[~has_shares])
        self.shares = self.counts / np.where(has_shares, totals, np.nan)
        drawn = np.flatnonzero(has_shares)
        self.span = slice(drawn[0], drawn[-1] + 1) if len(drawn) else slice(None)


def _choose_unit(moments: np.ndarray, precision: Precision, rows_a_topic: int) -> _Unit:
    """The unit that comes closest to as many periods as the rows can fill."""
    wanted = np.clip(rows_a_topic // _ROWS_A_CELL, _FEWEST_PERIODS, _MOST_PERIODS)
    distinct = np.unique(moments)

    def misfit(unit: _Unit) -> tuple[bool, float, int]:
        periods = np.unique(unit.periods(distinct))
        # Only periods with rows count, so that one stray date decides nothing. Of two units that
        # fill as many, take the one with fewer gaps: the first of each month means months.
        return len(periods) > _LONGEST_AXIS, abs(np.log(len(periods) / wanted)), np.ptp(periods)

    return min((unit for unit in _UNITS if unit.precision >= precision), key=misfit)
