"""Scores for forecasts."""

from typing import Any, NamedTuple

import numpy as np

from crawler.analysis.error_bars import standard_error
from strategies.compiled import Floats, Integers, kernel

INTERVALS = (50, 90, 98)


@kernel
def score_scenarios(ordered: Floats, truth: float, tie_break: float) -> tuple[float, float]:
    """The CRPS of ascending scenarios, and the truth's percentile among them, with ties broken by a random number."""
    count = len(ordered)
    crps, below, equal = 0.0, 0, 0
    for rank in range(count):
        gap = ordered[rank] - truth
        crps += gap * ((gap > 0) - (rank + 0.5) / count)
        below += gap < 0
        equal += gap == 0
    # Scenarios stand at the middles of their slices, so a truth between two of them is within half a slice.
    low, high = (below, below + equal) if equal else (max(below - 0.5, 0.0), min(below + 0.5, count))
    return 2 * crps / count, (low + tie_break * (high - low)) / count


def coverage(percentiles: Floats) -> dict[int, float]:
    """The share of outcomes inside each central interval."""
    if not len(percentiles):
        return dict.fromkeys(INTERVALS, np.nan)
    return {width: float(np.mean(np.abs(percentiles - 0.5) <= width / 200)) for width in INTERVALS}


class Outcomes(NamedTuple):
    """The scores of one stream's forecasts at one lead, with an item for each forecast and the point that it met."""

    origins: Integers
    rows: Integers
    """The newest row that each forecast knew, and the row of its outcome."""
    crps: Floats
    percentiles: Floats
    pay: Floats | None = None
    """The winnings from each, at one of the game's delays."""

    @property
    def lag(self) -> int:
        """The mean number of points from a forecast to its outcome, and so how many forecasts overlap."""
        return round((self.rows - self.origins).mean()) if len(self.rows) else 0


def accuracy(crps: Floats, naive_errors: Floats, percentiles: Floats, overlap: int) -> dict[str, Any]:
    """The summary of one stream's scores at one lead."""
    scored = len(crps)
    return {
        "scored": scored,
        "crps": float(crps.mean()) if scored else np.nan,
        "crps_error": standard_error(crps, overlap),
        "naive_error": float(naive_errors.mean()) if scored else np.nan,
        "coverage": coverage(percentiles),
    }
