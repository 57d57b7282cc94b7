"""A stream's recent points, cleaned."""

import numpy as np

from crawler.game.rules import MAX_VALUE
from strategies import Series
from strategies.compiled import Floats, kernel
from strategies.state import State, read_array, read_int, require

MAX_RECENT_POINTS = 2048
_CAPACITY = MAX_RECENT_POINTS + 128


def usable_points(times: Floats, values: Floats, after: float) -> tuple[Floats, Floats, int]:
    """The points later than `after`, in order of time, and how many more were left out as unusable.

    Unusable is a value that is not a number or is absurdly large. Where a time repeats, the last usable value is kept.
    """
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
        if not (abs(time) < 1e12 and abs(values[index]) <= MAX_VALUE):
            dropped += 1
            continue
        if size and time < kept_times[size - 1]:
            return kept_times, kept_values, -1
        if size and time == kept_times[size - 1]:
            size, dropped = size - 1, dropped + 1
        kept_times[size], kept_values[size] = time, values[index]
        size += 1
    return kept_times[:size], kept_values[:size], dropped


def read_points(state: State) -> tuple[Floats, Floats, int]:
    """The recent times and values in what `History.state` gave, and the count of all points so far."""
    recent = state["recent"]
    times = read_array(recent, "times", (None,))
    times, values, dropped = usable_points(times, read_array(recent, "values", times.shape), -np.inf)
    require(not dropped, "values")
    return times, values, read_int(recent, "count", len(times))


class History:
    """A stream's stored points. `series` is a view of the newest."""

    def __init__(self, name: str) -> None:
        self._times, self._values = np.empty(_CAPACITY), np.empty(_CAPACITY)
        self._end = 0
        self.series = Series(name, self._times[:0], self._values[:0], 0)

    @property
    def last_time(self) -> float:
        return float(self._times[self._end - 1]) if self._end else -np.inf

    def state(self) -> dict[str, State]:
        """The history as named parts, each of which is stored on its own and only when it has changed."""
        return {"recent": {"times": self.series.times, "values": self.series.values, "count": self.series.count}}

    def extend(self, times: Floats, values: Floats) -> None:
        """Add usable points."""
        self.series.count += len(times)
        times, values = times[-MAX_RECENT_POINTS:], values[-MAX_RECENT_POINTS:]
        if self._end + len(times) > _CAPACITY:
            staying = MAX_RECENT_POINTS - len(times)
            for column in (self._times, self._values):
                column[:staying] = column[self._end - staying : self._end]
            self._end = staying
        start, self._end = self._end, self._end + len(times)
        self._times[start : self._end], self._values[start : self._end] = times, values
        first = max(self._end - MAX_RECENT_POINTS, 0)
        self.series.times, self.series.values = (
            self._times[first : self._end],
            self._values[first : self._end],
        )
