"""A cap on how often something happens."""

import math


class Rate:
    """Allows `per_second` events, and a second's worth at once after a pause."""

    __slots__ = ("_booked_until", "per_second")

    def __init__(self, per_second: float) -> None:
        self.per_second = per_second
        self._booked_until = -math.inf

    def wait(self, now: float) -> float:
        """The seconds until the next event is allowed."""
        return max(self._booked_until - now, 0.0)

    def book(self, now: float) -> None:
        self._booked_until = max(self._booked_until, now - 1) + 1 / self.per_second
