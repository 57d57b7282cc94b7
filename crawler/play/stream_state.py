"""A stream that the crawler is following."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from crawler.exchange.interface import Listing
from crawler.forecasting.pipeline import Pipeline
from crawler.play.polling import PollScheduler
from crawler.play.standing import HorizonState

QUIET_PERIODS = 20
QUIET_SECONDS = 1800.0


@dataclass(slots=True, eq=False)
class StreamState:
    name: str
    listing: Listing
    heard_at: float
    """When, by our clock, its newest point came."""
    poller: PollScheduler = field(default_factory=PollScheduler)
    pipeline: Pipeline | None = None
    """Built or restored when the stream is first served, so that a restart need not wait for them all."""
    due: float = math.inf
    announced: bool = False
    """Whether we are told of its arrivals, and so need not poll."""
    owes_forecast: bool = True
    """Whether the exchange lacks our forecast from the newest point."""
    failures: int = 0
    breakdowns: int = 0
    """Turns since the last forecast that failed for a cause other than the exchange."""
    saved_at: float = -math.inf
    saved_count: int = 0
    horizons: defaultdict[int, HorizonState] = field(default_factory=lambda: defaultdict(HorizonState))
    """For each delay."""

    @property
    def is_unsaved(self) -> bool:
        return self.pipeline is not None and self.pipeline.series.count != self.saved_count

    def is_dead(self, now: float) -> bool:
        return now - self.heard_at > max(QUIET_SECONDS, QUIET_PERIODS * self.poller.period)
