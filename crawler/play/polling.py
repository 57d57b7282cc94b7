"""When to ask for a stream's next point."""

import math

import numpy as np

from strategies.calendars import Calendar
from strategies.compiled import Floats
from strategies.gaps import usual_gap

DEFAULT_PERIOD = 2.0
MIN_WAIT = 0.25
MAX_WAIT = 600.0
POLLS_WHILE_CLOSED, MAX_WAIT_WHILE_CLOSED = 12, 6 * 3600.0
"""A stream that its calendar says is closed is still asked a few times, in case the calendar is wrong."""
MARGIN = 0.05
FIRST_PROBE = 0.001
MAX_GAPS = 15
FEW_GAPS, MAX_WAIT_IF_FEW = 4, 45.0
"""A period judged from a few gaps may be far out, as when one of them is a pause or a wrong stamp."""


class PollScheduler:
    """The timer of one stream's polls, which aims each just after the next point is due.

    `_lag` is how long after its stamp a point can be fetched, by our clock, so it absorbs any skew between the clocks.
    A poll that misses raises it. While polls succeed it is lowered by a growing `_probe`, to find how early a poll can
    be. The stream's calendar, if it has closures, says when the next point is due; otherwise its latest gaps do.
    """

    __slots__ = (
        "_closure",
        "_follows_calendar",
        "_lag",
        "_missed_at",
        "_probe",
        "_stamp",
        "_times",
        "period",
        "short_gap",
    )

    def __init__(self) -> None:
        self.period = self.short_gap = DEFAULT_PERIOD
        self._times: Floats = np.empty(0)
        self._stamp = self._missed_at = -math.inf
        self._lag = MARGIN
        self._closure = 0.0
        """How much longer than usual the next gap is."""
        self._follows_calendar = False
        self._probe = FIRST_PROBE

    def record_points(self, times: Floats, now: float, calendar: Calendar | None = None) -> float:
        """Record the stamps of points that a poll at `now` brought. Returns when to poll next."""
        times = times[-MAX_GAPS - 1 :]
        if self._stamp > -math.inf:
            if self._missed_at > -math.inf:
                self._lag = max(self._lag, self._missed_at - times.item(0) + MARGIN)
                self._probe = FIRST_PROBE
            else:
                self._lag -= self._probe
                self._probe = min(1.6 * self._probe, self.period / 4)
        self._stamp, self._missed_at = times.item(-1), -math.inf
        self._lag = min(self._lag, now - self._stamp)
        self._times = np.concatenate((self._times, times))[-MAX_GAPS - 1 :].copy()
        self.period = usual_gap(self._times) or DEFAULT_PERIOD
        self.short_gap = usual_gap(self._times, level=0.25) or DEFAULT_PERIOD
        self._closure, self._follows_calendar = 0.0, False
        if calendar and calendar.has_closures:
            gap = float(calendar.times_after(self._stamp, 1)) - self._stamp
            if gap > MAX_WAIT:
                if calendar.is_regular:
                    self.period = self.short_gap = min(calendar.gap, gap)
                self._closure, self._follows_calendar = max(gap - self.period, 0.0), True
        # Small jitter is waited out; a truly irregular stream is asked early and then again.
        expected = self.period + min(self.period - self.short_gap, 0.5) if self.is_regular else self.short_gap
        return now + self._wait_until(self._stamp + self._lag + self._closure + expected - now)

    def record_miss(self, now: float) -> float:
        """Record a poll that brought nothing. Returns when to poll next: later, the longer the point is overdue."""
        self._missed_at = now
        overdue = now - (self._stamp + self._lag + self._closure + self.period)
        if overdue < -self._max_wait:
            return now + self._wait_until(-overdue)
        if len(self._times) < 2:
            return now + min(max(overdue / 4, DEFAULT_PERIOD), self._max_wait)
        if overdue < 0 and self.is_regular:
            return now + max(MARGIN - overdue, MIN_WAIT)
        wait = max(overdue, 2 * MIN_WAIT if self.is_regular else 0.6 * self.period)
        return now + min(wait, max(self.period, MIN_WAIT), self._max_wait)

    def _wait_until(self, due_in: float) -> float:
        """The wait for a point that is due in so many seconds."""
        longest = self._max_wait
        if self._follows_calendar:
            longest = max(longest, min((self._closure + self.period) / POLLS_WHILE_CLOSED, MAX_WAIT_WHILE_CLOSED))
        return min(max(due_in, MIN_WAIT), longest)

    @property
    def _max_wait(self) -> float:
        return MAX_WAIT if len(self._times) > FEW_GAPS else MAX_WAIT_IF_FEW

    @property
    def is_regular(self) -> bool:
        return self.short_gap > 0.9 * self.period

    def points_since(self, now: float) -> float:
        """Roughly how many points have arrived since the newest one known."""
        return max(now - self._stamp - self._lag - self._closure, 0.0) / self.period
