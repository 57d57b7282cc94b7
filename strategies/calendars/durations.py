"""Durations as people write them, and the arithmetic of months."""

import math
import re
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real

import numpy as np

from strategies.compiled import Integers

HOUR = 3600.0
DAY = 24 * HOUR
WEEK = 7 * DAY
MONTH = 365.2425 * DAY / 12

# Label, name, size in seconds and other spellings, from the longest unit to the shortest.
_UNITS = (
    ("y", "year", 12 * MONTH, "yr yrs"),
    ("mo", "month", MONTH, "mos"),
    ("w", "week", WEEK, "wk wks"),
    ("d", "day", DAY, ""),
    ("h", "hour", HOUR, "hr hrs"),
    ("m", "minute", 60.0, "min mins"),
    ("s", "second", 1.0, "sec secs"),
    ("ms", "millisecond", 1e-3, ""),
)
_SIZES = {word: size for label, name, size, more in _UNITS for word in (label, name, name + "s", *more.split())}
_PART = re.compile(r"(\d+(?:\.\d*)?|\.\d+)\s*([a-zA-Z]+)\s*")
_MAX_LENGTH = 100
_EXAMPLES = "write a number of seconds, or a number and a unit such as 90s, 5m, 1h30m, 7d, 2w, 3mo or 1y"


@dataclass(frozen=True, slots=True)
class Duration:
    """A length of time: calendar months, then seconds. Its text is a label that `parse_duration` reads back."""

    months: int = 0
    seconds: float = 0.0

    @property
    def mean_seconds(self) -> float:
        """The length with months of mean length, for sorting and sizing."""
        return self.months * MONTH + self.seconds

    def __str__(self) -> str:
        months = f"{self.months}mo" if self.months % 12 else f"{self.months // 12}y"
        return (months if self.months else "") + (format_duration(self.seconds) if self.seconds else "")


def parse_duration(value: "str | float | timedelta | np.timedelta64 | Duration") -> Duration:
    """A positive duration from text such as "1h30m", a number of seconds, or any library's timedelta."""
    if isinstance(value, Duration):
        duration = value
    elif isinstance(value, str):
        duration = _parse_text(value.strip())
    elif isinstance(value, timedelta):
        duration = Duration(seconds=value.total_seconds())
    elif isinstance(value, np.timedelta64):
        unit = np.datetime_data(value.dtype)[0]
        if unit in ("Y", "M"):
            duration = Duration(months=int(value.astype("m8[M]").astype(np.int64)))
        else:
            duration = Duration(seconds=float(value / np.timedelta64(1, "s")))
    elif isinstance(value, Real) and not isinstance(value, bool):
        duration = Duration(seconds=float(value))
    else:
        raise ValueError(f"{value!r} is not a duration: {_EXAMPLES}")
    if not 0 < duration.mean_seconds < math.inf:
        raise ValueError(f"a duration must be finite and above zero, not {value!r}")
    return duration


def _parse_text(text: str) -> Duration:
    try:
        return Duration(seconds=float(text))
    except ValueError:
        if not 0 < len(text) <= _MAX_LENGTH or _PART.sub("", text):
            raise ValueError(f"{text[:_MAX_LENGTH]!r} is not a duration: {_EXAMPLES}") from None
    months = seconds = 0.0
    for number, unit in _PART.findall(text):
        if unit in ("M", "MS"):
            short = f"{number}m for minutes" if unit == "M" else f"{number}ms for milliseconds"
            raise ValueError(f"{text!r} is ambiguous: write {short} or {number}mo for months")
        size = _SIZES.get(unit.lower())
        if size is None:
            raise ValueError(f"{text!r} has the unknown unit {unit!r}: {_EXAMPLES}")
        if size >= MONTH:
            months += float(number) * round(size / MONTH)
        else:
            seconds += float(number) * size
    if not months.is_integer():
        raise ValueError(f"{text!r} is not a whole number of months: write it in days or weeks")
    return Duration(int(months), round(seconds, 9))


def format_duration(seconds: float) -> str:
    """A label in the largest unit, up to days, that divides the seconds: 3600 is "1h" and 5400 is "90m"."""
    number, label, _ = _in_unit(seconds, DAY)
    return number + label


def describe_interval(seconds: float) -> str:
    """Words such as "every hour" or "every 5 minutes"."""
    number, _, name = _in_unit(seconds, WEEK)
    return f"every {name}" if number == "1" else f"every {number} {name}s"


def _in_unit(seconds: float, largest: float) -> tuple[str, str, str]:
    for label, name, size, _ in _UNITS:
        if size <= largest and (seconds % size == 0 if size >= 1 else seconds < 1):
            return np.format_float_positional(seconds / size, 6, trim="-"), label, name
    return np.format_float_positional(seconds, 6, trim="-"), "s", "second"


def month_of(days: Integers) -> Integers:
    """The months since January 1970 in which these days since 1970 fall."""
    return np.asarray(days).astype("M8[D]").astype("M8[M]").astype(np.int64)


def first_day_of(months: Integers) -> Integers:
    """The days since 1970 on which these months since January 1970 begin."""
    return np.asarray(months).astype("M8[M]").astype("M8[D]").astype(np.int64)


def add_months(local: float, months: int) -> float:
    """The same day and time some months later. The end of a month stays the end of a month."""
    day, clock = divmod(local, DAY)
    edges = month_of(np.array(int(day))) + np.array([0, 1, months, months + 1])
    first, following, new_first, new_following = first_day_of(edges).tolist()
    new_day = new_following - 1 if day == following - 1 else min(new_first + day - first, new_following - 1)
    return float(new_day * DAY + clock)
