"""The spread of a forecast that reaches further ahead than the recent points can show."""

import numpy as np

from strategies.compiled import Floats, kernel
from strategies.numerics import ascending, sorted_quantiles

POINTS_PER_STEP = 3
"""With fewer points than this for each step ahead, a strategy's past errors are nearly all the same error."""
SAMPLES = 48


@kernel
def stretched_changes(values: Floats, step: int) -> Floats:
    """Likely changes over `step` points, in both directions, from those over the longest span that the values show.

    Their drift grows in proportion to the span, and the rest as its square root.
    """
    gap = min(step, max(len(values) // POINTS_PER_STEP, 1))
    size = min(len(values) - gap, SAMPLES)
    if size < 1:
        return np.zeros(1)
    stride, ratio = max(min(gap // 4, (len(values) - gap) // size), 1), step / gap
    changes, stretched = np.empty(size), np.empty(2 * size)
    for index in range(size):
        end = len(values) - 1 - stride * (size - 1 - index)
        changes[index] = values[end] - values[end - gap]
    drift = ascending(changes)[size // 2]
    for index in range(size):
        # It is not known how much of the drift goes on.
        share = 1 + (ratio - 1) * 2 * (index + 0.5) / size
        stretched[2 * index] = (changes[index] - drift) * np.sqrt(ratio) + drift * share
        stretched[2 * index + 1] = -stretched[2 * index]
    return stretched


@kernel
def wide_quantiles(values: Floats, step: int, centre: float) -> Floats:
    """The quantiles at LEVELS of the centre plus such a change."""
    ordered = ascending(stretched_changes(values, step))
    for index in range(len(ordered)):
        ordered[index] += centre
    return sorted_quantiles(ordered)
