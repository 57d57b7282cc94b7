"""Puts a series in units of its typical move, without its counter resets and lone upheavals."""

import numpy as np

from strategies.compiled import Floats, kernel, vector_kernel

MAX_SCALED = 1e6
MAX_WILD = 6
"""The most values that may lie beyond MAX_SCALED units, and so be clipped."""
MOVES_IN_A_UNIT = 48
MIN_POINTS_AFTER_JUMP = 8
MAX_RESET_MOVES = 4
"""A series that falls more often than this is a sawtooth, whose falls are forecast, and no counter."""


@kernel
def middle_of(first: float, second: float, third: float) -> float:
    """The median of three numbers."""
    return max(min(first, second), min(max(first, second), third))


@vector_kernel
def standardised(values: Floats, older: Floats, min_unit: float) -> tuple[Floats, Floats, float, float]:
    """`values` and the means of `older` bins as (value - centre) / unit; then the centre and the unit.

    The unit is a typical move, or 0 if nothing has ever moved.
    """
    joined = _without_breaks(values)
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
    top = second_top = np.float32(-MAX_SCALED)
    bottom = second_bottom = np.float32(MAX_SCALED)
    for value in scaled:
        if value > second_top:
            top, second_top = max(top, value), min(top, value)
        if value < second_bottom:
            bottom, second_bottom = min(bottom, value), max(bottom, value)
    margin = 3.0 * max(float(second_top - second_bottom), 0.0)
    return float(second_bottom) - margin, float(second_top) + margin


@vector_kernel
def _clip(scaled: Floats, low: float, high: float) -> None:
    """NaN stays NaN."""
    floor, ceiling = np.float32(low), np.float32(high)
    for index in range(len(scaled)):
        value = scaled[index]
        scaled[index] = floor if value < floor else ceiling if value > ceiling else value


@vector_kernel
def _without_breaks(values: Floats) -> Floats:
    """The values with their past moved to the present level, across a counter's resets or one huge, lasting jump."""
    count, rises, falls, at = len(values), 0, 0, 0
    largest = second = 0.0
    for index in range(1, count):
        move = values[index] - values[index - 1]
        rises, falls = rises + (move > 0), falls + (move < 0)
        if abs(move) > second:
            largest, second, at = max(largest, abs(move)), min(largest, abs(move)), index if abs(move) > largest else at
    is_counter = 0 < falls <= MAX_RESET_MOVES and rises > 10 * falls
    if not (is_counter or (largest > 20 * second > 0 and count - at >= MIN_POINTS_AFTER_JUMP)):
        return values
    joined, shift = values.copy(), 0.0
    for index in range(count - 1, 0, -1):
        before, move = values[index - 1], values[index] - values[index - 1]
        gain = before - values[max(index - 2, 0)]
        # In a mean over a bin a reset is two falls. A fall that only undoes a spike is no reset.
        if is_counter and move < -0.05 * before and -move > 3 * gain and values[index] >= 0:
            shift += move - max(gain, 0.0)
        elif index == at and not is_counter:
            shift += move
        joined[index - 1] = before + shift
    return joined
