"""Reads columns of epochs, dates and parts of dates as seconds since 1970."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crawler.files.cells import ORDER, Column, DateCells
from crawler.files.model import TIME_UNITS
from crawler.files.spelling import SHORT_YEAR, YEAR_LAST, read_date

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_PARTS = {"quarter": ("3M", 1, 4), "month": ("M", 1, 12), "week": ("W", 1, 53), "day": ("D", 1, 366)}
_PARTS |= {"hour": ("h", 0, 24), "minute": ("m", 0, 59)}
_EXCEL_DAYS_TO_1970 = 25569
_CLOCK_RANGE = re.compile(r"(?<= )(\d\d?:\d\d)-(\d\d?:\d\d)$")

Times = tuple[np.ndarray, np.ndarray | None]
"""Epoch seconds, with NaN where a time is missing, and their offsets as in `Recording`."""


def joined(columns: Sequence[Column]) -> Column:
    """One column of times, from one or from a date and a time of day."""
    cells = columns[0].cells
    if columns[1:]:
        rows = zip(*(map(str.strip, map(str, column.cells)) for column in columns), strict=True)
        cells = [day and " ".join([day.removesuffix(" 00:00:00"), *rest]) for day, *rest in rows]
    # 08:00-09:00 is an interval, and not a time with an offset, if the end moves with the start.
    ranges = {found.groups() for cell in cells[:200] if (found := _CLOCK_RANGE.search(str(cell)))}
    if ranges and (columns[1:] or 2 < len(ranges) == len({end for _, end in ranges})):
        cells = [_CLOCK_RANGE.sub(r"\1", cell) for cell in cells]
    return replace(columns[0], cells=cells)


def add_parts(seconds: np.ndarray, parts: dict[str, Column]) -> np.ndarray:
    """The starts of years or days, moved on by columns of months, hours and so on."""
    for name, column in parts.items():
        (unit, first, last), counts = _PARTS[name], column.numbers(".")
        if (wrong := (counts < first) | (counts > last) | (counts % 1 > 0)).any():
            raise column.error(int(wrong.argmax()), f"is no {name}.")
        seconds, known = seconds + 0 * counts, np.isfinite(seconds + counts)
        starts = seconds[known].astype("M8[s]").astype(f"M8[{unit}]" if "M" in unit else "M8[s]")
        if name == "week":  # In ISO 8601 the first is that of 4 January.
            starts = np.busday_offset(starts.astype("M8[D]") + 3, 0, roll="backward", weekmask="Mon")
        seconds[known] = (starts + (counts[known] - first).astype(f"m8[{unit}]")).astype("M8[s]").astype(float)
    return seconds


def _ask_unit(column: Column) -> str:
    unit, every = map(column.format.option, ("time_unit", "every"))
    return f"Give its unit ({', '.join(TIME_UNITS)}) with {unit}, or space the rows with {every}."


def find_order(column: Column, near: float = math.nan) -> str | None:
    """The order of day and month, or None if it makes no difference. Raises InputError if nothing shows it.

    The last date shows it if only one order puts that within two days of the time `near`.
    """
    dates = {found[0]: found for found in map(YEAR_LAST.match, {cell[:11]: 0 for cell in column.cells}) if found}
    order, unclear = ORDER.vote(dates)
    starts, ends = ({found[part] for found in dates.values()} for part in (1, 4))
    recent = [each for each in ORDER.choices if abs(read_date(column.cells[-1], each)[0] - near) < 2 * 86400]
    if order != "mdy" and len(ends) > len(starts) and len(min(ends)) == 2:
        unclear, doubt = list(dates), "may begin or end with the year. Write the year in full, or choose"
    elif unclear and len(recent) != 1 and "." not in unclear[0]:  # Where points are the custom, the day comes first.
        doubt = "may have the day or the month first. Choose"
    else:
        return [*recent, "dmy"][0] if unclear else order
    row = next(row for row, cell in enumerate(column.cells) if cell.startswith(unclear[0]))
    raise column.error(row, f"{doubt} dmy or mdy with {column.format.option('date_order')}.")


def parse_times(column: Column) -> Times | None:
    """The column's times, or None where --every stands in for a mere count or a time of day."""
    format = column.format
    if column.kind == "clock" and not format.every:
        raise column.error(0, f"has no date. Add a column of dates, or space the rows with {format.option('every')}.")
    if column.kind in ("epoch", "number"):
        return from_numbers(column, column.numbers(format.decimal if "," in str(column.cells[0]) else None))
    if column.kind == "clock":
        return None
    if isinstance(column.cells, DateCells):
        return from_datetimes(column.cells.moments)
    seconds, offsets = column.parse(ORDER, format.date_order or find_order(column) or "dmy")
    for row in np.flatnonzero(seconds >= read_date("2050-01-01")[0]).tolist():
        if SHORT_YEAR.match(column.cells[row]):
            raise column.error(row, "may be in either century. Write the year in full.")
    return seconds, offsets


def from_datetimes(index: Any) -> tuple[np.ndarray, np.ndarray]:
    """The times of a pandas DatetimeIndex."""
    moments = index.as_unit("us")
    seconds = np.where(moments.isna(), np.nan, moments.asi8 / 1e6)
    if index.tz is None:
        return seconds, np.full(len(seconds), np.nan)
    return seconds, (moments.tz_localize(None).asi8 - moments.asi8) / 1e6


def from_numbers(column: Column, numbers: np.ndarray) -> Times | None:
    format, numbers, zoneless = column.format, numbers.clip(-1e30, 1e30), np.full(len(numbers), np.nan)
    if not format.time_unit and (dates := _packed_dates(column, numbers)) is not None:
        return dates, zoneless
    if not format.time_unit and format.every and np.nanmax(np.abs(numbers)) < 1e8:
        return None
    if (unit := format.time_unit or _find_unit(column, np.abs(numbers))) == "excel":
        seconds = np.round((numbers - _EXCEL_DAYS_TO_1970) * 86400, 3)
    else:  # Nanoseconds overrun a float's digits.
        seconds = np.round(numbers / 1e3) / 1e6 if unit == "ns" else numbers / _PER_SECOND[unit]
    if (outside := (seconds < read_date("0001-01-01")[0]) | (seconds > read_date("9999-12-31")[0])).any():
        raise column.error(int(outside.argmax()), f"is outside the years 1 to 9999. {_ask_unit(column)}")
    return seconds, zoneless if unit == "excel" else None


def _packed_dates(column: Column, numbers: np.ndarray) -> np.ndarray | None:
    """Epoch seconds if the numbers are years or dates such as 20240131, and otherwise None."""
    known = numbers[~np.isnan(numbers)]
    digits = len(str(int(known[0])))
    years, earliest = known // 10.0 ** (digits - 4), 1700 if digits <= 8 else 1950  # Today's epochs begin with 17.
    is_named = digits > 4 or re.search("(?i)year|yr|date|jahr|period", column.name)
    if digits % 2 or not is_named or (known % 1).any() or years.min() < earliest or years.max() > 2100:
        return None
    texts = (f"{number:.0f}{'0101'[digits - 4 :]}" for number in numbers.tolist())
    seconds = np.array([read_date(f"{text[:8]}T{text[8:] or '00'}")[0] for text in texts])
    return seconds if 4 <= digits <= 14 and np.isfinite(seconds).sum() == len(known) else None


def _find_unit(column: Column, sizes: np.ndarray) -> str:
    smallest, largest = int(np.nanargmin(sizes)), int(np.nanargmax(sizes))
    low, high, words = sizes[smallest], sizes[largest], set(re.findall("[a-z]+", column.name.lower()))
    for unit, per_second in _PER_SECOND.items():
        if 1e8 <= high / per_second < 5e9:  # 1973 to 2128
            if unit != "s" and low / per_second < 5e6:
                raise column.error(smallest, f"is in another unit than {column.locate(largest)}. {_ask_unit(column)}")
            return unit
    # A column called `time` is in seconds by this program's own format, unless it just counts.
    counts = not (np.diff(np.unique(sizes)) > 1).any()
    is_seconds = words & {"seconds", "sec", "epoch", "unix"} or (words == {"time"} and not counts)
    if (may_be_days := low > 10_000 and high < 80_000) and words & {"date", "datum", "day", "datetime"}:
        return "excel"
    if high < 1e8 and not may_be_days and (is_seconds or words.intersection(_PER_SECOND)):
        return min(words.intersection(_PER_SECOND), default="s")
    raise column.error(largest if high >= 1e8 else smallest, f"is not an epoch in any usual unit. {_ask_unit(column)}")
