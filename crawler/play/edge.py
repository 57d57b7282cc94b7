"""The evidence on whether a horizon pays: a Kalman filter on the pay for skill at each settlement."""

import math

from crawler.play.ledger import LedgerEntry

PRIOR_EDGE = 0.05
PRIOR_VARIANCE = 0.2**2
DRIFT = 0.006**2
"""The variance of the true edge's change from one arrival to the next."""
MIN_PAY_VARIANCE = 0.01**2


def observe(entry: LedgerEntry, mean_pay: float, settlements: int, overlap: float, weight: float = 1.0) -> None:
    """Update the edge with the mean pay of some settlements. `overlap` is how many forecasts are in quarantine."""
    decay(entry, settlements)
    residual = mean_pay - entry.edge
    rate = min(settlements / 30, 0.2)
    observed = min(settlements * residual**2, 25.0)
    entry.pay_variance = max(entry.pay_variance + rate * (observed - entry.pay_variance), MIN_PAY_VARIANCE)
    # Forecasts that overlap win and lose together, so each tells less than it seems to.
    variance = entry.pay_variance * (1 + 0.15 * (min(overlap, 60) - 1)) / (settlements * weight)
    gain = entry.edge_variance / (entry.edge_variance + variance)
    entry.edge += gain * residual
    entry.edge_variance *= 1 - gain


def decay(entry: LedgerEntry, arrivals: int) -> None:
    """Let old evidence fade towards the prior."""
    if entry.edge_variance == math.inf:
        entry.edge, entry.edge_variance = PRIOR_EDGE, PRIOR_VARIANCE
    kept = (1 - DRIFT / PRIOR_VARIANCE) ** arrivals
    entry.edge = PRIOR_EDGE + math.sqrt(kept) * (entry.edge - PRIOR_EDGE)
    entry.edge_variance = PRIOR_VARIANCE + kept * (entry.edge_variance - PRIOR_VARIANCE)


def is_losing(entry: LedgerEntry, confidence: float) -> bool:
    """Whether the edge is surely negative. Re-entering takes better evidence than staying, to avoid flapping."""
    return entry.edge + (confidence if entry.playing else confidence / 2) * math.sqrt(entry.edge_variance) < 0
