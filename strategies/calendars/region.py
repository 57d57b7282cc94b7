"""A time zone with its public holidays."""

from datetime import datetime, timedelta, timezone
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from strategies.calendars.public_holidays import check_code, holidays_between
from strategies.calendars.zones import CYCLE, EPOCH, FAR, Transitions, transitions, zones_with_offsets
from strategies.compiled import Floats

_SAMPLES = 32


class Region:
    """A time zone and its public holidays, shared between streams. UTC also stands for times with no zone.

    Local times are seconds since 1970 on the local clock, and days are local days since 1970.
    """

    __slots__ = ("_observed", "_table", "holiday_code", "is_utc", "name")

    def __init__(self, name: str = "UTC", holidays: str | None = None, _observed: Transitions | None = None) -> None:
        self.name = name
        self.holiday_code = "-".join(filter(None, check_code(holidays))) if holidays else None
        self._observed = _observed
        self._table = _observed or (Transitions.of([], [0.0]) if name.upper() == "UTC" else transitions(name))
        self.is_utc = not self._table.offsets.any()

    @classmethod
    def from_offsets(cls, times: ArrayLike, offsets: ArrayLike, holidays: str | None = None) -> "Region":
        """The region of times that came with their own offsets, in seconds east of UTC.

        If the offset changes as some zone's does, that zone, whose coming changes are known. Otherwise the offsets
        as seen, and the last one from then on.
        """
        order = np.argsort(np.asarray(times), kind="stable")
        moments, seen = np.asarray(times, float)[order], np.asarray(offsets, float)[order]
        changes = np.flatnonzero(np.diff(seen)) + 1
        if len(changes):
            spread = np.linspace(0, len(seen) - 1, _SAMPLES).astype(int)
            probes = np.concatenate([changes[-_SAMPLES:], changes[-_SAMPLES:] - 1, spread])
            for name in zones_with_offsets(moments[probes], seen[probes]):
                region = cls(name, holidays)
                if np.array_equal(region.to_local(moments), moments + seen):
                    return region
        kept = [*(seen[:1].tolist() or [0.0]), *seen[changes].tolist()]
        name = timezone(timedelta(seconds=kept[-1])).tzname(None)
        return cls(name, holidays, Transitions.of(moments[changes].tolist(), kept))

    def to_local(self, times: ArrayLike) -> Floats:
        """The local times of epoch seconds. In UTC, the input itself."""
        moments = np.asarray(times, float)
        return moments if self.is_utc else moments + self._offsets(moments, local=False)

    def to_utc(self, local: ArrayLike) -> Floats:
        """The epoch seconds of local times. One that a clock change repeats or skips takes the earlier offset."""
        moments = np.asarray(local, float)
        return moments if self.is_utc else moments - self._offsets(moments, local=True)

    def _offsets(self, times: Floats, local: bool) -> Floats:
        table = self._table
        latest = (times.max() if times.ndim else float(times)) if times.size else 0.0
        if self._observed is None and latest > FAR:
            table = transitions(self.name, FAR + CYCLE)
            times = np.where(times > FAR, FAR + (times - FAR) % CYCLE, times)
            latest = times.max()
        moments = table.local if local else table.utc
        if times.size > 256:
            # Most long arrays hold no transition, and then need no search for each time.
            first, last = moments.searchsorted((times.min(), latest), "right")
            if first == last:
                return table.offsets[first]
        return table.offsets[moments.searchsorted(times, "right")]

    def holidays(self, first_day: int, count: int) -> NDArray[np.bool_]:
        """Whether each of `count` days from `first_day` is a public holiday."""
        flags = np.zeros(count, bool)
        if self.holiday_code:
            flags[holidays_between(self.holiday_code, first_day, first_day + count) - int(first_day)] = True
        return flags

    def to_datetime(self, time: float) -> datetime:
        """An aware datetime with the local offset."""
        try:
            moment = EPOCH + timedelta(seconds=float(time))
            return moment.astimezone(timezone(timedelta(seconds=round(float(self.to_local(time)) - time))))
        except OverflowError:
            raise ValueError(f"the time {time:g} is outside the years 1 to 9999") from None

    def isoformat(self, time: float) -> str:
        """ISO 8601 in local time, with its offset."""
        return self.to_datetime(time).isoformat()

    def __reduce__(self) -> tuple[Any, ...]:
        return Region, (self.name, self.holiday_code, self._observed)

    def __repr__(self) -> str:
        return f"Region({self.name!r}, holidays={self.holiday_code!r})"


UTC = Region()
