"""Scores for forecasts, and error bars for their means."""

import numpy as np

from strategies.compiled import Floats, kernel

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


def standard_error(terms: Floats, overlap: int) -> float:
    """The standard error of the mean of terms in time order, of which `overlap` neighbours are correlated.

    It uses batch means: batches several overlaps long are nearly independent.
    """
    batches = min(len(terms) // (4 * max(overlap, 1)), 30)
    if batches < 3:
        return np.nan
    return float(np.std([batch.mean() for batch in np.array_split(terms, batches)], ddof=1) / np.sqrt(batches))
