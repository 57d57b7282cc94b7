"""Running smoothers of a scaled series."""

import numpy as np

from strategies.compiled import Floats, vector_kernel
from strategies.neural.scaling import middle_of

VALUE, MEAN_2, MEAN_4, MEAN_10, MEAN_33, MEAN_125, MEDIAN, ROBUST_FAST, ROBUST_SLOW = range(9)
"""The levels: the value, exponential means over so many points, the median of three, and two clipped means."""
LEVEL_TRACKS = 9
CHANGE, SLOPE_FAST, SLOPE_SLOW, DRIFT, BEND, VOLATILITY, LINE, LINE_SLOPE, GROWTH = range(9, 18)
"""The last change and its means; the change of slope; the mean size of changes; a straight line's end and slope;
and the mean change as a share of the height above zero."""
TRACKS = 18
TINY = np.float32(1e-15)
"""Keeps decaying smoothers out of the slow denormal range on a flat series."""


@vector_kernel
def smoothed(scaled: Floats, zero: float) -> Floats:
    """Each smoother as it stood after each point, [track, point]. `zero` is where the value 0 lies."""
    tracks = np.empty((TRACKS, len(scaled)), np.float32)
    # In two passes, since a processor's cache holds only so many rows that lie a power of two apart.
    _smooth_levels(scaled, tracks)
    _smooth_changes(scaled, zero, tracks)
    return tracks


@vector_kernel
def _smooth_levels(scaled: Floats, tracks: Floats) -> None:
    before = earlier = first = second = third = fourth = fifth = fast = slow = scaled[0]
    fast_reach = slow_reach = one = np.float32(1)
    for index in range(len(scaled)):
        value, young = scaled[index] + TINY, one / np.float32(index + 1)
        first += max(np.float32(0.5), young) * (value - first)
        second += max(np.float32(0.25), young) * (value - second)
        third += max(np.float32(0.1), young) * (value - third)
        fourth += max(np.float32(0.03), young) * (value - fourth)
        fifth += max(np.float32(0.008), young) * (value - fifth)
        pull = min(max(value - fast, -fast_reach), fast_reach)
        fast += max(np.float32(0.3), young) * pull
        fast_reach += np.float32(0.2) * (np.float32(1.6) * abs(pull) + np.float32(0.02) - fast_reach)
        pull = min(max(value - slow, -slow_reach), slow_reach)
        slow += max(np.float32(0.06), young) * pull
        slow_reach += np.float32(0.08) * (np.float32(1.4) * abs(pull) + np.float32(0.02) - slow_reach)
        tracks[VALUE, index], tracks[MEDIAN, index] = scaled[index], middle_of(value, before, earlier)
        tracks[MEAN_2, index], tracks[MEAN_4, index], tracks[MEAN_10, index] = first, second, third
        tracks[MEAN_33, index], tracks[MEAN_125, index] = fourth, fifth
        tracks[ROBUST_FAST, index], tracks[ROBUST_SLOW, index] = fast, slow
        before, earlier = value, before


@vector_kernel
def _smooth_changes(scaled: Floats, zero: float, tracks: Floats) -> None:
    before = lately = scaled[0]
    slope = slow_slope = drift = bend = growth = age = lately_age = np.float32(0)
    volatility = one = np.float32(1)
    floor = np.float32(zero)
    for index in range(len(scaled)):
        value, young = scaled[index] + TINY, one / np.float32(index + 1)
        slowest, lately_rate = max(np.float32(0.008), young), max(np.float32(0.025), young * (2 * one - young))
        lately += lately_rate * (value - lately)
        age, lately_age = (one - slowest) * (age + one), (one - lately_rate) * (lately_age + one)
        change, young = value - before + TINY, one / np.float32(max(index, 1))
        turn = np.float32(0.35) * (change - slope)
        slope += turn
        bend += np.float32(0.25) * (turn + TINY - bend)
        slow_slope += max(np.float32(0.08), young) * (change - slow_slope)
        drift += max(np.float32(0.008), young) * (change - drift)
        volatility += max(np.float32(0.08), young) * (abs(change) - volatility)
        share = 2 * one * change / (abs(value - floor) + abs(before - floor) + np.float32(1e-3))
        growth += max(np.float32(0.12), young) * (share + TINY - growth)
        tracks[CHANGE, index], tracks[SLOPE_FAST, index], tracks[SLOPE_SLOW, index] = change, slope, slow_slope
        tracks[DRIFT, index], tracks[BEND, index], tracks[VOLATILITY, index] = drift, bend, volatility
        # Two means of different ages lie on the line.
        line_slope = (lately - tracks[MEAN_125, index]) / (age - lately_age + np.float32(1e-6))
        tracks[LINE, index], tracks[LINE_SLOPE, index] = lately + lately_age * line_slope, line_slope
        tracks[GROWTH, index] = growth
        before = value
