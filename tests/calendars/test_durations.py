from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from strategies.calendars import Calendar, Duration, Region, format_duration, parse_duration


@pytest.mark.parametrize(
    ("value", "months", "seconds", "label"),
    [
        ("90s", 0, 90, "90s"),
        ("5m", 0, 300, "5m"),
        ("1h30m", 0, 5400, "90m"),
        ("1.5H", 0, 5400, "90m"),
        ("7d", 0, 604800, "7d"),
        (" 2 weeks ", 0, 1209600, "14d"),
        ("3mo", 3, 0, "3mo"),
        ("1y", 12, 0, "1y"),
        ("1.5y 1d", 18, 86400, "18mo1d"),
        ("500ms", 0, 0.5, "500ms"),
        ("3600", 0, 3600, "1h"),
        (1.5, 0, 1.5, "1.5s"),
        (np.int64(60), 0, 60, "1m"),
        (timedelta(days=1), 0, 86400, "1d"),
        (pd.Timedelta("2h"), 0, 7200, "2h"),
        (np.timedelta64(3, "m"), 0, 180, "3m"),
        (np.timedelta64(2, "Y"), 24, 0, "2y"),
    ],
)
def test_durations_are_read_and_labelled(value, months, seconds, label):
    assert parse_duration(value) == Duration(months, seconds) == parse_duration(label)
    assert str(parse_duration(value)) == label


def test_labels_read_back():
    for seconds in np.random.default_rng(0).integers(1, 10**5, 200) * np.resize([0.001, 1, 60, 3600], 200):
        assert parse_duration(format_duration(seconds)).seconds == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("5M", "5m for minutes or 5mo for months"),
        ("5x", "unknown unit"),
        ("1.5mo", "whole number of months"),
        *((value, "not a duration") for value in ("", "soon", "-5m", "1h30", None, True)),
        *((value, "above zero") for value in (0, "0s", -1, "nan", np.inf, np.timedelta64("NaT", "s"))),
    ],
)
def test_bad_durations_name_the_cause(value, message):
    with pytest.raises(ValueError, match=message):
        parse_duration(value)


@pytest.mark.parametrize(
    ("freq", "last", "duration", "expected"),
    [
        ("D", "2024-03-30 08:00", "1d", "2024-03-31 08:00"),
        ("h", "2024-03-30 08:00", "1d", "2024-03-31 09:00"),
        ("h", "2024-03-15 08:00", "1mo", "2024-04-15 08:00"),
        ("D", "2024-01-30", "1mo", "2024-02-29"),
        ("ME", "2024-02-29", "1mo", "2024-03-31"),
        ("ME", "2023-02-28", "1y", "2024-02-29"),
    ],
)
def test_adding_a_duration(freq, last, duration, expected):
    zone = "Europe/Berlin"
    times = [time.timestamp() for time in pd.date_range(end=last, periods=9, freq=freq, tz=zone)]
    added = Calendar.learn(times, Region(zone)).add(times[-1], parse_duration(duration))
    assert added == pd.Timestamp(expected, tz=zone).timestamp()
