"""Scores for forecasts."""

from typing import Any, NamedTuple

import numpy as np

from crawler.analysis.error_bars import standard_error
from strategies.compiled import Floats, Integers

INTERVALS = (50, 90, 98)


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
