"""A stream's cleaned points: the recent ones as they came, with its calendar and its long memory."""

import math
from weakref import WeakValueDictionary

import numpy as np

from crawler.forecasting.anomalies import Criteria, Detector
from crawler.game.rules import MAX_VALUE
from strategies import Series
from strategies.calendars import UTC, Region
from strategies.calendars.saving import calendar_state, read_calendar, read_region, region_state
from strategies.compiled import Floats, kernel
from strategies.gaps import usual_gap
from strategies.memory import Memory, Tier
from strategies.series import MAX_RECENT_POINTS
from strategies.state import State, read_array, read_float, read_int, require

CALENDAR_REVIEW = 32
"""The most points between two estimates of the calendar."""
_MAX_TIME = 1e12
_SPARE_POINTS = 64
_STAMPS: WeakValueDictionary[int, Floats] = WeakValueDictionary()
"""Arrays of stamps, by the hash of those that they were made with. NaN marks their free room."""


def usable_points(times: Floats, values: Floats, after: float) -> tuple[Floats, Floats, int]:
    """The points later than `after`, in order of time, and how many more were left out as unusable.

    Unusable is a value that is not a number or is absurdly large. Where a time repeats, the last usable value is kept.
    """
    if len(times) == 1 and after < times.item() and abs(times.item()) < _MAX_TIME and abs(values.item()) <= MAX_VALUE:
        return times, values, 0
    found = _usable_if_ordered(times, values, after)
    if found[2] < 0:
        order = np.argsort(times, kind="stable")
        return _usable_if_ordered(times[order], values[order], after)
    return found


@kernel
def _usable_if_ordered(times: Floats, values: Floats, after: float) -> tuple[Floats, Floats, int]:
    """`usable_points` for times that never fall. If they do, the count is -1."""
    kept_times, kept_values = np.empty(len(times)), np.empty(len(times))
    size = dropped = 0
    for index in range(len(times)):
        time = times[index]
        if time <= after:
            continue
        if not (abs(time) < _MAX_TIME and abs(values[index]) <= MAX_VALUE):
            dropped += 1
            continue
        if size and time < kept_times[size - 1]:
            return kept_times, kept_values, -1
        if size and time == kept_times[size - 1]:
            size, dropped = size - 1, dropped + 1
        kept_times[size], kept_values[size] = time, values[index]
        size += 1
    return kept_times[:size], kept_values[:size], dropped


class History:
    """All that is kept of a stream's points. `series` is a view of it."""

    def __init__(self, name: str, region: Region = UTC, criteria: Criteria | None = None) -> None:
        self.region = region
        self.detector = Detector(criteria) if criteria else None
        """Like the memory, it is made from more points than are kept."""
        self.series = Series(name, np.empty(0), np.empty(0), 0, known_memory=Memory())
        self.last_time = -np.inf
        self.lowest, self.highest = np.inf, -np.inf
        """The extremes of all its points, including those that are no longer kept."""
        self._times: Floats = np.empty(0)
        self._values: Floats = np.empty(0)
        self._end = self._next_review = 0

    def extend(self, times: Floats, values: Floats) -> None:
        """Add usable points, at least one."""
        series, new, local_times = self.series, len(times), self.region.to_local(times)
        series.count += new
        is_due = series.count >= self._next_review or 0 < series.count - MAX_RECENT_POINTS <= new
        if is_due and series.count > MAX_RECENT_POINTS:
            self._remember(np.append(series.times, times), np.append(series.values, values), new)
        self._keep(times[-MAX_RECENT_POINTS:], values[-MAX_RECENT_POINTS:])
        low, high = (values.item(),) * 2 if new == 1 else (float(values.min()), float(values.max()))
        self.lowest, self.highest = min(self.lowest, low), max(self.highest, high)
        if is_due:
            series.learn_calendar(self.region)
            self._next_review = series.count + min(CALENDAR_REVIEW, series.count // 8)
        elif series.count > MAX_RECENT_POINTS:
            # Tiers start only at a review, which an infinite gap ensures.
            series.memory.extend(local_times, series.values, new, np.inf)
        if self.detector:
            self.detector.observe(times, local_times, values)

    def state(self) -> dict[str, State]:
        """The history as named parts, each of which is stored on its own and only when it has changed."""
        series = self.series
        tiers = {f"memory {width}": tier.state() for width, tier in series.memory.tiers.items()}
        recent = {"times": series.times, "values": series.values, "count": series.count}
        recent |= {"lowest": self.lowest, "highest": self.highest, "next_review": self._next_review, "tiers": [*tiers]}
        calendar = calendar_state(series.calendar) | {"region": region_state(self.region)}
        detector = {"detector": self.detector.state()} if self.detector else {}
        return {"recent": recent, "calendar": calendar} | tiers | detector

    def restore(self, parts: State) -> None:
        """Resume a new history from what `state` gave, or from the recent points alone, as format 1 kept them."""
        series, recent = self.series, parts["recent"]
        times = read_array(recent, "times", (None,))
        times, values, dropped = usable_points(times, read_array(recent, "values", times.shape), -np.inf)
        require(not dropped and len(times) <= MAX_RECENT_POINTS, "values")
        if not len(times):
            return
        series.count = read_int(recent, "count", len(times))
        self._keep(times, values)
        if self.detector and not self.detector.restore(parts.get("detector"), self.last_time):
            self.detector.observe(times, self.region.to_local(times), values)
        if "tiers" not in recent:
            self.lowest, self.highest = float(values.min()), float(values.max())
            if series.count > MAX_RECENT_POINTS:
                self._remember(times, values, len(times))
            series.learn_calendar(self.region)
            return
        self.lowest, self.highest = read_float(recent, "lowest"), read_float(recent, "highest")
        self._next_review = read_int(recent, "next_review")
        series.memory.tiers = {tier.width: tier for tier in (Tier.from_state(parts[name]) for name in recent["tiers"])}
        saved_region = parts["calendar"]["region"]
        if saved_region == region_state(self.region):
            series.known_calendar = read_calendar(parts["calendar"], self.region)
            return
        shift = self.region.to_local(times[-1]) - read_region(saved_region).to_local(times[-1])
        for tier in series.memory.tiers.values():
            tier.last += int(shift / tier.width)
        series.learn_calendar(self.region)

    def _remember(self, times: Floats, values: Floats, new: int) -> None:
        self.series.memory.extend(self.region.to_local(times), values, new, usual_gap(times) or np.inf)

    def _keep(self, times: Floats, values: Floats) -> None:
        start, end = self._end, self._end + len(times)
        room = self._times[start:end]
        # Another stream that shares the stamps may have added these, or others.
        fits = len(room) == len(times) and (math.isnan(room.item(0)) or room.tobytes() == times.tobytes())
        if fits:
            room[:], self._values[start:end] = times, values
        else:
            # New arrays, so that views of the old ones stay as they were.
            first = max(end - MAX_RECENT_POINTS, 0)
            end, spare = end - first, np.full(_SPARE_POINTS, np.nan)
            self._times = _shared(np.concatenate([self._times[first:start], times, spare]))
            self._values = np.concatenate([self._values[first:start], values, spare])
        first = max(end - MAX_RECENT_POINTS, 0)
        self.series.times, self.series.values = self._times[first:end], self._values[first:end]
        self._end, self.last_time = end, times.item(-1)


def _shared(times: Floats) -> Floats:
    """The array, or another stream's that begins with the same stamps, as those of one query do."""
    filled = times[:-_SPARE_POINTS].tobytes()
    known = _STAMPS.setdefault(hash(filled), times)
    return known if known[:-_SPARE_POINTS].tobytes() == filled else times
