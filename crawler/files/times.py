"""Reads a column of epochs or dates as seconds since 1970."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

from crawler.files.cells import CLOCK, Column, is_missing
from crawler.files.columns import column_kind
from crawler.files.model import FileFormat
from crawler.files.numbers import parse_numbers

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
TIME_UNITS = (*_PER_SECOND, "excel")
_EXCEL_DAYS_TO_1970 = 25569
_FIRST_SECOND, _LAST_SECOND = -62_135_596_800, 253_402_300_799  # the years 1 to 9999
_YEAR_2050 = 2_524_608_000
_ASK_UNIT = f"Give --time-unit ({', '.join(TIME_UNITS)}), or --every to space the rows evenly."
_PACKED_DATES = {4: "%Y", 6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}

_LOCAL_DATE = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)")
_DATE_PATTERNS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y年%m月%d日", "%m/%Y", "%d-%b-%y", "%d %b %y"),
    *(
        weekday + date.replace("%b", month)
        for weekday in ("", "%a, ", "%A, ", "%a ")
        for month in ("%b", "%B")
        for date in ("%d %b %Y", "%d-%b-%Y", "%d. %b %Y", "%b %d, %Y", "%b %d %Y", "%b %Y", "%b-%Y")
    ),
]
_CLOCK_PATTERNS = [
    clock + zone
    for zone in ("", "%z", " %z", " UTC", " GMT", " %z UTC")
    for clock in ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%H:%M:%S,%f", "%I:%M %p", "%I:%M:%S %p", "%I:%M%p")
]
_MAX_DATE_FORMS = 8
_ZONE = re.compile(r"[:T]\d[\d.,]* ?(?:[AP]M ?)?(Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)(?: UTC)?\s*$")

Times = tuple[np.ndarray | None, np.ndarray | None]


def parse_times(column: Column, format: FileFormat, separator: str) -> np.ndarray | None:
    """The epoch seconds of `parse_zoned_times`."""
    return parse_zoned_times(column, format, separator)[0]


def parse_zoned_times(column: Column, format: FileFormat, separator: str) -> Times:
    """Epoch seconds, with NaN where a time is missing, and their offsets as in `Recording`.

    There are no seconds where --every stands in for a mere count.
    """
    kind = column_kind(column)
    if kind == "clock" and format.every:
        return None, None
    if kind == "clock":
        raise column.error(0, "has no date. Add a column of dates, or give --every to space the rows evenly.")
    if kind in ("epoch", "number"):
        decimal = format.decimal if "," in "".join(column.cells) else None
        seconds, offsets = _from_numbers(column, parse_numbers(column, decimal, separator), format)
    else:
        offsets = written_offsets(column.cells)
        seconds = _from_dates(column, format.date_order, offsets)
    if seconds is not None and (outside := (seconds < _FIRST_SECOND) | (seconds > _LAST_SECOND)).any():
        raise column.error(int(outside.argmax()), "is outside the years 1 to 9999. Check --time-unit.")
    return seconds, offsets


def written_offsets(cells: Sequence[str]) -> np.ndarray:
    """The seconds east of UTC that follow each cell's clock time, or NaN."""
    zones = [match and match[1] for match in map(_ZONE.search, cells)]
    seconds = {zone: _offset(zone) if zone else np.nan for zone in set(zones)}
    return np.fromiter(map(seconds.__getitem__, zones), float, len(zones))


def _offset(zone: str) -> float:
    digits = zone[1:].replace(":", "")
    return 0.0 if zone.isalpha() else int(zone[0] + "1") * (3600.0 * int(digits[:2]) + 60 * int(digits[2:] or 0))


def _from_numbers(column: Column, numbers: np.ndarray, format: FileFormat) -> Times:
    numbers[np.abs(numbers) > 1e30] = 1e30  # Still out of range, but safe from overflow.
    unit, zoneless = format.time_unit, np.full(len(numbers), np.nan)
    if unit is None:
        if (dates := _packed_dates(column, numbers)) is not None:
            return dates, zoneless
        if format.every and np.nanmax(np.abs(numbers)) < 1e8:
            return None, None
        unit = _find_unit(column, numbers)
    if unit == "excel":
        return np.round((numbers - _EXCEL_DAYS_TO_1970) * 86400, 3), zoneless
    if unit == "ns":
        return np.round(numbers / 1e3) / 1e6, None  # Nanoseconds overrun a float's digits.
    return numbers / _PER_SECOND[unit], None


def _packed_dates(column: Column, numbers: np.ndarray) -> np.ndarray | None:
    """Epoch seconds if the numbers are years or dates such as 20240131, and otherwise None."""
    known = numbers[~np.isnan(numbers)]
    digits = len(str(int(known[0])))
    years = known // 10.0 ** (digits - 4)
    earliest = 1700 if digits <= 8 else 1950  # Epochs of today begin with 17 or 18.
    if digits not in _PACKED_DATES or (known % 1).any() or years.min() < earliest or years.max() > 2100:
        return None
    if digits == 4 and not re.search("year|date|jahr", column.name, re.IGNORECASE):
        return None
    cells = np.array(["" if np.isnan(number) else str(int(number)) for number in numbers], object)
    seconds = to_seconds(cells, _PACKED_DATES[digits], np.full(len(cells), np.nan))
    return seconds if np.isnan(seconds).sum() == len(numbers) - len(known) else None


def _find_unit(column: Column, numbers: np.ndarray) -> str:
    sizes = np.abs(numbers)
    smallest, largest = int(np.nanargmin(sizes)), int(np.nanargmax(sizes))
    low, high = sizes[smallest], sizes[largest]
    words = set(re.findall("[a-z]+", column.name.lower()))
    if high < 1e8:
        if low > 10_000 and high < 80_000:
            if words & {"date", "datum", "day", "datetime"}:
                return "excel"
            raise column.error(smallest, f"may be a spreadsheet's day number or seconds. {_ASK_UNIT}")
        if stated := words.intersection(_PER_SECOND):
            return min(stated)
        # A column called `time` is in seconds by this program's own format, unless it just counts.
        counts = not (np.abs(np.diff(np.unique(sizes[~np.isnan(sizes)]))) > 1).any()
        if words & {"seconds", "sec", "epoch", "unix"} or (words == {"time"} and not counts):
            return "s"
        raise column.error(smallest, f"is too small for an epoch. {_ASK_UNIT}")
    for unit, per_second in _PER_SECOND.items():
        if 1e8 <= high / per_second < 5e9:  # 1973 to 2128
            if unit != "s" and low / per_second < 5e6:
                raise column.error(smallest, f"is in another unit than {column.locate(largest)}. {_ASK_UNIT}")
            return unit
    raise column.error(largest, f"is not an epoch in any usual unit. {_ASK_UNIT}")


def to_seconds(cells: np.ndarray, pattern: str, offsets: np.ndarray, errors: str = "coerce") -> np.ndarray:
    """The epoch seconds of dates whose `written_offsets` are known. One with no zone is read as UTC."""
    import pandas as pd  # Only files with dates pay for this import.

    # Those with no zone go first, since pandas 2 gives them the offset of an earlier row.
    order, seconds = np.argsort(~np.isnan(offsets), kind="stable"), np.empty(len(cells))
    stamps = pd.to_datetime(cells[order], format=pattern, utc=True, errors=errors).as_unit("us")
    seconds[order] = np.where(stamps.isna(), np.nan, stamps.asi8 / 1e6)
    return seconds


def _from_dates(column: Column, order: str | None, offsets: np.ndarray) -> np.ndarray:
    cells = np.array(list(map(str.strip, column.cells)), object)
    seconds = np.full(len(cells), np.nan)
    # A word never reaches pandas, which would read "now" off the clock.
    not_dates = np.array([cell.isalpha() or len(cell) < 6 or len(cell) > 64 for cell in cells])
    pending = np.flatnonzero(~not_dates)
    for attempt in range(_MAX_DATE_FORMS):
        if not len(pending):
            break
        first = cells[pending[0]]
        if order is None and _LOCAL_DATE.match(first):
            order = _find_order(column, cells)
        pattern = "ISO8601" if attempt == 0 and first[:4].isdigit() else _find_pattern(first, order)
        if pattern is None:
            break
        seconds[pending] = to_seconds(cells[pending], pattern, offsets[pending])
        if "%y" in pattern and (late := seconds[pending] >= _YEAR_2050).any():
            raise column.error(int(pending[late][0]), "may be in either century. Write the year in full.")
        pending = pending[np.isnan(seconds[pending])]
    for row in np.flatnonzero(np.isnan(seconds)).tolist():
        if not is_missing(cells[row]):
            hint = f" in {order} order (--date-order)" if order else ""
            raise column.error(
                row,
                f"is not a date{hint}. Write it like 2024-01-31 14:30:00+01:00, "
                "or choose another column with --time-column.",
            )
    return seconds


def _find_order(column: Column, cells: np.ndarray) -> str:
    rows = {cell[:10]: row for row, cell in reversed(list(enumerate(cells)))}
    dates = {row: match for start, row in rows.items() if (match := _LOCAL_DATE.match(start))}
    day_first = [row for row, date in dates.items() if int(date[1]) > 12]
    month_first = [row for row, date in dates.items() if int(date[3]) > 12]
    first = min(dates)
    ask = "Give --date-order dmy or --date-order mdy"
    if day_first and month_first:
        other = column.locate(min(day_first))
        raise column.error(min(month_first), f"has the month first, but {other} has the day first. Use one order.")
    starts, ends = ({date[part] for date in dates.values()} for part in (1, 4))
    if len(dates[first][4]) == 2 and len(ends) > len(starts) and not month_first:
        raise column.error(first, f"may begin or end with the year. {ask}, or write the year in full.")
    if month_first:
        return "mdy"
    # Dates with points put the day first wherever they are the custom.
    if day_first or dates[first][2] == "." or all(int(date[1]) == int(date[3]) for date in dates.values()):
        return "dmy"
    unclear = min(row for row, date in dates.items() if int(date[1]) != int(date[3]))
    raise column.error(unclear, f"may have the day or the month first. {ask}.")


def _find_pattern(cell: str, order: str | None) -> str | None:
    """The strptime pattern of one cell. Unlike a free-form parser, it never swaps or fills in a field."""
    date, joint, clock = cell, "", ""
    if match := re.search(rf"(,? +|T)({CLOCK}.*)", cell):
        date, joint, clock = cell[: match.start()], match[1], match[2]
    patterns = _DATE_PATTERNS
    if local := _LOCAL_DATE.fullmatch(date):
        fields = ["%d", "%m"] if order == "dmy" else ["%m", "%d"]
        patterns = [local[2].join([*fields, "%Y" if len(local[4]) == 4 else "%y"])]
    date_pattern = _first_matching_pattern(date, patterns)
    clock_pattern = _first_matching_pattern(clock, ["", *_CLOCK_PATTERNS])
    return None if date_pattern is None or clock_pattern is None else date_pattern + joint + clock_pattern


def _first_matching_pattern(text: str, patterns: list[str]) -> str | None:
    for pattern in patterns:
        with suppress(ValueError):
            datetime.strptime(text, pattern)
            return pattern
    return None
