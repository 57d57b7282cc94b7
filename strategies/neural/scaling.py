"""Puts a series in units of its typical move, without its counter resets and lone upheavals."""

import numpy as np

from strategies.compiled import Floats, kernel, vector_kernel
from strategies.neural.breaks import without_breaks

MAX_SCALED = 1e6
MAX_WILD = 6
"""The most values that may lie beyond MAX_SCALED units, and so be clipped."""
MOVES_IN_A_UNIT = 48
LANES = 64


@kernel
def middle_of(first: float, second: float, third: float) -> float:
    """The median of three numbers."""
    return max(min(first, second), min(max(first, second), third))


@vector_kernel
def standardised(values: Floats, older: Floats, gap: float, min_unit: float) -> tuple[Floats, Floats, float, float]:
    """`values` and the means of `older` bins as (value - centre) / unit; then the centre and the unit.

    The unit is a typical move, or 0 if nothing has ever moved.
    """
    joined = without_breaks(values, gap)
    count = len(values)
    centre = middle_of(joined[count - 1], joined[max(count - 2, 0)], joined[max(count - 3, 0)])
    unit = max(_typical_move(joined) or _typical_move(older), min_unit)
    if unit and count > MAX_WILD:
        # After a decay to next to nothing, the latest moves are no measure of the rest.
        while _count_beyond(joined, centre, unit * MAX_SCALED) > MAX_WILD:
            unit *= 100
    per_unit = 1 / unit if unit else 0.0
    scaled, scaled_older = _scaled(joined, centre, per_unit), _scaled(older, centre + values[0] - joined[0], per_unit)
    # A lone wild value is pulled in, so that it cannot distort the slow smoothers for long.
    (low, high), (older_low, older_high) = _usual_range(scaled), _usual_range(scaled_older)
    low, high = min(low, older_low), max(high, older_high)
    if count > 8 and high > low:
        _clip(scaled[:-1], low, high)
        _clip(scaled_older, low, high)
    return scaled, scaled_older, centre, unit


@vector_kernel
def _typical_move(values: Floats) -> float:
    """The geometric mean of the latest moves that are not zero, without the two that one absurd value makes."""
    logs, moves, largest, second = 0.0, 0, -np.inf, -np.inf
    for index in range(len(values) - 1, 0, -1):
        move = abs(values[index] - values[index - 1])
        if move > 1e-290:
            size = np.log(move)
            logs, moves, largest, second = logs + size, moves + 1, max(largest, size), max(second, min(largest, size))
            if moves == MOVES_IN_A_UNIT:
                break
    usual = (logs - largest - second) / (moves - 2)
    if moves > 4 and largest > usual + np.log(1e4):
        return np.exp(usual)
    return np.exp(logs / moves) if moves else 0.0


@vector_kernel
def _count_beyond(values: Floats, centre: float, distance: float) -> int:
    count = 0
    for index in range(len(values)):
        count += abs(values[index] - centre) > distance
    return count


@vector_kernel
def _scaled(values: Floats, centre: float, per_unit: float) -> Floats:
    scaled = np.empty(len(values), np.float32)
    for index in range(len(values)):
        value = (values[index] - centre) * per_unit
        scaled[index] = -MAX_SCALED if value < -MAX_SCALED else MAX_SCALED if value > MAX_SCALED else value
    return scaled


@vector_kernel
def _usual_range(scaled: Floats) -> tuple[float, float]:
    """The range of all values but the two extremes, widened by three times itself on each side."""
    # The two greatest and the two least are found in each of many lanes at once, and then among those.
    tops, bottoms = np.full(2 * LANES, -MAX_SCALED, np.float32), np.full(2 * LANES, MAX_SCALED, np.float32)
    for start in range(0, len(scaled), LANES):
        for lane in range(min(LANES, len(scaled) - start)):
            value, high, low = scaled[np.uint64(start + lane)], tops[lane], bottoms[lane]
            tops[lane], tops[LANES + lane] = max(high, value), max(tops[LANES + lane], min(value, high))
            bottoms[lane], bottoms[LANES + lane] = min(low, value), min(bottoms[LANES + lane], max(value, low))
    top = second_top = np.float32(-MAX_SCALED)
    bottom = second_bottom = np.float32(MAX_SCALED)
    for lane in range(2 * LANES):
        top, second_top = max(top, tops[lane]), max(second_top, min(top, tops[lane]))
        bottom, second_bottom = min(bottom, bottoms[lane]), min(second_bottom, max(bottom, bottoms[lane]))
    margin = 3.0 * max(float(second_top - second_bottom), 0.0)
    return float(second_bottom) - margin, float(second_top) + margin


@vector_kernel
def _clip(scaled: Floats, low: float, high: float) -> None:
    """NaN stays NaN."""
    floor, ceiling = np.float32(low), np.float32(high)
    for index in range(len(scaled)):
        value = scaled[index]
        scaled[index] = floor if value < floor else ceiling if value > ceiling else value
