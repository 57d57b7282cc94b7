"""A series in scale-free units, and its running smoothers."""

import numpy as np

from strategies.compiled import Floats, kernel, vector_kernel

VALUE, MEDIAN, STURDY_FAST, STURDY_SLOW = 0, 6, 7, 8
"""Rows 1 to 5 are moving averages, from the fastest to the slowest."""
LEVEL_TRACKS = 9
CHANGE, SLOPE_FAST, SLOPE_SLOW, CURVE, VOLATILITY = 9, 10, 11, 12, 13
TRACKS = 14
RATES = np.array([0.5, 0.25, 0.1, 0.03, 0.008], np.float32)
LARGEST = 1e6


@kernel
def middle_of(first: float, second: float, third: float) -> float:
    return max(min(first, second), min(max(first, second), third))


@vector_kernel
def standardised(values: Floats) -> tuple[Floats, float, float]:
    """The values as (value - centre) / unit, then the centre and the unit: a typical move, or 0 if none."""
    count = len(values)
    centre = middle_of(values[count - 1], values[max(count - 2, 0)], values[max(count - 3, 0)])
    logs, moves = 0.0, 0
    for index in range(count - 1, 0, -1):
        move = abs(values[index] - values[index - 1])
        if move > 1e-290:
            logs += np.log(move)
            moves += 1
            if moves == 48:
                break
    scaled = np.zeros(count, np.float32)
    if moves == 0:
        return scaled, centre, 0.0
    unit = np.exp(logs / moves)
    for index in range(count):
        scaled[index] = min(max((values[index] - centre) * (1 / unit), -LARGEST), LARGEST)
    # A lone wild value is pulled in, so that it cannot haunt the slow smoothers.
    top = second_top = np.float32(-LARGEST)
    bottom = second_bottom = np.float32(LARGEST)
    for value in scaled:
        if value > second_top:
            top, second_top = max(top, value), min(top, value)
        if value < second_bottom:
            bottom, second_bottom = min(bottom, value), max(bottom, value)
    margin = np.float32(3) * (second_top - second_bottom)
    if count > 8 and margin > 0:
        for index in range(count - 1):
            scaled[index] = min(max(scaled[index], second_bottom - margin), second_top + margin)
    _close_lone_break(scaled)
    return scaled, centre, unit


@vector_kernel
def _close_lone_break(scaled: Floats) -> None:
    """After one jump that dwarfs every other move, the past is brought to the new level."""
    largest = second = np.float32(0)
    at = 0
    for index in range(1, len(scaled)):
        move = abs(scaled[index] - scaled[index - 1])
        if move > second:
            largest, second, at = max(largest, move), min(largest, move), index if move > largest else at
    if largest > 20 * second > 0 and len(scaled) - at > 12:
        jump = scaled[at] - scaled[at - 1]
        for index in range(at):
            scaled[index] += jump


@vector_kernel
def smoothed(scaled: Floats) -> Floats:
    """Each smoother as it stood after each point, [track, point]."""
    tracks = np.empty((TRACKS, len(scaled)), np.float32)
    before = earlier = first = second = third = fourth = fifth = fast = slow = scaled[0]
    slope = slow_slope = curve = np.float32(0)
    volatility = fast_reach = slow_reach = np.float32(1)
    # A tiny offset keeps the decaying smoothers out of the slow denormal range on a flat series.
    tiny = np.float32(1e-15)
    for index in range(len(scaled)):
        value, young = scaled[index] + tiny, np.float32(1) / np.float32(index + 1)
        first += max(RATES[0], young) * (value - first)
        second += max(RATES[1], young) * (value - second)
        third += max(RATES[2], young) * (value - third)
        fourth += max(RATES[3], young) * (value - fourth)
        fifth += max(RATES[4], young) * (value - fifth)
        pull = min(max(value - fast, -fast_reach), fast_reach)
        fast += max(np.float32(0.3), young) * pull
        fast_reach += np.float32(0.2) * (np.float32(1.6) * abs(pull) + np.float32(0.02) - fast_reach)
        pull = min(max(value - slow, -slow_reach), slow_reach)
        slow += max(np.float32(0.06), young) * pull
        slow_reach += np.float32(0.08) * (np.float32(1.4) * abs(pull) + np.float32(0.02) - slow_reach)
        change = value - before + tiny
        bend = np.float32(0.35) * (change - slope)
        slope += bend
        curve += np.float32(0.25) * (bend + tiny - curve)
        slow_slope += np.float32(0.08) * (change - slow_slope)
        volatility += max(np.float32(0.08), young) * (abs(change) - volatility)
        tracks[VALUE, index], tracks[MEDIAN, index] = scaled[index], middle_of(value, before, earlier)
        tracks[1, index], tracks[2, index], tracks[3, index] = first, second, third
        tracks[4, index], tracks[5, index] = fourth, fifth
        tracks[STURDY_FAST, index], tracks[STURDY_SLOW, index] = fast, slow
        tracks[CHANGE, index], tracks[SLOPE_FAST, index], tracks[SLOPE_SLOW, index] = change, slope, slow_slope
        tracks[CURVE, index], tracks[VOLATILITY, index] = curve, volatility
        before, earlier = value, before
    return tracks


@vector_kernel
def dot(first: Floats, second: Floats) -> float:
    total = np.float32(0)
    for index in range(len(first)):
        total += first[index] * second[index]
    return total  # type: ignore[return-value]
