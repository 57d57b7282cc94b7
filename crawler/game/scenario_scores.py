"""Scores a forecast's scenarios against the truth."""

from strategies.compiled import Floats, vector_kernel, with_scratch


@with_scratch
@vector_kernel
def score_scenarios(ordered: Floats, truth: float, tie_break: float) -> tuple[float, float]:
    """The CRPS of ascending scenarios, and the truth's percentile among them, with ties broken by a random number."""
    count = len(ordered)
    crps, below, equal = 0.0, 0, 0
    for rank in range(count):
        gap = ordered[rank] - truth
        crps += gap * ((gap > 0) - (rank + 0.5) * (1 / count))
        below += gap < 0
        equal += gap == 0
    # Scenarios stand at the middles of their slices, so a truth between two of them is within half a slice.
    low, high = (below, below + equal) if equal else (max(below - 0.5, 0.0), min(below + 0.5, count))
    return 2 * crps / count, (low + tie_break * (high - low)) / count
