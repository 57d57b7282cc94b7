"""Public holidays as day numbers. The `holidays` package is imported only when a code is given."""

import difflib
from datetime import date
from functools import cache

import numpy as np

from strategies.compiled import Integers

_EPOCH = date(1970, 1, 1).toordinal()
_FIRST_DECADE, _LAST_DECADE = 185, 210


@cache
def check_code(code: str) -> tuple[str, str | None]:
    """The country or market of a code such as "US", "DE-BY" or "NYSE", and its subdivision if it has one."""
    import holidays
    from holidays.registry import COUNTRIES, FINANCIAL

    place, _, part = code.strip().upper().partition("-")
    entries = [*COUNTRIES.values(), *FINANCIAL.values()]
    if not any(place in entry[1:] for entry in entries):
        names = {entry[0].upper(): entry[1] for entry in entries}
        close = difflib.get_close_matches(code.upper().replace(" ", ""), names, 1, 0.8)
        fix = f"did you mean {names[close[0]]!r}?" if close else "use a country code such as 'US' or 'DE-BY'"
        raise ValueError(f"unknown holiday code {code!r}: {fix}")
    parts = {name.upper(): name for name in getattr(holidays, place).subdivisions}
    if part and part not in parts:
        choices = f"its subdivisions are {', '.join(parts.values())}" if parts else "it has no subdivisions"
        raise ValueError(f"unknown holiday code {code!r}: use {place!r} alone; {choices}")
    return place, parts.get(part)


def holidays_between(code: str, first: float, end: float) -> Integers:
    """The holidays from day `first` up to day `end`, ascending. The package knows none after 2100."""
    low, high = (min(max(int(197 + day / 3652.425), _FIRST_DECADE), _LAST_DECADE) for day in (first - 3, end + 3))
    days = np.concatenate([_decade(code, decade) for decade in range(low, max(low, high) + 1)])
    return days[(days >= first) & (days < end)]


@cache
def _decade(code: str, decade: int) -> Integers:
    import holidays

    place, part = check_code(code)
    years = range(10 * decade, 10 * decade + 10)
    dates = getattr(holidays, place)(subdiv=part, years=years)
    return np.array(sorted(day.toordinal() - _EPOCH for day in dates if day.year in years), np.int64)
