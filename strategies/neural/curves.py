"""Empirical quantile curves, each a plausible forecast, for the network to blend."""

import numpy as np

from strategies.compiled import Floats, Integers, vector_kernel
from strategies.distribution import LEVELS
from strategies.neural.analogs import BY_PATTERN, scattered
from strategies.neural.periods import SEASONS
from strategies.neural.tracks import VALUE
from strategies.numerics import ascending_order

INNER_LEVELS = LEVELS[1:-1].copy()
LEVEL_CURVES = 3
CURVES = LEVEL_CURVES + 7
SAMPLES = 128


@vector_kernel
def fill_curve(samples: Floats, curve: Floats) -> None:
    order = ascending_order(samples)
    size = len(samples)
    for index in range(len(INNER_LEVELS)):
        position = min(max(INNER_LEVELS[index] * size - 0.5, 0.0), size - 1.0)
        left = int(position)
        low, high = samples[order[left]], samples[order[min(left + 1, size - 1)]]
        curve[index] = low + (position - left) * (high - low)


@vector_kernel
def level_curves(values: Floats) -> Floats:
    """Of the values over the near, the middle and the far past."""
    curves = np.empty((LEVEL_CURVES, len(INNER_LEVELS)), np.float32)
    fill_curve(values[-24:], curves[0])
    fill_curve(values[-SAMPLES:], curves[1])
    span = min(len(values), 900)
    samples = np.empty(min(span, SAMPLES), np.float32)
    for index in range(len(samples)):
        samples[index] = values[-1 - scattered(index, len(samples), span)]
    fill_curve(samples, curves[2])
    return curves


@vector_kernel
def step_curves(
    tracks: Floats,
    analogs: Integers,
    links: Integers,
    periods: Floats,
    step: int,
    errors: Floats,
    anchor: float,
    curves: Floats,
) -> None:
    """Of recent changes, of the anchor's errors, of what followed each kind of analog, and of the same phase."""
    values = tracks[VALUE]
    count, now = len(values), values[-1]
    samples = np.empty(SAMPLES, np.float32)
    size = min(count - step, SAMPLES)
    for age in range(size):
        samples[age] = now + values[count - 1 - age] - values[count - 1 - age - step]
    fill_curve(samples[:size], curves[0])
    size = min(len(errors), SAMPLES)
    for age in range(size):
        samples[age] = anchor + errors[len(errors) - 1 - age]
    fill_curve(samples[:size], curves[1])
    for curve in range(4):
        # The whole pattern's analogs are used twice: what their levels became, and how the very closest changed.
        size, most = 0, (48, 48, 14, 5)[curve]
        for origin in analogs[min(curve, BY_PATTERN)]:
            if origin + step < count and size < most:
                samples[size] = values[origin + step] + (0 if curve == BY_PATTERN else now - values[origin])
                size += 1
        samples[size] = anchor
        fill_curve(samples[: max(size, 1)], curves[2 + curve])
    size = 0
    for season in range(SEASONS):
        if periods[season] and size < 3:
            point = links[season, count - 1 + step]
            while point >= 0 and size < 16:
                if point < count:
                    samples[size] = values[point]
                    size += 1
                point = links[season, point]
    samples[size] = anchor
    fill_curve(samples[: max(size, 1)], curves[6])
