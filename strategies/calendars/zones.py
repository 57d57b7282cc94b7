"""Time zones as tables of transitions, and the search for a zone by its name or its offsets."""

import difflib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from strategies.calendars.durations import DAY
from strategies.compiled import Floats

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
FIRST = -130 * 365 * DAY
"""About 1840, before any zone's first transition."""
FAR = 130 * 365 * DAY
"""About 2100, after which every zone follows a rule that repeats with the Gregorian calendar."""
CYCLE = 146097 * DAY
_PROBE = 5 * 86400
"""Seconds between probes of a zone: less than the time between any two of its transitions."""
_POPULAR = (
    "America/New_York America/Chicago America/Denver America/Los_Angeles Europe/Berlin Europe/London Europe/Athens "
    "Australia/Sydney Pacific/Auckland America/Halifax America/Anchorage Australia/Adelaide America/Sao_Paulo "
    "America/Mexico_City America/Santiago Europe/Moscow Asia/Jerusalem Africa/Cairo"
)


class Transitions(NamedTuple):
    """The moments at which an offset changes, in UTC and in local time, and the offsets around them."""

    utc: Floats
    local: Floats
    offsets: Floats

    @classmethod
    def of(cls, times: list[float], offsets: list[float]) -> "Transitions":
        """The table for `offsets`, which has one more entry than `times`."""
        moments, values = np.array(times, float), np.array(offsets, float)
        # A repeated or skipped local time takes the earlier offset, as in zoneinfo.
        return cls(moments, moments + np.maximum(values[:-1], values[1:]), values)


def load_zone(name: str) -> ZoneInfo:
    """The IANA zone of that name, or an error that suggests one."""
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        names = sorted(available_timezones())
        known = {part.lower(): zone for zone in names for part in (zone, zone.rpartition("/")[2])}
        close = difflib.get_close_matches(name.lower().replace(" ", "_"), known, 1, 0.8)
        fix = f"did you mean {known[close[0]]!r}?" if close else "use an IANA name such as 'Europe/Berlin'"
        raise ValueError(f"unknown time zone {name!r}: {fix}") from None


def _offset(zone: ZoneInfo, time: float) -> float:
    return (datetime.fromtimestamp(time, zone).utcoffset() or timedelta()).total_seconds()


@cache
def transitions(name: str, end: float = FAR) -> Transitions:
    """A zone's transitions until `end`, found by bisection because zoneinfo does not list them."""
    zone = load_zone(name)
    times: list[float] = []
    offsets = [_offset(zone, FIRST)]
    for high in range(int(FIRST), int(end) + 2 * _PROBE, _PROBE):
        if (offset := _offset(zone, high)) != offsets[-1]:
            low = high - _PROBE
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if _offset(zone, middle) == offsets[-1] else (low, middle)
            times.append(high)
            offsets.append(offset)
    return Transitions.of(times, offsets)


def zones_with_offsets(times: Floats, offsets: Floats) -> Iterator[str]:
    """The zones that have these few offsets at these times: widely used ones first, then by name."""

    def names() -> Iterator[str]:
        yield from _POPULAR.split()
        yield from sorted(name for name in available_timezones() if "/" in name)

    samples = list(zip(times.tolist(), offsets.tolist(), strict=True))
    for name in names():
        zone = ZoneInfo(name)
        if all(_offset(zone, time) == offset for time, offset in samples):
            yield name
