"""Reads cells as numbers or dates, however their locale writes them."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from itertools import count, repeat
from operator import itemgetter

import dateutil.parser
import numpy as np

_TYPOGRAPHY = str.maketrans("\u2212\u2013\uff0d\uff0e\u2019\u00a0\u202f\u2009", "---.'   ")
_NUMBERS = {
    mark: re.compile(
        rf"(?P<signs>[-+($€£¥ ]{{0,4}})(?P<digits>(?:(?:\d+|[1-9]\d{{0,2}}(?:(?:[{other}' ]\d{{3}})+"
        rf"|(?:[{other}]\d\d)+[{other}]\d{{3}}))(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?)"
        r"(?P<unit> ?[%$€£¥℃]| ?°[CF]?| [^\W\d]{1,3}\d?(?:/\w{1,3})?|)(?P<end>\)|-|)"
    )
    for mark, other in (".,", ",.")
}
_TO_PYTHON = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}

_EPOCH, _UTC_EPOCH = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_CLOCK = re.compile(
    r"(?i)(?:,? +|T|:)(\d\d?)([:.])(\d\d)(?:\2(\d\d(?:[.,]\d+)?))?(?![\d.]) ?([AP]M)? ?(Z|UTC|GMT)?([-+][\d:]+)?( UTC)?"
)
_YEAR_FIRST = re.compile(r"(?i)(\d{4})[-/.年 ](Q?)M?(\d\d?)月?(?:[-/.]?(\d\d?)日?)?")
_DAY_AND_CLOCK = re.compile(r"([-/.\w]+)([ T])\d\d?:\d\d(?::\d\d(?:\.0+)?)?(?: [AP]M)?(?: ?(?:Z|UTC|[-+][\d:]{2,5}))?")
MONTH = "(?i:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)"
_INTERVAL = re.compile(" (?:-|\N{EN DASH}|to) |/(?=[0-9]{4}-..-)")
YEAR_LAST = re.compile(r"\s*(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)(?!\d)")
SHORT_YEAR = re.compile(r"^(\s*\d\d?[-/. ]\w+[-/. ])(\d\d)\b(?![-/.:])")


def read_number(cell: str, decimal: str) -> tuple[float, str]:
    """The number, or NaN, and its unit. Accountants' (5) and 5- are -5."""
    match = _NUMBERS[decimal].fullmatch(cell.translate(_TYPOGRAPHY).strip())
    if not match or ("(" in match["signs"]) != (match["end"] == ")"):
        return math.nan, ""
    signs = "-" * bool(match["end"]) + match["signs"].strip("($€£¥ ")
    number = float(match["digits"].translate(_TO_PYTHON[decimal])) if len(signs) < 2 else math.nan
    return -number if signs == "-" else number, match["signs"].strip("-+( ") + match["unit"].strip()


def read_date(cell: str, order: str | None = None) -> tuple[float, float]:
    """A date's epoch seconds, or NaN, and its offset, which is NaN if it has no zone and is read as UTC."""
    try:
        moment = datetime.fromisoformat("" if cell[13:14] == "." else cell)  # 10.30 is no fraction of an hour
    except ValueError:
        try:
            moment = _read_spelled(_INTERVAL.split(cell[:99].strip())[0], order)
        except (ValueError, ArithmeticError):
            return math.nan, math.nan
    if (offset := moment.utcoffset()) is None:
        return (moment - _EPOCH).total_seconds(), math.nan
    return (moment - _UTC_EPOCH).total_seconds(), offset.total_seconds()


def read_numbers(cells: Sequence[str], decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """What `read_number` gives for each cell."""
    return _read_distinct(cells, lambda cell: read_number(cell, decimal), object)


def read_dates(cells: Sequence[str], order: str | None = None) -> tuple[np.ndarray, np.ndarray]:
    """What `read_date` gives for each cell. Days and clocks repeat where cells do not, so they are read apart."""
    seconds, offsets = np.full((2, len(cells)), np.nan)
    if len(cells) and (first := _DAY_AND_CLOCK.fullmatch(cells[0])):
        mark = first[2]
        days, clocks = (map(itemgetter(part), map(str.partition, cells, repeat(mark))) for part in (0, 2))
        seconds, _ = _read_distinct(days, lambda day: _read_part(day, mark, "00:00", order))
        since_midnight, offsets = _read_distinct(clocks, lambda clock: _read_part("1970-01-01", mark, clock, None))
        seconds += since_midnight
    rows = np.flatnonzero(np.isnan(seconds))
    seconds[rows], offsets[rows] = _read_distinct(map(cells.__getitem__, rows.tolist()), lambda x: read_date(x, order))
    return seconds, offsets


def _read_part(day: str, mark: str, clock: str, order: str | None) -> tuple[float, float]:
    found = _DAY_AND_CLOCK.fullmatch(day + mark + clock)
    return read_date(found[0], order) if found and found[1] == day else (math.nan, math.nan)


def _read_distinct(
    cells: Iterable[str], read: Callable[[str], tuple[float, object]], kind: type = float
) -> tuple[np.ndarray, np.ndarray]:
    """The two results of each cell, the second of this kind. A cell that repeats is read once."""
    codes = defaultdict[str, int](count().__next__)
    rows = np.fromiter(map(codes.__getitem__, cells), np.intp)
    pairs = np.fromiter(map(read, codes), [("first", float), ("second", kind)], len(codes))
    return pairs["first"][rows], pairs["second"][rows]


def _read_spelled(text: str, order: str | None) -> datetime:
    """The day is read apart from the clock, since few days are distinct and dateutil is slow."""
    if not (clock := _CLOCK.search(text)):
        return datetime.combine(_read_day(text, order), _EPOCH.time())
    day = _read_day(f"{text[: clock.start()]} {text[clock.end() :]}".strip(), order)
    digits, _, minute, second, half, utc, offset, _ = clock.groups("")
    hour = int(digits) % 12 + 12 * (half.upper() == "PM") if half and int(digits) <= 12 else int(digits)
    day, hour = (day + timedelta(1), 0) if hour == 24 else (day, hour)
    return datetime.fromisoformat(f"{day}T{hour:02}:{minute}:{second or '00'}{offset or 'Z' * bool(utc)}")


@lru_cache(2**12)
def _read_day(text: str, order: str | None) -> date:
    # Numbers alone are not left to dateutil, which swaps the day and the month wherever that gives a date.
    text = SHORT_YEAR.sub(lambda found: f"{found[1]}{19 if int(found[2]) > 68 else 20}{found[2]}", text)
    if order and (found := YEAR_LAST.fullmatch(text)):
        return date(int(found[4]), *(int(found[part]) for part in ((3, 1) if order == "dmy" else (1, 3))))
    if found := _YEAR_FIRST.fullmatch(re.sub(r"^(Q?\d\d?)[-/ ](\d{4})$|^(\d{4})(?=[QM])", r"\2\3-\1", text)):
        return date(int(found[1]), 3 * int(found[3]) - 2 if found[2] else int(found[3]), int(found[4] or 1))
    if ":" in text or not (re.search(rf"\b{MONTH}", text) and re.search(r"\d{4}", text)):
        raise ValueError(text)
    return dateutil.parser.parse(text, default=_EPOCH).date()
