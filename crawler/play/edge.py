"""The evidence on whether a horizon pays: a Kalman filter on the pay for skill at each settlement."""

import math

from crawler.play.ledger import Record

PRIOR_EDGE = 0.05
PRIOR_DOUBT = 0.2**2
DRIFT = 0.006**2
"""How much the true edge may wander from one arrival to the next."""
MIN_NOISE = 0.01**2


def observe(record: Record, mean_pay: float, settlements: int, overlap: float, trust: float = 1.0) -> None:
    """Weigh the mean pay of some settlements. `overlap` is how many forecasts are in quarantine at once."""
    age(record, settlements)
    surprise = mean_pay - record.edge
    rate = min(settlements / 30, 0.2)
    record.noise = max(record.noise + rate * (min(settlements * surprise**2, 25.0) - record.noise), MIN_NOISE)
    # Forecasts that overlap win and lose together, so each tells less than it seems to.
    variance = record.noise * (1 + 0.15 * (min(overlap, 60) - 1)) / (settlements * trust)
    gain = record.doubt / (record.doubt + variance)
    record.edge += gain * surprise
    record.doubt *= 1 - gain


def age(record: Record, arrivals: int) -> None:
    """Let old evidence fade towards the prior."""
    if record.doubt == math.inf:
        record.edge, record.doubt = PRIOR_EDGE, PRIOR_DOUBT
    kept = (1 - DRIFT / PRIOR_DOUBT) ** arrivals
    record.edge = PRIOR_EDGE + math.sqrt(kept) * (record.edge - PRIOR_EDGE)
    record.doubt = PRIOR_DOUBT + kept * (record.doubt - PRIOR_DOUBT)


def is_losing(record: Record, confidence: float) -> bool:
    """Whether the edge is surely negative. To come back takes more than it takes to stay."""
    return record.edge + (confidence if record.playing else confidence / 2) * math.sqrt(record.doubt) < 0
