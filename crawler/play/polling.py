"""When to ask for a stream's next point."""

import math

import numpy as np

from strategies.compiled import Floats

FIRST_GUESS = 2.0
MIN_WAIT = 0.25
MAX_WAIT = 600.0
MARGIN = 0.05
FIRST_PROBE = 0.001
GAPS_KEPT = 15
FEW_GAPS, MAX_WAIT_IF_FEW = 4, 45.0
"""A period judged from a few gaps may be far out, as when one of them is a pause or a wrong stamp."""


class PollScheduler:
    """Aims each poll just after the next point is due.

    `lag` is how long after its stamp a point can be fetched, by our clock, so it absorbs any skew between
    the clocks. Each poll bounds it from one side; while polls succeed it creeps earlier, to find out more.
    """

    __slots__ = ("_gaps", "_lag", "_missed_at", "_probe", "_stamp", "early", "period")

    def __init__(self) -> None:
        self.period = self.early = FIRST_GUESS
        self._gaps: list[float] = []
        self._stamp = self._missed_at = -math.inf
        self._lag = MARGIN
        self._probe = FIRST_PROBE

    def record_points(self, times: Floats, now: float) -> float:
        """Note the stamps of points that a poll at `now` brought. Returns when to poll next."""
        stamps = times[-GAPS_KEPT - 1 :].tolist()
        if self._stamp > -math.inf:
            stamps.insert(0, self._stamp)
            if self._missed_at > -math.inf:
                self._lag = max(self._lag, self._missed_at - stamps[1] + MARGIN)
                self._probe = FIRST_PROBE
            else:
                self._lag -= self._probe
                self._probe = min(1.6 * self._probe, self.period / 4)
        self._stamp, self._missed_at = stamps[-1], -math.inf
        self._lag = min(self._lag, now - self._stamp)
        self._gaps = (self._gaps + np.diff(stamps).tolist())[-GAPS_KEPT:]
        if self._gaps:
            gaps = sorted(self._gaps)
            self.period, self.early = gaps[len(gaps) // 2], gaps[len(gaps) // 4]
        # Small jitter is waited out; a truly irregular stream is asked early and then again.
        expected = self.period + min(self.period - self.early, 0.5) if self.is_regular else self.early
        return now + min(max(self._stamp + self._lag + expected - now, MIN_WAIT), self._longest_wait)

    def record_miss(self, now: float) -> float:
        """Note a poll that brought nothing. Returns when to poll next: later, the longer the point is overdue."""
        self._missed_at = now
        overdue = now - (self._stamp + self._lag + self.period)
        if overdue < -self._longest_wait:
            return now + self._longest_wait
        if not self._gaps:
            return now + min(max(overdue / 4, FIRST_GUESS), self._longest_wait)
        if overdue < 0 and self.is_regular:
            return now + max(MARGIN - overdue, MIN_WAIT)
        patience = max(overdue, 2 * MIN_WAIT if self.is_regular else 0.6 * self.period)
        return now + min(patience, max(self.period, MIN_WAIT), self._longest_wait)

    @property
    def _longest_wait(self) -> float:
        return MAX_WAIT if len(self._gaps) >= FEW_GAPS else MAX_WAIT_IF_FEW

    @property
    def is_regular(self) -> bool:
        return self.early > 0.9 * self.period

    def points_since(self, now: float) -> float:
        """Roughly how many points have arrived since the newest one known."""
        return max(now - self._stamp - self._lag, 0.0) / self.period
