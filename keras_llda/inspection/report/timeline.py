"""Counts each topic's rows in each period of time."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from keras_llda.inspection.report.dates import Dates, Precision

_FEWEST_PERIODS, _MOST_PERIODS = 12, 60
# A shorter period is chosen only while the average topic has this many rows in each.
_ROWS_A_CELL = 8
_ENOUGH_ROWS = 50
_LONGEST_AXIS = 200
# NumPy counts from Thursday, 1 January 1970.
_EPOCH_YEAR, _EPOCH_WEEKDAY = 1970, 3


class _Unit(NamedTuple):
    name: str
    needs: Precision
    tick: str  # a unit of datetime64
    ticks: int = 1
    shift: int = 0
    spell: Callable[[str], str] = str

    def periods(self, moments: np.ndarray) -> np.ndarray:
        ticks = moments.astype(f"datetime64[{self.tick}]").astype(np.int64)
        return (ticks + self.shift) // self.ticks

    def title(self, period: int) -> str:
        start = np.array(period * self.ticks - self.shift).astype(f"datetime64[{self.tick}]")
        return self.spell(str(start))


_UNITS = (
    _Unit("hour", Precision.HOUR, "h", spell=lambda start: f"{start.replace('T', ' ')}:00"),
    _Unit("day", Precision.DAY, "D"),
    _Unit("week", Precision.DAY, "D", 7, _EPOCH_WEEKDAY),
    _Unit("month", Precision.MONTH, "M"),
    _Unit("quarter", Precision.QUARTER, "M", 3, 0, lambda s: f"{s[:-3]} Q{int(s[-2:]) // 3 + 1}"),
    _Unit("year", Precision.YEAR, "Y"),
    _Unit("decade", Precision.YEAR, "Y", 10, _EPOCH_YEAR, "{}s".format),
    _Unit("century", Precision.YEAR, "Y", 100, _EPOCH_YEAR, "{}s".format),
)


class Timeline(NamedTuple):
    column: str
    unit: str
    periods: list[str]
    counts: np.ndarray  # [topics, periods]
    undated: int
    skips_periods: bool  # whether those without rows were too many to draw
    note: str | None

    @property
    def fewest_rows(self) -> int:
        """A period far thinner than the rest gets no shares, as its noise would set the scale."""
        totals = self.counts.sum(axis=0)
        usual = np.median(totals[totals > 0]) if totals.any() else 0
        return int(np.clip(usual / 5, 1, _ENOUGH_ROWS))

    @property
    def thin_periods(self) -> int:
        totals = self.counts.sum(axis=0)
        return int(((totals > 0) & (totals < self.fewest_rows)).sum())

    @property
    def span(self) -> slice:
        """From the first period that has shares to the last."""
        drawn = np.flatnonzero(self.counts.sum(axis=0) >= self.fewest_rows)
        return slice(drawn[0], drawn[-1] + 1) if len(drawn) else slice(None)

    @property
    def shares(self) -> np.ndarray:
        """Each topic's share of each period's rows, or NaN where there are too few."""
        totals = self.counts.sum(axis=0)
        return self.counts / np.where(totals >= self.fewest_rows, totals, np.nan)


def make_timeline(dates: Dates, topics: np.ndarray, num_topics: int) -> Timeline:
    """`topics` has one entry a row, −1 where there is no evidence."""
    dated = ~np.isnat(dates.moments)
    moments, topics = dates.moments[dated], topics[dated]
    unit = _choose_unit(moments, dates.precision, num_topics)
    periods = unit.periods(moments)
    skips = np.ptp(periods) >= _LONGEST_AXIS
    axis = np.unique(periods) if skips else np.arange(periods.min(), periods.max() + 1)
    counts = np.zeros((num_topics, len(axis)), dtype=np.int64)
    np.add.at(counts, (topics[topics >= 0], np.searchsorted(axis, periods[topics >= 0])), 1)
    titles = [unit.title(period) for period in axis]
    undated = int((~dated).sum())
    return Timeline(dates.column, unit.name, titles, counts, undated, bool(skips), dates.note)


def _choose_unit(moments: np.ndarray, precision: Precision, num_topics: int) -> _Unit:
    """The unit that comes closest to as many periods as the rows can fill."""
    wanted = np.clip(len(moments) // (_ROWS_A_CELL * num_topics), _FEWEST_PERIODS, _MOST_PERIODS)
    distinct = np.unique(moments)

    def misfit(unit: _Unit) -> tuple[bool, float, int]:
        periods = np.unique(unit.periods(distinct))
        # Only periods with rows count, so that one stray date decides nothing. Of two units that
        # fill as many, take the one with fewer gaps: the first of each month means months.
        return len(periods) > _LONGEST_AXIS, abs(np.log(len(periods) / wanted)), np.ptp(periods)

    return min((unit for unit in _UNITS if unit.needs >= precision), key=misfit)
