"""What the crawler holds in memory about one horizon. A restart forgets it, at no loss."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from crawler.game.placement.crowd import DEFAULT_CROWD, CrowdShape
from strategies.compiled import Floats

REFUSAL_COOLDOWN_SECONDS = 3600.0
RENEW_SECONDS = 900.0
"""An unchanged submission is sent again after this long, in case the exchange has lost it."""


class ShadowPool(NamedTuple):
    """A pool as it would have been had we played, with our scenarios in the first row."""

    live_at: float
    scenarios: Floats


@dataclass(slots=True)
class HorizonState:
    """One horizon of a followed stream. Anyone may read its fields, and only its methods change them."""

    fingerprint: int | None = None
    """A hash of the submission that the exchange is known to hold."""
    sent_at: float = -math.inf
    refused_until: float = -math.inf
    """The end of the cooldown after a refusal."""
    priority: float = 0.0
    """The edge at the last turn, if it was positive."""
    crowd: CrowdShape = DEFAULT_CROWD
    crowd_updates: int = 0
    next_crowd_query: float = -math.inf
    shadows: tuple[ShadowPool, ...] = ()

    def is_current(self, fingerprint: int, now: float) -> bool:
        """Whether the exchange holds these very scenarios, and they need no renewing yet."""
        return fingerprint == self.fingerprint and now - self.sent_at < RENEW_SECONDS

    def record_submission(self, fingerprint: int, now: float) -> None:
        self.fingerprint, self.sent_at = fingerprint, now

    def forget_submission(self) -> None:
        self.fingerprint = None

    def record_refusal(self, now: float) -> None:
        self.refused_until = now + REFUSAL_COOLDOWN_SECONDS

    def prioritize(self, edge: float) -> None:
        self.priority = max(edge, 0.0)

    def defer_crowd_query(self, until: float) -> None:
        self.next_crowd_query = until

    def update_crowd(self, rivals: int, presence: Floats) -> None:
        """Move the crowd's shape towards an observation: a running mean at first, then an exponential one."""
        self.crowd_updates += 1
        rate = max(1 / (1 + self.crowd_updates), 0.15)
        self.crowd = CrowdShape(float(rivals), self.crowd.presence + rate * (presence - self.crowd.presence))

    def add_shadow(self, shadow: ShadowPool) -> None:
        self.shadows += (shadow,)

    def pop_shadow(self, time: float) -> ShadowPool | None:
        """Remove and return the oldest shadow pool, if it was live by `time`."""
        if not self.shadows or self.shadows[0].live_at > time:
            return None
        shadow, self.shadows = self.shadows[0], self.shadows[1:]
        return shadow
