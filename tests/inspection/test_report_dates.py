import datetime as dt

import numpy as np
import pandas as pd
import pytest

from keras_llda.common.errors import InputError
from keras_llda.inspection.report.timeline import DatedTopics, Timeline
from keras_llda.tables.dates import Precision, read_dates


def read(cells, dtype=object):
    return read_dates(pd.Series(cells, name="when", dtype=dtype))


def hours(dates):
    return dates.moments.astype("datetime64[h]").astype(str).tolist()


def timeline(cells, topics=None):
    topics = np.zeros(len(cells), int) if topics is None else np.array(topics)
    dated = DatedTopics()
    dated.add(dated.reader.read(pd.Series(cells, name="when", dtype=object)), topics)
    return Timeline(dated, 2)


@pytest.mark.parametrize(
    ("cell", "hour", "precision"),
    [
        ("2024-03-05", "2024-03-05T00", "DAY"),
        (" 2024/3/5 ", "2024-03-05T00", "DAY"),
        ("20240305", "2024-03-05T00", "DAY"),
        (20240305, "2024-03-05T00", "DAY"),
        ("2024年3月5日", "2024-03-05T00", "DAY"),
        ("2024-03-05T23:30:00Z", "2024-03-05T23", "HOUR"),
        ("2024-03-05 23:30:00.25-08:00", "2024-03-05T23", "HOUR"),
        ("2024-03-05 23:30:00 UTC", "2024-03-05T23", "HOUR"),
        ("2024-03-05 01:30 PM", "2024-03-05T13", "HOUR"),
        ("5 March 2024", "2024-03-05T00", "DAY"),
        ("March 5th, 2024", "2024-03-05T00", "DAY"),
        ("05-MAR-2024", "2024-03-05T00", "DAY"),
        ("29 Feb 2024", "2024-02-29T00", "DAY"),
        ("March 5, 2024 at 3pm", "2024-03-05T15", "HOUR"),
        ("Tue, 5 Mar 2024 10:15:00 +0100 (CET)", "2024-03-05T10", "HOUR"),
        ("Tue Mar 05 10:15:00 +0000 2024", "2024-03-05T10", "HOUR"),
        ("25.03.2024", "2024-03-25T00", "DAY"),
        ("3/25/2024 12:05 AM", "2024-03-25T00", "HOUR"),
        ("03/03/2024", "2024-03-03T00", "DAY"),
        ("March 2024", "2024-03-01T00", "MONTH"),
        ("2024-03", "2024-03-01T00", "MONTH"),
        ("3/2024", "2024-03-01T00", "MONTH"),
        ("Q3 2024", "2024-07-01T00", "QUARTER"),
        (pd.Period("2024Q2"), "2024-04-01T00", "QUARTER"),
        ("1605", "1605-01-01T00", "YEAR"),
        (2024, "2024-01-01T00", "YEAR"),
        (2024.0, "2024-01-01T00", "YEAR"),
        (dt.date(2024, 3, 5), "2024-03-05T00", "DAY"),
        (pd.Timestamp("2024-03-05 23:30", tz="Asia/Tokyo"), "2024-03-05T23", "HOUR"),
    ],
)
def test_reads_a_date_as_it_was_typed(cell, hour, precision):
    dates = read([cell])
    assert (hours(dates), dates.precision, dates.note) == ([hour], Precision[precision], None)


def test_a_column_of_timestamps_keeps_its_own_clock():
    stamps = pd.to_datetime(["2024-12-31 23:30", None]).tz_localize("America/Los_Angeles")
    assert hours(read(stamps, dtype=None)) == ["2024-12-31T23", "NaT"]


@pytest.mark.parametrize(
    ("proof", "hour", "order"),
    [("13/02/2024", "2024-02-01T00", "day"), ("02/13/2024", "2024-01-02T00", "month")],
)
def test_another_row_settles_the_order_and_is_named(proof, hour, order):
    dates = read(["01/02/2024", proof])
    assert hours(dates) == [hour, "2024-02-13T00"]
    assert f"{order} first, because row 2 holds '{proof}'" in dates.note


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (["2024-02-13", "01/02/2024"], "may be 2024-02-01 or 2024-01-02: no other row settles it"),
        ([None, "1.2.2024 10:30"], "may be 2024-02-01 or 2024-01-02"),
        ([None, "Thu 1/2/2024"], "may be 2024-02-01 or 2024-01-02"),
        (["13/02/2024", "01/02/2024", "02/13/2024"], "row 1 has the day first, row 3 the month"),
        (["2024", "13/02/24"], "has no year of four digits"),
        (["2024", "5 March"], "has no year of four digits"),
        (["2024", "2023-02-29"], "is not in the calendar"),
        (["2024", "13/13/2024"], "is not in the calendar"),
        (["2024", 1709600000], "is a number but not a year"),
        (["2024", 2024.5], "is a number but not a year"),
        (["2024", "soon"], "is not a date"),
        (["2024", "10:30"], "is not a date"),
        (["2024", True], "is not a date"),
        (["2024", [2024]], "is not a date"),
    ],
)
def test_an_unclear_date_is_refused_with_its_row_and_the_fix(cells, reason):
    with pytest.raises(InputError, match=f"Row 2 of column 'when' .*{reason}.*year-month-day"):
        read(cells)


def test_a_column_without_any_date_is_refused():
    with pytest.raises(InputError, match="'when' holds no dates"):
        read([None, " "])


def test_counts_leave_out_rows_without_a_date_or_a_topic():
    result = timeline([2020, 2020, 2020, "", None, 2022, 2022], [0, 1, 1, 0, 0, 0, -1])
    assert (result.unit, result.periods, result.undated) == ("year", ["2020", "2021", "2022"], 2)
    assert result.counts.tolist() == [[1, 0, 1], [2, 0, 0]]
    np.testing.assert_allclose(result.shares, [[1 / 3, np.nan, 1], [2 / 3, np.nan, 0]])


@pytest.mark.parametrize(
    ("step", "count", "unit", "first"),
    [
        ("h", 20, "hour", "2024-02-01 00:00"),
        ("D", 14, "day", "2024-02-01"),
        ("D", 90, "week", "2024-01-29"),
        ("MS", 5, "month", "2024-02"),
        ("MS", 36, "quarter", "2024 Q1"),
        ("MS", 200, "year", "2024"),
        ("YS", 150, "decade", "2020s"),
    ],
)
def test_the_period_follows_the_dates(step, count, unit, first):
    result = timeline(pd.date_range("2024-02-01", periods=count, freq=step).tolist())
    assert (result.unit, result.periods[0], result.counts.sum()) == (unit, first, count)


def test_a_year_alone_is_not_put_in_january():
    assert timeline(["2023", *(f"2024-{month}" for month in range(1, 13))]).unit == "year"


def test_a_stray_date_neither_stretches_the_axis_nor_sets_the_scale():
    result = timeline(["9999-12-31"] + [f"2024-{month}-15" for month in range(1, 13)] * 10)
    assert (result.unit, result.skips_periods, len(result.periods)) == ("month", True, 13)
    assert (result.thin_periods, result.periods[result.span][-1]) == (1, "2024-12")
