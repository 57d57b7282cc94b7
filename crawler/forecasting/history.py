"""A stream's recent points, cleaned."""

import numpy as np

from crawler.game.rules import MAX_VALUE
from strategies import Series
from strategies.compiled import Floats, kernel

MAX_RECENT_POINTS = 2048
_ROOM = MAX_RECENT_POINTS + 128


@kernel
def usable_points(times: Floats, values: Floats, after: float) -> tuple[Floats, Floats, int]:
    """The points later than `after`, in order of time, and how many more were left out as unusable.

    Unusable is a value that is not a number or is absurdly large, or a second point with the same time.
    """
    kept_times, kept_values = np.empty(len(times)), np.empty(len(times))
    size = dropped = 0
    for index in range(len(times)):
        time = times[index]
        if time <= after:
            continue
        place = size
        while place and kept_times[place - 1] > time:
            place -= 1
        repeated = place > 0 and kept_times[place - 1] == time
        if repeated or not (abs(time) < 1e12 and abs(values[index]) <= MAX_VALUE):
            dropped += 1
            continue
        for later in range(size, place, -1):
            kept_times[later], kept_values[later] = kept_times[later - 1], kept_values[later - 1]
        kept_times[place], kept_values[place] = time, values[index]
        size += 1
    return kept_times[:size], kept_values[:size], dropped


class History:
    def __init__(self, name: str) -> None:
        self._times, self._values = np.empty(_ROOM), np.empty(_ROOM)
        self._end = 0
        self.series = Series(name, self._times[:0], self._values[:0], 0)

    @property
    def last_time(self) -> float:
        return float(self._times[self._end - 1]) if self._end else -np.inf

    def extend(self, times: Floats, values: Floats) -> None:
        """Add usable points."""
        self.series.count += len(times)
        times, values = times[-MAX_RECENT_POINTS:], values[-MAX_RECENT_POINTS:]
        if self._end + len(times) > _ROOM:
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
