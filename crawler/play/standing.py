"""What the crawler remembers about one horizon between turns, and can afford to forget."""

import math
from dataclasses import dataclass

from crawler.game.forecast import Forecast
from crawler.game.placement.crowd import DEFAULT_CROWD, CrowdShape
from strategies.compiled import Floats


@dataclass(frozen=True, slots=True)
class Bid:
    """Scenarios that were, or would have been, submitted."""

    forecast: Forecast
    scenarios: Floats
    made_at: float
    """The time of the point that it followed."""
    submitted: bool


@dataclass(frozen=True, slots=True)
class Shadow:
    """A pool as it would have been had we played: our scenarios first."""

    live_at: float
    pool: Floats


@dataclass(slots=True)
class HorizonState:
    fingerprint: int | None = None
    """A hash of the submission that stands."""
    sent_at: float = -math.inf
    barred_until: float = -math.inf
    """When to ask again after a refusal."""
    edge: float = 0.0
    """As the ledger had it at the last turn."""
    crowd: CrowdShape = DEFAULT_CROWD
    looks: int = 0
    """How often the crowd has been looked at."""
    next_look: float = -math.inf
    shadows: tuple[Shadow, ...] = ()
