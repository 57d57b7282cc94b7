"""A cap on how often something happens."""

import math


class RateLimiter:
    """A token bucket that allows `per_second` events, and a second's worth at once after a pause."""

    __slots__ = ("_next_allowed_at", "per_second")

    def __init__(self, per_second: float) -> None:
        self.per_second = per_second
        self._next_allowed_at = -math.inf

    def wait(self, now: float) -> float:
        """The seconds until the next event is allowed."""
        return max(self._next_allowed_at - now, 0.0)

    def consume(self, now: float) -> None:
        self._next_allowed_at = max(self._next_allowed_at, now - 1) + 1 / self.per_second
