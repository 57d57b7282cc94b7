"""The only source of the time."""

import time
from collections.abc import Callable
from typing import Protocol

MIN_SPEED = 0.9


class Clock(Protocol):
    """A source of the time: real, accelerated or virtual."""

    speed: float
    """Seconds on this clock for each second of the event loop."""

    def now(self) -> float:
        """Seconds since the epoch. Never less than an earlier answer."""


class WallClock:
    """The machine's time. A step forward is followed at once; after a step back it runs slow until it agrees."""

    speed = 1.0

    def __init__(self, wall: Callable[[], float] = time.time, steady: Callable[[], float] = time.monotonic) -> None:
        self._wall, self._steady = wall, steady
        self._now, self._read_at = wall(), steady()

    def now(self) -> float:
        steady = self._steady()
        self._now = max(self._wall(), self._now + MIN_SPEED * (steady - self._read_at))
        self._read_at = steady
        return self._now


class FastClock:
    """A clock that runs `speed` times faster than real time, from `start`."""

    def __init__(self, start: float, speed: float) -> None:
        self.speed = speed
        self._start, self._started_at = start, time.monotonic()

    def now(self) -> float:
        return self._start + self.speed * (time.monotonic() - self._started_at)
