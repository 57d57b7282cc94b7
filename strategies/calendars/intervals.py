"""Points at a fixed interval or at a mean rate, and how a stream's recent gaps show which."""

from dataclasses import dataclass

import numpy as np

from strategies.calendars.durations import DAY, HOUR, describe_interval
from strategies.compiled import Floats, Integers

WINDOW = 32
TAIL = 8
"""Equal gaps in a row that show a new cadence."""
RATE_WINDOW = 512
JITTER = 0.25
"""How far from a multiple of the interval a gap may be, in intervals."""


@dataclass(frozen=True, slots=True)
class Interval:
    """A schedule with a point every `spacing` seconds."""

    spacing: float

    def after(self, last: float, steps: Integers) -> Floats:
        """The times of the points that many steps after the one at `last`."""
        return last + steps * self.spacing

    def steps(self, last: float, times: Floats) -> Floats:
        """The steps to the nearest points."""
        return np.rint((times - last) / self.spacing)

    def __str__(self) -> str:
        return describe_interval(self.spacing)


def fixed_interval(gaps: Floats, usual: float) -> float | None:
    """The interval that the latest gaps keep to, allowing for jitter and missing points. None if there is none."""
    # Plain lists beat arrays at this size.
    recent = gaps[-WINDOW:].tolist()
    tail = recent[-TAIL:]
    spread = max(tail) - min(tail)
    if len(recent) > TAIL and spread < 0.1 * tail[-1]:
        before = len(recent) - TAIL
        while before and abs(recent[before - 1] - tail[-1]) <= 2 * spread + 0.01 * tail[-1]:
            before -= 1
        earlier = sorted(gaps[-WINDOW - len(recent) + before : before - len(recent)].tolist()) if before else []
        # A burst in an irregular stream is no new cadence, so the earlier gaps must have been steady too.
        if earlier and earlier[len(earlier) * 3 // 4] < 1.2 * earlier[len(earlier) // 4]:
            recent, usual = recent[before:], tail[-1]
    if usual <= 0:
        return None
    low, high = (1 - JITTER) * usual, (1 + JITTER) * usual
    single = [gap for gap in recent if low < gap < high]
    others = [gap for gap in recent if not low < gap < high]
    stray = [gap for gap in others if gap <= low or (gap < 3.5 * usual and abs(gap / usual % 1 - 0.5) < 0.5 - JITTER)]
    if len(single) < len(others) or len(stray) > 0.2 * len(recent):
        return None
    mean = sum(single) / len(single)
    # Jitter cancels within a run of gaps, so only the runs' ends add to the mean's error.
    error = (1.5 * (max(single) - min(single)) + 1e-6) * (1 + len(others)) ** 0.5 / len(single)
    return _roundest(mean, error)


def _roundest(value: float, error: float) -> float:
    for unit in (DAY, HOUR, 60.0, 10.0):
        if value > unit / 2 and abs(round(value / unit) * unit - value) <= error:
            return round(value / unit) * unit
    for digits in range(7):
        if (rounded := round(value, digits)) and abs(rounded - value) <= error:
            return rounded
    return value


def mean_gap(gaps: Floats) -> float:
    """The mean of the recent gaps, less an outage that outlasts all the others together."""
    recent = gaps[-RATE_WINDOW:]
    total, longest = float(recent.sum()), float(recent.max())
    if len(recent) > TAIL and total / 2 < longest < total:
        return (total - longest) / (len(recent) - 1)
    return total / len(recent)
