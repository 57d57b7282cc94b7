"""A stream that the crawler is following."""

import math
from dataclasses import dataclass, field

from crawler.exchange.interface import Listing
from crawler.forecasting.pipeline import Pipeline
from crawler.play.polling import Rhythm

QUIET_PERIODS = 20
QUIET_SECONDS = 1800.0


@dataclass(slots=True, eq=False)
class Followed:
    name: str
    listing: Listing
    heard_at: float
    """When, by our clock, its newest point came."""
    rhythm: Rhythm = field(default_factory=Rhythm)
    pipeline: Pipeline | None = None
    """Built or restored when the stream is first served, so that a restart need not wait for them all."""
    due: float = math.inf
    announced: bool = False
    """Whether we are told of its arrivals, and so need not poll."""
    owes_forecast: bool = True
    """Whether the exchange lacks our forecast from the newest point."""
    failures: int = 0
    saved_at: float = -math.inf
    saved_count: int = 0
    fingerprints: dict[int, tuple[int, float]] = field(default_factory=dict)
    """For each delay, a hash of the standing submission and when it was sent."""
    barred_until: dict[int, float] = field(default_factory=dict)
    """For each delay whose submission was refused, when to ask again."""

    def is_dead(self, now: float) -> bool:
        return now - self.heard_at > max(QUIET_SECONDS, QUIET_PERIODS * self.rhythm.period)
